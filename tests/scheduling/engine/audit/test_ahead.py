import pytest

from scheduling.engine.audit.ahead import undrainable, zone_loss
from scheduling.engine.audit.ahead.forecast import look_ahead
from tests.support import builders as b
from tests.support.drain_builders import app, budget, zonal_database

NODES = b.nodes("n", 3)
ZONES = [b.node("a1", zone="a", pool="p"), b.node("b1", zone="b", pool="p"), b.node("c1", zone="c", pool="p")]
ONE_DOWN = budget("web", maxUnavailable=1)


def found(*objects, only=None, **facts):
    findings = look_ahead(b.cluster(*objects, **facts), b.NOW).findings
    return [finding for finding in findings if only in (None, finding.id)]


def test_a_healthy_cluster_is_quiet():
    web = app("web", "a1", "a1", "b1", "c1", cpu="500m")
    agent = b.with_pods(b.daemon_set("agent"), "a1", "b1", "c1")
    forecast = look_ahead(b.cluster(ZONES, web, ONE_DOWN, app("api", "a1"), agent, b.pod("bare", on="a1")), b.NOW)
    assert (forecast.findings, forecast.blind_spots) == ([], [])


def test_the_nodes_that_a_budget_holds_up_are_one_finding():
    [finding] = found(NODES, app("web", "n-1", "n-2"), budget("web", minAvailable=2))
    assert (finding.id, finding.subject, finding.nodes) == ("undrainable", "default/web", ["n-1", "n-2"])
    assert "never allows a disruption" in finding.text
    assert finding.commands == ["kubectl -n default scale deployment web --replicas=3"]


def test_a_node_hangs_only_where_a_second_pod_waits_for_a_replacement_with_no_room():
    full = [app(f"big{number}", f"n-{number}", cpu="3") for number in (2, 3)]
    objects = [NODES, app("web", "n-1", "n-1", "n-2", cpu="1"), app("filler", "n-3", cpu="1"), full, ONE_DOWN]
    [finding] = found(objects, only="undrainable")
    assert finding.nodes == ["n-1"]
    assert "is Pending" in finding.text
    assert not found(objects, b.node_pool("default"), only="undrainable")


def test_drains_that_were_not_rehearsed_are_owned_up_to(monkeypatch):
    monkeypatch.setattr(undrainable, "_MOST_SIMULATIONS", 0)
    forecast = look_ahead(b.cluster(NODES, app("web", *["n-1"] * 4), ONE_DOWN), b.NOW)
    assert forecast.caveats(lambda namespace: True) == ["not every drain that may hang was rehearsed"]
    assert forecast.caveats(lambda namespace: False) == []


def test_a_finished_pod_that_may_go_does_not_hide_one_that_may_not():
    done = b.pod("done", on="n-1", labels={"app": "web"}, status={"phase": "Failed"})
    assert found(b.nodes("n", 9), app("web", "n-1"), done, budget("web", minAvailable=1))[0].nodes == ["n-1"]


@pytest.mark.parametrize(("age", "findings"), [(b.MINUTE, 0), (b.HOUR, 1)])
def test_a_pod_that_has_just_started_is_given_time(age, findings):
    web = app("web", "n-1", "n-2", unready=[1])
    web[-1]["metadata"]["creationTimestamp"] = b.ago(age)
    assert len(found(NODES, web, ONE_DOWN)) == findings


def test_budgets_that_were_not_read_are_a_blind_spot():
    forecast = look_ahead(b.cluster(NODES, app("web", "n-1"), unknown={"PodDisruptionBudget": "forbidden"}), b.NOW)
    assert "PodDisruptionBudgets were not read" in forecast.caveats(lambda namespace: False)[0]


@pytest.fixture(params=["simulated", "added up"])
def either_way(request, monkeypatch):
    if request.param == "added up":
        monkeypatch.setattr(zone_loss, "_MOST_PODS_PLACED", 0)


