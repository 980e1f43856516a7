"""A web process's memory while many clusters are viewed in turn, and while one's past is stepped through."""

import re
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from benchmarks import stored
from benchmarks.browsing import Reader
from benchmarks.from_files import write_dump
from benchmarks.measuring import in_own_process, percentile, report
from tests.support.deployment import Deployment

_PAGES = ("matrix/", "matrix/?page=7", "pools/", "pools/general/", "search/?q=service-1")


@click.command(help=__doc__)
@click.option("--nodes", type=click.IntRange(200), default=1000, show_default=True)
@click.option("--clusters", type=click.IntRange(1), default=30, show_default=True)
@click.option("--snapshots", type=click.IntRange(2), default=80, show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=2, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(nodes: int, clusters: int, snapshots: int, rounds: int, seed: int) -> None:
    with tempfile.TemporaryDirectory(prefix="podfit-benchmark-") as folder, Deployment(Path(folder)) as site:
        write_dump("mixed", nodes, dump := site.folder / "dump.json", seed)
        site.migrate()
        site.podfit("snapshot", "--cluster", "test", "--from", dump)
        in_own_process(site.environment, stored.churn, snapshots)
        in_own_process(site.environment, _copy_cluster, clusters)
        web = site.web()
        reader = Reader(web.login_url, "test")
        reader.fetch("matrix/")
        children = Path(f"/proc/{web.pid}/task/{web.pid}/children").read_text().split()
        [worker] = [child for child in children if _command_of(child) == _command_of(str(web.pid))]
        print(f"{nodes:,} nodes, one web process")
        _step_back(site, reader, worker)
        for _ in range(rounds):
            _view_in_turn(clusters, reader, worker)


def _copy_cluster(times: int) -> None:
    from scheduling.collection.snapshots import held
    from scheduling.models import StoredCluster
    from scheduling.store import recording
    from scheduling.store.snapshots import clusters, states

    original = states.newest_state(StoredCluster.objects.get(name="test"))
    for number in range(times):
        with held(clusters.named(f"copy-{number}", StoredCluster.Source.FILES)) as lease:
            recording.record_listing(lease, original.objects, original.facts, datetime.now(UTC) - timedelta(hours=1))


def _step_back(site: Deployment, reader: Reader, worker: str) -> None:
    seconds, sizes = [], []
    for row in site.rows("snapshot")[-2::-1]:
        seconds.append(reader.fetch(f"matrix/?at={row['taken_at']:%FT%T.%fZ}")[0])
        sizes.append(_resident_megabytes(worker))
    report(f"MB, stepping back through {len(sizes)} snapshots", _course(sizes))
    report("  a step's matrix: the first; the median", f"{seconds[0]:.2f} s; {percentile(seconds, 0.5):.2f} s")


def _view_in_turn(clusters: int, reader: Reader, worker: str) -> None:
    sizes = []
    for number in range(clusters):
        for page in _PAGES:
            reader.fetch(f"/c/copy-{number}/{page}")
        sizes.append(_resident_megabytes(worker))
    report(f"MB, viewing {clusters} clusters in turn", _course(sizes))


def _command_of(pid: str) -> str:
    return Path(f"/proc/{pid}/cmdline").read_text()


def _resident_megabytes(pid: str) -> int:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def _course(sizes: list[int]) -> str:
    """The highest in each sixth."""
    stretch = max(1, len(sizes) // 6)
    return " ".join(f"{max(sizes[start : start + stretch]):,}" for start in range(0, len(sizes), stretch))


if __name__ == "__main__":
    main()
