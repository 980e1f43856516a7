"""Compares podfit with the real kube-scheduler on as many random pods as you ask for."""

import json
import os
from itertools import count
from pathlib import Path

import click
import pytest

from tests.support.trial import Trial, run_device_trial, run_trial


@click.command(help=__doc__)
@click.option("--pods", type=click.IntRange(min=1), default=20_000, show_default=True, help="Judge at least this many.")
@click.option("--tools", type=click.Path(exists=True, resolve_path=True), help="Take the control plane from its bin/.")
@click.option("--first-seed", default=100, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="Write the dump and rulings of seeds that disagree here.")
@click.option("--devices", is_flag=True, help="Use clusters whose pods claim devices.")
def main(pods: int, tools: str | None, first_seed: int, keep: Path | None, devices: bool) -> None:
    if tools:
        os.environ["PODFIT_TEST_TOOLS"] = tools
    judged = fitting = disagreeing = 0
    for seed in count(first_seed):
        try:
            trial = run_device_trial(seed) if devices else run_trial(seed)
        except pytest.skip.Exception as missing_program:
            raise click.ClickException(str(missing_program)) from None
        reports = trial.disagreements()
        for report in reports.values():
            click.echo(report)
        if reports and keep:
            _keep(trial, keep / f"seed-{seed}")
        judged += len(trial.rulings)
        fitting += sum(bool(ruling.fits) for ruling in trial.rulings.values())
        disagreeing += len(reports)
        click.echo(f"seed {seed}: {len(reports)} of {len(trial.rulings)} pods disagree", err=True)
        if judged >= pods:
            break
    click.echo(
        f"kube-scheduler {'.'.join(map(str, trial.version))}, seeds {first_seed} to {seed}: "
        f"podfit agrees on {judged - disagreeing:,} of {judged:,} pods; {fitting:,} fit somewhere"
    )
    raise SystemExit(1 if disagreeing else 0)


def _keep(trial: Trial, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rulings = {name: ruling._asdict() for name, ruling in trial.rulings.items()}
    (folder / "cluster.json").write_text(json.dumps(trial.dump))
    (folder / "rulings.json").write_text(json.dumps({"version": trial.version, "rulings": rulings}, indent=1))


if __name__ == "__main__":
    main()
