import pytest

from scheduling.engine.release import diagnose_manifest
from tests.support import admission_builders as a
from tests.support import builders as b
from tests.support.pools import NODE_POOL, TYPE, made_by, without_last_node
from tests.support.questions import manifest, table

GENERAL = b.node("general-1", pool="general")
IN_ML = {"selector": {NODE_POOL: "ml"}}
ML_NODE = made_by("ml", "ml-1", "m5.xlarge", zone="a")


def ml(*taints, **spec):
    return b.node_pool("ml", *taints, requirements=[f"{TYPE} In m5.xlarge", f"{b.ZONE} In a,b"], **spec)


def app(replicas, *tolerations, name="app", **pod):
    return b.deployment(name, *tolerations, spec={"replicas": replicas}, **{"cpu": "1500m", **IN_ML, **pod})


def judged(live, *written):
    return diagnose_manifest(b.cluster(GENERAL, live), manifest(*written))


RELEASES = {
    "a pool at zero": ([ml()], [app(4)], "4 of 4", {"ml": 2}),
    "a pool whose node is not enough": ([ml(), ML_NODE], [app(5)], "5 of 5", {"ml": 2}),
    "up to its limit": ([ml(limits={"cpu": 8})], [app(4)], "4 of 4", {"ml": 2}),
    "a pool that the manifest brings": ([], [ml(), app(1)], "1 of 1", {"ml": 1}),
    "a DaemonSet that the manifest brings": ([ml()], [app(2), b.daemon_set("agent", cpu="1")], "2 of 2", {"ml": 2}),
    "a node each": ([ml()], [app(3, affinity=b.apart_from("app"))], "3 of 3", {"ml": 3}),
    "many small pods on machines of any size": (
        [b.node_pool("ml", limits={"cpu": 16})],
        [app(100, cpu="100m")],
        "100 of 100",
        {"ml": 1},
    ),
}


@pytest.mark.parametrize(("live", "written", "placed", "new_nodes"), **table(RELEASES))
def test_a_workload_that_only_needs_new_nodes_is_not_short(live, written, placed, new_nodes):
    diagnosis = judged(live, *written).diagnoses[0]
    assert (diagnosis.placed, diagnosis.new_nodes) == (f"{placed} placed", new_nodes)
    assert (diagnosis.resolves_by, diagnosis.is_short_of_pods) == ("scale-up", False)
    assert set(diagnosis.fits) <= {"ml-1"}


REFUSAL = b.event("app-0", "FailedScheduling", "no instance type", source="karpenter")
SHORT = {
    "beyond its limit": ([ml(limits={"cpu": 8})], app(5), "4 of 5", "Raise the limits of NodePool ml"),
    "no toleration": ([ml("x:NoSchedule")], app(1), "0 of 1", "Add a toleration for x:NoSchedule"),
    "too large": ([ml()], app(1, cpu="500"), "0 of 1", "Change NodePool ml"),
    "refused already": ([ml(), b.with_pods(app(1), None), REFUSAL], app(1), "0 of 1", "Act on what Karpenter says"),
    "over a quota": ([ml(), a.quota("few", {"pods": "1"})], app(2), "1 of 2", ""),
}


@pytest.mark.parametrize(("live", "written", "placed", "advice"), **table(SHORT))
def test_one_that_needs_more_than_that_is_short(live, written, placed, advice):
    [diagnosis] = judged(live, written).diagnoses
    assert (diagnosis.placed, diagnosis.resolves_by, diagnosis.is_short_of_pods) == (f"{placed} placed", None, True)
    assert diagnosis.fixes[0].text.startswith(advice)


def test_replicas_beyond_the_limit_of_an_empty_pool_are_left_over():
    [diagnosis] = judged(ml(limits={"cpu": 8}), app(5)).diagnoses
    assert (diagnosis.replicas_left_over, diagnosis.new_nodes) == (1, {"ml": 2})


def test_two_workloads_share_a_limit():
    diagnoses = judged(ml(limits={"cpu": 4}), app(2), app(2, name="other")).diagnoses
    assert all(diagnosis.is_short_of_pods for diagnosis in diagnoses)


@pytest.mark.parametrize(("replicas", "is_short"), [(2, False), (3, True)])
def test_a_remembered_pool_is_trusted_with_one_node(replicas, is_short):
    cluster = without_last_node(b.node("gpu-1", pool="gpu"))
    [diagnosis] = diagnose_manifest(cluster, manifest(app(replicas, selector={b.POOL: "gpu"}))).diagnoses
    assert diagnosis.is_short_of_pods == is_short


def test_a_changed_node_pool_names_who_could_no_longer_be_provisioned():
    live = [
        *(ml(), ML_NODE, b.with_pods(app(1), "ml-1"), b.with_pods(app(1, "x", name="tolerant"), "ml-1")),
        *(b.with_pods(b.deployment("web"), "general-1"), b.with_pods(b.daemon_set("logs"), "ml-1")),
    ]
    losses = judged(live, ml("x:NoSchedule")).pool_losses
    assert [(loss.subject, loss.is_harmful) for loss in losses] == [
        ("default/app", True),
        ("default/logs", True),
        ("default/web", False),
    ]
    assert "would be tainted x:NoSchedule" in losses[0].text
    assert judged(live, ml()).pool_losses == []
    assert [loss.subject for loss in judged([live, b.node_pool("spare")], ml("x:NoSchedule")).pool_losses] == [
        "default/app",
        "default/logs",
    ]
