import pytest
from msgspec.structs import replace

from scheduling.engine.model.budgets import BudgetSpec
from scheduling.engine.model.selectors import parse_selector
from scheduling.engine.simulation.drain import drain
from scheduling.engine.simulation.resettler import Resettler
from scheduling.engine.simulation.simulator import Simulator
from tests.support import builders as b
from tests.support.drain_builders import app, budget, zonal_database

OLD = b.nodes("old", 2)
NEW = b.node("new")


def simulate(*objects, **facts):
    return Simulator(b.cluster(OLD, *objects, **facts))


def drained(*objects, at_a_time=0, **facts):
    return drain(simulate(*objects, **facts), ["old-1", "old-2"], at_a_time)


def ends(result):
    return {fate.pod.name: fate.node or fate.end for fate in result.fates}


def held(result):
    return {entry.pod.removeprefix("default/"): entry.reason for entry in result.held}


def test_pods_leave_one_at_a_time_within_their_budget():
    simulator = simulate(NEW, app("web", "old-1", "old-1", "old-2"), budget("web", maxUnavailable=1))
    result = drain(simulator, ["old-1", "old-2"])
    assert (result.outcome, result.doubts) == ("completes", [])
    assert ends(result) == {"web-0": "new", "web-1": "new", "web-2": "new"}
    assert [move.step for move in simulator.fork.moves] == [-1, 1] * 3


@pytest.mark.parametrize(
    ("spec", "evicted"),
    [
        ({"minAvailable": 5}, 2),
        ({"minAvailable": "50%"}, 3),  # of seven, four must stay
        ({"maxUnavailable": "30%"}, 3),  # rounded up too
        ({"maxUnavailable": 0}, 0),
        ({"minAvailable": "100%"}, 0),
        ({"minAvailable": 0}, 7),
        ({}, 0),
        ({"maxUnavailable": 1, "selector": {}}, 1),
        ({"maxUnavailable": 1, "selector": None}, 7),
    ],
)
def test_replacements_that_stay_pending_use_up_the_budget(spec, evicted):
    result = drained(app("web", *["old-1"] * 7), budget("web", **spec))
    assert list(ends(result).values()) == ["pending"] * evicted
    assert len(result.held) == 7 - evicted


def test_the_budget_goes_by_the_wanted_replicas_and_not_by_its_status():
    short = app("web", "old-1", "new", spec={"replicas": 3})
    result = drained(NEW, short, budget("web", maxUnavailable=1, status={"disruptionsAllowed": 1}))
    assert held(result) == {"web-0": "spent"}


def test_two_budgets_hold_a_pod_whatever_they_allow():
    result = drained(
        NEW, app("web", "old-1"), budget("web", minAvailable=0), budget("all", selector={}, minAvailable=0)
    )
    assert [(entry.budget, entry.reason) for entry in result.held] == [("default/all", "overlap")]


