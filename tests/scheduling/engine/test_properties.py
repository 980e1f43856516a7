"""What must hold of any cluster, tried on seeded random ones."""

import inspect
import random
from functools import cache

import pytest
from msgspec.structs import replace

from scheduling.engine.audit.assessment import assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.indexes.node_index import nodes_by_taint
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import Toleration
from scheduling.engine.plugins.evaluation import evaluate, with_other_taints
from scheduling.engine.workloads.grouping import pods_of, workloads
from scheduling.engine.workloads.incoming import incoming_for_pod
from scheduling.engine.workloads.judging import judge
from tests.support import builders as b
from tests.support.random_clusters import random_cluster

SEEDS = range(4)


def random_workloads(dice, node_names, how_many):
    for number in range(how_many):
        name, key = f"w{number}", dice.choice([b.HOST, b.ZONE])
        rule = dice.choice(
            [
                {},
                {"affinity": b.apart_from(name, key)},
                {"topologySpreadConstraints": b.spread(name, key)},
                {"port": 80},
            ]
        )
        tolerations = dice.sample(["a", "b=x:NoExecute:60", "b=X", "*"], dice.randint(0, 1))
        kind = dice.choice([b.deployment, b.stateful_set, b.daemon_set])
        places = dice.sample([*node_names, None], dice.randint(0, 4))
        yield b.with_pods(kind(name, *tolerations, cpu=dice.choice(["100m", "1"]), **rule), *places)


