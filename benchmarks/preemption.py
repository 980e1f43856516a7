"""Compares podfit's preemptions with the real kube-scheduler's, in as many small random clusters as you ask for."""

import json
from collections import Counter
from typing import TextIO

import click

from tests.support.control_plane import ControlPlane
from tests.support.preemption_trial import run_preemptions


@click.command(help=__doc__)
@click.option("--clusters", type=click.IntRange(min=1), default=80, show_default=True)
@click.option("--rounds", type=click.IntRange(min=1), default=25, show_default=True, help="Pods for each cluster.")
@click.option("--seed", default=1, show_default=True)
@click.option("--keep", type=click.File("w"), help="Write each case that disagrees here, as a line of JSON.")
def main(clusters: int, rounds: int, seed: int, keep: TextIO | None) -> None:
    total: Counter[str] = Counter()
    with ControlPlane() as plane:
        for tally, reports in run_preemptions(plane, labs=clusters, rounds=rounds, seed=seed):
            total += tally
            for report in reports:
                click.echo(f"The scheduler chose {report['scheduler']}, and podfit {report['podfit']}")
                if keep:
                    print(json.dumps(report), file=keep, flush=True)
            click.echo(f"{total.total():,} pods: {dict(total)}")
    raise SystemExit(1 if total["differs"] else 0)


if __name__ == "__main__":
    main()
