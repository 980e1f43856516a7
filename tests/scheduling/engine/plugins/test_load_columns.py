import random
import subprocess
import sys

import pytest
from msgspec.structs import replace

from scheduling.engine.model.policy import Policy
from scheduling.engine.plugins import scoring
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.plugins.preferences import loads
from scheduling.engine.simulation.simulator import Simulator
from tests.support import builders as b


@pytest.mark.parametrize(
    ("version", "strategy", "largest"),
    [
        ("v1.34.3", "LeastAllocated", "63Ti"),
        ("v1.36.0", "MostAllocated", "1Ti"),
        ("v1.36.0", "LeastAllocated", "1Ei"),
    ],
)
def test_columns_score_as_plain_numbers_do(monkeypatch, version, strategy, largest):
    dice = random.Random(1)
    nodes = [
        b.node(
            f"n-{number}",
            *dice.choice([[], ["spot=true:PreferNoSchedule"]]),
            zone=f"zone-{number % 3}",
            cpu=dice.choice(["0", "3920m", "16"]),
            memory=dice.choice(["0", "7777Mi", largest]),
        )
        for number in range(150)
    ]
    requests = [
        {"cpu": dice.choice([None, f"{dice.randrange(1, 3000)}m"]), "memory": dice.choice([None, f"{size}Mi"])}
        for size in dice.sample(range(1, 5000), 30)
    ]
    placed = [b.pod(f"old-{number}", on=f"n-{number % 150}", **dice.choice(requests)) for number in range(200)]
    waiting = [
        b.pod(f"new-{number}-{replica}", labels={"app": f"a{number}"}, owner=f"ReplicaSet/a{number}", **each)
        for number, each in enumerate(requests)
        for replica in range(3)
    ]
    cluster = b.cluster(nodes, placed, waiting, version=version, policy=Policy(scoring_strategy=strategy))
    monkeypatch.setattr(loads, "_LARGE_CLUSTER", 100)

    simulator = Simulator(cluster)
    fork = simulator.fork
    for turn, incoming in enumerate(simulator.queue(simulator.waiting())):
        if turn % 10 == 4:
            simulator.put_nodes([replace(dice.choice(cluster.nodes_in(cluster.everywhere)), name=f"added-{turn}")])
        if turn % 7 == 3:
            simulator.remove([fork.objects.pods[f"default/old-{turn}"]])
        fitting = evaluate(fork, incoming).fits
        with monkeypatch.context() as singly:
            singly.setattr(loads, "_FEW_NODES", 1000)
            expected = scoring.score(fork.frozen(), incoming, fitting)
        assert scoring.best_nodes(fork, incoming, fitting) == scoring.best(expected, fitting).nodes
        if turn % 5 == 0:
            assert scoring.score(fork, incoming, fitting) == expected
        assert simulator.place(incoming).pod.node

    assert loads._ledger(fork).columns


def test_the_simulator_does_not_wait_for_numpy():
    script = "import sys, scheduling.engine.plans.what_if; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
