from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from scheduling.engine.indexes import room
from scheduling.engine.indexes.node_index import cordoned_nodes
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins import scoring
from scheduling.engine.plugins.evaluation import evaluate
from tests.support import builders as b
from tests.support.random_clusters import random_cluster
from tests.support.random_clusters.preferences import preferring_cluster

NODES = 8


@cache
def sample(seed):
    if seed % 2:
        return b.cluster(preferring_cluster(seed, (1, 34, 3), nodes=NODES, placed=28, waiting=15))
    return b.cluster(random_cluster(seed, (1, 34, 3), nodes=NODES, placed=25, nominated=3, waiting=15))


def afresh(cluster):
    tables = {name: dict(table) for name, table in cluster.objects.tables()}
    return Cluster.of(Objects(**tables), cluster.facts, cluster.policy)


def answers(cluster, base):
    """What each plugin says of each pod that was waiting at the start."""
    found = []
    for pod in base.pods_on(""):
        incoming = IncomingPod(replace(pod, name="probe", nominated=""), base.shape_of(pod))
        evaluation = evaluate(cluster, incoming)
        scores = scoring.score(cluster, incoming, evaluation.fits) if evaluation.fits else {}
        found.append(by_name(cluster, evaluation, scores))
    return found


def by_name(cluster, evaluation, scores):
    """A fork numbers the nodes that it adds in its own way."""
    named = cluster.names_in
    rejections = {(reason, *named(nodes)) for reason, nodes in evaluation.rejections}
    points = {(plugin, score): named(nodes) for plugin, table in scores.items() for score, nodes in table.items()}
    return named(evaluation.fits), rejections, points


MOVES = st.lists(st.tuples(st.integers(0, 42), st.none() | st.integers(0, NODES - 1), st.booleans()), max_size=12)


@settings(max_examples=60, deadline=None)
@given(seed=st.integers(0, 7), moves=MOVES)
def test_after_any_moves_a_fork_answers_as_a_cluster_built_afresh(seed, moves):
    base = sample(seed)
    at_the_start = answers(base, base)
    pods = sorted(base.objects.pods.values(), key=lambda pod: pod.key)
    fork = Fork(base)
    answers(fork, base)
    for pod_number, node_number, is_asked in moves:
        pod = pods[pod_number]
        if node_number is not None:
            fork.add_pod(replace(pod, node=base.names[node_number], nominated=""))
        elif pod.key in fork.objects.pods:
            fork.remove_pod(pod.key)
        if is_asked:
            assert answers(fork, base) == answers(afresh(fork), base)
    assert answers(fork, base) == answers(afresh(fork), base) == answers(fork.frozen(), base)
    assert answers(base, base) == at_the_start == answers(afresh(base), base)


def test_a_frozen_cluster_is_left_alone_by_later_moves():
    fork = Fork(b.cluster(b.nodes("n", 1), b.pod("one", on="n-1", cpu="1"), b.pod("two", on="n-1", cpu="1")))
    fork.remove_pod("default/one")
    frozen = fork.frozen()
    fork.remove_pod("default/two")
    assert [pod.name for pod in frozen.pods_on("n-1")] == ["two"]
    assert (frozen.used["n-1"]["cpu"], fork.used["n-1"]["cpu"]) == (1000, 0)


def test_an_added_node_renumbers_no_other_and_is_listed_by_name():
    base = b.cluster(b.nodes("n", 2))
    fork = Fork(base)
    before = fork.frozen()
    fork.put_nodes([replace(base.objects.nodes["n-1"], name="a")])
    assert fork.names_in(base.everywhere) == before.names == base.names == ["n-1", "n-2"]
    assert fork.names_in(fork.everywhere) == ["a", "n-1", "n-2"]
    assert fork.first_in(fork.everywhere).name == "a"
    assert "a" not in before.objects.nodes | before.bit | base.objects.nodes | base.bit


def test_a_cordon_keeps_the_counts_of_pods():
    base = b.cluster(b.nodes("n", 2), b.pod("one", on="n-1", cpu="1"))
    fork = Fork(base)
    free = room.free(fork, "cpu", None)
    assert not cordoned_nodes(fork)
    fork.put_nodes([replace(base.objects.nodes["n-1"], unschedulable=True)])
    assert fork.names_in(cordoned_nodes(fork)) == ["n-1"]
    assert room.free(fork, "cpu", None) is free
    assert not cordoned_nodes(base)


def test_a_relabelled_node_keeps_only_the_answers_about_shapes():
    before = b.cluster(b.node("n1"), b.pod("web", selector={"disk": "ssd"}))
    [node], [pod] = before.objects.nodes.values(), before.objects.pods.values()
    incoming, shapes = IncomingPod(pod, before.shape_of(pod)), shapes_by_namespace(before)
    assert not evaluate(before, incoming).fits
    after = before.with_nodes([replace(node, labels=node.labels | {"disk": "ssd"})])
    assert shapes_by_namespace(after) is shapes
    assert evaluate(after, incoming).fits
