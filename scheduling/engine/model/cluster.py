"""A cluster at one instant, and the cache for what is derived from it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from itertools import compress
from typing import Any, Concatenate

from scheduling.engine.model import features
from scheduling.engine.model.delta import Delta, Facts, Objects, applied, difference
from scheduling.engine.model.features import parse_version
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Node, Pod, PodShape, Resources
from scheduling.engine.model.policy import Policy

Version = features.Version
PodIndex = dict[str, dict[str, Pod]]
# Of one function, by its arguments.
Answers = dict[Any, Any]
# `with_nodes(cluster, answer, nodes, *arguments)` gives the answer as it is now that a fork has put these nodes.
WithNodes = Callable[..., Any]

ASSUMED_VERSION = (1, 34, 3)
_BINARY_DIGITS = bytes.maketrans(b"01", b"\0\1")
_MOST_CACHED_ANSWERS = 200_000
_EVERY_TABLE = frozenset(Objects.__struct_fields__)
_FEW_NODES = 64
_NOT_ASKED = object()


class Reader:
    """A `@derived` function, and what its answers rest on."""

    def __init__(self, tables: Iterable[str], with_nodes: WithNodes | None) -> None:
        self.tables = frozenset(tables)
        self.with_nodes = with_nodes
        self.is_about_shapes = "shapes" in self.tables and self.tables.isdisjoint({"pods", "nodes"})

    def carry(self, cluster: Cluster, answer: object, nodes: list[Node], arguments: tuple[Any, ...]) -> object:
        assert self.with_nodes
        return self.with_nodes(cluster, answer, nodes, *arguments)


class Cluster:
    """Never changed in place: `apply` gives a new one that shares whatever the change left alone."""

    def __init__(self, policy: Policy | None = None) -> None:
        self.policy = policy or Policy()
        self.objects = Objects()
        self.facts = Facts()
        self.version: Version = ASSUMED_VERSION
        self.names: list[str] = []  # by bit
        self.bit: dict[str, NodeSet] = {}
        self.everywhere: NodeSet = NO_NODES
        self.latecomers: NodeSet = NO_NODES  # added by a fork: their bits come last, whatever their names
        self.pods_by_shape: PodIndex = {}
        self.pods_by_node: PodIndex = {}  # unbound pods are under ""
        self.used: dict[str, Resources] = {}
        self.cache: dict[Reader, Answers] = {}

    @classmethod
    def of(cls, objects: Objects, facts: Facts, policy: Policy | None = None) -> Cluster:
        return cls(policy).apply(Delta(objects, facts=facts))

    def delta_to(self, objects: Objects, facts: Facts) -> Delta:
        delta = difference(self.objects, objects)
        delta.facts = None if facts == self.facts else facts
        return delta

    def apply(self, delta: Delta) -> Cluster:
        after = Cluster()
        after.__dict__.update(self.__dict__)
        after.objects = applied(self.objects, delta)
        after.facts = delta.facts or self.facts
        changed = delta.changed_tables()
        if changed & {"pods", "shapes"}:
            changed |= {"pods", "shapes"}
            after._index_pods(self, delta)
        after.cache = self.cache_without(changed)
        if delta.facts or self._changes_layout(delta):
            after._number_nodes()
            after._read_version()
            after._recount_resizes(self.version)
            has_same_rules = not delta.facts and after.version == self.version
            after.cache = after.answers_about_shapes() if has_same_rules else {}
        return after

    def cache_without(self, changed_tables: set[str]) -> dict[Reader, Answers]:
        cache = self.cache.copy()  # another thread may be adding to it
        return {reader: answers for reader, answers in cache.items() if reader.tables.isdisjoint(changed_tables)}

    def answers_about_shapes(self) -> dict[Reader, Answers]:
        return {reader: answers for reader, answers in self.cache.items() if reader.is_about_shapes}

    def forget_evaluations(self) -> None:
        """They point back at the cluster, and rest on every table. Whoever still uses it keeps its indexes."""
        cache = self.cache.copy()
        self.cache = {reader: answers for reader, answers in cache.items() if reader.tables != _EVERY_TABLE}

    def answers_of(self, reader: Reader) -> Answers:
        return self.cache.setdefault(reader, {})

    def with_nodes(self, nodes: Iterable[Node]) -> Cluster:
        return self.apply(Delta(Objects(nodes={node.name: node for node in nodes})))

    def _changes_layout(self, delta: Delta) -> bool:
        """Whether nodes come or go, or change in what every cached answer may rest on."""
        return bool(delta.gone.get("nodes")) or not all(map(self._has_laid_out, delta.put.nodes.values()))

    def _has_laid_out(self, node: Node) -> bool:
        return node.name in self.bit and _layout(node) == _layout(self.objects.nodes[node.name])

    def _number_nodes(self) -> None:
        self.names = sorted(self.objects.nodes)
        self.bit = {name: 1 << position for position, name in enumerate(self.names)}
        self.everywhere = (1 << len(self.names)) - 1
        self.latecomers = NO_NODES

    def _read_version(self) -> None:
        # A dump does not say its version, but no kubelet is newer than the control plane.
        texts = {self.facts.version or node.kubelet_version for node in self.objects.nodes.values()}
        self.version = max(filter(None, map(parse_version, texts)), default=ASSUMED_VERSION)

    def _recount_resizes(self, earlier: Version) -> None:
        compares_totals = features.RESIZE_COMPARES_TOTALS.is_on
        if compares_totals(earlier) != compares_totals(self.version):
            nodes = {pod.node for pod in self.objects.pods.values() if pod.held_by_totals is not None}
            self.used = self.used | {node: self.held_by(self.pods_on(node)) for node in nodes}

    def _index_pods(self, before: Cluster, delta: Delta) -> None:
        pods_before = before.objects.pods
        changed_keys = (*delta.put.pods, *delta.gone.get("pods", ()))
        old = {key: pods_before[key] for key in changed_keys if key in pods_before}
        self.pods_by_shape, _ = _reindexed(before.pods_by_shape, "shape", old, delta.put.pods)
        self.pods_by_node, touched = _reindexed(before.pods_by_node, "node", old, delta.put.pods)
        self.objects.shapes = {key: self.objects.shapes[key] for key in self.pods_by_shape}
        self.used = before.used | {node: self.held_by(self.pods_on(node)) for node in touched if node}

    def takes_a_place(self, pod: Pod) -> bool:
        return pod.node in self.bit and not pod.finished

    def shape_of(self, pod: Pod) -> PodShape:
        return self.objects.shapes[pod.shape]

    def pods_on(self, node: str) -> Iterable[Pod]:
        return self.pods_by_node.get(node, {}).values()

    def requests_of(self, pod: Pod) -> Resources:
        """Its shape's, unless it is being resized."""
        if pod.held is None:
            return self.objects.shapes[pod.shape].requests
        if pod.held_by_totals is not None and features.RESIZE_COMPARES_TOTALS.is_on(self.version):
            return pod.held_by_totals
        return pod.held

    def held_by(self, pods: Iterable[Pod]) -> Resources:
        total: Resources = defaultdict(int)
        shapes = self.objects.shapes
        for pod in pods:
            if not pod.finished:
                total["pods"] += 1
                held = shapes[pod.shape].requests if pod.held is None else self.requests_of(pod)
                for resource, amount in held.items():
                    total[resource] += amount
        return dict(total)

    def amount_held_by(self, pods: Iterable[Pod], resource: str) -> int:
        """One entry of `held_by`."""
        if resource == "pods":
            return sum([not pod.finished for pod in pods])
        return sum([self.requests_of(pod).get(resource, 0) for pod in pods if not pod.finished])

    def node_set(self, names: Iterable[str]) -> NodeSet:
        nodes = NO_NODES
        for name in names:
            nodes |= self.bit.get(name, NO_NODES)
        return nodes

    def names_in(self, nodes: NodeSet) -> list[str]:
        """Sorted."""
        names = self._names_by_bit(nodes)
        return sorted(names) if nodes & self.latecomers else names

    def _names_by_bit(self, nodes: NodeSet) -> list[str]:
        if nodes.bit_count() > _FEW_NODES:
            # For a large set, going through its binary digits is far quicker than taking off a bit at a time.
            digits_from_lowest = f"{nodes:b}"[::-1]
            is_member = digits_from_lowest.encode().translate(_BINARY_DIGITS)
            return list(compress(self.names, is_member))
        names = []
        while nodes:
            position = nodes.bit_length() - 1
            names.append(self.names[position])
            nodes ^= 1 << position
        return names[::-1]

    def nodes_in(self, nodes: NodeSet) -> list[Node]:
        return [self.objects.nodes[name] for name in self.names_in(nodes)]

    def first_in(self, nodes: NodeSet) -> Node:
        """By name."""
        if nodes & self.latecomers:
            return self.objects.nodes[min(self._names_by_bit(nodes))]
        lowest_bit = nodes & -nodes
        return self.objects.nodes[self.names[lowest_bit.bit_length() - 1]]