@pytest.mark.parametrize(
    ("spec", "is_held"),
    [
        ({"minAvailable": 1}, False),
        ({"minAvailable": 2}, True),
        ({"minAvailable": 2, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, False),
    ],
)
def test_an_unready_pod_goes_by_the_policy(spec, is_held):
    result = drained(NEW, app("web", "old-1", "new", unready=[0]), budget("web", **spec))
    assert held(result) == ({"web-0": "unready"} if is_held else {})


def test_a_lone_unready_pod_is_held_by_a_budget_that_needs_none():
    assert held(drained(NEW, app("web", "old-1", unready=[0]), budget("web", maxUnavailable=1))) == {"web-0": "unready"}


def test_the_replacement_of_an_unready_pod_does_not_free_the_budget():
    result = drained(NEW, app("web", "old-1", "old-1", unready=[0]), budget("web", minAvailable=1))
    assert (ends(result), held(result)) == ({"web-0": "new"}, {"web-1": "spent"})
    assert not result.fates[0].is_ready


def test_a_hang_leaves_the_later_nodes_cordoned_and_full():
    simulator = simulate(NEW, app("a", "old-1"), app("b", "old-2"), budget("a", minAvailable=1))
    result = drain(simulator, ["old-1", "old-2"], at_a_time=1)
    assert (result.hangs_at, result.not_reached, result.fates) == ("old-1", ["old-2"], [])
    assert simulator.fork.objects.nodes["old-2"].unschedulable


def test_a_later_step_finds_the_budget_spent_until_the_replacement_has_a_node():
    simulator = simulate(app("web", "old-1", "old-2", cpu="4"), budget("web", maxUnavailable=1))
    assert ends(drain(simulator, ["old-1"])) == {"web-0": "pending"}
    assert held(drain(simulator, ["old-2"])) == {"web-1": "spent"}
    simulator.put_nodes(b.cluster(NEW).objects.nodes.values())
    assert ends(drain(simulator, ["old-2"])) == {"web-1": "pending"}


def test_a_finished_job_under_a_budget_that_needs_a_scale_breaks_it():
    migration = b.pod("migrate", on="new", owner="Job/migrate", labels={"app": "web"}, status={"phase": "Succeeded"})
    objects = [NEW, app("web", "old-1", "new"), migration]
    assert drained(objects, budget("web", maxUnavailable=1)).outcome == "hangs"
    assert drained(objects, budget("web", minAvailable=1)).outcome == "completes"


def test_the_status_says_what_an_operator_wants():
    pods = [b.pod(f"db-{on}", on=on, owner="Cluster/db", labels={"app": "db"}) for on in ("old-1", "new")]
    failed = {"conditions": [{"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed"}]}
    statuses = [{"expectedPods": 2}, {"expectedPods": 3}, failed]
    results = [drained(NEW, pods, budget("db", maxUnavailable=1, status=status)) for status in statuses]
    assert [result.outcome for result in results] == ["completes", "hangs", "hangs"]
    assert "Cluster default/db is assumed" in results[0].doubts[0].text


def test_what_was_not_read_is_a_doubt():
    web = [NEW, app("web", "old-1", "new")]
    assert "were not read" in drained(web, unknown={"PodDisruptionBudget": "forbidden"}).doubts[0].text
    assert "behind its spec" in drained(web, budget("web", minAvailable=1, generation=2)).doubts[0].text
    assert "spec that was not read" in drained(web, budget("web", minAvailable="many")).doubts[0].text
    assert "cannot be read" in drained(web, budget("web", minAvailable=1, selector=7)).doubts[0].text


def test_an_old_snapshot_has_only_the_status_to_go_by():
    simulator = simulate(app("web", *["old-1"] * 3), budget("web", status={"disruptionsAllowed": 2}))
    stored = simulator.fork.objects.budgets["default/web"]
    assert stored.spec == BudgetSpec()
    simulator.fork.put("budgets", {"default/web": replace(stored, spec=None)})
    result = drain(simulator, ["old-1", "old-2"])
    assert held(result) == {"web-2": "spent"}
    assert "spec that was not read" in result.doubts[0].text


def test_a_shared_budget_makes_the_order_matter():
    objects = [NEW, app("a", "old-1"), app("b", "old-1", pool="old"), budget("all", selector={}, maxUnavailable=1)]
    result = drained(objects)
    assert result.outcome == "completes"
    assert "which of its pods is evicted first" in result.doubts[0].text


def test_a_spread_replacement_may_be_placed_before_its_sibling_has_left():
    zones = [b.node("a1", zone="a"), b.node("b1", zone="b")]
    web = app("web", "a1", "a1", "b1", topologySpreadConstraints=b.spread("web"))
    result = drain(Simulator(b.cluster(zones, web)), ["a1"])
    assert set(ends(result).values()) == {"pending"}
    assert result.outlook.is_one_possible_end


def test_a_pod_that_waited_may_or_may_not_take_the_place_of_a_replacement():
    web = app("web", "old-1", affinity=b.apart_from("db", b.ZONE))
    simulator = Simulator(b.cluster(b.nodes("old", 2, zone="a"), web, app("db", None)))
    result = drain(simulator, ["old-1"])
    assert (ends(result), result.outlook.is_one_possible_end) == ({"web-0": "pending"}, True)


def test_the_status_of_a_budget_that_shares_pods_may_stay_stale():
    objects = [NEW, app("web", "old-1"), app("db", "new"), budget("db", minAvailable=0)]
    assert "not kept up" in drained(objects, budget("all", selector={}, maxUnavailable=1)).doubts[0].text
    assert not drained(objects, budget("all", selector={}, maxUnavailable=1, status={"disruptionsAllowed": 1})).doubts


def test_a_pod_that_tolerates_the_cordon_comes_back_and_is_left_alone():
    result = drained(app("web", "old-1", tolerations=[{"operator": "Exists"}]))
    assert (result.outcome, ends(result)) == ("completes", {"web-0": "old-1"})


def test_a_stateful_set_keeps_its_volumes_and_makes_its_pods_in_order():
    nodes = [b.node("a1", zone="a"), b.node("b1", zone="b"), b.node("b2", zone="b")]
    result = drain(Simulator(b.cluster(nodes, zonal_database("db", a1="a", b1="b"))), ["a1", "b1"])
    assert ends(result) == {"db-0": "pending", "db-1": "stuck"}
    assert result.fates[1].why == "its StatefulSet waits for db-0 to be ready"
    assert ends(drained(NEW, app("db", "old-2", "old-1", kind="StatefulSet"))) == {"db-0": "new", "db-1": "new"}


def test_kubectl_skips_daemons_and_mirrors_and_wants_force_for_bare_pods():
    result = drained(
        NEW,
        b.with_pods(b.daemon_set("agent"), "old-1"),
        b.pod("etcd", on="old-1", owner="Node/old-1"),
        b.pod("bare", on="old-1"),
        b.pod("done", on="old-1", status={"phase": "Succeeded"}),
    )
    assert ends(result) == {"bare": "lost", "done": "gone"}
    assert [(each.flag, each.pod) for each in result.objections] == [("--force", "default/bare")]


def test_an_empty_dir_is_lost_unless_its_pod_has_finished():
    scratch = [{"name": "cache", "emptyDir": {}}]
    done = b.pod("done", on="old-1", volumes=scratch, status={"phase": "Succeeded"})
    [objection] = drained(NEW, app("web", "old-1", volumes=scratch), done).objections
    assert (objection.flag, objection.lost) == ("--delete-emptydir-data", "the data in its emptyDir cache")


def test_a_pod_selector_leaves_the_others():
    simulator = simulate(NEW, app("a", "old-1"), app("b", "old-1"))
    assert ends(drain(simulator, ["old-1"], pod_selector=parse_selector("app!=a"))) == {"b-0": "new"}


def test_a_victim_is_replaced_in_its_turn():
    result = drained(
        NEW, b.node("small", cpu="1"), app("high", "old-1", cpu="4", priority=9), app("low", "new", cpu="1")
    )
    assert ends(result) == {"high-0": "new", "low-0": "small"}
    assert [(fate.preempts, fate.is_preempted) for fate in result.fates] == [(True, False), (False, True)]


def test_on_a_dead_node_a_stateful_pod_is_replaced_only_once_it_is_gone():
    dead = b.node("dead", "node.kubernetes.io/unreachable:NoSchedule", conditions={"Ready": "Unknown"})
    simulator = Simulator(b.cluster(dead, NEW, app("db", "dead", kind="StatefulSet"), app("web", "dead")))
    result = drain(simulator, ["dead"])
    assert ends(result) == {"db-0": "stuck", "web-0": "new"}
    assert {each.flag for each in result.objections} == {"--skip-wait-for-delete-timeout=60"}

    resettler = Resettler(simulator)
    resettler.delete(list(simulator.fork.pods_on("dead")))
    resettler.settle()
    assert {key: fate.node for key, fate in resettler.fates.items()} == {"default/db-0": "new"}
