"""What leads, what each fix gives up, and whether it covers every pod and every step."""

import re

import pytest

from scheduling.engine.diagnosis.diagnose import diagnose_workload
from scheduling.engine.diagnosis.fixes.repeats import without_repeats
from scheduling.engine.workloads.grouping import workloads
from tests.support import builders as b
from tests.support.questions import audit, explain, table

ROLE = "node-role.kubernetes.io"
ML = b.nodes("ml", 2, "team=ml:NoSchedule", cpu="16")
WEB = b.nodes("web", 2, labels={"disk": "ssd"})
ADS = b.nodes("ads", 1, "team=ads:NoSchedule")
CONTROL_PLANE = f"{ROLE}/control-plane:NoSchedule"
ZONES = [b.node("a1", zone="a"), b.node("b1", zone="b")]
TAINTED_ZONE = b.node("c1", CONTROL_PLANE, zone="c")


def waiting(owner, *places):
    """The diagnosis of a workload's last pod."""
    return {"objects": b.with_pods(owner, *places), "name": f"app-{len(places) - 1}"}


def diagnose(nodes, case):
    if "objects" in case:
        return explain(nodes, case["objects"], name=case["name"])
    return explain(nodes, case)


def daemon_pod(node, name="app", **spec):
    return b.pod(name, owner="DaemonSet/app", affinity=b.node_affinity(f"metadata.name In {node}"), **spec)


def priority_class(name, value, **more):
    return b.resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **more)


def ports(*numbers, **more):
    return [{**b.container(), "ports": [{"containerPort": port, "hostPort": port, **more} for port in numbers]}]


def spreading(key=b.ZONE, **constraint):
    return b.deployment("app", topologySpreadConstraints=b.spread("app", key, **constraint))


def rollout(*places, **spec):
    old = b.with_pods(b.deployment("app", **spec), *places, revision="old")
    _, replica_set, *_, new = b.with_pods(b.deployment("app", **spec), *places, None, revision="new")
    return {"objects": [old, replica_set, new], "name": new["metadata"]["name"]}


