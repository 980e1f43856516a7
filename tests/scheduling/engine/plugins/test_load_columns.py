import random
import subprocess
import sys

import pytest

from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.policy import Policy
from scheduling.engine.plugins import scoring
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.plugins.preferences.load_columns import LoadColumns
from scheduling.engine.simulation.simulator import Simulator
from tests.support import builders as b


@pytest.mark.parametrize(
    ("version", "strategy", "largest", "is_in_bulk"),
    [
        ("v1.34.3", "LeastAllocated", "1Ti", True),
        ("v1.36.0", "MostAllocated", "1Ti", True),
        ("v1.34.3", "LeastAllocated", "4Pi", True),
        ("v1.34.3", "LeastAllocated", "8Pi", False),
    ],
)
def test_a_long_simulation_scores_as_a_plain_cluster_does(monkeypatch, version, strategy, largest, is_in_bulk):
    dice = random.Random(1)
    nodes = [
        b.node(f"n-{number}", cpu=dice.choice(["0", "3920m", "16"]), memory=dice.choice(["0", "7777Mi", largest]))
        for number in range(600)
    ]
    requests = [
        {"cpu": dice.choice([None, f"{dice.randrange(1, 3000)}m"]), "memory": dice.choice([None, f"{size}Mi"])}
        for size in dice.sample(range(1, 5000), 80)
    ]
    placed = [b.pod(f"old-{number}", on=f"n-{number}", **dice.choice(requests)) for number in range(400)]
    waiting = [b.pod(f"new-{number}", **each) for number, each in enumerate(requests)]
    cluster = b.cluster(nodes, placed, waiting, version=version, policy=Policy(scoring_strategy=strategy))
    in_bulk = []
    scores = LoadColumns.scores
    monkeypatch.setattr(LoadColumns, "scores", lambda *arguments: in_bulk.append(scores(*arguments)) or in_bulk[-1])

    simulator = Simulator(cluster)
    for incoming in simulator.queue(IncomingPod(pod, cluster.shape_of(pod)) for pod in cluster.pods_on("")):
        plain = simulator.fork.frozen()
        fitting = evaluate(plain, incoming).fits
        expected = scoring.score(plain, incoming, fitting)
        assert scoring.score(simulator.fork, incoming, fitting) == expected
        assert simulator.place(incoming).pod.node == plain.first_in(scoring.best(expected, fitting).nodes).name

    assert len(in_bulk) > 20
    assert all(in_bulk) == is_in_bulk


def test_the_simulator_does_not_wait_for_numpy():
    script = "import sys, scheduling.engine.plans.what_if; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
