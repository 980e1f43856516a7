import pytest

from scheduling.engine.errors import InputError
from scheduling.engine.plans.scenario import Scenario
from scheduling.engine.plans.what_if import what_if
from tests.support.builders import ZONE, apart_from, cluster, daemon_set, deployment, node, nodes, pod, with_pods
from tests.support.questions import table

SHOP = cluster(
    nodes("web", 2),
    nodes("db", 1),
    nodes("ml", 1, "team=ml:NoSchedule"),
    with_pods(deployment("front", "x:NoExecute:60", cpu="1"), "web-1", "db-1"),
    with_pods(deployment("store", pool="db"), "db-1"),
    with_pods(daemon_set("agent"), "db-1"),
    pod("static", "*:NoExecute", on="db-1", owner="Node/db-1"),
    pod("train", pool="ml"),
)
DB = {"nodes": ("db-1",)}
SCENARIOS = {
    "NoSchedule evicts nobody": (Scenario("taint", taints=("x:NoSchedule",), **DB), {}, ["store"], [], ["agent"]),
    "NoExecute evicts": (
        Scenario("taint", pool="db", taints=("x:NoExecute",)),
        {"agent-0": 0, "store-0": 0, "front-1": 60},
        ["store"],
        [],
        ["agent"],
    ),
    "PreferNoSchedule changes nothing": (Scenario("taint", taints=("x:PreferNoSchedule",), **DB), {}, [], [], []),
    "a taint is removed": (Scenario("taint", pool="ml", taints=("team-",)), {}, [], ["agent", "train"], []),
    "a taint is changed": (Scenario("taint", pool="ml", taints=("team=ai:NoSchedule",)), {}, [], [], []),
    "a cordon spares DaemonSets": (Scenario("cordon", selector="kubernetes.io/hostname=db-1"), {}, ["store"], [], []),
    "a drain spares them and static pods": (Scenario("drain", **DB), {"front-1": 0, "store-0": 0}, ["store"], [], []),
    "a toleration": (Scenario("tolerate", workload="Pod/default/train", taints=("team",)), {}, [], ["train"], []),
}


def names(affected):
    return [each.subject.removeprefix("default/") for each in affected]


@pytest.mark.parametrize(("scenario", "evicted", "stranded", "unblocked", "gaps"), **table(SCENARIOS))
def test_who_is_affected(scenario, evicted, stranded, unblocked, gaps):
    preview = what_if(SHOP, scenario)

    assert {each.pod.removeprefix("default/"): each.after_seconds for each in preview.evicted} == evicted
    assert [*map(names, (preview.stranded, preview.unblocked, preview.daemonset_gaps))] == [stranded, unblocked, gaps]
    assert preview.is_harmful == bool(evicted or stranded or gaps)


def test_an_uncordon_lifts_its_taint_too():
    built = cluster(node("n1", "node.kubernetes.io/unschedulable:NoSchedule", unschedulable=True), pod("app"))
    assert names(what_if(built, Scenario("uncordon", ("n1",))).unblocked) == ["app"]


def test_no_execute_is_said_to_ignore_budgets_and_a_bare_pod_to_be_lost():
    preview = what_if(cluster(node("n1"), pod("app", on="n1")), Scenario("taint", ("n1",), taints=("x:NoExecute",)))

    assert "ignores PodDisruptionBudgets" in preview.notes[0]
    assert preview.evicted[0].note == "nothing will replace it"


@pytest.mark.parametrize(("added", "seconds"), [(["b"], 600), (["zero"], 600), (["zero", "zz"], 0)])
def test_a_running_countdown_ends_early_only_for_an_untolerated_taint(added, seconds):
    app = pod("app", "a:NoExecute:600", "b:NoExecute:5", "zero:NoExecute:0", on="n1")
    scenario = Scenario("taint", ("n1",), taints=tuple(f"{key}:NoExecute" for key in added))
    assert [e.after_seconds for e in what_if(cluster(node("n1", "a:NoExecute"), app), scenario).evicted] == [seconds]


def test_pods_that_each_fit_may_not_fit_together():
    built = cluster(nodes("old", 2), node("new"), with_pods(deployment("app", cpu="3"), "old-1", "old-2"))
    preview = what_if(built, Scenario("drain", pool="old"))

    assert preview.stranded == []
    assert preview.headline == "It would leave 1 pod of default/app Pending."


def test_pods_that_leave_together_free_each_others_zones():
    zones = [node(f"{pool}-{zone}", pool=pool, zone=zone) for pool in ("old", "new") for zone in "ab"]
    app = with_pods(deployment("app", affinity=apart_from("app", ZONE)), "old-a", "old-b")
    preview = what_if(cluster(zones, app), Scenario("drain", pool="old"))
    assert (len(preview.displaced), preview.unplaced) == (2, [])


def test_a_preview_can_be_kept_to_some_namespaces():
    preview = what_if(SHOP, Scenario("drain", **DB)).within(lambda namespace: False)
    assert "default/" not in repr(preview)


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (Scenario("drain"), "Say which nodes"),
        (Scenario("drain", ("db-9",)), "no node db-9"),
        (Scenario("drain", pool="gpu"), "the pools are db, ml and web"),
        (Scenario("drain", selector="a=b"), "No node matches"),
        (Scenario("taint", **DB), "Give a taint"),
        (Scenario("taint", taints=("team-",), **DB), "has a taint team to remove"),
        (Scenario("tolerate", workload="front", taints=("a",)), "Kind/namespace/name"),
    ],
)
def test_a_scenario_that_makes_no_sense_is_refused(scenario, words):
    with pytest.raises(InputError, match=words):
        what_if(SHOP, scenario)


@pytest.mark.parametrize("action", ["cordon", "uncordon", "drain"])
def test_a_taint_left_in_the_form_is_no_part_of_another_action(action):
    built = cluster(nodes("a", 2), pod("app", on="a-1"))
    with_taint = what_if(built, Scenario(action, ("a-1",), taints=("x:NoExecute",)))
    assert with_taint == what_if(built, Scenario(action, ("a-1",)))
