import pytest
from msgspec.structs import replace

from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import ClaimUse, Pod, PodShape
from scheduling.engine.model.storage import Claim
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


def run(*objects, preempts=False):
    simulator = Simulator(b.cluster(*objects))
    placements = simulator.place_all(simulator.waiting(), preempts=preempts)
    return {placement.pod.name: placement for placement in placements}, simulator.outlook(placements)


def late_claim(name):
    return b.claim(name, storageClassName="disk")


ZONES = [b.node("a-1", zone="a"), b.node("a-2", zone="a"), b.node("b-1", zone="b")]
ZONAL_VOLUME = b.volume("old", f"{b.ZONE} In a", storageClassName="disk")


def test_two_pods_cannot_take_one_static_volume():
    storage = [b.storage_class("disk", "kubernetes.io/no-provisioner"), late_claim("x"), late_claim("y")]
    free = b.volume("only", phase="Available", storageClassName="disk")
    found = nodes_taken(b.nodes("n", 1), storage, free, b.pod("a", claims=["x"]), b.pod("b", claims=["y"]))
    assert found == {"a": "n-1", "b": ""}


@pytest.mark.parametrize(("precedent", "is_guess"), [([ZONAL_VOLUME], False), ([], True)])
def test_later_users_follow_a_volume_into_the_zone_of_its_first(precedent, is_guess):
    first = b.pod("p1", claims=["x"], port=80, selector={b.HOST: "a-1"})
    later = [b.pod(name, claims=["x"], port=80) for name in ("p2", "p3")]
    found, _ = run(ZONES, b.storage_class("disk"), precedent, late_claim("x"), first, later)
    assert [placement.pod.node for placement in found.values()] == ["a-1", "a-2", ""]
    assert (found["p1"].unchecked, bool(found["p2"].unchecked)) == ((), is_guess)


@pytest.mark.parametrize("mode", ["WaitForFirstConsumer", "Immediate"])
@pytest.mark.parametrize("ephemeral", [False, True])
def test_future_claims_count_against_the_attach_limit(mode, ephemeral):
    cluster = b.cluster(b.nodes("n", 1), b.csi_node("n-1", 2), b.storage_class("disk", mode=mode))
    simulator = Simulator(cluster)
    simulator.fork.put("claims", {f"default/{name}": Claim(storage_class="disk", size=1) for name in "xyz"})
    pods = [Pod("default", name, claims=(ClaimUse(name, ephemeral, future=True),)) for name in "xyz"]
    placements = simulator.place_all(IncomingPod(pod, PodShape("default")) for pod in pods)
    assert [placement.pod.node for placement in placements] == ["n-1", "n-1", ""]
    assert cluster.objects.claims == {}


def test_a_preemption_removes_its_victims():
    low = b.pod("low", on="n-1", cpu="3")
    found, _ = run(b.nodes("n", 1), low, b.pod("high", cpu="3", priority=5), b.pod("small", cpu="1"), preempts=True)
    assert [victim.name for victim in found["high"].victims] == ["low"]
    assert found["high"].pod.node == found["small"].pod.node == "n-1"


def test_room_is_held_for_a_nominated_pod_but_not_for_a_gated_one():
    older = b.pod("older", cpu="3", age=b.DAY)
    gated = b.pod("gated", cpu="3", priority=9, schedulingGates=[{"name": "example.com/wait"}])
    nominee = b.pod("nominee", cpu="3", status={"nominatedNodeName": "n-1"})
    found, _ = run(b.nodes("n", 1), older, gated, nominee)
    assert {name: placement.pod.node for name, placement in found.items()} == {"older": "", "nominee": "n-1"}


@pytest.mark.parametrize(("node_count", "is_tight"), [(2, True), (3, False)])
def test_a_fit_is_tight_when_no_place_is_to_spare(node_count, is_tight):
    _, end = run(b.nodes("n", node_count), b.pod("a", port=80), b.pod("b", port=80))
    assert (bool(end.tight), end.nodes_may_differ, end.is_one_possible_end) == (is_tight, True, False)


def test_unlike_pods_that_compete_have_several_possible_ends():
    _, end = run(b.nodes("n", 1), b.pod("a", cpu="3"), b.pod("b", cpu="2"))
    assert end.is_one_possible_end


@pytest.mark.parametrize(("node_count", "is_sampled"), [(100, False), (101, True)])
def test_the_scheduler_samples_above_a_hundred_nodes(node_count, is_sampled):
    found, _ = run(b.nodes("n", node_count), b.pod("a"))
    assert found["a"].is_sampled == is_sampled


def test_a_pod_that_leaves_frees_its_attachment_but_not_a_stale_one():
    def attached(name):
        spec = {"attacher": "disk.example.com", "nodeName": "n-1", "source": {"persistentVolumeName": name}}
        return b.resource("storage.k8s.io/v1", "VolumeAttachment", name, spec=spec)

    storage = [[b.claim(name, name), b.volume(name)] for name in ("old", "stale", "x", "y")]
    pods = [b.pod("old", on="n-1", claims=["old"]), b.pod("x", claims=["x"]), b.pod("y", claims=["y"])]
    cluster = b.cluster(b.nodes("n", 1), b.csi_node("n-1", 2), storage, attached("old"), attached("stale"), pods)
    simulator = Simulator(cluster)
    simulator.remove([cluster.objects.pods["default/old"]])
    assert [placement.pod.node for placement in simulator.place_all(simulator.waiting())] == ["n-1", ""]
