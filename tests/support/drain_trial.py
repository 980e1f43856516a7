"""Drains nodes on a real control plane, with its controllers and scheduler, and compares podfit's forecasts."""

import shlex
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import batched
from typing import NamedTuple

from scheduling.engine.diagnosis.drains.hangs import explain_hangs
from scheduling.engine.model.taints import CORDON
from scheduling.engine.simulation.allowance import is_healthy
from scheduling.engine.simulation.drain import drain
from scheduling.engine.simulation.remaking import is_unmade
from scheduling.engine.simulation.simulator import Simulator
from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.kube_client import ApiError
from tests.support.processes import clean_environment
from tests.support.programs import program
from tests.support.random_drains import NEVER_READY
from tests.support.random_releases import URGENT
from tests.support.release_trial import start_scheduler

_CONTROLLERS = ("disruption", "deployment", "replicaset", "statefulset", "daemonset", "persistentvolume-binder")
_UNSTARTED_PODS = "/api/v1/pods?fieldSelector=status.phase=Pending,spec.nodeName!="
_FLAGS = ("--force", "--delete-emptydir-data")
_KUBECTL_RETRY_SECONDS = 5
_LONGEST_WAIT = 240


class Forecast:
    def __init__(self, before, drained, at_a_time):
        simulator = Simulator(b.cluster(before))
        self.cluster = simulator.fork
        self.drain = drain(simulator, drained, at_a_time)
        self.flags = sorted({objection.flag for objection in self.drain.objections})
        self.is_hedged = bool(self.drain.doubts) or self.drain.outlook.is_one_possible_end

    @property
    def end(self):
        held = {entry.pod for entry in self.drain.held}
        end = Counter()
        for key, pod in self.cluster.objects.pods.items():
            app = self.cluster.shape_of(pod).labels["app"]
            end[f"{app} held"] += key in held
            end[f"{app} pending"] += pod.unscheduled and not is_unmade(pod)
            end[f"{app} ready"] += is_healthy(pod)
        return dict(+end)

    def way_out(self):
        """The first hang, and the first of its ways out that is all commands."""
        for hang in explain_hangs(self.cluster, self.drain, most_ways=9)[:1]:
            for fix in hang.ways_out:
                if fix.commands and not any(" | " in command for command in fix.commands):
                    return hang, fix
        return None


class Outcome(NamedTuple):
    name: str
    before: list[dict]
    drained: list[str]
    at_a_time: int
    end: dict[str, int]  # such as {"web held": 1}
    flags: list[str] | None  # those that kubectl asked for, where it did the drain
    way_out: str  # the one that was tried, if any
    way_out_works: bool

    @property
    def hangs(self):
        return any(key.endswith("held") for key in self.end)

    def forecast(self):
        return Forecast(self.before, self.drained, self.at_a_time)


def compare(forecast, outcome):
    """One of "exact", "foreseen" (another end, where podfit says that there may be one) and "wrong"."""
    if outcome.flags not in (None, forecast.flags):
        return "wrong"
    if forecast.end == outcome.end:
        return "exact"
    return "foreseen" if forecast.is_hedged else "wrong"


def run_drains(cases, by_kubectl=0, quiet_seconds=4):
    """The first few are drained by kubectl itself. Then each that hangs as foreseen is given a way out."""
    with ControlPlane() as plane:
        plane.create_all([URGENT, *(each for case in cases for each in case.surroundings)])
        lab = _Lab(plane, quiet_seconds)
        plane.create_all(each for case in cases for each in case.running)
        lab.run_until_quiet()
        dump = plane.dump()["items"]
        drains = [
            (_KubectlDrain if number < by_kubectl else _ApiDrain)(plane, case, dump)
            for number, case in enumerate(cases)
        ]
        try:
            lab.run_until_quiet(drains)
            pods = plane.items("v1", "Pod")
            ends = [each.end(pods) for each in drains]
            ways = [each.take_way_out(end) for each, end in zip(drains, ends, strict=True)]
            lab.run_until_quiet(drains)
            pods = plane.items("v1", "Pod")
        finally:
            for each in drains:
                each.stop()
    return [each.outcome(end, way, pods) for each, end, way in zip(drains, ends, ways, strict=True)]


