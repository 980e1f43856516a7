"""The simulator's late binding against the real scheduler and volume controller."""

import json
import random

from scheduling.engine.simulation.simulator import Simulator
from tests.support import builders as b
from tests.support.processes import wait_until
from tests.support.programs import program
from tests.support.questions import as_dumped

CASES = 8


def case(dice, name):
    """Nodes of unlike sizes seldom tie, and the pods' priorities fix their order."""
    nodes = [b.node(f"{name}-{n}", pool=name, cpu=str(3 + 4 * n), memory=f"{5 + 9 * n}Gi") for n in range(3)]
    objects = [*nodes, b.storage_class(name, "kubernetes.io/no-provisioner")]
    for number, size in enumerate(dice.sample(range(1, 10), 4)):
        reach = f"{b.HOST} In {name}-{dice.randrange(3)}"
        more = {"size": f"{size}Gi", "phase": "Available", "storageClassName": name}
        objects.append(b.volume(f"{name}-{number}", reach, **more))
    for number in range(6):
        own = f"{name}-{number}"
        objects.append(b.claim(own, size=f"{dice.randrange(1, 8)}Gi", storageClassName=name))
        objects.append(b.pod(own, pool=name, cpu="1", memory="1Gi", claims=[own], priorityClassName=f"turn-{number}"))
    return objects


def test_claims_get_the_volumes_that_the_real_scheduler_gives_them(control_plane):
    dice = random.Random(1)
    turns = [b.resource("scheduling.k8s.io/v1", "PriorityClass", f"turn-{n}", value=100 - n) for n in range(6)]
    control_plane.create_all(turns)
    control_plane.create_all([each for number in range(CASES) for each in case(dice, f"c{number}")])
    simulator = Simulator(as_dumped(control_plane))
    placements = simulator.place_all(simulator.waiting())

    control_plane.start_controllers(["persistentvolume-binder-controller"], ["--kube-api-qps=500"])
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(control_plane.kubeconfig), "qps": 500, "burst": 500},
        "leaderElection": {"leaderElect": False},
    }
    path = control_plane.folder / "scheduler.json"
    path.write_text(json.dumps(config))
    control_plane.launch(program("kube-scheduler"), f"--config={path}", "--secure-port=0")

    def settled():
        cluster = as_dumped(control_plane)
        return all(pod.node or pod.refusal for pod in cluster.objects.pods.values()) and cluster

    real = wait_until(settled, timeout=60, interval=0.5)
    assert not any(placement.is_tie for placement in placements)
    assert 0 < len(real.pods_on("")) < len(placements)
    assert {each.pod.key: each.pod.node for each in placements} == {
        key: pod.node for key, pod in real.objects.pods.items()
    }
    assert volumes_by_claim(simulator.fork) == volumes_by_claim(real)


def volumes_by_claim(cluster):
    return {key: claim.volume for key, claim in cluster.objects.claims.items()}
