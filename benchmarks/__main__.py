"""Times podfit at each size, and prints each figure beside its baseline from the same run."""

import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import cpu_count
from pathlib import Path

import click

from benchmarks import from_files, large_cluster, live, stored
from benchmarks.measuring import in_own_process, report, run
from benchmarks.shapes import SHAPES
from tests.support.deployment import Deployment
from tests.support.processes import PODFIT
from tests.support.services import Postgres

_PARTS = ("start", "files", "live")
_DATABASES = ("sqlite", "postgres")


@contextmanager
def _deployment(database: str, kubeconfig: Path | None = None) -> Iterator[Deployment]:
    """With podfit's own defaults, not the quick ones that tests use."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="podfit-benchmark-")))
        url = stack.enter_context(Postgres(fsync="on")).create_database() if database == "postgres" else None
        defaults = {"PODFIT_INTERVAL": "", "PODFIT_LEASE_SECONDS": "", "PODFIT_WEB_WORKERS": ""}
        yield stack.enter_context(Deployment(folder, kubeconfig, url, **defaults))


def _start_up(seed: int) -> None:
    print("Starting up, and retention")
    with _deployment("sqlite") as site:
        dump = site.folder / "dump.json"
        from_files.write_dump("services", 10, dump, seed)

        def best(*command: object) -> str:
            return f"{min(run(command, site.environment).seconds for _ in range(5)):.2f} s"

        report("podfit --help", best(*PODFIT, "--help"), f"python itself: {best(sys.executable, '-c', '')}")
        report("explain, a dump of 10 nodes", best(*PODFIT, "explain", "--from", dump))
        from_files.write_dump("services", 200, dump, seed)
        site.podfit("snapshot", "--from", dump)
        hours = in_own_process(site.environment | {"PODFIT_SNAPSHOT_DAYS": str(2 / 24)}, stored.churn, 480, 60)[59::60]
        kilobytes = [str(hour.all_bodies_bytes // 1000) for hour in hours]
        report("KB stored each hour, 200 nodes, 2 h retention", " ".join(kilobytes))


def _files(size: int, shape: str, databases: tuple[str, ...], seed: int, verbose: bool) -> None:
    with _deployment("sqlite") as scratch:
        print(f"{size:,} nodes, {shape}, from a dump")
        from_files.write_dump(shape, size, dump := scratch.folder / "dump.json", seed)
        from_files.time_commands(dump, scratch)
        for database in databases:
            print(f" on {database}")
            with _deployment(database) as site:
                from_files.time_store_and_pages(dump, site, verbose)


def _live(size: int, databases: tuple[str, ...], seed: int, verbose: bool) -> None:
    print(f"{size:,} nodes, mixed, on a real control plane")
    with large_cluster.filled_control_plane(size, seed) as plane:
        with _deployment("sqlite", plane.kubeconfig) as site:
            live.time_explain(plane, site)
        for database in databases:
            print(f" on {database}")
            with _deployment(database, plane.kubeconfig) as site:
                reader = live.time_collection(plane, site, size, verbose)
                judging, _, workloads = in_own_process(site.environment, stored.evaluation)
                in_own_process(site.environment, stored.add_long_history, 10**6)
                reader.time_history()
        own, theirs = judging / workloads, live.scheduler_seconds_per_pod(plane)
        baseline = f"kube-scheduler: {theirs * 1000:.2f} ms a pod ({theirs / own:.0f}× as long)"
        report("all rules, for each workload", f"{own * 1000:.3f} ms", baseline)


@click.command(help=__doc__)
@click.option("--size", "sizes", multiple=True, type=click.IntRange(10), default=(50, 500, 5000), show_default=True)
@click.option("--shape", "shapes", multiple=True, type=click.Choice(SHAPES), default=SHAPES)
@click.option("--part", "parts", multiple=True, type=click.Choice(_PARTS), default=_PARTS)
@click.option("--database", "databases", multiple=True, type=click.Choice(_DATABASES), default=_DATABASES)
@click.option("--seed", default=1, show_default=True)
@click.option("-v", "--verbose", is_flag=True, help="List every kind of page, not only the slowest.")
def main(
    sizes: tuple[int, ...],
    shapes: tuple[str, ...],
    parts: tuple[str, ...],
    databases: tuple[str, ...],
    seed: int,
    verbose: bool,
) -> None:
    print(f"{cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    if "start" in parts:
        _start_up(seed)
    for size in sizes:
        for shape in shapes if "files" in parts else ():
            # The database matters little to a shape, so only the one that has everything is tried on both.
            _files(size, shape, databases if shape == "mixed" else databases[:1], seed, verbose)
        if "live" in parts:
            _live(size, databases, seed, verbose)


if __name__ == "__main__":
    main()
