import io

import pytest

from scheduling.engine.audit.assessment import assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.policy import Policy
from scheduling.sources.files.dumps import Dump
from tests.support.builders import (
    DAY,
    HOUR,
    MINUTE,
    NOW,
    POOL,
    ZONE,
    ago,
    apart_from,
    daemon_set,
    deployment,
    dump_text,
    expression,
    node,
    node_pool,
    nodes,
    pod,
    spread,
    taint,
    with_pods,
)
from tests.support.questions import audit, table

GPU = "nvidia.com/gpu"
MASTER, CONTROL = "node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"
WORKER = node("w1")
ML = nodes("ml", 2, "team=research:NoSchedule")
NOT_READY = "node.kubernetes.io/not-ready:NoSchedule"
CORDON = "node.kubernetes.io/unschedulable:NoSchedule"
CILIUM = "node.cilium.io/agent-not-ready:NoExecute"
FARGATE = node("f1", "eks.amazonaws.com/compute-type=fargate:NoSchedule")
ONE_ZONE_TAINTED = [node("a1", zone="a"), node("a2", zone="a"), node("b1", "x:NoSchedule", zone="b")]
PREFERRED = [{"weight": 1, "preference": {"matchExpressions": [expression(f"{POOL} In ml")]}}]
PREFERS_ML = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": PREFERRED}}

FOUND = {
    "a pod that is still starting": (
        "stranded",
        [ML, pod("app", on="ml-1", status={"phase": "Pending"})],
        "1 pod with a node now could not",
    ),
    "one replica's node is not in the dump": (
        "stranded",
        [ML, with_pods(deployment("app"), "absent", "ml-1")],
        "1 pod running now",
    ),
    "its only pool was tainted": ("stranded", [ML, with_pods(deployment("app"), "ml-1", "ml-2")], "2 pods running now"),
    "its node lost a label": ("stranded", [WORKER, pod("app", on="w1", pool="x")], "No node has the label"),
    "one replica's node was tainted and the others have no room for it": (
        "stranded",
        [WORKER, node("w2", "x:NoSchedule"), with_pods(deployment("app", affinity=apart_from("app")), "w1", "w2")],
        "1 pod running now could not come back. Node w2",
    ),
    "one replica's zone was tainted, though another's has a spare node": (
        "stranded",
        [ONE_ZONE_TAINTED, with_pods(deployment("app", affinity=apart_from("app", ZONE)), "a1", "b1")],
        "Node b1",
    ),
    "a spread sends the replacement back to a tainted zone": (
        "stranded",
        [ONE_ZONE_TAINTED, with_pods(deployment("app", topologySpreadConstraints=spread("app")), "a1", "b1")],
        "Node b1",
    ),
    "an agent misses a pool": ("daemonset-gap", [WORKER, ML, daemon_set("app")], "keeps it off pool ml."),
    "an agent tolerates one of the control plane's taints": (
        "daemonset-gap",
        [WORKER, node("cp", f"{CONTROL}:NoSchedule", "etcd:NoExecute"), daemon_set("app", CONTROL)],
        "etcd:NoExecute keeps it off node cp",
    ),
    "an agent's earlier pod lingers": ("daemonset-gap", [ML, with_pods(daemon_set("app"), "ml-1")], "an earlier pod"),
    "an old cordon": ("stuck-taint", [node("w1", taint(CORDON, 3 * DAY), unschedulable=True)], "cordoned for 3 days"),
    "a scale-down that never ends": (
        "stuck-taint",
        [node("w1", f"ToBeDeletedByClusterAutoscaler={NOW - 5 * HOUR}:NoSchedule")],
        "5 h, going by its value",
    ),
    "an old node still starting up": ("stuck-taint", [node("w1", CILIUM)], "going by the node's age"),
    "a long outage": ("stuck-taint", [node("w1", NOT_READY, conditions={"Ready": "False"})], "the Ready condition"),
    "a workload tolerates all": ("blanket-toleration", [WORKER, deployment("app", "*")], "tolerates every taint"),
    "a workload outstays any outage": ("blanket-toleration", [WORKER, deployment("app", "*:NoExecute")], "dead node"),
    "a timed toleration of a pool's taint": (
        "eviction-loop",
        [node("w1", "db:NoExecute"), deployment("app", "db:NoExecute:600")],
        "for only 10 min",
    ),
    "a value in another case": ("near-miss", [WORKER, ML, deployment("app", "team=Research")], "differs in case"),
    "true for present": (
        "near-miss",
        [WORKER, node("g", "gpu=present:NoSchedule"), deployment("app", "gpu=true")],
        "g",
    ),
    "master for control-plane": (
        "near-miss",
        [WORKER, node("cp", f"{CONTROL}:NoSchedule"), deployment("app", MASTER)],
        "says master",
    ),
    "one of a taint's two effects": (
        "near-miss",
        [WORKER, node("d", "db:NoSchedule", "db:NoExecute"), deployment("app", "db:NoSchedule")],
        "the effect differs",
    ),
    "a toleration alone": (
        "not-steered",
        [WORKER, ML, deployment("app", "team=research")],
        "nothing sends it to pool ml",
    ),
    "GPUs without a taint": (
        "unguarded-pool",
        [WORKER, nodes("gpu", 2, has={GPU: "1"}), pod("web", on="gpu-1"), pod("train", on="gpu-2", needs={GPU: "1"})],
        "1 pod that did not ask for it",
    ),
    "a node missed its pool's taint": ("pool-drift", [ML, node("ml-3", pool="ml")], "on 2 of its 3 nodes: not on ml-3"),
    "a half-tainted pool is no fault of its workload": (
        "pool-drift",
        [ML[0], node("ml-2", pool="ml"), deployment("app", "team=research", pool="ml")],
        "on 1 of its 2 nodes: not on ml-2",
    ),
    "a workload that selects its pool is steered, however few of its nodes are tainted": (
        "pool-drift",
        [
            ML[0],
            node("ml-2", pool="ml"),
            node("ml-3", pool="ml"),
            WORKER,
            deployment("app", "team=research", pool="ml"),
        ],
        "only on ml-1",
    ),
    "that node is no fault of the pool's own workload": (
        "pool-drift",
        [ML, node("ml-3", pool="ml"), deployment("app", "team=research")],
        "not on ml-3",
    ),
}


