"""Applies releases to a real control plane, with its controllers and scheduler, and compares podfit's forecasts."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from scheduling.engine.release import diagnose_manifest
from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.kube_client import ApiError
from tests.support.programs import program
from tests.support.questions import manifest
from tests.support.random_releases import URGENT

_CONTROLLERS = (
    "deployment",
    "replicaset",
    "statefulset",
    "daemonset",
    "job",
    "resourcequota",
    "persistentvolume-binder",
)
_RUNNING = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
_UNSTARTED_PODS = "/api/v1/pods?fieldSelector=status.phase=Pending,spec.nodeName!="
_LONGEST_WAIT = 240


class Outcome(NamedTuple):
    name: str
    before: list[dict]
    release: list[dict]
    placed: list[int]  # by workload, the pods of the released version that got a node

    def diagnoses(self):
        return diagnose_manifest(b.cluster(self.before), manifest(*self.release)).diagnoses


def compare(diagnosis, placed):
    """One of "exact", "foreseen" (another end, where podfit says that there may be one) and "wrong"."""
    if diagnosis.replicas.ready == placed:
        return "exact"
    return "foreseen" if "one possible end" in diagnosis.headline else "wrong"


def run_releases(cases, quiet_seconds=4, *, stateful_max_unavailable=False):
    gate = f"--feature-gates=MaxUnavailableStatefulSet={str(stateful_max_unavailable).lower()}"
    with ControlPlane([gate]) as plane:
        plane.create_all([URGENT, *(each for case in cases for each in case.surroundings)])
        scheduler = start_scheduler(plane)
        _start_controllers(plane, gate)
        plane.create_all(each for case in cases for each in case.running)
        _run_pods_until_quiet(plane, quiet_seconds)
        before = plane.dump()["items"] + plane.items("v1", "ResourceQuota")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda case: _apply(plane, case), cases))
        _run_pods_until_quiet(plane, quiet_seconds)
        # The scheduler can miss the event that frees a pod, and then waits five minutes. A new one tries all at once.
        scheduler.kill()
        start_scheduler(plane)
        _run_pods_until_quiet(plane, quiet_seconds)
        pods = plane.items("v1", "Pod")
    return [
        Outcome(
            case.name,
            [each for each in before if _belongs_to(case, each)],
            case.release,
            [sum(_is_placed_pod_of(workload, pod) for pod in pods) for workload in case.release],
        )
        for case in cases
    ]


def start_scheduler(plane):
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,
        "podMaxBackoffSeconds": 1,
    }
    path = plane.folder / "scheduler.json"
    path.write_text(json.dumps(config))
    return plane.launch(program("kube-scheduler"), f"--config={path}", "--secure-port=0")


def _start_controllers(plane, gate):
    controllers = plane.start_controllers(_CONTROLLERS, [gate, "--kube-api-qps=2000", "--kube-api-burst=2000"])

    def are_quotas_counted():
        return all(quota["status"].get("used") for quota in plane.items("v1", "ResourceQuota"))

    controllers.wait_until(are_quotas_counted, "the quota controller", interval=0.3, timeout=60)


def _apply(plane, case):
    existing = {each["metadata"]["name"] for each in case.running}
    for workload in case.release:
        if workload["metadata"]["name"] in existing:
            plane.patch(plane.path_of(workload), {"spec": workload["spec"]})
        else:
            plane.create(workload)


def _run_pods_until_quiet(plane, quiet_seconds):
    """Stands in for the kubelets, until no pod has been placed and nothing written for a while."""

    def start(pod):
        with suppress(ApiError):  # It may have been deleted since.
            plane.patch(f"{plane.path_of({'apiVersion': 'v1', 'kind': 'Pod', **pod})}/status", _RUNNING)

    began = last_start = last_write = time.monotonic()
    version = None
    with ThreadPoolExecutor(4) as pool:
        while (now := time.monotonic()) - last_start < quiet_seconds or _is_busy(now, last_start, last_write):
            assert now - began < _LONGEST_WAIT, "The controllers never came to rest."
            listed = plane.get(_UNSTARTED_PODS)
            if list(pool.map(start, listed["items"])):
                last_start = time.monotonic()
            if version != listed["metadata"]["resourceVersion"]:
                version, last_write = listed["metadata"]["resourceVersion"], time.monotonic()
            time.sleep(0.2)


def _is_busy(now, last_start, last_write):
    """A refused controller keeps trying, so writes alone do not hold the wait up for long."""
    return now - last_write < 1 and now - last_start < 12


def _belongs_to(case, item):
    metadata = item["metadata"]
    if item["kind"] in ("Event", "PriorityClass"):
        return item["kind"] == "PriorityClass"
    return case.name == (metadata.get("namespace") or metadata["name"].partition("-")[0])


def _is_placed_pod_of(workload, pod):
    metadata, template = pod["metadata"], workload["spec"]["template"]
    return (
        metadata["namespace"] == workload["metadata"]["namespace"]
        and metadata["labels"]["app"] == workload["metadata"]["name"]
        and pod["spec"]["containers"][0]["image"] == template["spec"]["containers"][0]["image"]
        and "nodeName" in pod["spec"]
        and "deletionTimestamp" not in metadata
    )
