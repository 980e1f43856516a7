"""What is offered. tests/differential/test_fixes.py runs the commands."""

import json
import shlex

import pytest
import yaml

from tests.support.builders import (
    POOL,
    container,
    cron_job,
    deployment,
    job,
    node,
    node_affinity,
    node_pool,
    nodes,
    pod,
    resource,
    stateful_set,
    toleration,
    with_pods,
)
from tests.support.questions import explain, table

GPU = "nvidia.com/gpu"
ROLE = "node-role.kubernetes.io"
ML = nodes("ml", 2, "team=ml:NoSchedule")
SMALL = nodes("small", 2, cpu="1")
DOWN = ["node.kubernetes.io/not-ready:NoSchedule", "node.kubernetes.io/not-ready:NoExecute"]
LARGER_NODES = "Add nodes that are large enough, unless the request is a mistake."

BEST = {
    "a slip is corrected": ([ML, pod("app", "team=ML")], "Correct the toleration team=ML to team=ml:NoSchedule."),
    "a toleration is added": ([ML, pod("app")], "Add a toleration for team=ml:NoSchedule."),
    "a forgotten taint is removed": (
        [ML, node("w1", "maintenance:NoSchedule"), pod("app")],
        "Remove the taint maintenance:NoSchedule from node w1.",
    ),
    "a word that only begins like temp is not temporary": (
        [node("w1", "app=tempo:NoSchedule"), pod("app")],
        "Add a toleration for app=tempo:NoSchedule.",
    ),
    "a lone control plane is opened": (
        [node("cp", f"{ROLE}/control-plane:NoSchedule"), pod("app")],
        f"Remove the taint {ROLE}/control-plane:NoSchedule from node cp.",
    ),
    "a cordon and its taint go together": (
        [node("w1", "node.kubernetes.io/unschedulable:NoSchedule", unschedulable=True), pod("app")],
        "Uncordon node w1.",
    ),
    "a node with both effects of a condition is repaired": (
        [node("w1", *DOWN), pod("app")],
        "Repair the Ready condition of node w1.",
    ),
    "a selector is corrected": (
        [SMALL, pod("app", pool="smal")],
        f"Correct the nodeSelector {POOL}=smal to {POOL}=small.",
    ),
    "arm64 is no typo for amd64": (
        [node("w1", labels={"kubernetes.io/arch": "amd64"}), pod("app", selector={"kubernetes.io/arch": "arm64"})],
        "Add a node with the label kubernetes.io/arch=arm64.",
    ),
    "master is corrected in an affinity": (
        [node("cp", labels={f"{ROLE}/control-plane": ""}), pod("app", affinity=node_affinity(f"{ROLE}/master Exists"))],
        f"Correct {ROLE}/master to {ROLE}/control-plane in the node affinity.",
    ),
    "larger nodes come before a lower request": ([SMALL, pod("app", cpu="1500m")], LARGER_NODES),
    "an uncordon comes before a lower request": (
        [SMALL, node("w1", unschedulable=True), pod("other", on="w1", cpu="1"), pod("app", cpu="2")],
        "Uncordon node w1.",
    ),
    "a repair comes before a lower request elsewhere": (
        [SMALL, node("w1", *DOWN), pod("app", cpu="2")],
        "Repair the Ready condition of node w1.",
    ),
    "a node that is going away is not waited for": (
        [node("w1", "karpenter.sh/disrupted:NoSchedule"), pod("app")],
        "The node is being taken away. Its pods need other capacity; if the node stays, check Karpenter.",
    ),
    "a Fargate node has its advice": (
        [node("f1", "eks.amazonaws.com/compute-type=fargate:NoSchedule"), pod("app")],
        "The node is a Fargate task, made for one pod. Use a Fargate profile.",
    ),
    "a pool that is scaled to zero is waited for": (
        [SMALL, node_pool("ml"), pod("app", selector={"karpenter.sh/nodepool": "ml"})],
        "Wait for Karpenter to provision a node in ml; if none comes, look at the pod's Events.",
    ),
    "two blockers get one fix": (
        [ML, pod("app", "team=ML", pool="ML")],
        f"Correct the toleration team=ML to team=ml:NoSchedule and correct the nodeSelector {POOL}=ML to {POOL}=ml.",
    ),
    "a slip is corrected without cutting the request": (
        [ML, pod("app", "team=ML", cpu="5")],
        f"Correct the toleration team=ML to team=ml:NoSchedule; that alone is not enough. {LARGER_NODES}",
    ),
    "half a fix says that it is half": (
        [node("g", "gpu:NoSchedule", has={GPU: "1"}), pod("app", needs={GPU: "2"})],
        f"Add a toleration for gpu:NoSchedule; that alone is not enough. {LARGER_NODES}",
    ),
}


@pytest.mark.parametrize(("objects", "text"), **table(BEST))
def test_the_best_fix(objects, text):
    fix = explain(objects).fixes[0]

    assert fix.text == text
    assert fix.checked == bool(fix.opens)


@pytest.mark.parametrize(
    "taint",
    [
        "node.kubernetes.io/memory-pressure:NoSchedule",
        "node.kubernetes.io/unschedulable:NoSchedule",
        "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute",
        "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
        "ToBeDeletedByClusterAutoscaler=1799999000:NoSchedule",
        "karpenter.sh/disrupted:NoSchedule",
    ],
)
def test_a_nodes_state_is_neither_tolerated_nor_removed(taint):
    [fix] = explain(node("w1", taint), pod("app")).fixes
    assert not fix.checked
    assert fix.commands in ([], ["kubectl describe nodes w1"])


def test_other_teams_pools_are_not_offered():
    assert [fix.opens for fix in explain(SMALL, ML, pod("app", cpu="2")).fixes] == [[], ["small-1", "small-2"]]


