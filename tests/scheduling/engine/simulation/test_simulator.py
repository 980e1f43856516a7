from msgspec.structs import replace

from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.scoring import best
from scheduling.engine.simulation.simulator import Simulator
from tests.support import builders as b


def nodes_taken(*objects):
    """Where each pod that has no node lands, in the order given."""
    cluster = b.cluster(*objects)
    waiting = [IncomingPod(pod, cluster.shape_of(pod)) for pod in cluster.pods_on("")]
    return {placement.pod.name: placement.pod.node for placement in Simulator(cluster).place_all(waiting)}


def test_two_pods_cannot_share_a_host_port():
    assert nodes_taken(b.nodes("n", 1), b.pod("a", port=80), b.pod("b", port=80)) == {"a": "n-1", "b": ""}


def test_the_higher_priority_gets_the_room():
    found = nodes_taken(b.nodes("n", 1), b.pod("low", cpu="3"), b.pod("high", cpu="3", priority=5))
    assert found == {"low": "", "high": "n-1"}


def test_a_pod_is_tried_again_once_its_companion_has_a_node():
    follower = b.pod("follower", affinity=b.near("leader"))
    found = nodes_taken(b.nodes("n", 2), follower, b.pod("leader", labels={"app": "leader"}))
    assert found["follower"] == found["leader"] != ""


def test_the_cluster_that_it_began_with_is_left_alone():
    cluster = b.cluster(b.nodes("n", 1), b.pod("a", on="n-1", cpu="3"))
    pod = cluster.objects.pods["default/a"]
    simulator = Simulator(cluster)
    simulator.remove([pod])
    (placement,) = simulator.place_all([IncomingPod(replace(pod, name="b"), cluster.shape_of(pod))])
    assert placement.pod.node == "n-1"
    assert list(cluster.objects.pods) == ["default/a"]


def test_the_best_nodes_are_all_those_with_the_highest_total():
    by_plugin = {"one": {300: 0b0001, 200: 0b0110, 0: 0b1000}, "other": {150: 0b1110, 10: 0b0001}}
    assert best(by_plugin, 0b1111) == (350, 0b0110)
    assert best(by_plugin, 0b1001) == (310, 0b0001)
