import pytest

from tests.support import builders as b
from tests.support.builders import MINUTE, node, node_pool, pod
from tests.support.pools import NODE_POOL, TYPE, made_by, scaled_down
from tests.support.questions import audit, explain, table

GENERAL = node("general-1", pool="general")
TAINT = "team=ml:NoSchedule"
ML = node_pool("ml", TAINT)
IN_ML = {"selector": {NODE_POOL: "ml"}}


def texts(diagnosis):
    return [fix.text for fix in diagnosis.fixes]


def test_the_taint_of_an_empty_pool_is_the_cause_and_its_toleration_the_fix():
    diagnosis = explain(GENERAL, ML, b.with_pods(b.deployment("app", **IN_ML), None), name="app-0")
    assert (diagnosis.cause.rule, diagnosis.cause.taint, diagnosis.resolves_by) == ("TaintToleration", TAINT, None)
    assert diagnosis.cause.text == (
        f"Pool ml has no nodes. A new node of pool ml would be tainted {TAINT}, and no toleration matches."
    )
    assert texts(diagnosis) == [f"Add a toleration for {TAINT}.", "Change NodePool ml, so that its nodes suit the pod."]
    fix = diagnosis.fixes[0]
    assert (fix.checked, fix.opens) == (True, [])
    assert "patch deployment" in fix.commands[0]


def test_the_nodes_of_other_pools_are_folded_away():
    diagnosis = explain(GENERAL, node("small", cpu="1"), ML, pod("app", cpu="2", **IN_ML))
    assert [group.unwanted for group in diagnosis.rejections] == [False, True]


def test_a_toleration_that_is_not_enough_is_not_checked():
    fix = explain(GENERAL, node_pool("ml", TAINT, limits={"cpu": 0}), pod("app", **IN_ML)).fixes[0]
    assert not fix.checked
    assert "that alone is not enough" in fix.text
    assert "limit of 0 cpu" in fix.text


def test_a_slip_points_to_an_empty_pool_with_no_selector():
    diagnosis = explain(GENERAL, ML, pod("app", "team=ML", cpu="8"))
    assert texts(diagnosis)[0].startswith("Correct the toleration")


def test_a_toleration_that_a_node_needs_is_not_corrected_away():
    other = node("other-1", "team=ML:NoSchedule")
    assert texts(explain(other, ML, pod("app", "team=ML", **IN_ML)))[0] == f"Add a toleration for {TAINT}."


def test_a_request_for_a_device_points_to_the_pool_that_had_it():
    last = node("gpu-1", "nvidia.com/gpu=true:NoSchedule", pool="gpu", has={"nvidia.com/gpu": "1"})
    diagnosis = scaled_down(last, pod("app", needs={"nvidia.com/gpu": "1"}))
    assert (diagnosis.cause.taint, diagnosis.fixes[0].checked) == ("nvidia.com/gpu=true:NoSchedule", True)


def test_a_pool_that_the_pod_never_asked_for_is_no_cause():
    diagnosis = explain(GENERAL, ML, pod("app", selector={"disk": "ssd"}))
    assert diagnosis.cause.rule == "NodeAffinity"
    assert "ml" not in diagnosis.cause.text


def test_a_pod_that_only_needs_a_node_is_told_to_wait_and_what_is_not_known():
    diagnosis = explain(GENERAL, ML, pod("app", "team", **IN_ML))
    assert (diagnosis.verdict, diagnosis.resolves_by, diagnosis.cause.horizon) == ("blocked", "scale-up", "not now")
    assert diagnosis.headline == (
        "No node fits yet, but Karpenter can add one in pool ml. The size of its machines is not known."
    )
    assert [entry.rule for entry in diagnosis.unchecked] == ["Autoscaler"]
    assert [text.split(";")[0] for text in texts(diagnosis)] == ["Wait for Karpenter to provision a node in ml"]