ZONE_LOSSES = {
    "a volume": (zonal_database("db", a1="a"), "medium", "its only pod could not come back. Its volume is in zone a"),
    "one of two volumes": (zonal_database("db", a1="a", b1="b"), "medium", "without zone b"),
    "a selector": (app("web", "a1", "a1", selector={b.ZONE: "a"}), "medium", "All the nodes that it is meant for"),
    "a spread": (app("web", "a1", "b1", "c1", topologySpreadConstraints=b.spread("web")), "low", "maxSkew 1"),
}


@pytest.mark.parametrize(("objects", "severity", "text"), ZONE_LOSSES.values(), ids=ZONE_LOSSES)
def test_what_ties_a_workload_to_a_zone(objects, severity, text, either_way):
    [finding] = found(ZONES, objects, only="zone-loss")
    assert (finding.severity, text in finding.text) == (severity, True)


@pytest.mark.parametrize("case", ["a volume", "a selector", "a spread"])
def test_no_autoscaler_makes_up_for_the_lost_zone_itself(case):
    assert found(ZONES, ZONE_LOSSES[case][0], b.node_pool("default"), only="zone-loss")


def test_what_the_loss_of_a_zone_does_not_raise(either_way):
    honouring = b.spread("web", nodeTaintsPolicy="Honor")
    assert not found(ZONES, app("web", "a1", "b1", "c1", topologySpreadConstraints=honouring))
    assert not found(ZONES, app("db", "a1", "b1", kind="StatefulSet"))
    assert not found(ZONES, zonal_database("db", a1="a", b1="b", c1="c"))
    assert not found(ZONES, app("stranded", "a1", pool="gone"))
    assert not found(ZONES[0], b.node("a2", zone="a"), zonal_database("db", a1="a"))


def test_too_little_room_in_the_other_zone(monkeypatch):
    objects = [ZONES[:2], app("web", "a1", "a1", "a1", "b1", "b1", cpu="1")]
    [finding] = found(objects)
    assert "1 of its 5 pods could not come back" in finding.text
    assert not found(objects, b.node_pool("default"))
    monkeypatch.setattr(zone_loss, "_MOST_PODS_PLACED", 0)
    [finding] = found(objects)
    assert (finding.kind, finding.subject) == ("Pool", "p")
    assert "lack at least 1 cpu" in finding.text


def test_a_rollout_with_no_place_for_its_first_new_pod():
    apart = {"affinity": b.apart_from("web")}
    [finding] = found(NODES, app("web", "n-1", "n-2", "n-3", **apart))
    assert (finding.id, finding.subject) == ("tight-rollout", "default/web")
    assert "maxUnavailable" in finding.commands[0]
    assert not found(NODES, app("web", "n-1", "n-2", **apart))
    assert not found(b.nodes("n", 4), app("web", "n-1", "n-2", "n-3", "n-4", **apart))  # 25% of four may go first
    for strategy in ({"type": "Recreate"}, {"rollingUpdate": {"maxUnavailable": 1}}):
        assert not found(NODES, app("web", "n-1", "n-2", "n-3", spec={"strategy": strategy}, **apart))


def test_a_rollout_is_not_tight_where_the_new_pod_ignores_the_old_or_preempts():
    by_revision = b.apart_from("web", matchLabelKeys=["pod-template-hash"])
    assert not found(NODES, app("web", "n-1", "n-2", "n-3", affinity=by_revision))
    full = [b.node("n-1"), app("filler", "n-1", cpu="2", spec={"strategy": {"type": "Recreate"}})]
    assert found(full, app("web", "n-1", cpu="2"))
    assert not found(full, app("web", "n-1", cpu="2", priority=9))


def test_a_full_quota_leaves_no_room_for_a_rollout():
    full = {"hard": {"pods": "1"}, "used": {"pods": "1"}}
    quota = b.resource("v1", "ResourceQuota", "team", "default", spec={"hard": full["hard"]}, status=full)
    [finding] = found(NODES, app("web", "n-1"), quota)
    assert finding.id == "tight-rollout"
    assert "team" in finding.text
