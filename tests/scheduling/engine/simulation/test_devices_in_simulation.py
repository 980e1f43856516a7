from msgspec.structs import replace

from scheduling.engine.plans.scenario import Scenario
from scheduling.engine.plans.what_if import what_if
from scheduling.engine.release import diagnose_manifest
from scheduling.engine.simulation.new_nodes import add_nodes, copy_of
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.workloads.incoming import incoming_for_template
from tests.support import builders as b
from tests.support import devices as d
from tests.support.questions import manifest

NODES = [b.node("cpu"), b.node("gpu-a"), b.node("gpu-b"), d.device_class(), d.template("gpu")]
TRAIN = [b.with_pods(b.deployment("train", **d.from_template()), "gpu-a"), d.holding("train-0", "gpu-a", "gpu-0")]


def drain(*objects):
    return what_if(b.cluster(NODES, objects), Scenario("drain", ("gpu-a",)))


def place(simulator, how_many):
    incoming = incoming_for_template(simulator.fork, simulator.fork.objects.controllers["Deployment/default/train"])
    replicas = [replace(incoming, pod=replace(incoming.pod, name=f"new-{number}")) for number in range(how_many)]
    return [placement.pod for placement in simulator.place_all(replicas)]


def test_a_drain_of_the_only_gpu_node_finds_no_room():
    assert len(drain(TRAIN, d.gpus("gpu-a", 1)).unplaced) == 1
    assert drain(TRAIN, d.gpus("gpu-a", 1), d.gpus("gpu-b", 1)).unplaced == []


def test_replicas_compete_for_devices_and_a_removed_pod_frees_its_own():
    cluster = b.cluster(NODES, TRAIN, d.gpus("gpu-a", 2), d.gpus("gpu-b", 2))
    simulator = Simulator(cluster)

    assert sorted(pod.node for pod in place(simulator, 5)) == ["", "", "gpu-a", "gpu-b", "gpu-b"]

    simulator = Simulator(cluster)
    simulator.remove([cluster.objects.pods["default/train-0"]])

    assert sorted(pod.node for pod in place(simulator, 5)) == ["", "gpu-a", "gpu-a", "gpu-b", "gpu-b"]
    assert cluster.objects.resource_claims["default/train-0-gpu"].allocation


def test_a_shared_claim_ties_its_consumers_to_one_node_until_the_last_has_gone():
    cluster = b.cluster(
        NODES, d.gpus("gpu-a", 1), d.gpus("gpu-b", 1), d.claim("c"), b.deployment("train", **d.using("c"))
    )
    simulator = Simulator(cluster)

    first, *others = place(simulator, 3)
    assert {pod.node for pod in others} == {first.node}

    simulator.remove(others)
    assert simulator.fork.objects.resource_claims["default/c"].allocation
    simulator.remove([first])
    assert not simulator.fork.objects.resource_claims["default/c"].allocation


def test_a_releases_replicas_compete_for_devices_by_its_own_template():
    cluster = b.cluster(NODES, TRAIN, d.gpus("gpu-a", 2), d.gpus("gpu-b", 4))
    serve = b.deployment("serve", spec={"replicas": 4}, **d.from_template("pair"))

    [diagnosis] = diagnose_manifest(cluster, manifest(d.template("pair", d.ask(count=2)), serve)).diagnoses

    assert (diagnosis.placed, diagnosis.cause.rule) == ("2 of 4 placed", "DynamicResources")


def test_a_new_node_has_its_patterns_devices_and_none_of_their_trouble():
    cluster = b.cluster(NODES, TRAIN, d.gpus("gpu-a", 2, "example.com/unhealthy:NoSchedule"))
    simulator = Simulator(cluster)

    add_nodes(simulator, cluster, [copy_of(cluster.objects.nodes["gpu-a"], "new")])

    assert sorted(pod.node for pod in place(simulator, 3)) == ["", "new", "new"]