class _Lab:
    """Runs the controllers and the scheduler, and stands in for the kubelets."""

    def __init__(self, plane, quiet_seconds):
        self._plane, self._quiet_seconds = plane, quiet_seconds
        self._scheduler = start_scheduler(plane)
        controllers = plane.start_controllers(_CONTROLLERS, ["--kube-api-qps=2000", "--kube-api-burst=2000"])

        def are_budgets_counted():
            return all(budget["status"].get("conditions") for budget in plane.items("policy/v1", "PodDisruptionBudget"))

        controllers.wait_until(are_budgets_counted, "the disruption controller", interval=0.3, timeout=90)

    def run_until_quiet(self, drains=()):
        self._run(drains)
        self._expire_disruptions()
        # The scheduler can miss the event that frees a pod, and then waits five minutes. A new one tries all at once.
        self._scheduler.kill()
        self._scheduler = start_scheduler(self._plane)
        self._run(drains)

    def _expire_disruptions(self):
        """A StatefulSet's pod that is replaced at once counts as disrupted for two minutes. This spares the wait."""
        for budget in self._plane.items("policy/v1", "PodDisruptionBudget"):
            if budget["status"].get("disruptedPods"):
                self._plane.patch(f"{self._plane.path_of(budget)}/status", {"status": {"disruptedPods": None}})

    def _run(self, drains):
        began = last_change = time.monotonic()
        with ThreadPoolExecutor(4) as pool:
            while time.monotonic() - last_change < max([self._quiet_seconds, *(each.patience for each in drains)]):
                assert time.monotonic() - began < _LONGEST_WAIT, "The controllers never came to rest."
                listed = self._plane.get(_UNSTARTED_PODS)
                started = list(pool.map(self._start, listed["items"]))
                if any(list(pool.map(lambda each: each.advance(), drains))) or started:
                    last_change = time.monotonic()
                time.sleep(0.4)

    def _start(self, pod):
        is_ready = not NEVER_READY.items() <= pod["metadata"]["labels"].items()
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(is_ready)}]}
        with suppress(ApiError):  # It may have been deleted since.
            self._plane.patch(f"{_path(pod)}/status", {"status": status})