def _layout(node: Node) -> object:
    return node.labels, node.allocatable, node.kubelet_version


def _reindexed(index: PodIndex, by: str, old: Mapping[str, Pod], new: Mapping[str, Pod]) -> tuple[PodIndex, list[str]]:
    """A copy of the index with `old` pods out and `new` ones in, and the entries that this touched."""
    added: PodIndex = defaultdict(dict)
    for key, pod in new.items():
        added[getattr(pod, by)][key] = pod
    touched = list(added.keys() | {getattr(pod, by) for pod in old.values()})
    result = dict(index)
    for entry in touched:
        kept = {key: pod for key, pod in result.pop(entry, {}).items() if key not in old}
        if kept:
            result[entry] = kept | added[entry]
        elif added[entry]:
            result[entry] = added[entry]
    return result, touched


def derived[**P, T](
    *tables: str, with_nodes: WithNodes | None = None
) -> Callable[[Callable[Concatenate[Cluster, P], T]], Callable[Concatenate[Cluster, P], T]]:
    """Caches a function of a cluster and hashable arguments, until one of these tables changes.

    Node names, labels and sizes, and the cluster's facts, need no mention: a change to them drops every answer.
    One that names "shapes", and neither "pods" nor "nodes", must read nothing of either. It outlives changes to nodes,
    and a fork's to pods too: there a shape may have no pods.

    `with_nodes` spares a fork starting afresh when it adds empty nodes, and if "nodes" is named, when it taints or
    cordons some. It must leave the old answer alone.
    """
    if misnamed := set(tables) - set(Objects.__struct_fields__):
        raise ValueError(f"A cluster has no table {misnamed.pop()}.")

    def decorate(function: Callable[Concatenate[Cluster, P], T]) -> Callable[Concatenate[Cluster, P], T]:
        reader = Reader(tables, with_nodes)

        @wraps(function)
        def cached(cluster: Cluster, /, *args: P.args, **kwargs: P.kwargs) -> T:
            arguments = (args, *kwargs.items()) if kwargs else args
            try:
                answer: T = cluster.cache[reader][arguments]
            except KeyError:
                answers = cluster.answers_of(reader)
            else:
                return answer
            answer = answers.get(arguments, _NOT_ASKED)  # a fork may only now have found its base's
            if answer is _NOT_ASKED:
                if len(answers) > _MOST_CACHED_ANSWERS:
                    answers.clear()
                answer = answers[arguments] = function(cluster, *args, **kwargs)
            return answer

        return cached

    return decorate


def unchanged[T](cluster: Cluster, answer: T, *_: object) -> T:
    """The `with_nodes` of an answer on which an empty node has no bearing."""
    return answer