@pytest.mark.parametrize(("finding", "objects", "words"), **table(FOUND))
def test_this_is_found(finding, objects, words):
    [found] = audit(objects)

    assert found.id == finding
    assert words in found.text


QUIET = {
    "a Pending pod whose node is not in the dump": [WORKER, pod("app", on="x", pool="x", status={"phase": "Pending"})],
    "a Running pod whose node is not in the dump": [WORKER, pod("app", on="x", pool="x")],
    "a pod with somewhere else to go": [WORKER, ML, pod("app", on="ml-1")],
    "a pod that fills its node": [WORKER, with_pods(deployment("app", cpu="4"), "w1")],
    "a pod and an agent under a passing taint": [
        node("w1", taint(NOT_READY, MINUTE)),
        pod("app", on="w1"),
        daemon_set("d"),
    ],
    "a static pod that tolerates all": [ML, pod("app", "*:NoExecute", on="ml-1", owner="Node/ml-1")],
    "a pod on Fargate, and an agent that skips it": [FARGATE, pod("app", on="f1"), daemon_set("agent")],
    "an agent that skips the control plane": [WORKER, node("cp", f"{CONTROL}:NoSchedule"), daemon_set("app")],
    "an agent that selects other nodes": [nodes("web", 1), ML, daemon_set("app", pool="web")],
    "an agent that tolerates all": [WORKER, ML, daemon_set("app", "*")],
    "a new node starting up": [node("w1", CILIUM, age=MINUTE)],
    "a cordon of unknown age": [node("w1", CORDON, unschedulable=True)],
    "the default tolerations during an outage": [
        node("w1", taint("node.kubernetes.io/unreachable:NoExecute", MINUTE)),
        deployment("app"),
    ],
    "a timed toleration where the pod cannot return": [
        WORKER,
        node("w2", "db:NoExecute", "closed:NoSchedule"),
        deployment("app", "db:NoExecute:600"),
    ],
    "a toleration for another team's pool": [WORKER, ML, deployment("app", "team=ads")],
    "a toleration for a pool that is scaled to zero": [
        WORKER,
        ML,
        node_pool("other", "team=researcher:NoSchedule"),
        deployment("app", "team=researcher"),
    ],
    "a toleration with a selector": [WORKER, ML, deployment("app", "team=research", pool="ml")],
    "a toleration with a preference": [WORKER, ML, deployment("app", "team=research", affinity=PREFERS_ML)],
    "a toleration with a GPU request": [
        WORKER,
        node("g", f"{GPU}:NoSchedule", has={GPU: "1"}),
        deployment("app", GPU, needs={GPU: "1"}),
    ],
    "a toleration for spot nodes": [
        WORKER,
        node("s", "cloud.google.com/gke-spot=true:NoSchedule"),
        deployment("app", "cloud.google.com/gke-spot"),
    ],
    "a cluster of nothing but GPUs": [nodes("gpu", 2, has={GPU: "1"}), pod("web", on="gpu-1")],
    "a passing taint on part of a pool": [nodes("web", 2), node("web-3", taint(NOT_READY, MINUTE), pool="web")],
}


