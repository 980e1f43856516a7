"""A private copy of a cluster that changes in place, a pod at a time, and the answers that keep up with it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from functools import wraps
from typing import Any, Concatenate

from msgspec import Struct

from scheduling.engine.model.cluster import READERS, Cluster, PodIndex, derived
from scheduling.engine.model.delta import Delta
from scheduling.engine.model.objects import Node, Pod, PodShape, Resources
from scheduling.engine.model.storage import Claim, Volume

# Most answers are worked out afresh in less time than it takes to follow this many moves.
_MOST_MOVES_FOLLOWED = 500
# Not so one that goes through all of a cluster's pods.
MANY_MOVES = 50_000


class Move(Struct, frozen=True, gc=False):
    pod: Pod
    step: int  # 1 where it came, -1 where it went
    held: Resources  # by the pod, wherever it is

    def apply_to(self, pods: list[Pod]) -> None:
        if self.step > 0:
            pods.append(self.pod)
        else:
            pods.remove(self.pod)


class _Kept(Struct):
    answer: Any
    moves_followed: int


class Fork(Cluster):
    """What is read from it holds only until its next change: take `frozen()` for anything that must last."""

    def __init__(self, base: Cluster) -> None:
        self.__dict__.update(_with_own_tables(base).__dict__)
        self.moves: list[Move] = []
        self.changes = 0  # while it stays the same, so does every answer
        self.kept: dict[object, dict[Any, _Kept]] = defaultdict(dict)
        self._held_by_shape: dict[str, Resources] = {}
        self._own_tables: set[str] = set()
        self._copied: set[tuple[int, str]] = set()  # the entries of the pod indexes that are no longer shared
        # Answers about pods are not shared, so that this fork's own can be changed in place.
        self.cache = base.cache_without({"pods"})

    def add_shapes(self, shapes: Iterable[PodShape]) -> list[str]:
        """Returns their digests. A new shape drops every answer about shapes, so add many at once."""
        by_digest = [(shape.digest(), shape) for shape in shapes]
        new = {digest: shape for digest, shape in by_digest if digest not in self.objects.shapes}
        if new:
            self.objects.shapes.update(new)
            self.pods_by_shape.update({digest: {} for digest in new})
            self._forget("shapes")
        return [digest for digest, _ in by_digest]

    def add_pod(self, pod: Pod) -> None:
        """It takes the place of any pod of its name. Its shape must have been added."""
        key = pod.key
        if key in self.objects.pods:
            self.remove_pod(key)
        self.objects.pods[key] = pod
        self._own(self.pods_by_shape, pod.shape)[key] = pod
        self._own(self.pods_by_node, pod.node)[key] = pod
        self._record(pod, 1)

    def remove_pod(self, key: str) -> Pod:
        pod = self.objects.pods.pop(key)
        del self._own(self.pods_by_shape, pod.shape)[key]
        del self._own(self.pods_by_node, pod.node)[key]
        self._record(pod, -1)
        return pod

    def put(self, table: str, objects: dict[str, Any]) -> None:
        """Adds or replaces objects other than nodes and pods, such as the claims that a new pod brings."""
        self.amend(table, objects)
        for reader in READERS[table].intersection(self.kept):
            del self.kept[reader]

    def amend(self, table: str, objects: dict[str, Any]) -> None:
        """Like `put`, for a caller that keeps the `@kept_up` answers right itself."""
        if table not in self._own_tables:
            self._own_tables.add(table)
            setattr(self.objects, table, dict(self.objects.table(table)))
        self.objects.table(table).update(objects)
        self._forget(table)

    def put_nodes(self, nodes: Iterable[Node]) -> None:
        """Adds or replaces them. Every other node keeps its bit."""
        by_name = {node.name: node for node in nodes}
        keeps_layout = all(map(self._has_laid_out, by_name.values()))
        self.put("nodes", by_name)
        if keeps_layout:
            return
        new = [name for name in by_name if name not in self.bit]
        self.bit = self.bit | {name: 1 << position for position, name in enumerate(new, len(self.names))}
        self.names = self.names + new
        self.latecomers |= self.node_set(new)
        self.everywhere |= self.latecomers
        self._forget_everything()

    def remove_nodes(self, names: Iterable[str]) -> None:
        """The others are numbered afresh, so no earlier set of nodes holds. Pods stay bound to the missing nodes."""
        gone = set(names)
        self.objects.nodes = {name: node for name, node in self.objects.nodes.items() if name not in gone}
        self._number_nodes()
        self._forget_everything()

    def bind_unused_claim(self, key: str, claim: Claim, volume: Volume) -> None:
        """Like two `put`s, for a claim that no placed pod mounts. No `@kept_up` answer may rest on such a binding."""
        self.amend("claims", {key: claim})
        self.amend("volumes", {claim.volume: volume})

    def frozen(self) -> Cluster:
        """The cluster as it stands, which later changes to this fork leave alone."""
        cluster = _with_own_tables(self)
        cluster.pods_by_shape = {digest: pods for digest, pods in self.pods_by_shape.items() if pods}
        cluster.pods_by_node = {node: pods for node, pods in self.pods_by_node.items() if pods}
        cluster.objects.shapes = {digest: self.objects.shapes[digest] for digest in cluster.pods_by_shape}
        cluster.cache = self.cache_without({"pods", "shapes"})
        self._copied.clear()
        self._own_tables.clear()
        return cluster

    def apply(self, delta: Delta) -> Cluster:
        return self.frozen().apply(delta)

    def _own(self, index: PodIndex, entry: str) -> dict[str, Pod]:
        if (id(index), entry) not in self._copied:
            self._copied.add((id(index), entry))
            index[entry] = dict(index.get(entry, {}))
        return index[entry]

    def _forget(self, table: str) -> None:
        self.changes += 1
        for reader in READERS[table].intersection(self.cache):
            del self.cache[reader]

    def _forget_everything(self) -> None:
        self.changes += 1
        self.cache = {}
        self.kept.clear()

    def _record(self, pod: Pod, step: int) -> None:
        held = self._held_by_one(pod)
        self.moves.append(Move(pod, step, held))
        self._forget("pods")
        if not pod.node:
            return
        used = self.used[pod.node] = dict(self.used.get(pod.node, {}))
        for resource, amount in held.items():
            used[resource] = used.get(resource, 0) + step * amount

    def _held_by_one(self, pod: Pod) -> Resources:
        if pod.finished or pod.held is not None:
            return self.held_by([pod])
        if pod.shape not in self._held_by_shape:
            self._held_by_shape[pod.shape] = self.held_by([pod])
        return self._held_by_shape[pod.shape]


def _with_own_tables(source: Cluster) -> Cluster:
    """A copy in which the tables that a fork changes in place are not shared."""
    cluster = Cluster()
    cluster.__dict__.update({name: getattr(source, name) for name in cluster.__dict__})
    cluster.objects = copy(source.objects)
    cluster.objects.pods = dict(source.objects.pods)
    cluster.objects.shapes = dict(source.objects.shapes)
    cluster.pods_by_shape = dict(source.pods_by_shape)
    cluster.pods_by_node = dict(source.pods_by_node)
    cluster.used = dict(source.used)
    return cluster


def kept_up[**P, T](
    follow: Callable[..., None], *tables: str, most_moves: int = _MOST_MOVES_FOLLOWED
) -> Callable[[Callable[Concatenate[Cluster, P], T]], Callable[Concatenate[Cluster, P], T]]:
    """Like `@derived("pods", *tables)`, but in a fork the answer follows each move, as upstream's AddPod does.

    `follow(fork, answer, move, *arguments)` changes the answer in place. It may be called several moves late, so it
    reads of pods only the move. The function must return an object of its own, and take no keyword arguments.
    """

    def decorate(function: Callable[Concatenate[Cluster, P], T]) -> Callable[Concatenate[Cluster, P], T]:
        cached = derived("pods", *tables)(function)

        @wraps(function)
        def current(cluster: Cluster, /, *args: P.args, **kwargs: P.kwargs) -> T:
            if not isinstance(cluster, Fork):
                return cached(cluster, *args, **kwargs)
            moves = cluster.moves
            answers = cluster.kept[cached]
            kept = answers.get(args)
            if kept is None or len(moves) - kept.moves_followed > most_moves:
                kept = answers[args] = _Kept(function(cluster, *args, **kwargs), len(moves))
            while kept.moves_followed < len(moves):
                follow(cluster, kept.answer, moves[kept.moves_followed], *args)
                kept.moves_followed += 1
            answer: T = kept.answer
            return answer

        return current

    return decorate