class _ApiDrain:
    """Posts Evictions as kubectl does, but retries sooner and costs no process."""

    patience = 0
    flags = None

    def __init__(self, plane, case, dump):
        self._plane, self._case = plane, case
        self._before = [item for item in dump if _belongs_to(case, item)]
        self._forecast = Forecast(self._before, case.drained, case.at_a_time)
        self._batches = list(batched(case.drained, case.at_a_time or len(case.drained), strict=False))
        self._pods = None  # those of the present batch that have yet to go

    def advance(self):
        """Returns whether anything happened."""
        if self._pods is None:
            for node in self._case.drained:
                self._cordon(f"/api/v1/nodes/{node}")
            self._pods = []
            return True  # The scheduler needs a moment to see it.
        if self._batches and self._is_batch_over():
            self._begin(self._batches.pop(0))
            return True
        return self._evict()

    def _cordon(self, path):
        """With the taint that the node controller would add."""
        taints = [*self._plane.get(path)["spec"].get("taints", []), b.taint(str(CORDON))]
        self._plane.patch(path, {"spec": {"unschedulable": True, "taints": taints}})

    def _is_batch_over(self):
        return not self._pods

    def _begin(self, nodes):
        listed = [self._plane.get(f"/api/v1/pods?fieldSelector=spec.nodeName={node}")["items"] for node in nodes]
        self._pods = [pod for pods in listed for pod in pods if pod["metadata"]["labels"]["app"] != "agent"]

    def _evict(self):
        asked, self._pods = self._pods, [pod for pod in self._pods if not self._has_gone(pod)]
        return len(self._pods) < len(asked)

    def _has_gone(self, pod):
        meta = pod["metadata"]
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": meta["name"], "namespace": meta["namespace"]},
            "deleteOptions": {"preconditions": {"uid": meta["uid"]}},
        }
        with suppress(ApiError):
            return bool(self._plane.request("POST", f"{_path(pod)}/eviction", eviction))
        # It may have been preempted, and a StatefulSet's new pod has the same name.
        selector = f"?fieldSelector=metadata.name={meta['name']}"
        present = self._plane.get(f"/api/v1/namespaces/{meta['namespace']}/pods{selector}")["items"]
        return all(each["metadata"]["uid"] != meta["uid"] for each in present)

    def _held(self, pods):
        uids = {pod["metadata"]["uid"] for pod in self._pods}
        return [pod for pod in pods if pod["metadata"]["uid"] in uids]

    def end(self, pods):
        pods = [pod for pod in pods if pod["metadata"]["namespace"] == self._case.name]
        held = self._held(pods)
        end = Counter()
        for pod in pods:
            app = pod["metadata"]["labels"]["app"]
            conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
            end[f"{app} held"] += pod in held
            end[f"{app} pending"] += "nodeName" not in pod["spec"]
            end[f"{app} ready"] += conditions.get("Ready") == "True"
        return dict(+end)

    def take_way_out(self, end):
        """Only where podfit foresaw this very hang. Returns its text, and the pods that it should let go."""
        way = self._forecast.way_out() if end == self._forecast.end and self.flags is None else None
        if not way:
            return "", []
        hang, fix = way
        for command in fix.commands:
            self._plane.kubectl(*shlex.split(command)[1:])
        cluster = self._forecast.cluster
        apps = {cluster.shape_of(cluster.objects.pods[key]).labels["app"] for key in hang.pods}
        return fix.text, [pod["metadata"]["uid"] for pod in self._pods if pod["metadata"]["labels"]["app"] in apps]

    def outcome(self, end, way, pods):
        text, uids = way
        works = not any(pod["metadata"]["uid"] in uids for pod in pods)
        case = self._case
        return Outcome(case.name, self._before, case.drained, case.at_a_time, end, self.flags, text, works)

    def stop(self):
        pass


class _KubectlDrain(_ApiDrain):
    """One `kubectl drain` for each node of a batch, with only the flags that kubectl itself asks for."""

    def __init__(self, plane, case, dump):
        super().__init__(plane, case, dump)
        self._processes = []
        self.flags = []
        for _ in _FLAGS:  # It names only one for each pod.
            refusal = self._kubectl(*case.drained, *self.flags, "--dry-run=client").communicate()[0]
            self.flags = sorted({*self.flags, *(flag for flag in _FLAGS if flag in refusal)})

    @property
    def patience(self):
        is_retrying = any(process.poll() is None for process in self._processes)
        return _KUBECTL_RETRY_SECONDS + 2 if is_retrying else 0

    def _kubectl(self, *arguments):
        command = [program("kubectl"), "drain", *arguments, "--ignore-daemonsets"]
        environment = clean_environment(self._plane.folder, {"KUBECONFIG": self._plane.kubeconfig})
        output = subprocess.PIPE if "--dry-run=client" in arguments else subprocess.DEVNULL
        return subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT, text=True)

    def _is_batch_over(self):
        return all(process.poll() == 0 for process in self._processes)

    def _begin(self, nodes):
        super()._begin(nodes)
        self._processes = [self._kubectl(node, *self.flags) for node in nodes]

    def _evict(self):
        return False

    def end(self, pods):
        end = super().end(pods)
        self.stop()
        return end

    def stop(self):
        self._batches = []
        for process in self._processes:
            process.kill()
            process.wait()


def _path(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def _belongs_to(case, item):
    metadata = item["metadata"]
    if item["kind"] in ("Event", "PriorityClass"):
        return item["kind"] == "PriorityClass"
    return case.name == (metadata.get("namespace") or metadata["name"].partition("-")[0])
