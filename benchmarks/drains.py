"""Compares podfit's drains with the real controllers, scheduler and kubectl, on as many clusters as you ask for."""

import json
from collections import Counter
from itertools import batched
from pathlib import Path

import click

from tests.support.drain_trial import Outcome, compare, run_drains
from tests.support.random_drains import random_case

_CASES_AT_ONCE = 100
_BY_KUBECTL = 10  # of each hundred


@click.command(help=__doc__)
@click.option("--drains", type=click.IntRange(min=1), default=400, show_default=True)
@click.option("--first-seed", default=1000, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="Write each cluster and its real end here.")
def main(drains: int, first_seed: int, keep: Path | None) -> None:
    outcomes: list[Outcome] = []
    for seeds in batched(range(first_seed, first_seed + drains), _CASES_AT_ONCE, strict=False):
        batch = run_drains([random_case(seed) for seed in seeds], by_kubectl=_BY_KUBECTL, quiet_seconds=6)
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            (keep / f"from-{seeds[0]}.json").write_text(json.dumps(batch))
        outcomes += batch
    raise SystemExit(0 if report(outcomes) else 1)


def report(outcomes: list[Outcome]) -> bool:
    tally: Counter[str] = Counter()
    for outcome in outcomes:
        forecast = outcome.forecast()
        agreement = compare(forecast, outcome)
        tally[agreement] += 1
        tally["same outcome"] += outcome.hangs == (forecast.drain.outcome == "hangs")
        tally["hung"] += outcome.hangs
        tally["hedged"] += forecast.is_hedged
        tally["by kubectl"] += outcome.flags is not None
        tally["ways out"] += bool(outcome.way_out)
        if agreement == "wrong":
            click.echo(f"{outcome.name} ended with {outcome.end} {outcome.flags}, not {forecast.end} {forecast.flags}.")
        if not outcome.way_out_works:
            tally["dead ends"] += 1
            click.echo(f"{outcome.name} still hung after: {outcome.way_out}")
    click.echo(
        f"{len(outcomes):,} drains, {tally['by kubectl']:,} by kubectl, of which {tally['hung']:,} hung. "
        f"podfit had the outcome of {tally['same outcome']:,}, and every count of {tally['exact']:,}. "
        f"It called {tally['hedged']:,} one possible end, and {tally['foreseen']:,} of those ended otherwise. "
        f"{tally['wrong']:,} were wrong. Of {tally['ways out']:,} ways out, {tally['dead ends']:,} failed."
    )
    return not (tally["wrong"] or tally["dead ends"])


if __name__ == "__main__":
    main()