@pytest.mark.parametrize("objects", **table(QUIET))
def test_this_is_no_finding(objects):
    assert audit(objects) == []


def test_the_history_dates_a_cordon():
    [found] = audit(node("w1", unschedulable=True), first_seen={("w1", CORDON): (NOW - 3 * HOUR, False)})
    assert found.text == "It has been cordoned for 3 h, going by the history."


def test_a_setting_reserves_a_pool():
    [found] = audit(WORKER, nodes("pci", 1), pod("web", on="pci-1"), policy=Policy(reserved_pools=("pci",)))
    assert (found.id, found.subject, found.pods) == ("unguarded-pool", "pci", ["default/web"])


@pytest.mark.parametrize(("cordoned_for", "found"), [(MINUTE, []), (3 * HOUR, ["cordoned for 3 h"])])
def test_an_old_dump_is_judged_as_of_its_last_heartbeat(cordoned_for, found):
    year = 365 * 24 * HOUR
    worker = node("w1", taint(CORDON, year + cordoned_for), unschedulable=True, age=2 * year)
    worker["status"]["conditions"] = [{"type": "Ready", "status": "True", "lastHeartbeatTime": ago(year)}]
    dump = Dump()
    dump.add_file("dump", io.BytesIO(dump_text(worker).encode()))
    findings = assess(Cluster.of(dump.objects, dump.facts(), Policy()), Clock(NOW)).findings
    assert [each.text.removeprefix("It has been ").partition(",")[0] for each in findings] == found


NEW_INCIDENTS = {
    "another node drifts": ([ML, node("ml-3", pool="ml")], [ML, node("ml-4", pool="ml")]),
    "the node is cordoned again": (
        [node("w1", taint(CORDON, 3 * DAY), unschedulable=True)],
        [node("w1", taint(CORDON, DAY), unschedulable=True)],
    ),
    "another taint keeps the agent off": (
        [WORKER, node("w2", "a:NoSchedule"), daemon_set("app")],
        [WORKER, node("w2", "b:NoSchedule"), daemon_set("app")],
    ),
    "something else strands it": (
        [node("w1", "a:NoSchedule", pool="x"), pod("app", on="w1", pool="x")],
        [node("w1"), pod("app", on="w1", pool="x")],
    ),
}


@pytest.mark.parametrize(("earlier", "later"), **table(NEW_INCIDENTS))
def test_a_new_incident_under_the_same_key_has_other_particulars(earlier, later):
    [old], [new] = audit(earlier), audit(later)
    assert old.key == new.key
    assert not set(new.particulars) <= set(old.particulars)


def test_a_pool_that_scales_is_the_same_incident():
    def particulars(size):
        objects = [WORKER, nodes("gpu", size, has={GPU: "1"}), nodes("ml", size, "a:NoSchedule"), daemon_set("app")]
        return {finding.id: finding.particulars for finding in audit(objects)}

    assert particulars(2) == particulars(3) == {"daemonset-gap": ["a:NoSchedule"], "unguarded-pool": []}
