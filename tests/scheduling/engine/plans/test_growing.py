import pytest

from scheduling.engine.errors import InputError
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.runner import run_plan
from tests.support import builders as b
from tests.support.pools import TYPE, made_by

DRAIN = {"drain": {"pool": "old"}}


def rehearsed(*steps, zones="a,b", limits=None, **plan):
    pool = b.node_pool("main", requirements=[f"{TYPE} In m5.xlarge", f"{b.ZONE} In {zones}"], limits=limits or {})
    full = [made_by("main", "main-1", "m5.xlarge", zone="b"), b.with_pods(b.deployment("db", cpu="4"), "main-1")]
    web = b.with_pods(b.deployment("web", cpu="2"), "old-1", "old-1", "old-2", "old-2")
    cluster = b.cluster(pool, full, b.nodes("old", 2, zone="a"), web)
    return run_plan(cluster, Plan.from_data({"steps": list(steps), **plan}))


def test_no_pool_grows_unless_the_plan_says_so():
    preview = rehearsed(DRAIN)
    assert (len(preview.unplaced), preview.new_nodes) == (4, {})
    assert any("grow: true" in note for note in preview.notes)


def test_a_plan_says_by_how_many_nodes_a_pool_grows():
    preview = rehearsed(DRAIN, {"remove-nodes": {"pool": "old"}}, grow=True)
    assert (preview.unplaced, preview.stranded, preview.new_nodes) == ([], [], {"main": 2})
    assert "2 new nodes in pool main" in preview.headline


def test_a_pool_grows_no_further_than_its_limit():
    preview = rehearsed(DRAIN, limits={"cpu": 8}, grow=True)
    assert (len(preview.unplaced), preview.new_nodes, preview.state) == (2, {"main": 1}, "bad")
    assert any("pool main: a node for this pod would pass its limit of 8 cpu" in note for note in preview.notes)


@pytest.mark.parametrize(("zones", "new_nodes"), [("a,b", {"main": 2}), ("a", {})])
def test_no_node_is_added_in_a_zone_that_has_failed(zones, new_nodes):
    preview = rehearsed({"fail": {"selector": f"{b.ZONE}=a"}}, zones=zones, grow=True)
    assert preview.new_nodes == new_nodes
    assert bool(preview.unplaced) != bool(new_nodes)


def test_grow_is_kept_when_a_plan_is_written_and_must_be_a_boolean():
    assert Plan.from_data(Plan.from_data({"grow": True, "steps": [DRAIN]}).as_data()).grow
    with pytest.raises(InputError, match="true or false"):
        Plan.from_data({"grow": "yes please", "steps": [DRAIN]})