# The nodes and other pods, the pod, words of the cause, and the start of the first fix.
REPORTS = {
    "no node has the key": (
        WEB,
        b.pod("app", selector={"gpu": "yes"}),
        "No node has the label gpu=yes.",
        "Add a node with the label gpu=yes, or put the label on a node",
    ),
    "no node has the value": (
        [WEB, b.node("old", labels={"disk": "tape"})],
        b.pod("app", affinity=b.node_affinity("disk In nvme")),
        "No node has the label disk=nvme; the values of disk are ssd and tape.",
        "Add a node with the label disk=nvme",
    ),
    "no node has either alternative": (
        WEB,
        b.pod("app", affinity=b.node_affinity("gpu Exists", "tpu Exists")),
        "No node has the label gpu or tpu.",
        "Add a node with the label gpu or tpu",
    ),
    "each label is on some node, and none has both": (
        [WEB, ZONES],
        b.pod("app", selector={"disk": "ssd", b.ZONE: "a"}),
        "No node has all the labels that it asks for",
        "Add a node with the labels",
    ),
    "another workload holds two of three ports": (
        [b.node("n1"), b.pod("ingress", on="n1", containers=ports(80, 443))],
        b.pod("app", containers=ports(80, 443, 8443)),
        "host ports 80/TCP and 443/TCP are taken (default/ingress).",
        "Change one of the two",
    ),
    "two workloads hold a port each": (
        [b.node("n1"), b.pod("dns", on="n1", port=53), b.pod("web", on="n1", port=80)],
        b.pod("app", containers=ports(53, 80), hostNetwork=True),
        "the host's network, where host ports 53/TCP and 80/TCP are taken (default/dns and default/web).",
        "Change one of the two",
    ),
    "its own replicas hold the port": (
        WEB,
        waiting(b.deployment("app", port=80), "web-1", "web-2", None),
        "host port 80/TCP is taken by its own replicas",
        "A node can give a host port to only one replica",
    ),
    "a star for a key": (ML, b.pod("app", {"key": "*", "operator": "Exists"}), 'a taint named "*"', "Correct the tol"),
    "a star for a value": (ML, b.pod("app", "team=*"), 'matches only the value "*"', "Correct the toleration"),
    "a pattern for a key": (
        b.node("cp", CONTROL_PLANE),
        b.pod("app", f"{ROLE}/*"),
        f'matches only a taint named "{ROLE}/*"',
        "Correct the toleration",
    ),
    "the manual's example": (ML, b.pod("app", "key1=value1:NoSchedule"), 'named "key1"', "Correct the toleration"),
    "a would-be wildcard, and the untainted nodes are too small": (
        [WEB, ML],
        b.pod("app", "key", cpu="8"),
        'matches only a taint named "key"',
        "Correct the toleration key",
    ),
    "an example left in place is no ticket to another team's pool": (
        [WEB, ML],
        b.pod("app", "key=value:NoSchedule", cpu="8"),
        "On pool web",
        "Add nodes that are large enough",
    ),
    "a real taint called key": (
        [b.node("n1", "key:NoSchedule", "pci:NoSchedule")],
        b.pod("app", "key"),
        "no toleration matches",
        "Add a toleration for pci",
    ),
    "a control plane with both of its taints": (
        b.node("cp", CONTROL_PLANE, f"{ROLE}/master:NoSchedule"),
        b.pod("app"),
        "The cluster has only a control plane",
        f"Remove the taint {CONTROL_PLANE} from node cp and remove the taint {ROLE}/master",
    ),
    "three control-plane nodes, of two ages": (
        [b.node("cp1", CONTROL_PLANE), b.node("cp2", CONTROL_PLANE), b.node("cp3", f"{ROLE}/master:NoSchedule")],
        b.pod("app"),
        "The cluster has only a control plane",
        "Remove the taint",
    ),
    "a server that is kept for add-ons": (
        b.node("server", "CriticalAddonsOnly=true:NoExecute", labels={f"{ROLE}/master": "true"}),
        b.pod("app"),
        "The cluster has only a control plane",
        "Remove the taint",
    ),
    "more replicas than selected nodes": (
        [WEB, ZONES],
        waiting(b.deployment("app", pool="web", affinity=b.apart_from("app")), "web-1", "web-2", None, None),
        "it needs 4 nodes and can use only 2",
        f"Add 2 more nodes with {b.POOL}=web, or run 2 replicas, and keep the affinity",
    ),
    "a StatefulSet that has not made all its pods": (
        [ZONES, b.node("a2", zone="a"), TAINTED_ZONE],
        waiting(b.stateful_set("app", spec={"replicas": 5}, affinity=b.apart_from("app", b.ZONE)), "a1", "b1", None),
        "it needs 5 zones and can use only 2",
        "Add a node in 3 more zones, or run 2 replicas",
    ),
    "the node that it needs is cordoned": (
        [WEB, b.node("n3", unschedulable=True)],
        waiting(b.deployment("app", affinity=b.apart_from("app")), "web-1", "web-2", None),
        "Node n3 is cordoned",
        "Uncordon node n3",
    ),
    "it avoids another workload": (
        [b.node("n1"), b.pod("db", on="n1", labels={"app": "db"})],
        waiting(b.deployment("app", affinity=b.apart_from("db")), None),
        "anti-affinity forbids a pod with app=db",
        "Add nodes",
    ),
    "a rollout waits for its own port": (
        WEB,
        rollout("web-1", "web-2", port=80),
        "own old pods",
        "Change the strategy",
    ),
    "a rollout waits for its own GPU": (
        b.node("g1", has={"nvidia.com/gpu": "1"}),
        rollout("g1", needs={"nvidia.com/gpu": "1"}),
        "own old pods are in the way: on node g1, the pod needs 1 nvidia.com/gpu",
        "Change the strategy to maxSurge 0",
    ),
    "a rollout is stalled beside a cordoned node": (
        [b.node("n1"), b.node("n2", unschedulable=True)],
        rollout("n1", affinity=b.apart_from("app")),
        "own old pods are in the way: on node n1",
        "Change the strategy",
    ),
    "a zone that it cannot use counts": (
        [ZONES, TAINTED_ZONE],
        waiting(spreading(), "a1", "b1", None),
        "c counts although",
        "Set nodeTaintsPolicy: Honor",
    ),
    "there are too few zones": (ZONES, waiting(spreading(minDomains=3), "a1", "b1", None), "minDomains is 3", "Add a"),
    "a topology key lacks its prefix": (
        ZONES,
        waiting(spreading("zone"), None),
        "No node has the label zone, which the pod spreads over.",
        f"Correct the topologyKey zone to {b.ZONE}.",
    ),
    "every pool is somebody's": ([ML, ADS], b.pod("app"), "is tainted", "Add nodes without a taint"),
    "it selects a tainted pool": (
        [ML, ADS],
        b.pod("app", pool="ml"),
        "Pool ml",
        "Add a toleration for team=ml:NoSchedule.",
    ),
    "a daemon's node is full": (
        [WEB, b.pod("big", on="web-1", cpu="4"), b.daemon_set("app", cpu="1")],
        daemon_pod("web-1", cpu="1"),
        "On node web-1, the pod needs 1 cpu",
        "Give the DaemonSet a higher PriorityClass",
    ),
    "a daemon's node is at its pod limit": (
        [b.node("n1", has={"pods": "1"}), b.pod("other", on="n1"), b.daemon_set("app")],
        daemon_pod("n1"),
        "the limit of 1 pod",
        "Give the DaemonSet a higher PriorityClass",
    ),
    "a daemon's node is full of other daemons": (
        [WEB, b.pod("big", on="web-1", cpu="4", owner="DaemonSet/big"), b.daemon_set("app", cpu="1")],
        daemon_pod("web-1", cpu="1"),
        "On node web-1",
        "A DaemonSet's pod must fit its own node",
    ),
    "a daemon can already preempt": (
        [WEB, b.pod("big", on="web-1", cpu="4"), b.daemon_set("app", cpu="1")],
        daemon_pod("web-1", cpu="1", priority=10),
        "On node web-1",
        "It needs no change to run",
    ),
    "a daemon's node has lost the label": (
        [WEB, b.node("n1"), b.daemon_set("app", selector={"disk": "ssd"})],
        daemon_pod("n1", selector={"disk": "ssd"}),
        "On node n1, nodeSelector wants disk=ssd",
        "Put the label",
    ),
}


