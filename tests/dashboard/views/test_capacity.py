from dashboard.views.capacity import capacity
from tests.support import builders as b
from tests.support import site
from tests.support.pages import words

OWN = "dedicated=a:NoSchedule"


def largest(*objects):
    return [tuple(pod) for pod in capacity(b.cluster(*objects), "a").largest]


def test_the_largest_pod_has_its_cpu_and_memory_on_one_node_and_is_rounded_down():
    pods = [b.pod("x", on="a-1", cpu="10m", memory="15Gi"), b.pod("y", on="a-2", cpu="3500m", memory="1Mi")]
    assert largest(b.nodes("a", 2), pods) == [("3.9 CPU with 1 Gi", "a-1"), ("500m CPU with 15.9 Gi", "a-2")]
    assert largest(b.nodes("a", 3), pods) == [("4 CPU with 16 Gi", "a-3")]


def test_a_node_that_takes_no_pod_gives_no_room():
    closed = [
        b.node("cordoned", OWN, pool="a", unschedulable=True),
        b.node("dead", OWN, pool="a", conditions={"Ready": "Unknown"}),
        b.node("retiring", OWN, "retiring:NoSchedule", pool="a"),
        b.node("crowded", OWN, pool="a", has={"pods": "1"}),
        b.pod("last", on="crowded"),
    ]
    assert largest(closed) == []
    room = capacity(b.cluster(closed, b.node("open", OWN, pool="a"), b.pod("app", on="open", cpu="2")), "a")
    assert (room.closed, room.largest) == (3, [("2 CPU with 16 Gi", "open")])
    assert room.bars[0] == ("cpu", 10, 90, "2")


def test_room_that_is_kept_for_a_preemptor_is_not_offered():
    nominee = b.pod("vip", cpu="3", status={"nominatedNodeName": "a-1"})
    assert largest(b.nodes("a", 1), nominee) == [("1 CPU with 16 Gi", "a-1")]


def test_use_is_unknown_where_pods_are_missing():
    assert capacity(b.cluster(b.nodes("a", 1), partial_pods="the dump has no pods"), "a").is_unknown


def test_the_pages_show_size_zones_versions_and_room(owner):
    nodes = [b.node(f"a-{zone}", pool="a", zone=zone, has={"nvidia.com/gpu": "2"}) for zone in ("east", "west")]
    for node, version in zip(nodes, ("v1.33.1", "v1.34.3"), strict=True):
        node["status"]["nodeInfo"] = {"kubeletVersion": version}
    site.store(nodes, b.pod("app", on="a-east", cpu="2", needs={"nvidia.com/gpu": "1"}))
    for path in ("pools/", "pools/a/"):
        text = words(owner.get(f"/c/prod/{path}")).replace("\N{MULTIPLICATION SIGN}", "x")
        for part in ("2 nodes", "east x1 west x1", "v1.33.1 x1 v1.34.3 x1", "cpu 25% 6 free", "gpu 25% 3 free"):
            assert part in text
        assert "4 CPU with 16 Gi" in text
