import msgspec
import pytest

from scheduling.engine.plans.scenario import Scenario
from scheduling.engine.plans.what_if import what_if
from tests.support import builders as b


def drain(*objects, **facts):
    return what_if(b.cluster(b.nodes("old", 2, zone="a"), *objects, **facts), Scenario("drain", pool="old"))


def two(**spec):
    """Of different workloads, so that no rule about replicas can stand in for the real one."""
    return [
        b.pod(name, on=node, owner=f"ReplicaSet/{name}", labels={"app": "x"}, **spec)
        for name, node in (("one", "old-1"), ("two", "old-2"))
    ]


def with_volume(name, node):
    return [b.pod(name, on=node, owner=f"ReplicaSet/{name}", claims=[name]), b.claim(name, name), b.volume(name)]


NEW = b.node("new", zone="b")
ROOM_FOR_ONE = {
    "a host port": [NEW, two(port=80)],
    "anti-affinity": [NEW, two(affinity=b.apart_from("x"))],
    "spread": [NEW, two(topologySpreadConstraints=b.spread("x"))],
    "the pod limit": [b.node("new", has={"pods": "1"}), two()],
    "the attach limit": [NEW, b.csi_node("new", 1), with_volume("one", "old-1"), with_volume("two", "old-2")],
}


@pytest.mark.parametrize("objects", ROOM_FOR_ONE.values(), ids=ROOM_FOR_ONE)
def test_the_one_node_left_takes_only_one_of_two(objects):
    preview = drain(objects)
    assert preview.unplaced == ["default/two"]
    assert msgspec.to_builtins(preview.moves) == [{"pod": "default/one", "from": "old-1", "to": "new"}]
    assert preview.is_one_possible_end
    assert preview.state == "bad"


def test_room_to_spare_needs_no_reservation_and_the_last_of_it_is_tight():
    roomy, tight = drain(NEW, two(cpu="1")), drain(NEW, two(cpu="2"))
    assert (len(roomy.moves), len(tight.moves), roomy.reservations) == (2, 2, [])
    assert "tight" in tight.reservations[0]


def test_a_pod_that_waits_already_takes_its_room_first():
    assert drain(NEW, two(cpu="2"), b.pod("waiting", cpu="1")).unplaced == ["default/two"]


def test_room_is_not_promised_where_something_was_unchecked():
    preview = drain(NEW, two(schedulerName="other"))
    assert "not everything was checked for 2 pods" in preview.headline
    assert "the scheduler other" in preview.reservations[0]
    assert preview.state == "caveat"


def test_a_replacement_that_tolerates_the_cordon_comes_back():
    assert drain(two(tolerations=[{"operator": "Exists"}])).returning == ["default/one", "default/two"]


def test_a_replacement_has_a_new_ephemeral_volume_in_another_zone():
    scratch = {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}
    app = b.pod("app", on="old-1", owner="ReplicaSet/app", volumes=[scratch])
    old_volume = b.volume("pv", f"{b.ZONE} In a", storageClassName="disk")
    storage = [b.storage_class("disk"), b.claim("app-tmp", "pv", storageClassName="disk"), old_volume]
    assert drain(NEW, app, storage).moves[0].to == "new"
    assert drain(NEW, b.csi_node("new", 0), app, storage).unplaced == ["default/app"]


def test_victims_are_followed_and_hidden_from_other_namespaces():
    high = b.pod("high", on="old-1", owner="ReplicaSet/high", cpu="4", priority=9)
    low = b.pod("low", on="new", owner="ReplicaSet/low", cpu="1", namespace="secret")
    preview = drain(NEW, b.node("small", cpu="1"), high, low)
    assert msgspec.to_builtins(preview.preempted) == [{"pod": "secret/low", "from": "new", "to": "small"}]

    limited = preview.within(lambda namespace: namespace == "default")
    assert "secret" not in repr(limited)
    assert limited.headline == "It would preempt other pods."
    assert "default" not in repr(preview.within(lambda namespace: namespace == "secret"))


def test_a_victim_may_take_the_place_of_a_displaced_pod():
    high = b.pod("high", on="old-1", owner="ReplicaSet/high", cpu="4", priority=9)
    middle = b.pod("middle", on="new", owner="ReplicaSet/middle", cpu="1", priority=5)
    low = b.pod("low", on="old-2", owner="ReplicaSet/low", cpu="1")
    preview = drain(NEW, b.node("small", cpu="1"), high, middle, low)
    assert [(move.pod, move.to) for move in preview.moves + preview.preempted] == [
        ("default/high", "new"),
        ("default/middle", "small"),
    ]
    assert preview.unplaced == ["default/low"]