@pytest.mark.parametrize(("nodes", "case", "cause", "first_fix"), **table(REPORTS))
def test_the_right_answer_leads(nodes, case, cause, first_fix):
    diagnosis = diagnose(nodes, case)

    assert cause in diagnosis.cause.text
    assert diagnosis.fixes[0].text.startswith(first_fix)
    assert "gives up" not in diagnosis.fixes[0].text
    texts = [diagnosis.cause.text, *diagnosis.notes]
    for fix in diagnosis.fixes:
        texts += [fix.text, *fix.notes]
    sentences = re.split(r"(?<=\.) ", " ".join(texts))
    assert len(sentences) == len(set(sentences))


SACRIFICES = {
    "a selector": (WEB, b.pod("app", selector={"gpu": "yes"}), "Drop gpu=yes", "whatever it needs gpu for"),
    "an affinity": (WEB, b.pod("app", affinity=b.node_affinity("disk NotIn ssd")), "Drop disk!=ssd", "keeping off"),
    "a request": (WEB, b.pod("app", cpu="5"), "Lower the cpu request of container main from 5 to 4", "1 cpu"),
    "another team's pool": ([ML, ADS], b.pod("app"), "Add a toleration for team=ml", "keeping pool ml for"),
    "minDomains": (ZONES, waiting(spreading(minDomains=3), "a1", "b1", None), "Lower minDomains from 3 to 2", "the"),
    "evenness, for three pods and a rollout's extra one": (
        [b.node("a1", zone="a"), b.node("b1", zone="b", has={"pods": "0"})],
        waiting(spreading(), "a1", None, None, None),
        "Raise maxSkew from 1 to 5",
        "some of its evenness",
    ),
    "a spread": (WEB, waiting(spreading(), None), "Set whenUnsatisfiable: ScheduleAnyway", "the guarantee"),
}


@pytest.mark.parametrize(("nodes", "case", "start", "loss"), **table(SACRIFICES))
def test_a_fix_that_gives_something_up_says_so_and_does_not_lead(nodes, case, start, loss):
    first, *others = diagnose(nodes, case).fixes
    fix = next(fix for fix in others if fix.text.startswith(start))

    assert "gives up" not in first.text
    assert f"which gives up {loss}" in fix.text
    assert fix.checked


