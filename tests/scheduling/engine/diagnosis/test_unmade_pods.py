"""Workloads whose pods are refused or missing. Each case also checks that the Overview agrees with the diagnosis."""

import pytest

from scheduling.engine.audit.assessment import assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.diagnosis.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.workloads.grouping import find_workload
from tests.support import builders as b
from tests.support.questions import explain, table

OVER_QUOTA = 'pods "app-x" is forbidden: exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2'
FAILING = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": OVER_QUOTA}
FAILED = {"conditions": [{"type": "Failed", "status": "True"}]}
THREE = {"replicas": 3}


def failed_create(creator, age=b.MINUTE, message=OVER_QUOTA, namespace="default"):
    kind, name = creator.split("/")
    event = b.event(name, "FailedCreate", f"Error creating: {message}", namespace, age=age, source="controller")
    event["involvedObject"]["kind"] = kind
    return event


def replica_set(suffix, revision):
    annotations = {"deployment.kubernetes.io/revision": str(revision)}
    return b.workload("ReplicaSet", f"app-{suffix}", owner="Deployment/app", annotations=annotations)


def pods_of(suffix, how_many, **more):
    owned = {"owner": f"ReplicaSet/app-{suffix}", "labels": {"pod-template-hash": suffix}}
    return [b.pod(f"app-{suffix}-{number}", on="n1", **owned, **more) for number in range(how_many)]


def quota(hard, used):
    status = {"hard": {"pods": str(hard)}, "used": {"pods": str(used)}}
    return b.resource("v1", "ResourceQuota", "team", "default", spec={"hard": status["hard"]}, status=status)


def unobserved(workload):
    workload["metadata"]["generation"] = 3
    return workload | {"status": {"observedGeneration": 2}}


def daemons(updated):
    status = {"desiredNumberScheduled": 1, "updatedNumberScheduled": updated}
    return b.with_pods(b.daemon_set("app") | {"status": status}, "n1")


def ask(*objects, **facts):
    """The diagnoses of the first object, and the assessment."""
    cluster = b.cluster(b.node("n1"), *objects, **facts)
    workload = find_workload(cluster, b.flatten(objects)[0]["kind"], "default", "app")
    return diagnose_workload(cluster, workload, b.NOW), assess(cluster, Clock(b.NOW))


APP = b.deployment("app", spec=THREE)
REFUSED = {
    "a condition alone": [APP | {"status": {"conditions": [FAILING]}}],
    "an Event on its ReplicaSet": [APP, replica_set("new", 1), failed_create("ReplicaSet/app-new")],
    "an Event on a ReplicaSet that the dump lacks": [APP, pods_of("new", 2), failed_create("ReplicaSet/app-new")],
    "no replica count": [b.deployment("app"), failed_create("ReplicaSet/app-new")],
    "a stalled rollout": [
        APP,
        [replica_set("old", 9), replica_set("new", 10)],
        pods_of("old", 3),
        failed_create("ReplicaSet/app-new"),
    ],
    "a StatefulSet": [b.with_pods(b.stateful_set("app", spec=THREE), "n1"), failed_create("StatefulSet/app")],
    "an operator's StatefulSet": [b.stateful_set("app", owner="Db/main"), failed_create("StatefulSet/app")],
    "a DaemonSet": [b.daemon_set("app"), failed_create("DaemonSet/app")],
    "a DaemonSet that surges": [daemons(updated=0), failed_create("DaemonSet/app")],
    "a Job": [b.job("app"), failed_create("Job/app")],
    "a CronJob's Job": [b.cron_job("app"), b.job("app-1", owner="CronJob/app"), failed_create("Job/app-1")],
    "a CronJob itself": [b.cron_job("app"), failed_create("CronJob/app")],
    "a full quota, with no Event": [APP, pods_of("new", 2), quota(hard=2, used=2)],
}


@pytest.mark.parametrize("objects", **table(REFUSED))
def test_refused_pods_block_their_workload(objects):
    [diagnosis], assessment = ask(objects)
    [stuck] = assessment.stuck
    assert (diagnosis.verdict, diagnosis.state, diagnosis.cause.rule) == ("blocked", "refused", "ResourceQuota")
    assert diagnosis.fixes
    assert (stuck.blocked, stuck.cause) == (True, diagnosis.cause)
    assert list(assessment.trouble().values()) == ["blocked"]


NOT_REFUSED = {
    "it has its pods": [APP, replica_set("new", 1), pods_of("new", 3), failed_create("ReplicaSet/app-new")],
    "it was scaled to zero": [b.deployment("app", spec={"replicas": 0}), failed_create("ReplicaSet/app-new")],
    "it was rolled back": [
        APP,
        [replica_set("good", 3), replica_set("bad", 2)],
        pods_of("good", 3),
        failed_create("ReplicaSet/app-bad"),
    ],
    "the condition is of the template before": [
        APP | {"status": {"conditions": [FAILING]}},
        [replica_set("bad", 1), replica_set("good", 2)],
        pods_of("good", 1, status={"phase": "Pending"}),
        failed_create("ReplicaSet/app-bad"),
    ],
    "a pod was made since": [
        b.with_pods(b.stateful_set("app", spec=THREE), "n1"),
        failed_create("StatefulSet/app", age=2 * b.HOUR),
    ],
    "the Event is of an earlier namesake": [b.job("app"), failed_create("Job/app", age=2 * b.DAY)],
    "its new template has not been tried": [unobserved(b.stateful_set("app")), failed_create("StatefulSet/app")],
    "its DaemonSet is whole": [daemons(updated=1), failed_create("DaemonSet/app")],
    "its Job is over": [
        b.cron_job("app"),
        b.job("app-1", owner="CronJob/app") | {"status": FAILED},
        failed_create("Job/app-1"),
    ],
    "its Job is gone": [b.cron_job("app"), failed_create("Job/app-1")],
    "another namespace's": [b.job("app"), failed_create("Job/app", namespace="other")],
}


