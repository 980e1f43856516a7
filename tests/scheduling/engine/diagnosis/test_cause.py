"""Incidents in which the scheduler's message points one way and the cause may lie another."""

import pytest

from tests.support.builders import (
    HOST,
    ZONE,
    apart_from,
    claim,
    near,
    node,
    node_affinity,
    nodes,
    pod,
    spread,
    volume,
)
from tests.support.questions import explain, table

GPU = "nvidia.com/gpu"
ROLE = "node-role.kubernetes.io"
CONTROL_PLANE = node("cp", f"{ROLE}/control-plane:NoSchedule", zone="c", cpu="16", labels={f"{ROLE}/control-plane": ""})
GENERAL = nodes("general", 3, zone="a")
SEARCH = nodes("search", 5, "team=search:NoSchedule", cpu="16")
GPUS = nodes("gpu", 2, f"{GPU}=present:NoSchedule", has={GPU: "1"})
TAINT, ROOM, LABELS = "TaintToleration", "NodeResourcesFit", "NodeAffinity"
LATER, NEVER = "not now", "no current node"


def filling(pool, **requests):
    return [pod(f"on-{each['metadata']['name']}", "*", on=each["metadata"]["name"], **requests) for each in pool]


INCIDENTS = {
    "the workers are full, whatever other teams' pools have": (
        [GENERAL, SEARCH, filling(GENERAL, cpu="4"), pod("app", cpu="1")],
        (ROOM, LATER, "On pool general, the pod needs 1 cpu, at most 0 free."),
    ),
    "only tainted nodes are large enough": ([GENERAL, SEARCH, pod("app", cpu="8")], (ROOM, NEVER, "pool general")),
    "a GPU pod lacks the toleration": (
        [GENERAL, SEARCH, GPUS, pod("app", needs={GPU: "1"})],
        (TAINT, NEVER, f"Pool gpu is tainted {GPU}=present:NoSchedule, and no toleration matches."),
    ),
    "every GPU is in use": (
        [GENERAL, GPUS, filling(GPUS, needs={GPU: "1"}), pod("app", GPU, needs={GPU: "1"})],
        (ROOM, LATER, "On pool gpu"),
    ),
    "no node offers a GPU": ([GENERAL, SEARCH, pod("app", needs={GPU: "1"})], (ROOM, NEVER, "there is none here")),
    "the selected pool is tainted": ([GENERAL, SEARCH, pod("app", pool="search")], (TAINT, NEVER, "Pool search")),
    "a running pod's whole pool was tainted": (
        [GENERAL, SEARCH, pod("app", pool="search", on=SEARCH[0]["metadata"]["name"])],
        (TAINT, NEVER, "Pool search is tainted"),
    ),
    "a mistyped toleration beats full workers": (
        [GENERAL, SEARCH, filling(GENERAL, cpu="4"), pod("app", "team=Search", cpu="1")],
        (TAINT, LATER, "the value differs in case"),
    ),
    "its own pool has gained a second taint": (
        [SEARCH, nodes("ads", 2, "team=ads:NoSchedule", "pci:NoSchedule"), pod("app", "team=ads")],
        (TAINT, NEVER, "Pool ads is tainted pci:NoSchedule"),
    ),
    "it tolerates one of a taint's two effects": (
        [GENERAL, nodes("db", 2, "db:NoSchedule", "db:NoExecute", cpu="16"), pod("app", "db:NoSchedule", cpu="8")],
        (TAINT, NEVER, "Pool db is tainted db:NoExecute"),
    ),
    "it tolerates another value of one pool's key": (
        [SEARCH, nodes("db", 1, "dedicated=postgres:NoSchedule"), pod("app", "dedicated=db")],
        (TAINT, NEVER, "tolerates dedicated=db: the value differs"),
    ),
    "a selector is mistyped": (
        [GENERAL, SEARCH, pod("app", "team", pool="serach")],
        (LABELS, NEVER, "are general and search"),
    ),
    "its pool is scaled to zero": (
        [GENERAL, pod("app", "team=ml", pool="ml")],
        (LABELS, NEVER, "No node has the label eks.amazonaws.com/nodegroup=ml;"),
    ),
    "there is only a control plane": ([pod("app")], (TAINT, NEVER, "only a control plane")),
    "a chart still tolerates master": (
        [GENERAL, pod("app", f"{ROLE}/master", affinity=node_affinity(f"{ROLE}/control-plane Exists"))],
        (TAINT, NEVER, "says master where the taint says control-plane"),
    ),
    "new nodes wait for their CNI": (
        [SEARCH, nodes("general", 2, "node.cilium.io/agent-not-ready=true:NoExecute"), pod("app")],
        (TAINT, LATER, "agent-not-ready"),
    ),
    "the one large worker is down": (
        [GENERAL, node("large", "node.kubernetes.io/unreachable:NoSchedule", cpu="16"), pod("app", cpu="8")],
        (TAINT, LATER, "Node large"),
    ),
    "the workers are cordoned": (
        [nodes("general", 2, "node.kubernetes.io/unschedulable:NoSchedule", unschedulable=True), pod("app")],
        ("NodeUnschedulable", LATER, "Pool general is cordoned."),
    ),
    "a forgotten taint is not another team's": (
        [SEARCH, node("w1", "maintenance:NoSchedule"), pod("app")],
        (TAINT, NEVER, "Node w1"),
    ),
    "the volume's zone has only the control plane left": (
        [GENERAL, claim("data", "pv"), volume("pv", f"{ZONE} In c"), pod("app", claims=["data"])],
        ("VolumeBinding", NEVER, "zone c, which has no worker"),
    ),
    "the volume's zone is full": (
        [
            GENERAL,
            node("b1", zone="b", cpu="1"),
            [claim("data", "pv"), volume("pv", f"{ZONE} In b")],
            pod("other", on="b1", cpu="1"),
            pod("app", claims=["data"], cpu="1"),
        ],
        (ROOM, LATER, "node b1"),
    ),
    "a local volume is on the control plane": (
        [GENERAL, claim("data", "pv"), volume("pv", f"{HOST} In cp"), pod("app", claims=["data"])],
        (TAINT, NEVER, "Node cp"),
    ),
    "its companion runs on a tainted pool": (
        [
            GENERAL,
            SEARCH,
            pod("index", "team", on="search-2", labels={"app": "index"}),
            pod("app", affinity=near("index")),
        ],
        (TAINT, NEVER, "Node search-2"),
    ),
    "there are more replicas than workers": (
        [GENERAL, SEARCH, filling(GENERAL, labels={"app": "web"}), pod("app", affinity=apart_from("web"))],
        ("InterPodAffinity", LATER, "pool general"),
    ),
    "the control plane's zone counts in a spread": (
        [
            GENERAL,
            filling(GENERAL, labels={"app": "w"}),
            pod("app", labels={"app": "w"}, topologySpreadConstraints=spread("w")),
        ],
        ("PodTopologySpread", LATER, "c counts although"),
    ),
    "every worker's port is taken": (
        [GENERAL, filling(GENERAL, port=443), pod("app", port=443)],
        ("NodePorts", LATER, "443/TCP"),
    ),
    "a running pod's own node was tainted": (
        [SEARCH, node("w1", "team=ads:NoSchedule"), pod("app", on="w1")],
        (TAINT, NEVER, "Node w1"),
    ),
    "a gate comes before the taints that its owner will see to": (
        [SEARCH, pod("app", schedulingGates=[{"name": "quota"}])],
        ("SchedulingGates", LATER, "The scheduling gate quota keeps the pod from the scheduler."),
    ),
}


@pytest.mark.parametrize(("objects", "expected"), **table(INCIDENTS))
def test_the_cause(objects, expected):
    rule, horizon, words = expected
    cause = explain(CONTROL_PLANE, objects).cause

    assert (cause.rule, cause.horizon) == (rule, horizon)
    assert words in cause.text


def test_the_nearest_miss_comes_first():
    diagnosis = explain(CONTROL_PLANE, GENERAL, SEARCH, pod("app", "team=Search", pool="search"))
    assert [(group.pools, group.blockers) for group in diagnosis.rejections] == [
        (["search"], 1),
        (["general"], 1),
        (["control-plane"], 2),
    ]