STEPS = {
    "a Deployment needs no more": (b.deployment("app"), []),
    "a paused one": (b.deployment("app", spec={"paused": True}), ["rollout resume deployment app"]),
    "a StatefulSet": (b.stateful_set("app"), ["delete pod app-1 app-2"]),
    "a partitioned one": (
        b.stateful_set("app", spec={"updateStrategy": {"rollingUpdate": {"partition": 3}}}),
        [
            """patch statefulset app -p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":1}}}}'""",
            "delete pod app-1 app-2",
        ],
    ),
    "OnDelete": (b.stateful_set("app", spec={"updateStrategy": {"type": "OnDelete"}}), ["delete pod app-1 app-2"]),
    "a ReplicaSet": (b.workload("ReplicaSet", "app"), ["delete pod app-1 app-2"]),
    "a CronJob": (b.cron_job("app"), ["delete job app-29000000", "create job app-29000000 --from=cronjob/app"]),
}


@pytest.mark.parametrize(("owner", "steps"), **table(STEPS))
def test_every_step_is_a_command_and_spares_the_pods_that_run(owner, steps):
    _, *later = diagnose(ML, waiting(owner, "ml-1", None, None)).fixes[0].commands
    assert later == [f"kubectl -n default {step}" for step in steps]


def test_a_lower_request_makes_room_for_all_the_pods_that_wait():
    fix = diagnose(WEB, waiting(b.job("app", cpu="5"), None, None, None)).fixes[1]
    assert "from 5 to 2," in fix.text


def test_a_lower_request_says_when_it_makes_room_for_only_some():
    fix = diagnose(b.node("n1"), waiting(b.job("app", cpu="8"), None, None, None)).fixes[1]
    assert "That makes room for only some of the 3 pods that wait." in fix.notes


def test_a_finished_pod_gets_no_fix():
    assert explain(ML, b.pod("app", on="ml-1", status={"phase": "Succeeded"})).fixes == []


def test_a_patch_promises_nothing_that_the_templates_new_port_rules_out():
    _, *old = b.with_pods(b.deployment("app"), None)
    holder = b.pod("holder", "team", on="ml-1", port=80)
    assert explain(ML, holder, b.deployment("app", port=80), old, name="app-0").fixes[0].opens == ["ml-2"]


def test_the_lowest_class_that_makes_room_is_chosen():
    classes = [priority_class("low", 5), priority_class("polite", 200, preemptionPolicy="Never")]
    classes += [priority_class("agents", 500), priority_class("top", 9000)]
    pods = [b.pod("small", on="n1", cpu="500m"), b.pod("big", on="n1", cpu="3500m", priority=100)]
    fix = explain(b.node("n1"), classes, pods, b.daemon_set("app", cpu="1"), daemon_pod("n1", cpu="1")).fixes[0]

    [command] = fix.commands
    assert '"priorityClassName":"agents"' in command
    assert "pods with a priority below 500" in fix.notes[0]


def test_a_daemon_set_that_outgrew_its_nodes_is_not_sent_to_another_teams():
    built = b.cluster(WEB, ML, b.daemon_set("app", cpu="5"))
    [diagnosis] = diagnose_workload(built, workloads(built)["DaemonSet/default/app"], b.NOW)

    assert diagnosis.cause.text.startswith("On pool web, the pod needs 5 cpu")
    assert "taint" not in diagnosis.headline
    assert not any("toleration" in fix.text for fix in diagnosis.fixes)


def test_a_daemon_set_with_a_would_be_wildcard_was_meant_for_the_control_plane_too():
    built = b.cluster(WEB, b.node("cp", CONTROL_PLANE), b.daemon_set("app", "key"))
    [diagnosis] = diagnose_workload(built, workloads(built)["DaemonSet/default/app"], b.NOW)

    assert 'matches only a taint named "key"' in diagnosis.cause.text
    assert diagnosis.fixes[0].opens == ["cp"]


def test_a_workload_that_runs_is_not_told_to_tolerate_every_taint_for_its_would_be_wildcard():
    findings = audit(WEB, ML, ADS, b.with_pods(b.deployment("app", "key"), "web-1"))
    assert "near-miss" not in [finding.id for finding in findings]


def test_a_lone_control_plane_is_next_told_to_get_a_worker():
    fixes = explain(b.node("cp", CONTROL_PLANE), b.pod("app")).fixes
    assert [fix.text.split()[0] for fix in fixes] == ["Remove", "Join", "Add"]


def test_what_a_fix_has_said_is_not_repeated_in_a_note():
    diagnosis = explain(ML, b.pod("app"))
    diagnosis.notes = [diagnosis.cause.text, f"{diagnosis.fixes[0].text} This is new."]
    assert without_repeats(diagnosis).notes == ["This is new."]