HELD_BACK = {
    "500 CPUs": ({}, "500", "Check that NodePool ml can add a node"),
    "at its limit": ({"limits": {"cpu": 1}}, "2", "Raise the limits of NodePool ml"),
    "static": ({"replicas": 0}, "1", "Give NodePool ml another replica"),
    "not Ready": ({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, "1", "Repair or replace"),
}


@pytest.mark.parametrize(("pool", "cpu", "advice"), **table(HELD_BACK))
def test_nobody_is_told_to_wait_for_a_pool_that_will_not_grow(pool, cpu, advice):
    diagnosis = explain(GENERAL, node_pool("ml", **pool), pod("app", cpu=cpu, **IN_ML))
    assert (diagnosis.resolves_by, diagnosis.cause.rule) == (None, "Autoscaler")
    [text] = texts(diagnosis)
    assert text.startswith(advice)


def test_a_limit_that_holds_only_some_of_the_waiting_pods_resolves_none():
    pool = node_pool("ml", requirements=[f"{TYPE} In m5.xlarge"], limits={"cpu": 8})
    diagnosis = explain(GENERAL, pool, b.with_pods(b.deployment("app", cpu="3", **IN_ML), *[None] * 3), name="app-0")
    assert diagnosis.resolves_by is None
    assert "only 2 of the 3 pods like it" in diagnosis.headline


SCALING = "pod triggered scale-up: [{eks-gpu-1ac2 0->1 (max: 4)}]"
WORDS = {
    "a scale-up": ([b.event("app", "TriggeredScaleUp", SCALING)], "scale-up", "Cluster Autoscaler is adding one"),
    "one long ago": ([b.event("app", "TriggeredScaleUp", SCALING, age=40 * MINUTE)], None, "40 min ago, and none"),
    "a later refusal": (
        [b.event("app", "TriggeredScaleUp", SCALING, age=5 * MINUTE), b.event("app", "NotTriggerScaleUp", "backoff")],
        None,
        "Cluster Autoscaler has refused",
    ),
    "a NodeClaim": (
        [b.event("app", "Nominated", "Pod should schedule on: nodeclaim/a", source="karpenter")],
        "scale-up",
        "Karpenter is adding one",
    ),
    "a node that refuses the pod": (
        [b.event("app", "Nominated", "Pod should schedule on: nodeclaim/a, node/general-1", source="karpenter")],
        None,
        "No node fits.",
    ),
}


@pytest.mark.parametrize(("events", "resolves_by", "words"), **table(WORDS))
def test_an_autoscalers_last_word_decides(events, resolves_by, words):
    diagnosis = explain(GENERAL, pod("app", pool="gpu"), events)
    assert diagnosis.resolves_by == resolves_by
    assert words in diagnosis.headline


def test_a_refusal_names_the_taint_of_a_pool_never_seen():
    said = "pod didn't trigger scale-up: 1 node(s) had untolerated taint {gpu: true}, 1 max node group size reached"
    diagnosis = explain(GENERAL, pod("app", pool="gpu"), b.event("app", "NotTriggerScaleUp", said))
    assert "has a pool with no nodes that is tainted gpu=true" in diagnosis.cause.text
    assert (texts(diagnosis)[0].endswith("a toleration for gpu=true."), diagnosis.fixes[0].checked) == (True, False)


def findings(*objects):
    return {finding.id: finding for finding in audit(GENERAL, *objects)}


def test_a_pod_is_not_stranded_where_its_pool_would_surely_replace_its_node():
    host = made_by("ml", "ml-1", "m5.xlarge", taint="by-hand:NoSchedule")
    app = b.with_pods(b.deployment("app", **IN_ML), "ml-1")
    assert "stranded" not in findings(host, app, node_pool("ml"))
    assert "limit of 4 cpu" in findings(host, app, node_pool("ml", limits={"cpu": 4}))["stranded"].text


def test_the_audit_looks_at_a_pool_with_no_nodes():
    found = findings(ML, b.daemon_set("logs"), b.cron_job("train", "team=ML", **IN_ML))
    assert found["daemonset-gap"].text == f"{TAINT} would keep it off the next nodes of pool ml."
    assert "pool ml, which has no nodes now" in found["near-miss"].text
    assert findings(ML, b.daemon_set("logs", pool="general"), b.cron_job("train", "team=ML", pool="general")) == {}
