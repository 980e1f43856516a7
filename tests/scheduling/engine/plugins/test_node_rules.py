"""The rules that look at one node at a time. In each table n1 is refused for the reason given, and n2 fits."""

import pytest

from scheduling.engine.model.policy import Policy
from tests.support.builders import container, node, node_affinity, pod, resource
from tests.support.questions import explain, reasons, table

GPU = "nvidia.com/gpu"
SIZED = [node("n1", cpu="2"), node("n2", cpu="3")]
ONLY_TWO = "needs 3 cpu, and even an empty node here has only 2"


def cpu(name, amount, **more):
    return container(name, {"cpu": amount}, **more)


def listening(**port):
    return [{**container(), "ports": [{"containerPort": 80, "hostPort": 80, **port}]}]


REFUSALS = {
    "a cordon": ([node("n1", unschedulable=True), node("n2"), pod("app")], "cordoned"),
    "a taint": (
        [node("n1", "a=b:NoExecute"), node("n2", "a=b:PreferNoSchedule"), pod("app")],
        "tainted a=b:NoExecute, and no toleration matches",
    ),
    "a selector": (
        [node("n1", labels={"disk": "hdd"}), node("n2", labels={"disk": "ssd"}), pod("app", selector={"disk": "ssd"})],
        "nodeSelector wants disk=ssd; the label here is hdd",
    ),
    "node affinity, where leading zeros parse": (
        [node("n1"), node("n2", labels={"gen": "007"}), pod("app", affinity=node_affinity("gen Gt 5"))],
        "node affinity wants gen>5; no such label here",
    ),
    "any one term is enough": (
        [node("n1"), node("n2", labels={"b": ""}), pod("app", affinity=node_affinity("a Exists", "b Exists"))],
        "node affinity wants a or b",
    ),
    "a node named by field": (
        [node("n1"), node("n2"), pod("app", affinity=node_affinity("metadata.name In n2"))],
        "the pod is pinned to node n2",
    ),
    "a host port, on another protocol free": (
        [
            *SIZED,
            pod("a", on="n1", port=80),
            pod("b", on="n2", containers=listening(protocol="UDP")),
            pod("app", port=80),
        ],
        "host port 80/TCP is taken (default/a)",
    ),
    "a host port, on another address free": (
        [
            *SIZED,
            pod("a", on="n1", port=80),
            pod("b", on="n2", containers=listening(hostIP="::")),
            pod("app", containers=listening(hostIP="10.0.0.1")),
        ],
        "host port 80/TCP on 10.0.0.1 is taken (default/a)",
    ),
    "memory that running pods hold, and finished ones do not": (
        [
            *SIZED,
            pod("a", on="n1", memory="14.5Gi"),
            pod("b", on="n2", memory="16Gi", status={"phase": "Succeeded"}),
            pod("app", memory="3Gi"),
        ],
        "needs 3 Gi memory, 1.5 Gi free",
    ),
    "the number of pods": (
        [node("n1", has={"pods": "1"}), node("n2"), pod("a", on="n1"), pod("app")],
        "the limit of 1 pod is reached",
    ),
    "an extended resource": (
        [node("n1"), node("n2", has={GPU: "1"}), pod("app", needs={GPU: "1"})],
        f"needs 1 {GPU}, and there is none here",
    ),
    "an init container beside earlier sidecars only": (
        [
            *SIZED,
            pod(
                "app",
                initContainers=[
                    cpu("early", "1", restartPolicy="Always"),
                    cpu("init", "2"),
                    cpu("late", "1", restartPolicy="Always"),
                ],
            ),
        ],
        ONLY_TWO,
    ),
    "overhead": ([*SIZED, pod("app", cpu="2", overhead={"cpu": "1"})], ONLY_TWO),
    "a pod-level request": ([*SIZED, pod("app", cpu="1", resources={"requests": {"cpu": "3"}})], ONLY_TWO),
    "room that a shrinking pod still holds": (
        [
            *SIZED,
            pod("a", on="n1", cpu="1", status={"containerStatuses": [cpu("main", "2")]}),
            pod("app", cpu="1"),
        ],
        "needs 1 cpu, 0 free",
    ),
    "room held for a nominated pod, unless its priority is lower": (
        [
            *SIZED,
            pod("a", cpu="2", status={"nominatedNodeName": "n1"}),
            pod("b", cpu="3", priority=-1, status={"nominatedNodeName": "n2"}),
            pod("app", cpu="1"),
        ],
        "needs 1 cpu, 0 free, with room held for nominated pods (default/a)",
    ),
}


@pytest.mark.parametrize(("objects", "evidence"), **table(REFUSALS))
def test_a_refusal_carries_its_evidence(objects, evidence):
    assert reasons(explain(objects)) == {"n1": [evidence]}


def test_every_rule_runs_but_the_scheduler_counts_the_first():
    diagnosis = explain(node("n1", "a:NoSchedule", unschedulable=True), pod("app", cpu="9", pool="x"))

    rules = [each.rule for each in diagnosis.rejections[0].reasons]
    assert rules == ["NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodeResourcesFit"]
    assert diagnosis.scheduler_reasons == {"node(s) were unschedulable": 1}


@pytest.mark.parametrize(("version", "fits"), [("v1.32.0", ["n1"]), ("v1.34.0", [])])
def test_a_sidecars_port_counts_from_1_34(version, fits):
    holder = pod("a", on="n1", initContainers=[container("proxy", port=80, restartPolicy="Always")])
    assert explain(node("n1"), holder, pod("app", port=80), version=version).fits == fits


def test_a_running_pod_makes_way_for_its_replacement():
    assert explain(node("n1"), pod("app", on="n1", cpu="4", port=80)).fits == ["n1"]


def test_a_template_that_names_its_node_meets_only_the_kubelet():
    spec = {"template": {"spec": {"containers": [container()], "nodeName": "n1"}}}
    owner = resource("apps/v1", "StatefulSet", "app", "default", spec=spec)
    diagnosis = explain(node("n1", "a:NoSchedule"), node("n2"), owner, pod("app", on="n1", owner="StatefulSet/app"))

    assert reasons(diagnosis) == {"n2": ["nodeName is n1"]}
    assert "bypasses the scheduler" in diagnosis.notes[0]


UNCHECKED = {
    "another scheduler": ({"schedulerName": "volcano"}, {}, ["SchedulerName"]),
    "GKE's scheduler": ({"schedulerName": "gke.io/optimize-utilization-scheduler"}, {}, []),
    "a scheduler from the settings": ({"schedulerName": "x"}, {"policy": Policy(scheduler_names=("x",))}, []),
    "a gate": ({"schedulingGates": [{"name": "quota"}]}, {}, ["SchedulingGates"]),
    "some pods missing": ({}, {"partial_pods": "one namespace"}, ["NodeResourcesFit"]),
    "unknown claims": ({"claims": ["data"]}, {"unknown": {"PersistentVolumeClaim": "forbidden"}}, ["VolumeBinding"]),
    "unknown claims that it does not need": ({}, {"unknown": {"PersistentVolumeClaim": "forbidden"}}, []),
}


@pytest.mark.parametrize(("spec", "facts", "rules"), **table(UNCHECKED))
def test_what_cannot_be_checked_is_no_fit(spec, facts, rules):
    diagnosis = explain(node("n1"), node("n2", "a:NoSchedule"), pod("app", **spec), **facts)

    assert [each.rule for each in diagnosis.unchecked] == rules
    assert (diagnosis.verdict, diagnosis.fits) == ("unknown" if rules else "fits", ["n1"])
