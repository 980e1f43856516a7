"""Many clusters on two followers and two workers: how they are shared, and how quick the pages stay.

Every context leads to the same real control plane, so each change reaches all the clusters at the same instant.
"""

import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click

from benchmarks import large_cluster, live
from benchmarks.browsing import Reader
from benchmarks.measuring import peak_megabytes, percentile, report
from tests.support import builders
from tests.support.control_plane import ControlPlane
from tests.support.deployment import Deployment, merge_kubeconfigs
from tests.support.processes import Process
from tests.support.services import Postgres, Redis

_DEFAULTS = {"PODFIT_INTERVAL": "", "PODFIT_LEASE_SECONDS": "", "PODFIT_WEB_WORKERS": ""}
_PATIENCE = {"timeout": 900, "interval": 0.25}


def _shares(site: Deployment) -> list[int]:
    return sorted(
        len(row["share"]) for row in site.query("SELECT * FROM scheduling_follower WHERE alive_until > now()")
    )


def _taint_everywhere(plane: ControlPlane, site: Deployment, clusters: int) -> tuple[float, float]:
    """Seconds until every cluster's history has a new taint, and until its consequences are worked out too."""
    node, key = plane.get("/api/v1/nodes?limit=8")["items"][7], f"bench-{time.time_ns()}"
    taints = [*node["spec"].get("taints", ()), builders.taint(f"{key}:NoSchedule")]

    def counts() -> list[int]:
        return [row["unprocessed_count"] for row in site.query("SELECT * FROM scheduling_action WHERE key = %s", key)]

    began = time.perf_counter()
    plane.patch(plane.path_of(node | {"apiVersion": "v1", "kind": "Node"}), {"spec": {"taints": taints}})
    site.wait_until(lambda: len(counts()) == clusters, "the taint", **_PATIENCE)
    stored = time.perf_counter() - began
    site.wait_until(lambda: not any(counts()), "its consequences", **_PATIENCE)
    return stored, time.perf_counter() - began


def _await_shares(title: str, plane: ControlPlane, site: Deployment, expected: list[int]) -> None:
    began = time.perf_counter()
    site.wait_until(lambda: _shares(site) == expected, "the followers to agree", **_PATIENCE)
    agreed = time.perf_counter() - began
    site.wait_until(lambda: _followed_count(site) == sum(expected), "every cluster to be followed", **_PATIENCE)
    _taint_everywhere(plane, site, sum(expected))
    report(title, f"{expected} after {agreed:.0f} s", f"all current after {time.perf_counter() - began:.0f} s")


def _followed_count(site: Deployment) -> int:
    return len(site.query("SELECT 1 FROM scheduling_storedcluster WHERE was_followed AND lease_until > now()"))


def _processor_seconds(process: Process) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _time_pages(reader: Reader, names: list[str], verbose: bool) -> None:
    reader.time_pages(10, verbose)
    times = defaultdict(list)
    for name in names:
        for title, path in (
            ("the fleet", "/clusters/"),
            ("API clusters", "/api/v1/clusters"),
            ("each cluster's overview", f"/c/{name}/"),
            ("each cluster's history", f"/c/{name}/history/"),
            ("each cluster's matrix, first visit", f"/c/{name}/matrix/"),
        ):
            times[title].append(reader.fetch(path)[0] * 1000)
    for title, each in times.items():
        report(title, f"p50 {percentile(each, 0.5):.0f} ms, p95 {percentile(each, 0.95):.0f} ms")


def _measure(plane: ControlPlane, site: Deployment, names: list[str], size: int, verbose: bool) -> None:
    total = len(names)
    workers = [site.worker(), site.worker()]
    followers = [site.follower()]
    site.wait_until(lambda: _followed_count(site) == total, "the first snapshots", **_PATIENCE)
    followers.append(site.follower())
    _await_shares("a second follower joins", plane, site, [total // 2, total - total // 2])

    site.beat()
    reader = Reader(site.web().login_url, names[0])
    site.wait_until(lambda: len(site.query("SELECT 1 FROM scheduling_lookahead WHERE state > 0")) == total, **_PATIENCE)
    began, spent = time.perf_counter(), {each: _processor_seconds(each) for each in (*followers, *workers)}
    with live.churning(plane, size):
        stored, processed = _taint_everywhere(plane, site, total)
        report("a taint is in every history; its consequences too", f"{stored:.1f} s; {processed:.1f} s")
        _time_pages(reader, names, verbose)
    elapsed = time.perf_counter() - began
    for title, processes in (("followers", followers), ("workers", workers)):
        loads = [f"{(_processor_seconds(each) - spent[each]) / elapsed:.0%}" for each in processes]
        memory = [f"{peak_megabytes(each.pid):,} MB" for each in processes]
        report(f"{title}: share of a core; peak memory", ", ".join(loads), ", ".join(memory))
    report("failed collections", site.query("SELECT sum(failures) FROM scheduling_storedcluster")[0]["sum"])

    followers[0].kill()
    _await_shares("a follower dies", plane, site, [total])


@click.command(help=__doc__)
@click.option("--clusters", type=click.IntRange(2), default=50, show_default=True)
@click.option("--size", type=click.IntRange(10), default=200, show_default=True, help="Nodes in each.")
@click.option("--seed", default=1, show_default=True)
@click.option("-v", "--verbose", is_flag=True, help="List every kind of page, not only the slowest.")
def main(clusters: int, size: int, seed: int, verbose: bool) -> None:
    print(f"{clusters} clusters of {size:,} nodes, on {os.cpu_count()} cores")
    names = [f"cluster-{number}" for number in range(clusters)]
    with (
        large_cluster.filled_control_plane(size, seed) as plane,
        Postgres(fsync="on") as postgres,
        Redis() as redis,
        tempfile.TemporaryDirectory(prefix="podfit-benchmark-") as folder,
    ):
        kubeconfig = merge_kubeconfigs(Path(folder, "kubeconfig"), dict.fromkeys(names, plane.kubeconfig))
        database = postgres.create_database()
        with Deployment(Path(folder), kubeconfig, database, redis.url, PODFIT_CONTEXTS="*", **_DEFAULTS) as site:
            _measure(plane, site, names, size, verbose)


if __name__ == "__main__":
    main()