@cache
def objects_of(seed):
    dice = random.Random(seed)
    own = [
        b.node(f"z{n}", *dice.sample(["a:NoSchedule", "b=x:NoExecute"], n % 3), zone="abc"[n // 2]) for n in range(6)
    ]
    return b.flatten(
        [
            random_cluster(seed, (1, 34, 3), nodes=10, placed=40, nominated=3, waiting=60),
            own,
            random_workloads(dice, [f"z{n}" for n in range(6)], 8),
            b.node_pool("pool", "b=X:NoSchedule", startup_taints=["a:NoSchedule"]),
        ]
    )


def evaluations(cluster):
    return [evaluate(cluster, incoming_for_pod(cluster, pod)) for _, pod in sorted(cluster.objects.pods.items())]


def everything_said(cluster):
    pods = [pod for _, pod in sorted(cluster.objects.pods.items())]
    return diagnose_pods(cluster, pods, b.NOW), assess(cluster, Clock(b.NOW))


@pytest.mark.parametrize("seed", SEEDS)
def test_adding_a_toleration_never_removes_a_fit(seed):
    cluster = b.cluster(objects_of(seed))
    gained = 0
    for before in evaluations(cluster):
        shape = before.incoming.shape
        for taint in () if any(each.honours_taints for each in shape.spread) else nodes_by_taint(cluster):
            wider = replace(shape, tolerations=(*shape.tolerations, Toleration.of(taint)))
            fits = evaluate(cluster, replace(before.incoming, shape=wider)).fits
            assert not before.fits & ~fits
            gained |= fits & ~before.fits
    assert gained


def test_but_it_can_where_a_spread_honours_taints():
    nodes = [b.node("a1", zone="a"), b.node("b1", "x:NoSchedule", zone="b"), b.pod("w", on="a1", labels={"app": "w"})]
    spec = {"labels": {"app": "w"}, "topologySpreadConstraints": b.spread("w", nodeTaintsPolicy="Honor")}
    cluster = b.cluster(nodes, b.pod("plain", **spec), b.pod("tolerant", "x", **spec))
    assert [cluster.names_in(each.fits) for each in evaluations(cluster)[:2]] == [["a1"], ["b1"]]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_objects_changes_nothing(seed):
    objects = objects_of(seed)
    shuffled = random.Random(seed).sample(objects, len(objects))
    assert everything_said(b.cluster(shuffled)) == everything_said(b.cluster(objects))


def without_some(cluster, table, dice):
    """A delta in one table alone, since a change to another would drop the caches that are on trial."""
    if table == "nodes":
        nodes = list(cluster.objects.nodes.values())
        swapped = {
            n.name: replace(n, taints=dice.choice(nodes).taints, unschedulable=dice.random() < 0.2) for n in nodes
        }
        return Delta(Objects(nodes=swapped))
    keys = sorted(cluster.objects.table(table))
    return Delta(gone={table: dice.sample(keys, (len(keys) + 1) // 2)})


@pytest.mark.parametrize("table", [name for name, _ in Objects().tables() if name != "shapes"])
def test_warm_caches_answer_as_a_fresh_cluster_does(table):
    for seed in SEEDS[:2]:
        warm = b.cluster(objects_of(seed))
        everything_said(warm)
        after = warm.apply(without_some(warm, table, random.Random(seed)))
        assert everything_said(after) == everything_said(Cluster.of(after.objects, after.facts))


def test_every_cached_function_declares_the_tables_that_it_reads(monkeypatch):
    """A stale answer needs luck to show, so this watches the reads themselves."""
    undeclared, watched = set(), set()

    def tables_of(reader):
        tables = reader.tables | {"shapes"} if "pods" in reader.tables else reader.tables
        # A last node is remembered only as a node leaves, which changes the layout.
        return tables if reader.is_about_shapes else tables | {"layout", "last_nodes"}

    def blame_enclosing(frame, tables):
        while frame and frame.f_code.co_name != "cached":
            frame = frame.f_back
        if frame:
            function = frame.f_locals["function"]
            declared = tables_of(frame.f_locals["reader"])
            watched.add(function)
            undeclared.update((function.__name__, table) for table in tables - declared)

    class WatchedObjects:
        def __init__(self, objects):
            vars(self)["objects"] = objects

        def __setattr__(self, name, value):
            setattr(self.objects, name, value)

        def table(self, name):
            return getattr(self, name)

        def tables(self):
            return self.objects.tables()  # only in building a miniature, from what has been read already

        def __getattr__(self, name):
            # A node's labels and size need no mention, so its other fields are watched one by one.
            blame_enclosing(inspect.currentframe(), {"layout" if name == "nodes" else name})
            return getattr(self.objects, name)

    def watch(cluster, name):
        caller, value = inspect.currentframe().f_back, object.__getattribute__(cluster, name)
        if name == "cache" and caller.f_code.co_name == "cached":
            blame_enclosing(caller.f_back, tables_of(caller.f_locals["reader"]))
        elif name in ("pods_by_shape", "pods_by_node", "used"):
            blame_enclosing(caller, {"pods"})
        elif name in ("names", "bit", "everywhere"):
            blame_enclosing(caller, {"layout"})
        return WatchedObjects(value) if name == "objects" else value

    def watched_node_field(name):
        slot = getattr(Node, name)

        def read(node):
            blame_enclosing(inspect.currentframe(), {"nodes"})
            return slot.__get__(node)

        return property(read)

    cluster = b.cluster(objects_of(0))
    for name in set(Node.__struct_fields__) - {"name", "labels", "allocatable", "kubelet_version"}:
        monkeypatch.setattr(Node, name, watched_node_field(name), raising=False)
    monkeypatch.setattr(Cluster, "__getattribute__", watch, raising=False)
    everything_said(cluster)

    assert undeclared == set()
    assert len(watched) > 50


@pytest.mark.parametrize("seed", SEEDS)
def test_rerunning_only_the_rules_that_read_taints_is_enough(seed):
    cluster = b.cluster(objects_of(seed))
    after = cluster.apply(without_some(cluster, "nodes", random.Random(seed)))
    assert [with_other_taints(each, after).outcomes for each in evaluations(cluster)] == [
        each.outcomes for each in evaluations(after)
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_diagnosis_puts_each_node_in_one_place(seed):
    cluster = b.cluster(objects_of(seed))
    for diagnosis in everything_said(cluster)[0]:
        rejected = [node for group in diagnosis.rejections for node in group.nodes]
        assert sorted(diagnosis.fits + rejected) == cluster.names
        assert sorted(node for group in diagnosis.fitting for node in group.nodes) == diagnosis.fits
        assert diagnosis.fits or diagnosis.cause


def test_judging_a_workload_misses_no_pod_that_its_own_node_has_stranded():
    """It may miss one that is blocked only because its node or its domain is overfull already."""
    stranded = 0
    for seed in range(400):
        dice = random.Random(seed)
        taints = ["a:NoSchedule", "node.kubernetes.io/not-ready:NoSchedule"]
        nodes = [
            b.node(f"z{n}", *dice.sample(taints, dice.choice([0, 0, 1])), zone=dice.choice("abc")) for n in range(5)
        ]
        cluster = b.cluster(nodes, random_workloads(dice, [f"z{n}" for n in range(5)], 4))
        for workload in (each for each in workloads(cluster).values() if each.kind != "DaemonSet"):
            found = {pod.key for each in judge(cluster, workload) if not each.evaluation.fits for pod in each.pods}
            for pod in pods_of(cluster, workload):
                alone = evaluate(cluster, incoming_for_pod(cluster, pod))
                refusing = alone.rejected_for(lambda reason: not reason.crowding)
                if not pod.node or refusing & cluster.bit[pod.node]:
                    assert (pod.key in found) == (not alone.fits), (seed, pod.key)
                    stranded += bool(pod.node and not alone.fits)
    assert stranded > 20
