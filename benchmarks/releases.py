"""Compares `podfit explain -f` with the real controllers and scheduler, on as many random releases as you ask for."""

import json
from collections import Counter
from pathlib import Path

import click

from tests.support.random_releases import random_case
from tests.support.release_trial import compare, run_releases

_CASES_AT_ONCE = 100


@click.command(help=__doc__)
@click.option("--releases", type=click.IntRange(min=1), default=400, show_default=True)
@click.option("--first-seed", default=1000, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="Write each release, its cluster and its end here.")
def main(releases: int, first_seed: int, keep: Path | None) -> None:
    seeds = range(first_seed, first_seed + releases)
    tally: Counter[str] = Counter()
    for start in range(0, releases, _CASES_AT_ONCE):
        outcomes = run_releases([random_case(seed) for seed in seeds[start : start + _CASES_AT_ONCE]])
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            (keep / f"from-{seeds[start]}.json").write_text(json.dumps(outcomes))
        for outcome in outcomes:
            for diagnosis, placed in zip(outcome.diagnoses(), outcome.placed, strict=True):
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
    raise SystemExit(1 if tally["wrong"] else 0)


if __name__ == "__main__":
    main()
