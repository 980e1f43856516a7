"""Collection from a real control plane, beside its baselines."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import msgspec
import urllib3

from benchmarks.browsing import Reader
from benchmarks.large_cluster import download
from benchmarks.measuring import Run, peak_megabytes, report, run
from benchmarks.shapes import PODS_PER_NODE
from tests.support import builders
from tests.support.control_plane import ControlPlane
from tests.support.deployment import Deployment
from tests.support.processes import PODFIT, free_port
from tests.support.programs import program


def _against_download(title: str, plane: ControlPlane, command: list[object], site: Deployment) -> None:
    """The server's speed drifts, so the download is timed just before and just after."""
    before = download(plane)
    measured: Run = run(command, site.environment)
    plain = (before + download(plane)) / 2
    report(title, measured, f"download: {plain:.2f} s ({measured.seconds / plain:.2f}×)")


def time_explain(plane: ControlPlane, site: Deployment) -> None:
    download(plane)
    _against_download("explain -A, live", plane, [*PODFIT, "explain", "-A"], site)


def time_collection(plane: ControlPlane, site: Deployment, size: int, verbose: bool) -> Reader:
    site.migrate()
    _against_download("first snapshot", plane, [*PODFIT, "snapshot"], site)
    follower = site.follower()
    site.wait_until(lambda: site.cluster()["head"] > 1, "the follower's list", timeout=600)
    # With something to show, serve starts no collector of its own.
    reader = Reader(site.web("--demo").login_url, "test")
    with churning(plane, size):
        reader.time_pages(20, verbose)
        reader.time_crowd(20, 30)
        delays = [_taint_delay(plane, site, reader, number) for number in range(5)]
    report("a taint edit appears in the history, worst of 5", f"{max(delay for delay, _ in delays):.2f} s")
    report("first page after that snapshot, worst of 5", f"{max(page for _, page in delays):.2f} s")
    report("the follower's peak memory", f"{peak_megabytes(follower.pid):,} MB")
    follower.stop()
    reader.time_chromium()
    return reader


def _taint_delay(plane: ControlPlane, site: Deployment, reader: Reader, number: int) -> tuple[float, float]:
    node = plane.get("/api/v1/nodes?limit=8")["items"][7]
    stored, key = len(site.changes()), f"bench-{time.time_ns()}"
    taints = [each for each in node["spec"].get("taints", ()) if not each["key"].startswith("bench-")]
    began = time.perf_counter()
    plane.patch(
        f"/api/v1/nodes/{node['metadata']['name']}",
        {"spec": {"taints": [*taints, builders.taint(f"{key}:NoSchedule")]}},
    )
    site.wait_until(lambda: any(key in change[2] for change in site.changes()[stored:]), "the taint")
    figures = time.perf_counter() - began, reader.fetch("matrix/")[0]
    time.sleep(3 + number)
    return figures


@contextmanager
def churning(plane: ControlPlane, size: int) -> Iterator[None]:
    """Replaces 1% of the pods a minute."""
    stop, node = threading.Event(), plane.get("/api/v1/nodes?limit=1")["items"][0]["metadata"]["name"]

    def churn() -> None:
        path = ""
        for number in count():
            if path:
                plane.delete(f"{path}?gracePeriodSeconds=0")
            if stop.is_set():
                return
            pod = builders.pod(f"churn-{number}", on=node, namespace="team-0")
            plane.request("POST", "/api/v1/namespaces/team-0/pods", pod)
            path = plane.path_of(pod)
            stop.wait(60 / (size * PODS_PER_NODE / 100))

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def scheduler_seconds_per_pod(plane: ControlPlane) -> float:
    """kube-scheduler's own measure of PreFilter and Filter over all nodes, for the pods that are Pending."""
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 500, "burst": 500},
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
    }
    (path := plane.folder / "timed-scheduler.json").write_bytes(msgspec.json.encode(config))
    port, waiting = free_port(), len(plane.get("/api/v1/pods?fieldSelector=spec.nodeName=")["items"])
    flags = [
        f"--config={path}",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
        "--authorization-always-allow-paths=/metrics",
    ]
    scheduler, http = (
        plane.launch(program("kube-scheduler"), *flags),
        urllib3.PoolManager(cert_reqs="CERT_NONE", retries=False),
    )
    urllib3.disable_warnings()

    def measured() -> float:
        text = http.request("GET", f"https://127.0.0.1:{port}/metrics", timeout=30).data.decode()

        def total(suffix: str, point: str) -> float:
            pattern = (
                rf'scheduler_framework_extension_point_duration_seconds_{suffix}{{extension_point="{point}".*}} (\S+)'
            )
            return sum(map(float, re.findall(pattern, text)))

        pods = total("count", "Filter")
        return (total("sum", "PreFilter") + total("sum", "Filter")) / pods if pods >= waiting else 0

    try:
        return float(
            scheduler.wait_until(
                measured, "its metrics", timeout=600, interval=1, ignoring=urllib3.exceptions.HTTPError
            )
        )
    finally:
        scheduler.kill()