@pytest.mark.parametrize("objects", **table(NOT_REFUSED))
def test_a_refusal_that_is_over_blocks_nothing(objects):
    diagnoses, assessment = ask(objects)
    assert "blocked" not in {diagnosis.verdict for diagnosis in diagnoses}
    assert not assessment.stuck


def test_a_stalled_rollout_says_so_and_its_old_pods_are_not_called_fine():
    [diagnosis], _ = ask(REFUSED["a stalled rollout"])
    old = explain(b.node("n1"), REFUSED["a stalled rollout"], name="app-old-0")
    assert diagnosis.headline == "Its rollout is stalled: the API server refuses its new pods."
    assert (old.verdict, old.headline.endswith("New pods of its Deployment are refused.")) == ("unknown", True)


def test_a_pending_pod_keeps_its_own_diagnosis_beside_the_refusal():
    waiting = b.with_pods(b.deployment("app", cpu="9", spec=THREE), None)
    diagnoses, _ = ask(waiting, failed_create("ReplicaSet/app-5d8f7c9b6"))
    assert [diagnosis.cause.rule for diagnosis in diagnoses] == ["ResourceQuota", "NodeResourcesFit"]


def test_a_running_workload_whose_replacement_would_be_refused_could_not_come_back():
    [diagnosis], assessment = ask(b.with_pods(b.deployment("app", priorityClassName="gone"), "n1"))
    assert (diagnosis.verdict, diagnosis.state, diagnosis.cause.rule) == ("blocked", "running", "PriorityClass")
    assert (assessment.stuck, assessment.refused_next) == ([], {"default": 1})


@pytest.mark.parametrize(
    ("hard", "verdict", "counted"), [(4, "fits", {}), (3, "unknown", {}), (2, "blocked", {"default": 1})]
)
def test_a_pod_that_goes_frees_its_own_share_of_a_quota(hard, verdict, counted):
    [diagnosis], assessment = ask(APP, pods_of("new", 3), quota(hard, used=3))
    assert (diagnosis.verdict, assessment.refused_next) == (verdict, counted)
    assert ("room to replace a pod, but not to add one" in diagnosis.headline) == (verdict == "unknown")


@pytest.mark.parametrize(
    ("app", "facts", "words"),
    [
        (APP, {}, "No Event or condition tells"),
        (APP, {"unknown": {"Event": "the dump has none"}}, "Events were not read: the dump has none"),
        (unobserved(b.deployment("app", spec=THREE)), {}, "has not acted on its newest spec"),
    ],
)
def test_pods_that_are_missing_for_no_visible_reason_are_never_green(app, facts, words):
    [diagnosis], assessment = ask(app, pods_of("new", 1), **facts)
    assert diagnosis.verdict == "unknown"
    assert diagnosis.headline.endswith("2 pods of its Deployment are missing, and podfit cannot see why.")
    assert words in diagnosis.unchecked[-1].text
    assert assessment.short == {"default": 1}


@pytest.mark.parametrize(("policy", "short"), [("OrderedReady", {}), ("Parallel", {"default": 1})])
def test_a_stateful_set_waits_for_the_pod_before(policy, short):
    app = b.stateful_set("app", cpu="9", spec=THREE | {"podManagementPolicy": policy})
    [diagnosis], assessment = ask(b.with_pods(app, None))
    assert (diagnosis.cause.rule, assessment.short) == ("NodeResourcesFit", short)
    assert ("in order, and app-0 is not ready" in diagnosis.notes[-1]) == (not short)


def test_a_foreign_scheduler_is_named_in_the_headline_and_on_the_overview():
    cluster = b.cluster(b.node("n1"), b.pod("app", schedulerName="gang"))
    [diagnosis] = diagnose_pods(cluster, cluster.objects.pods.values(), b.NOW)
    assert diagnosis.headline.startswith("It is left to the scheduler gang. By the default scheduler's rules 1 of 1")
    assert "the scheduler gang" in assess(cluster, Clock(b.NOW)).stuck[0].cause.text


def test_a_pod_that_cannot_run_on_its_node_leads_its_workload_and_is_on_the_overview():
    objects = b.with_pods(b.deployment("app", spec={"replicas": 2}), "n1")
    owned = {"owner": "ReplicaSet/app-5d8f7c9b6", "labels": objects[-1]["metadata"]["labels"]}
    bypassing = b.pod("app-9", on="n1", claims=["data"], status={"phase": "Pending"}, **owned)
    diagnoses, assessment = ask(objects, bypassing, b.claim("data", storageClassName="late"), b.storage_class("late"))
    assert [(each.pod, each.verdict) for each in diagnoses] == [("default/app-9", "blocked")]
    assert [(stuck.pod, stuck.blocked, stuck.cause) for stuck in assessment.stuck] == [
        ("app-9", True, diagnoses[0].cause)
    ]
