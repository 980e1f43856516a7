"""Printed fixes, with the real controllers and a scheduler that binds and preempts: no pod may be left waiting."""

from contextlib import suppress

import pytest

from scheduling.engine.diagnosis.diagnose import diagnose_pods
from tests.differential.test_fixes import CONTROLLERS, TEAM, shell, starting_with
from tests.support import builders as b
from tests.support.kube_client import ApiError
from tests.support.processes import wait_until
from tests.support.programs import program
from tests.support.questions import as_dumped

SOFT = b.spread("app", b.HOST, whenUnsatisfiable="ScheduleAnyway")
SOFT_ZONES = b.spread("app", whenUnsatisfiable="ScheduleAnyway")
BY_REVISION = {"matchLabelKeys": ["pod-template-hash"]}
TWO_ZONES = [{"zone": "a"}, {"zone": "b"}]
ONE_UNUSABLE = [{"zone": "a"}, {"zone": "b", "taints": [TEAM]}]
TAINTED = [{"taints": [TEAM]}]
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
PARTITIONED = {"updateStrategy": {"rollingUpdate": {"partition": 2}}}
SURGING = {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
ADD = "Add a toleration"


def case(kind, pods, nodes, fix, spec=None, **pod):
    size = {"Job": {"parallelism": pods, "completions": pods}, "DaemonSet": {}, "CronJob": {}}
    own = size.get(kind, {"replicas": pods}) | (spec or {})
    return {"kind": kind, "pods": pods, "nodes": nodes, "fix": fix, "spec": own, "pod": pod}


def spreading(nodes, fix, constraints, kind="Deployment"):
    return case(kind, 3, nodes, fix, topologySpreadConstraints=constraints)


# Each has a namespace and a pool of its own name.
CASES = {
    "honor": spreading(ONE_UNUSABLE, "Set nodeTaintsPolicy", SOFT + b.spread("app", **BY_REVISION)),
    "honor-twin": spreading(ONE_UNUSABLE, "Set nodeTaintsPolicy", b.spread("app") + SOFT_ZONES),
    "twin-first": spreading(ONE_UNUSABLE, "Set nodeTaintsPolicy", SOFT_ZONES + b.spread("app")),
    "twin-job": spreading(ONE_UNUSABLE, "Set nodeTaintsPolicy", SOFT_ZONES + b.spread("app"), kind="Job"),
    "twin-anyway": spreading([{}], "Set whenUnsatisfiable", SOFT_ZONES + b.spread("app")),
    "skew": spreading([{"zone": "a"}, {"zone": "b", "has": {"pods": "0"}}], "Raise maxSkew", b.spread("app")),
    "domains": spreading(TWO_ZONES, "Lower minDomains", b.spread("app", minDomains=3)),
    "anyway": spreading([{}], "Set whenUnsatisfiable", SOFT + b.spread("app", "rack", minDomains=2)),
    "key": spreading(TWO_ZONES, "Correct the topologyKey", SOFT + b.spread("app", "zone", **BY_REVISION)),
    "job-key": spreading(TWO_ZONES, "Correct the topologyKey", b.spread("app", "zone"), kind="Job"),
    "job": case("Job", 3, TAINTED, ADD),
    "job-request": case("Job", 3, [{}, {}], "Lower the cpu", cpu="5"),
    "cron": case("CronJob", 1, TAINTED, ADD),
    "parallel": case("StatefulSet", 3, TAINTED, ADD, {"podManagementPolicy": "Parallel"}),
    "on-delete": case("StatefulSet", 1, TAINTED, ADD, ON_DELETE),
    "partition": case("StatefulSet", 1, TAINTED, ADD, PARTITIONED),
    "replica-set": case("ReplicaSet", 3, TAINTED, ADD),
    "paused": case("Deployment", 2, TAINTED, ADD),
    "fewer": case("Deployment", 3, [{}, {}], "Add 1 more node", affinity=b.apart_from("app")),
    "rollout": case("Deployment", 2, [{}, {}], "Change the strategy", affinity=b.apart_from("app")),
    "surge": case("DaemonSet", 1, [{}], "Change the strategy", SURGING, port=80),
    "priority": case("DaemonSet", 2, [{}, {}], "Give the DaemonSet a higher", cpu="1", priority=0),
}
ROLLOUTS = ("rollout", "surge")
# A patch changes one field, and keeps soft constraints and matchLabelKeys.
KEPT = {
    "honor": SOFT + b.spread("app", nodeTaintsPolicy="Honor", **BY_REVISION),
    "honor-twin": b.spread("app", nodeTaintsPolicy="Honor") + SOFT_ZONES,
    "twin-first": SOFT_ZONES + b.spread("app", nodeTaintsPolicy="Honor"),
    "twin-anyway": SOFT_ZONES,
    "anyway": SOFT + b.spread("app", "rack", whenUnsatisfiable="ScheduleAnyway"),
    "key": SOFT + b.spread("app", **BY_REVISION),
}


def objects_of(name, case):
    yield b.namespace(name)
    for number, node in enumerate(case["nodes"]):
        more = {key: value for key, value in node.items() if key != "taints"}
        yield b.node(f"{name}-{number}", *node.get("taints", ()), pool=name, **more)
        if name == "priority":
            yield b.pod(
                f"big-{number}", on=f"{name}-{number}", namespace=name, cpu="4", terminationGracePeriodSeconds=0
            )
    pod = {"namespace": name, "pool": name, "terminationGracePeriodSeconds": 0, **case["pod"]}
    yield b.workload(case["kind"], "app", spec=case["spec"], **pod)


def live_pods(plane, namespace):
    """As a kubelet would, it reports each pod that has a node as ready."""
    pods = plane.get(f"/api/v1/namespaces/{namespace}/pods?labelSelector=app%3Dapp")["items"]
    for pod in pods:
        if pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
            ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            with suppress(ApiError):  # A rollout may have deleted it meanwhile.
                plane.patch(f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}/status", {"status": ready})
    return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def is_refused(pod):
    return any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", ()))


def is_running(pod):
    return pod["status"]["phase"] == "Running"


def is_judged(pod):
    return is_refused(pod) or is_running(pod)


def is_updated(pod):
    return is_running(pod) and pod["spec"]["containers"][0]["image"] == "app:2"


def wait_for(plane, name, how_many, test):
    def is_reached():
        pods = live_pods(plane, name)
        return len(pods) == how_many and all(map(test, pods))

    wait_until(is_reached, f"{how_many} pods in {name}")


@pytest.fixture(scope="module")
def stuck(shared_plane):
    """The cluster, once the scheduler has refused pods in every case."""
    plane = shared_plane
    plane.create_all(obj for name, case in CASES.items() for obj in objects_of(name, case))
    quick = ["--kube-api-qps=500", "--kube-api-burst=500"]
    plane.start_controllers(CONTROLLERS, quick)
    flags = [f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    plane.launch(program("kube-scheduler"), *flags, *quick)
    plane.kubectl("-n", "cron", "create", "job", "first", "--from=cronjob/app")
    for name, case in CASES.items():
        wait_for(plane, name, case["pods"], is_judged)
    plane.kubectl("-n", "paused", "rollout", "pause", "deployment", "app")
    for name in ROLLOUTS:
        plane.kubectl("-n", name, "set", "image", CASES[name]["kind"], "app", "main=app:2")
        wait_for(plane, name, CASES[name]["pods"] + 1, is_judged)
    return as_dumped(plane, context="test")


def constraints_of(plane, name):
    deployment = plane.get(f"/apis/apps/v1/namespaces/{name}/deployments/app")
    return deployment["spec"]["template"]["spec"]["topologySpreadConstraints"]


@pytest.mark.parametrize("name", CASES)
def test_no_pod_is_left_waiting(shared_plane, stuck, name):
    waiting = [pod for pod in stuck.pods_on("") if pod.namespace == name]
    fix = starting_with(CASES[name]["fix"], diagnose_pods(stuck, waiting, b.NOW)[0])

    for command in fix.commands:
        shell(shared_plane, command)

    wanted = 2 if name == "fewer" else CASES[name]["pods"]
    wait_for(shared_plane, name, wanted, is_updated if name in ROLLOUTS else is_running)
    if name in KEPT:
        assert constraints_of(shared_plane, name) == KEPT[name]
