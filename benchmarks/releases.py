"""Compares `podfit explain -f` with the real controllers and scheduler, on as many random releases as you ask for."""

import json
from collections import Counter
from pathlib import Path

import click

from tests.support.random_releases import random_case
from tests.support.release_trial import compare, run_releases

_CASES_AT_ONCE = 100
# By whether the gate passes a release, and whether all of its pods were really placed.
_GATE = {
    (True, True): "passed and ended whole",
    (True, False): "passed and fell short",
    (False, True): "failed and ended whole",
    (False, False): "failed and fell short",
}


@click.command(help=__doc__)
@click.option("--releases", type=click.IntRange(min=1), default=400, show_default=True)
@click.option("--first-seed", default=1000, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="Write each release, its cluster and its end here.")
def main(releases: int, first_seed: int, keep: Path | None) -> None:
    seeds = range(first_seed, first_seed + releases)
    tally: Counter[str] = Counter()
    for start in range(0, releases, _CASES_AT_ONCE):
        cases = [random_case(seed) for seed in seeds[start : start + _CASES_AT_ONCE]]
        is_odd_batch = start // _CASES_AT_ONCE % 2 == 1
        outcomes = run_releases(cases, stateful_max_unavailable=is_odd_batch)
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            (keep / f"from-{seeds[start]}.json").write_text(json.dumps(outcomes))
        for outcome in outcomes:
            judged = list(zip(outcome.diagnoses(), outcome.placed, strict=True))
            passes = not any(diagnosis.is_short_of_pods for diagnosis, _ in judged)
            is_whole = all(placed == diagnosis.replicas.wanted for diagnosis, placed in judged)
            tally[_GATE[passes, is_whole]] += 1
            if passes and not is_whole:
                click.echo(f"{outcome.name} passed the gate, and fell short.")
            for diagnosis, placed in judged:
                agreement = compare(diagnosis, placed)
                tally[agreement] += 1
                tally["hedged"] += "one possible end" in diagnosis.headline
                tally["short"] += placed < diagnosis.replicas.wanted
                if agreement == "wrong":
                    click.echo(f"{diagnosis.kind} {diagnosis.subject} had {placed} placed, not: {diagnosis.headline}")
    click.echo(
        f"{releases:,} releases: {tally['exact']:,} workloads exact, {tally['foreseen']:,} with another end that "
        f"podfit allowed for, {tally['wrong']:,} wrong. {tally['short']:,} really fell short, "
        f"and podfit called {tally['hedged']:,} one possible end."
    )
    click.echo(f"At the gate, {', '.join(f'{tally[words]:,} {words}' for words in _GATE.values())}.")
    raise SystemExit(1 if tally["wrong"] or tally[_GATE[True, False]] else 0)


if __name__ == "__main__":
    main()
