import pytest

from scheduling.engine.model.policy import Policy
from scheduling.engine.release import diagnose_manifest
from tests.support.builders import (
    apart_from,
    claim,
    cluster,
    daemon_set,
    deployment,
    job,
    node,
    nodes,
    pod,
    resource,
    with_pods,
)
from tests.support.questions import manifest, table

GPU = "nvidia.com/gpu"
GPU_NODE = node("n1", f"{GPU}:NoSchedule", has={GPU: "4"})
TRAINER = deployment("app", needs={GPU: "1"})
KATA = resource(
    "node.k8s.io/v1", "RuntimeClass", "kata", scheduling={"nodeSelector": {"vm": "yes"}, "tolerations": [{"key": "vm"}]}
)
HOOK = resource(
    "admissionregistration.k8s.io/v1",
    "MutatingWebhookConfiguration",
    "mesh",
    webhooks=[{"rules": [{"resources": ["pods"]}]}],
)
FULL = cluster(node("n1"), with_pods(deployment("app", cpu="4"), "n1"))
VERDICTS = {
    "a rollout replaces its own pods": (
        FULL,
        [deployment("app", cpu="3", spec={"strategy": {"rollingUpdate": {"maxUnavailable": 1}}})],
        "fits",
    ),
    "but by default it must first start one beside them": (FULL, [deployment("app", cpu="3")], "blocked"),
    "which Recreate need not": (FULL, [deployment("app", cpu="3", spec={"strategy": {"type": "Recreate"}})], "fits"),
    "nor a rollout that may not surge": (
        FULL,
        [deployment("app", cpu="3", spec={"strategy": {"rollingUpdate": {"maxSurge": 0}}})],
        "fits",
    ),
    "the same template may start a rollout that stalls": (FULL, [deployment("app", cpu="4")], "unknown"),
    "a DaemonSet passes a cordon": (cluster(node("n1", unschedulable=True)), [daemon_set("app")], "fits"),
    "a RuntimeClass comes with the manifest": (
        cluster(node("n1", "vm:NoSchedule", labels={"vm": "yes"})),
        [KATA, pod("app", runtimeClassName="kata")],
        "fits",
    ),
    "a claim comes with the manifest": (cluster(node("n1")), [claim("data"), pod("app", claims=["data"])], "unknown"),
    "a claim is nowhere": (cluster(node("n1")), [pod("app", claims=["data"])], "blocked"),
    "a webhook may change it": (cluster(node("n1"), HOOK), [pod("app")], "unknown"),
    "a GPU request tolerates nothing": (cluster(GPU_NODE), [TRAINER], "blocked"),
    "unless a setting says so": (
        cluster(GPU_NODE, policy=Policy(extended_resource_toleration=True)),
        [TRAINER],
        "fits",
    ),
    "another author's toleration shows no plugin": (
        cluster(GPU_NODE, pod("other", f"{GPU}:NoSchedule", on="n1", needs={GPU: "1"})),
        [TRAINER],
        "blocked",
    ),
}


@pytest.mark.parametrize(("built", "objects", "verdict"), **table(VERDICTS))
def test_the_verdict(built, objects, verdict):
    assert [each.verdict for each in diagnoses(built, manifest(*objects))] == [verdict]


def test_a_fix_is_an_edit_of_the_file():
    fix = diagnoses(cluster(GPU_NODE), manifest(TRAINER))[0].fixes[0]
    assert (fix.commands, fix.opens, fix.notes[-1]) == ([], ["n1"], "Make this edit in the manifest.")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"runtimeClassName": "gvisor"}, "does not exist"),
        ({"runtimeClassName": "kata", "selector": {"vm": "no"}}, "vm=yes"),
    ],
)
def test_what_runtime_class_admission_refuses_is_refused(spec, words):
    judgement = diagnose_manifest(cluster(node("n1"), KATA), manifest(deployment("app", **spec), deployment("fine")))
    assert [each.verdict for each in judgement.diagnoses] == ["blocked", "fits"]
    assert words in judgement.diagnoses[0].cause.text


def diagnoses(built, written):
    return diagnose_manifest(built, written).diagnoses


def test_a_rollout_that_would_stall_is_told_to_make_way():
    fix = diagnoses(FULL, manifest(deployment("app", cpu="3")))[0].fixes[0]
    assert ("an old pod leaves" in fix.text, "maxUnavailable: 1" in fix.snippet, fix.commands) == (True, True, [])


@pytest.mark.parametrize(
    ("needs", "replicas", "left_over"),
    [
        ({"affinity": apart_from("app")}, 5, 2),
        ({"affinity": apart_from("app")}, 3, 0),
        ({"cpu": "2"}, 20, 14),
        ({"cpu": "2"}, 6, 0),
    ],
)
def test_replicas_are_counted_with_the_old_pods_room_given_back(needs, replicas, left_over):
    built = cluster(nodes("w", 3), with_pods(deployment("app", cpu="3"), "w-1"))
    spec = {"replicas": replicas, "strategy": {"type": "Recreate"}}
    [diagnosis] = diagnoses(built, manifest(deployment("app", spec=spec, **needs)))
    assert (diagnosis.verdict, diagnosis.replicas_left_over) == ("fits", left_over)


def test_two_workloads_of_one_name_are_both_judged_unless_they_are_equal():
    jobs = [job("migrate-", pool="none"), job("migrate-"), job("migrate-")]
    assert [each.verdict for each in diagnoses(cluster(node("n1")), manifest(*jobs))] == ["blocked", "fits"]
