import pytest

from scheduling.engine.diagnosis.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.diagnosis.document import Replicas
from scheduling.engine.workloads.grouping import find_workload
from tests.support.builders import (
    NOW,
    ago,
    cluster,
    cron_job,
    daemon_set,
    deployment,
    job,
    node,
    nodes,
    pod,
    stateful_set,
    with_pods,
    workload,
)

NOT_READY = {"conditions": [{"type": "Ready", "status": "False"}]}


def replicas(kind, *objects, **facts):
    state = cluster(nodes("a", 3), *objects, **facts)
    diagnoses = diagnose_workload(state, find_workload(state, kind, "default", "app"), NOW)
    assert all(diagnosis.replicas == diagnoses[0].replicas for diagnosis in diagnoses)
    return diagnoses[0].replicas


def test_a_pod_is_ready_pending_or_neither_and_a_terminating_one_is_missing():
    objects = with_pods(deployment("app", spec={"replicas": 5}), "a-1", None, "a-2", "a-3")
    objects[-2]["status"] |= NOT_READY
    objects[-1]["metadata"]["deletionTimestamp"] = ago(5)
    assert replicas("Deployment", objects) == Replicas(wanted=5, ready=1, pending=1, missing=2)


def test_a_rollout_counts_both_revisions():
    app = deployment("app", spec={"replicas": 2})
    surge = pod("new", owner="ReplicaSet/app-new", labels={"pod-template-hash": "new"})
    assert replicas("Deployment", with_pods(app, "a-1", "a-2"), surge) == Replicas(2, 2, 1, 0)


@pytest.mark.parametrize(("spec", "expected"), [({"replicas": 0}, 0), ({}, None)])
def test_wanting_none_is_not_the_same_as_not_saying(spec, expected):
    assert replicas("Deployment", deployment("app", spec=spec)) == Replicas(expected, 0, 0, 0)


def test_pods_that_a_dump_leaves_out_are_not_missing():
    app = deployment("app", spec={"replicas": 3})
    assert replicas("Deployment", app, partial_pods="the dump has no pods") == Replicas(None, 0, 0, 0)


def test_a_daemon_set_wants_the_nodes_that_take_it():
    app = daemon_set("app") | {"status": {"desiredNumberScheduled": 0}}
    objects = with_pods(app, "a-1", "gpu")
    assert replicas("DaemonSet", node("gpu", "gpu=true:NoSchedule"), objects) == Replicas(3, 1, 0, 2)


@pytest.mark.parametrize(
    ("spec", "status", "wanted"),
    [
        ({"parallelism": 3, "completions": 10}, {}, 3),
        ({"parallelism": 3, "completions": 10}, {"succeeded": 8}, 2),
        ({"parallelism": 3}, {}, 3),
        ({"parallelism": 3}, {"succeeded": 1}, 0),
        ({"parallelism": 3}, {"conditions": [{"type": "Failed", "status": "True"}]}, 0),
    ],
)
def test_a_job_wants_what_is_left_to_do(spec, status, wanted):
    assert replicas("Job", job("app", spec=spec) | {"status": status}) == Replicas(wanted, 0, 0, wanted)


def test_a_cron_job_wants_what_its_jobs_want():
    done = job("app-1", owner="CronJob/app") | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    running = job("app-2", owner="CronJob/app", spec={"parallelism": 2})
    its_pod = pod("app-2-x", on="a-1", owner="Job/app-2")
    assert replicas("CronJob", cron_job("app"), done, running, its_pod) == Replicas(2, 1, 0, 1)
    assert replicas("CronJob", cron_job("app"), done) == Replicas(0, 0, 0, 0)


def test_a_replica_set_by_itself():
    assert replicas("ReplicaSet", with_pods(workload("ReplicaSet", "app", spec={"replicas": 2}), "a-1")).missing == 1


def test_a_pod_tells_of_its_own_controller_and_not_of_the_operator_above():
    app = stateful_set("app", owner="Database/main", spec={"replicas": 3})
    state = cluster(node("a"), with_pods(app, None), pod("bare"))
    owned, bare = diagnose_pods(state, state.objects.pods.values(), NOW)
    assert (owned.replicas, bare.replicas) == (Replicas(3, 0, 1, 2), None)