def test_a_toleration_is_also_offered_with_a_selector():
    fixes = explain(ML, nodes("web", 1, "team=web:NoSchedule"), pod("app")).fixes
    assert fixes[2].text.startswith(f"Add a toleration for team=ml:NoSchedule and select {POOL}=ml, which gives up")


def test_a_fix_says_when_it_opens_other_pools_too():
    large = nodes("large", 2, cpu="2")
    busy = [pod(f"on-{n}", on=f"large-{n}", cpu="1") for n in (1, 2)]
    fix = explain(large, busy, SMALL, pod("app", cpu="2")).fixes[1]
    assert "This opens more than the intended pool: also pool small." in fix.notes


def test_a_declared_taint_is_changed_at_its_pool():
    made = node("n1", "team=ml:NoSchedule", labels={"karpenter.sh/nodepool": "ml"})
    fix = explain(made, node_pool("ml", "team=ml:NoSchedule"), pod("app")).fixes[-1]
    assert (fix.text, fix.commands, fix.checked) == ("Remove team=ml:NoSchedule from the NodePool ml.", [], False)


OWNERS = {
    "a Deployment": (deployment("app"), "deployment app", "restarts the pods"),
    "a StatefulSet": (stateful_set("app"), "statefulset app", "waits on a stuck one"),
    "a Job": (job("app"), "pod app-0", "recreate the Job"),
    "a CronJob": (cron_job("app"), "cronjob app", "Only later runs"),
    "Helm's": (
        deployment("app", annotations={"meta.helm.sh/release-name": "shop"}),
        "deployment app",
        "Helm release shop",
    ),
    "Argo CD's": (deployment("app", labels={"argocd.argoproj.io/instance": "shop"}), "deployment app", "Argo CD"),
    "an operator's": (stateful_set("app", owner="Kafka/events"), "statefulset app", "through Kafka events"),
}


@pytest.mark.parametrize(("owner", "target", "words"), **table(OWNERS))
def test_a_fix_aims_at_the_owner_and_says_what_else_it_takes(owner, target, words):
    fix = explain(ML, with_pods(owner, None), name="app-0").fixes[0]

    assert fix.commands[0].startswith(f"kubectl -n default patch {target} -p ")
    assert words in " ".join(fix.notes)


def test_a_patch_keeps_the_templates_tolerations_and_names_the_context():
    app = with_pods(deployment("app", "spot"), None)
    app[-1]["spec"]["tolerations"] = [toleration("spot"), toleration("from-a-webhook")]
    fix = explain(ML, app, name="app-0", context="it's prod").fixes[0]
    *_, body, context = shlex.split(fix.commands[0])

    expected = {"tolerations": [toleration("spot"), toleration("team=ml:NoSchedule")]}
    assert json.loads(body) == yaml.safe_load(fix.snippet) == {"spec": {"template": {"spec": expected}}}
    assert context == "--context=it's prod"


def test_a_snippet_shows_the_whole_selector():
    fix = explain(SMALL, pod("app", pool="small", selector={"disk": "ssd"})).fixes[1]
    assert yaml.safe_load(fix.snippet) == {"spec": {"nodeSelector": {POOL: "small"}}}


def test_an_injected_container_is_not_patched():
    app = with_pods(deployment("app", cpu="500m"), None)
    app[-1]["spec"]["containers"] = [container("main", {"cpu": "500m"}), container("proxy", {"cpu": "700m"})]
    assert "container main from 500m to 300m" in explain(SMALL, app, name="app-0").fixes[1].text


def test_a_runtime_classes_selector_is_not_dropped():
    runtime = resource("node.k8s.io/v1", "RuntimeClass", "kata", scheduling={"nodeSelector": {"kata": "yes"}})
    fixes = explain(SMALL, runtime, pod("app", selector={"kata": "yes"}, runtimeClassName="kata")).fixes
    assert [fix.checked for fix in fixes] == [False, False]


def test_a_static_pod_is_edited_on_its_node():
    fix = explain(SMALL, pod("app", on="small-1", cpu="2", owner="Node/small-1")).fixes[1]
    assert (fix.commands, fix.notes[-1]) == ([], "Make this edit in the manifest on node small-1.")


def test_a_patch_promises_nothing_that_a_newer_template_rules_out():
    _, *old = with_pods(deployment("app", pool="ml"), None)
    assert not any(fix.checked for fix in explain(ML, deployment("app", pool="gone"), old, name="app-0").fixes)


@pytest.mark.parametrize(
    ("owner", "words"),
    [
        (stateful_set("app", spec={"updateStrategy": {"type": "OnDelete"}}), "only once you delete it"),
        (deployment("app", spec={"paused": True}), "is paused"),
    ],
)
def test_a_workload_that_will_not_roll_out_by_itself_says_so(owner, words):
    assert words in explain(ML, with_pods(owner, None), name="app-0").fixes[0].notes[-1]


def test_a_rollout_that_its_own_old_pods_block_is_told_to_make_way():
    old, new = (
        with_pods(deployment("app", cpu="4"), "n1"),
        with_pods(deployment("app", cpu="3"), "n1", None, revision="b"),
    )
    fix = explain(node("n1"), old[1:], new[:2], new[3], name="app-1").fixes[0]
    strategy = """{"spec":{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}"""
    assert fix.commands == [f"kubectl -n default patch deployment app -p '{strategy}'"]


def test_a_request_with_no_unit_is_queried():
    assert "(was 500m meant?)" in explain(SMALL, pod("app", cpu="500")).cause.text


def test_a_label_that_only_some_nodes_have_is_not_given_to_all():
    [group] = explain(nodes("web", 1), node("bare"), pod("app", pool="x")).rejections
    assert group.reasons[0].text.endswith("the label here is web, or is absent")
