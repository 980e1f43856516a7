"""A cluster at one instant, and the cache for what is derived from it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from itertools import compress
from typing import Any, Concatenate, ParamSpec, TypeVar

from scheduling.engine.model.delta import Delta, Facts, Objects, difference
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node, Pod, PodShape, Resources
from scheduling.engine.model.policy import Policy

Version = tuple[int, ...]
PodIndex = dict[str, dict[str, Pod]]

ASSUMED_VERSION = (1, 34, 3)
_VERSION = re.compile(r"v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})")
_BINARY_DIGITS = bytes.maketrans(b"01", b"\0\1")
_MOST_CACHED_ANSWERS = 200_000

P = ParamSpec("P")
T = TypeVar("T")


class Cluster:
    """Never changed in place: `apply` gives a new one that shares whatever the change left alone."""

    def __init__(self, policy: Policy | None = None) -> None:
        self.policy = policy or Policy()
        self.objects = Objects()
        self.facts = Facts()
        self.version: Version = ASSUMED_VERSION
        self.names: list[str] = []
        self.bit: dict[str, NodeSet] = {}
        self.everywhere: NodeSet = 0
        self.pods_by_shape: PodIndex = {}
        self.pods_by_node: PodIndex = {}  # unbound pods are under ""
        self.used: dict[str, Resources] = {}
        self.cache: dict[tuple[object, frozenset[str]], dict[Any, Any]] = {}

    @classmethod
    def of(cls, objects: Objects, facts: Facts, policy: Policy | None = None) -> "Cluster":
        return cls(policy).apply(Delta(objects, facts=facts))

    def delta_to(self, objects: Objects, facts: Facts) -> Delta:
        delta = difference(self.objects, objects)
        delta.facts = None if facts == self.facts else facts
        return delta

    def apply(self, delta: Delta) -> "Cluster":
        after = Cluster()
        after.__dict__.update(self.__dict__)
        after.objects, after.facts = Objects(), delta.facts or self.facts
        changed = set()
        for name, put in delta.put.tables():
            table = self.objects.table(name)
            if put or delta.gone.get(name):
                changed.add(name)
                table = table | put
                for key in delta.gone.get(name, ()):
                    table.pop(key, None)
            setattr(after.objects, name, table)
        if changed & {"pods", "shapes"}:
            changed.add("pods")
            after._index_pods(self, delta)
        if delta.facts or self._changes_layout(delta):
            after._index_nodes()
            after.cache = {}
        else:
            after.cache = {key: answers for key, answers in self.cache.copy().items() if changed.isdisjoint(key[1])}
        return after

    def with_nodes(self, nodes: Iterable[Node]) -> "Cluster":
        return self.apply(Delta(Objects(nodes={node.name: node for node in nodes})))

    def _changes_layout(self, delta: Delta) -> bool:
        def layout(node: Node | None) -> object:
            return node and (node.labels, node.allocatable, node.kubelet_version)

        before = self.objects.nodes
        return bool(delta.gone.get("nodes")) or any(
            layout(node) != layout(before.get(name)) for name, node in delta.put.nodes.items()
        )

    def _index_nodes(self) -> None:
        self.names = sorted(self.objects.nodes)
        self.bit = {name: 1 << position for position, name in enumerate(self.names)}
        self.everywhere = (1 << len(self.names)) - 1
        # A dump does not say its version, but no kubelet is newer than the control plane.
        texts = {self.facts.version or node.kubelet_version for node in self.objects.nodes.values()}
        versions = [tuple(map(int, match.groups())) for match in map(_VERSION.match, texts) if match]
        self.version = max(versions, default=ASSUMED_VERSION)

    def _index_pods(self, before: "Cluster", delta: Delta) -> None:
        known = before.objects.pods
        old = {key: known[key] for key in (*delta.put.pods, *delta.gone.get("pods", ())) if key in known}
        self.pods_by_shape, _ = _reindexed(before.pods_by_shape, "shape", old, delta.put.pods)
        self.pods_by_node, touched = _reindexed(before.pods_by_node, "node", old, delta.put.pods)
        self.objects.shapes = {key: self.objects.shapes[key] for key in self.pods_by_shape}
        self.used = before.used | {node: self.held_by(self.pods_on(node)) for node in touched if node}

    def shape_of(self, pod: Pod) -> PodShape:
        return self.objects.shapes[pod.shape]

    def pods_on(self, node: str) -> Iterable[Pod]:
        return self.pods_by_node.get(node, {}).values()

    def held_by(self, pods: Iterable[Pod]) -> Resources:
        total: Resources = defaultdict(int)
        shapes = self.objects.shapes
        for pod in pods:
            if not pod.finished:
                total["pods"] += 1
                for resource, amount in (shapes[pod.shape].requests if pod.held is None else pod.held).items():
                    total[resource] += amount
        return dict(total)

    def node_set(self, names: Iterable[str]) -> NodeSet:
        nodes, bit = 0, self.bit
        for name in names:
            nodes |= bit.get(name, 0)
        return nodes

    def names_in(self, nodes: NodeSet) -> list[str]:
        if nodes.bit_count() > 64:
            return list(compress(self.names, bin(nodes)[:1:-1].encode().translate(_BINARY_DIGITS)))
        names = []
        while nodes:
            position = nodes.bit_length() - 1
            names.append(self.names[position])
            nodes ^= 1 << position
        return names[::-1]

    def nodes_in(self, nodes: NodeSet) -> list[Node]:
        return [self.objects.nodes[name] for name in self.names_in(nodes)]

    def first_in(self, nodes: NodeSet) -> Node:
        return self.objects.nodes[self.names[(nodes & -nodes).bit_length() - 1]]


def _reindexed(index: PodIndex, by: str, old: Mapping[str, Pod], new: Mapping[str, Pod]) -> tuple[PodIndex, list[str]]:
    """A copy of the index with `old` pods out and `new` ones in, and the entries that this touched."""
    added: PodIndex = defaultdict(dict)
    for key, pod in new.items():
        added[getattr(pod, by)][key] = pod
    touched = list(added.keys() | {getattr(pod, by) for pod in old.values()})
    result = dict(index)
    for entry in touched:
        kept = {key: pod for key, pod in result.pop(entry, {}).items() if key not in old}
        if pods := kept | added[entry] if kept else added[entry]:
            result[entry] = pods
    return result, touched


def derived(*tables: str) -> Callable[[Callable[Concatenate[Cluster, P], T]], Callable[Concatenate[Cluster, P], T]]:
    """Caches a function of a cluster and hashable arguments, until one of these tables changes.

    Node names, labels and sizes, and the cluster's facts, need no mention: a change to them drops every answer.
    """

    if misnamed := set(tables) - set(Objects.__struct_fields__):
        raise ValueError(f"A cluster has no table {misnamed.pop()}.")

    def decorate(function: Callable[Concatenate[Cluster, P], T]) -> Callable[Concatenate[Cluster, P], T]:
        key = (function, frozenset(tables))

        @wraps(function)
        def cached(cluster: Cluster, /, *args: P.args, **kwargs: P.kwargs) -> T:
            arguments = (args, *kwargs.items()) if kwargs else args
            try:
                answer: T = cluster.cache[key][arguments]
            except KeyError:
                answers = cluster.cache.setdefault(key, {})
                if len(answers) > _MOST_CACHED_ANSWERS:
                    answers.clear()
            else:
                return answer
            answer = answers[arguments] = function(cluster, *args, **kwargs)
            return answer

        return cached

    return decorate
