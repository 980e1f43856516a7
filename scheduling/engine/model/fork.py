"""A private copy of a cluster that changes in place, a pod at a time, and the answers that keep up with it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from functools import wraps
from typing import Any, Concatenate, cast

from msgspec import Struct

from scheduling.engine.model.cluster import Answers, Cluster, Reader, WithNodes, derived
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

    def apply_at[K](self, index: dict[K, list[Pod]], key: K) -> None:
        """It replaces the list, so a shallow copy of the index is left alone."""
        index[key] = list(index.get(key, ()))
        self.apply_to(index[key])


class _Kept(Struct):
    answer: Any
    follow: Callable[..., None]
    moves: list[Move]  # all of the fork's, or those that bear on this answer
    moves_followed: int = 0

    def catch_up(self, fork: Fork, arguments: tuple[Any, ...]) -> None:
        for move in self.moves[self.moves_followed :]:
            self.follow(fork, self.answer, move, *arguments)
        self.moves_followed = len(self.moves)


class Fork(Cluster):
    """What is read from it holds only until its next change: take `frozen()` for anything that must last."""

    def __init__(self, base: Cluster) -> None:
        self.__dict__.update(_with_own_tables(base).__dict__)
        self.base = base
        self.cache = {}
        self.moves: list[Move] = []
        self.changes = 0  # while it stays the same, so does every answer
        self.kept: dict[Reader, dict[tuple[Any, ...], _Kept]] = defaultdict(dict)
        self.moves_wanted: dict[str, list[list[Move]]] = defaultdict(list)  # where each shape's moves are added too
        self._changed_tables: set[str] = set()
        self._has_changed_layout = False
        self._readers_by_table: dict[str, set[Reader]] = defaultdict(set)  # those in the cache, at least
        self._held_by_shape: dict[str, Resources] = {}
        self._own_tables: set[str] = set()
        self._copied: set[int] = set()  # the ids of the indexes' entries that are no longer shared

    def answers_of(self, reader: Reader) -> Answers:
        """Those that hold for the base too are shared with it, and so with its next fork."""
        if reader not in self.cache:
            is_shared = "pods" not in reader.tables and self.is_like_base_for(reader)
            self.cache[reader] = self.base.answers_of(reader) if is_shared else {}
            for table in reader.tables:
                self._readers_by_table[table].add(reader)
        return self.cache[reader]

    def is_like_base_for(self, reader: Reader) -> bool:
        """Apart from its moves."""
        if self._has_changed_layout and not reader.is_about_shapes:
            return False
        return reader.tables.isdisjoint(self._changed_tables)

    def add_shapes(self, shapes: Iterable[PodShape]) -> list[str]:
        """Returns their digests. A new shape drops every answer about shapes, so add many at once."""
        by_digest = [(shape.digest(), shape) for shape in shapes]
        new = {digest: shape for digest, shape in by_digest if digest not in self.objects.shapes}
        if new:
            self.objects.shapes.update(new)
            self.pods_by_shape.update({digest: {} for digest in new})
            self._forget("shapes")
            self._forget_kept("shapes")
            self.moves_wanted.clear()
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
        self._forget_kept(table)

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
        new = [node for name, node in by_name.items() if name not in self.bit]
        relabels = not all(self._has_laid_out(node) for name, node in by_name.items() if name in self.bit)
        if relabels or self._has_pods_for(new):
            self._forget_layout()
        carried = {
            reader: answers.copy()  # another thread may be adding to the base's
            for reader, answers in self.cache.items()
            if reader.with_nodes and (new or "nodes" in reader.tables)
        }
        self.put("nodes", by_name)
        if new:
            self._add_empty_nodes(new)
        for reader, answers in carried.items():
            put = list(by_name.values()) if "nodes" in reader.tables else new
            self.answers_of(reader).update(
                {arguments: reader.carry(self, answer, put, arguments) for arguments, answer in answers.items()}
            )

    def remove_nodes(self, names: Iterable[str]) -> None:
        """The others are numbered afresh, so no earlier set of nodes holds. Pods stay bound to the missing nodes."""
        gone = set(names)
        self.objects.nodes = {name: node for name, node in self.objects.nodes.items() if name not in gone}
        self._number_nodes()
        self._forget("nodes")
        self._forget_layout()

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

    def cache_without(self, changed_tables: set[str]) -> dict[Reader, Answers]:
        inherited = self.base.cache_without(changed_tables)
        still_right = {reader: answers for reader, answers in inherited.items() if self.is_like_base_for(reader)}
        return still_right | super().cache_without(changed_tables)

    def apply(self, delta: Delta) -> Cluster:
        return self.frozen().apply(delta)

    def _own[T](self, index: dict[str, dict[str, T]], name: str) -> dict[str, T]:
        entry = index.get(name)
        if entry is None or id(entry) not in self._copied:
            entry = index[name] = dict(entry or {})
            self._copied.add(id(entry))
        return entry

    def _has_pods_for(self, nodes: list[Node]) -> bool:
        names = {node.name for node in nodes}
        return bool(names) and (
            any(self.pods_on(name) for name in names) or any(pod.nominated in names for pod in self.pods_on(""))
        )

    def _add_empty_nodes(self, nodes: list[Node]) -> None:
        carried = {reader: answers for reader, answers in self.kept.items() if reader.with_nodes}
        for answers in carried.values():
            for arguments, kept in answers.items():
                kept.catch_up(self, arguments)
        self._forget_layout()
        self._number_latecomers([node.name for node in nodes])
        for reader, answers in carried.items():
            for arguments, kept in answers.items():
                kept.answer = reader.carry(self, kept.answer, nodes, arguments)
        self.kept.update(carried)

    def _number_latecomers(self, names: list[str]) -> None:
        self.bit = self.bit | {name: 1 << position for position, name in enumerate(names, len(self.names))}
        self.names = self.names + names
        self.latecomers |= self.node_set(names)
        self.everywhere |= self.latecomers

    def _forget(self, table: str) -> None:
        self._changed_tables.add(table)
        self._drop_cached(table)

    def _drop_cached(self, table: str) -> None:
        self.changes += 1
        for reader in self._readers_by_table.pop(table, ()):
            self.cache.pop(reader, None)

    def _forget_kept(self, table: str) -> None:
        for reader in [reader for reader in self.kept if table in reader.tables]:
            del self.kept[reader]

    def _forget_layout(self) -> None:
        self._has_changed_layout = True
        self.cache = self.answers_about_shapes()
        self.kept.clear()
        self.moves_wanted.clear()

    def _record(self, pod: Pod, step: int) -> None:
        held = self._held_by_one(pod)
        move = Move(pod, step, held)
        self.moves.append(move)
        for moves in self.moves_wanted.get(pod.shape, ()):
            moves.append(move)
        self._drop_cached("pods")
        if not pod.node:
            return
        used = self._own(self.used, pod.node)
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
    follow: Callable[..., None],
    *tables: str,
    most_moves: int = _MOST_MOVES_FOLLOWED,
    shapes: Callable[..., Iterable[str]] | None = None,
    copy: Callable[[Any], Any] | None = None,
    with_nodes: WithNodes | None = None,
) -> Callable[[Callable[Concatenate[Cluster, P], T]], Callable[Concatenate[Cluster, P], T]]:
    """Like `@derived("pods", *tables)`, but in a fork the answer follows each move, as upstream's AddPod does.

    `follow(fork, answer, move, *arguments)` changes the answer in place. It may be called several moves late, so it
    reads of pods only the move. The function must return an object of its own, and take no keyword arguments.

    For an answer about a few pods, `shapes(fork, *arguments)` names the only shapes whose moves it need follow.
    For one about all pods, `copy(answer)` lets a fork start from its base's, and `with_nodes` is as in `derived`.
    """
    assert not (shapes and with_nodes)

    def decorate(function: Callable[Concatenate[Cluster, P], T]) -> Callable[Concatenate[Cluster, P], T]:
        work_out: Callable[..., T] = function
        look_up = derived("pods", *tables)(work_out)
        reader = Reader(("pods", "shapes", *tables) if shapes else ("pods", *tables), with_nodes)

        def start(fork: Fork, arguments: tuple[Any, ...]) -> _Kept:
            if shapes:
                moves: list[Move] = []
                for digest in shapes(fork, *arguments):
                    fork.moves_wanted[digest].append(moves)
                return _Kept(work_out(fork, *arguments), follow, moves)
            if copy and len(fork.moves) <= most_moves and fork.is_like_base_for(reader):
                return _Kept(copy(current(fork.base, *arguments)), follow, fork.moves)
            return _Kept(work_out(fork, *arguments), follow, fork.moves, len(fork.moves))

        @wraps(function)
        def current(cluster: Cluster, /, *args: Any) -> Any:
            if not isinstance(cluster, Fork):
                return look_up(cluster, *args)
            answers = cluster.kept[reader]
            kept = answers.get(args)
            if kept is None or len(kept.moves) - kept.moves_followed > most_moves:
                kept = answers[args] = start(cluster, args)
            if kept.moves_followed < len(kept.moves):
                kept.catch_up(cluster, args)
            return kept.answer

        return cast("Callable[Concatenate[Cluster, P], T]", current)

    return decorate
