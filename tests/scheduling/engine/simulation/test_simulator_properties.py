import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from scheduling.engine.indexes.node_index import HOSTNAME
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.workloads.incoming import incoming_for_pod
from tests.scheduling.engine.model.test_fork import afresh, answers, sample
from tests.support import builders as b

ROOT = Path(__file__).parents[4]
MODULE = "tests.scheduling.engine.simulation.test_simulator_properties"
SEEDS = range(8)
POD_ACTIONS = ["place", "preempt", "remove", "put", "renew"]
NODE_ACTIONS = ["add node", "cordon", "taint", "label", "remove node"]
STEPS = st.lists(
    st.tuples(st.sampled_from(POD_ACTIONS * 2 + NODE_ACTIONS), st.integers(0, 999), st.booleans()), max_size=15
)


def pick(table, number):
    return sorted(table.items())[number % len(table)]


def change_nodes(simulator, base, action, number, new_name):
    name, node = pick(simulator.fork.objects.nodes, number)
    _, other = pick(base.objects.nodes, number // 10)
    match action:
        case "add node":
            # Under its own name, a node that was removed comes back to its volumes and nominees.
            name = new_name if other.name in simulator.fork.bit else other.name
            simulator.put_nodes([replace(other, name=name, labels=other.labels | {HOSTNAME: name})])
        case "cordon":
            simulator.put_nodes([replace(node, unschedulable=not node.unschedulable)])
        case "taint":
            simulator.put_nodes([replace(node, taints=other.taints)])
        case "label":
            simulator.put_nodes([replace(node, labels=other.labels | {HOSTNAME: name})])
        case "remove node" if len(simulator.fork.names) > len(base.names) // 2:
            simulator.remove_nodes([name])


def take_step(simulator, base, action, number, name):
    fork = simulator.fork
    if action in NODE_ACTIONS:
        change_nodes(simulator, base, action, number, name)
    elif action == "remove":
        simulator.remove([pick(fork.objects.pods, number)[1]])
    elif action == "put" and fork.objects.claims:
        key, claim = pick(fork.objects.claims, number)
        fork.put("claims", {key: replace(claim, volume="", bind_completed=False)})
    elif action == "renew":
        _, pod = pick(fork.objects.pods, number)
        incoming = incoming_for_pod(fork.frozen(), pod)
        simulator.remove([pod])
        simulator.place_all([incoming])
    else:
        _, model = pick(base.objects.pods, number)
        shape = base.shape_of(model)
        if action == "preempt":
            shape = replace(shape, priority=10**6, never_preempts=False)
        (incoming,) = simulator.queue([IncomingPod(replace(model, name=name, nominated=""), shape)])
        expected = Simulator(afresh(fork))
        expected.queue([incoming])
        preempts = action == "preempt"
        assert outcome(simulator.place(incoming, preempts=preempts)) == outcome(
            expected.place(incoming, preempts=preempts)
        )


def outcome(placement):
    return placement.pod.key, placement.pod.node, placement.is_tie, [victim.key for victim in placement.victims]


def in_use(cluster):
    return {(node, name): amount for node, held in cluster.used.items() for name, amount in held.items() if amount}


@settings(max_examples=50, deadline=None)
@given(seed=st.sampled_from(SEEDS), steps=STEPS, starts_warm=st.booleans())
def test_after_any_steps_it_is_like_a_cluster_built_afresh(seed, steps, starts_warm):
    base = sample(seed)
    at_the_start = answers(base, base)
    simulator = Simulator(base)
    fork = simulator.fork
    if starts_warm:
        answers(fork, base)
    for position, (action, number, is_asked) in enumerate(steps):
        take_step(simulator, base, action, number, f"new-{position}")
        if is_asked:
            assert answers(fork, base) == answers(afresh(fork), base)
    # A fork of the fork starts from its counts, and must leave them alone.
    trial = Simulator(fork)
    for position, (action, number, _) in enumerate(steps[:4]):
        take_step(trial, base, action, number + 1, f"trial-{position}")
    assert answers(trial.fork, base) == answers(afresh(trial.fork), base)
    assert answers(fork, base) == answers(afresh(fork), base) == answers(fork.frozen(), base)
    assert in_use(fork) == in_use(afresh(fork))
    assert answers(base, base) == at_the_start == answers(afresh(base), base)


def test_a_hopeless_pod_is_tried_again_once_nodes_change():
    base = b.cluster(b.nodes("n", 1), b.pod("big", cpu="1000"))
    simulator = Simulator(base)
    (incoming,) = simulator.queue(simulator.waiting())
    assert simulator.place(incoming).is_hopeless
    node = base.objects.nodes["n-1"]
    simulator.put_nodes([replace(node, name="large", allocatable=node.allocatable | {"cpu": 10**6})])
    placed = simulator.place(incoming).pod
    assert placed.node == "large"
    assert simulator.remove_nodes(["large"]) == [placed]
    assert simulator.place(incoming).is_hopeless


def whole_run(seed):
    """Three more of every pod. Also returns how often each kind of thing happened."""
    base = sample(seed)
    simulator = Simulator(base)
    copies = [
        IncomingPod(
            replace(pod, name=f"{pod.name}-{number}", nominated=""),
            replace(base.shape_of(pod), priority=10 ** (3 * number)),
        )
        for pod in base.objects.pods.values()
        for number in range(3)
    ]
    placements = simulator.place_all([*simulator.waiting(), *copies], preempts=True)
    assert answers(simulator.fork, base) == answers(afresh(simulator.fork), base)
    bindings = sorted((key, claim.volume) for key, claim in simulator.fork.objects.claims.items())
    happened = Counter(
        placed=sum(1 for placement in placements if placement.pod.node),
        victims=sum(len(placement.victims) for placement in placements),
        bound=sum(1 for key, volume in bindings if volume != base.objects.claims[key].volume),
    )
    return ([outcome(placement) for placement in placements], bindings), happened


def test_it_ends_alike_under_any_hash_seed():
    ends, happened = zip(*map(whole_run, SEEDS), strict=True)
    assert sum(happened, Counter()).keys() == {"placed", "victims", "bound"}

    script = f"from {MODULE} import SEEDS, whole_run; print([whole_run(seed)[0] for seed in SEEDS])"
    for hash_seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        printed = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=ROOT, text=True)
        assert printed.strip() == str(list(ends))
