"""What changed in the nodes' taints between two states, leaving out the noise of nodes that come and go."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field

from scheduling.engine.indexes.node_index import is_lasting, known
from scheduling.engine.indexes.pools import NO_POOL, pool_of
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import Taint

ChangeKind = Literal["added", "removed", "changed", "lost"]
NodePair = tuple[Node | None, Node | None]  # under one name, before and after
_MOST_DEPARTED_REMEMBERED = 2000
_LONGEST_UPGRADE_SECONDS = 3 * 86400
_START_UP_KEYS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/network-unavailable")


class Change(Struct, frozen=True):
    node: Node
    kind: ChangeKind
    taint: Taint
    previous: Taint | None = None


class Newcomer(Struct, omit_defaults=True):
    """What is still open about a node that joined."""

    expected: list[Taint] = []  # it should have these by the time it is Ready
    lost: list[Taint] = []  # it was reported to lack these, and still does
    born_with: list[Taint] = []  # start-up taints, whose going is no news
    is_starting: bool = False  # it has never been Ready


class Departed(Struct):
    pool: str
    taints: list[Taint]  # the lasting ones


class Memory(Struct, omit_defaults=True):
    """What one state of a cluster does not tell about the next."""

    newcomers: dict[str, Newcomer] = {}
    departed: dict[str, Departed] = {}  # by node name, oldest first
    emptied: dict[str, list[Taint]] = {}  # the usual taints of pools that have no node now


def is_same_node(old: Node | None, new: Node | None) -> bool:
    """A dump can lack UIDs."""
    return bool(old and new and (old.uid == new.uid or not (old.uid and new.uid)))


class _Tally(Struct):
    """How many nodes a pool has, and how many of them carry each taint."""

    size: int = 0
    carriers: Counter[Taint] = field(default_factory=Counter)

    def count(self, node: Node, sign: int) -> None:
        self.size += sign
        self.carriers.update(dict.fromkeys(node.taints, sign))


class ChangeFinder:
    """Follows nodes step by step from a known state, and updates the memory as it goes."""

    def __init__(self, before: Cluster, memory: Memory) -> None:
        self._cluster, self._memory = before, memory
        self.start_from(before.objects.nodes)

    def start_from(self, nodes: dict[str, Node]) -> None:
        self.nodes = dict(nodes)
        self._tallies: dict[str, _Tally] | None = None

    def step(self, pairs: list[NodePair]) -> list[Change]:
        """Edits come first, so that a taint just taken off a pool is not missed on the nodes that join it."""
        changes: list[Change] = []
        for old, new in pairs:
            if old and new and is_same_node(old, new):
                changes += [*self._edited(old, new), *self._settle(new)]
        moved = [pair for pair in pairs if not is_same_node(*pair)]
        # Taken before any of them moves, since one list can show a pool replaced wholly.
        one_a_pool = {self._pool(node): node for pair in moved for node in pair if node}
        usual = {pool: self._usual_taints(node) for pool, node in one_a_pool.items()}
        for old in (old for old, _ in moved if old):
            self._left(old, usual[self._pool(old)])
        for new in (new for _, new in moved if new):
            changes += [*self._joined(new, usual[self._pool(new)]), *self._settle(new)]
        return changes

    def _pool(self, node: Node) -> str:
        return pool_of(node, self._cluster.policy).name

    def _tally(self, pool: str) -> _Tally:
        if self._tallies is None:
            self._tallies = defaultdict(_Tally)
            for node in self.nodes.values():
                self._tallies[self._pool(node)].count(node, 1)
        return self._tallies[pool]

    def _replace(self, old: Node | None, new: Node | None) -> None:
        for node, sign in ((old, -1), (new, 1)):
            if node and self._tallies is not None:
                self._tallies[self._pool(node)].count(node, sign)
        if new:
            self.nodes[new.name] = new
        elif old:
            del self.nodes[old.name]

    def _newcomers_to(self, pool: str) -> Iterator[tuple[Node, Newcomer]]:
        for name, newcomer in self._memory.newcomers.items():
            if (newcomer.expected or newcomer.lost) and self._pool(self.nodes[name]) == pool:
                yield self.nodes[name], newcomer

    def _usual_taints(self, node: Node) -> list[Taint]:
        """The lasting taints that most of its pool has, or had before an upgrade began to lose them."""
        if (pool := self._pool(node)) == NO_POOL:
            return []
        if not (tally := self._tally(pool)).size:
            return self._memory.emptied.get(pool, [])
        carriers = tally.carriers.copy()
        for member, newcomer in self._newcomers_to(pool):
            # A pool that has gone without a taint for days is no longer expected to have it.
            if node.created - member.created < _LONGEST_UPGRADE_SECONDS:
                carriers.update(newcomer.expected + newcomer.lost)
        return sorted(t for t, nodes in carriers.items() if nodes * 2 > tally.size and is_lasting(self._cluster, t))

    def _left(self, node: Node, usual: list[Taint]) -> None:
        memory, pool = self._memory, self._pool(node)
        self._replace(node, None)
        if usual and not self._tally(pool).size:
            memory.emptied[pool] = usual
        unproven = memory.newcomers.pop(node.name, Newcomer()).expected
        if lasting := [taint for taint in (*node.taints, *unproven) if is_lasting(self._cluster, taint)]:
            memory.departed[node.name] = Departed(pool, lasting)
        if len(memory.departed) > _MOST_DEPARTED_REMEMBERED:
            del memory.departed[next(iter(memory.departed))]

    def _joined(self, node: Node, usual: list[Taint]) -> Iterator[Change]:
        pool = self._pool(node)
        self._replace(None, node)
        self._memory.emptied.pop(pool, None)
        namesake = self._memory.departed.pop(node.name, Departed(pool, []))
        # Where nodes are named after their addresses, names come back in other pools.
        inherited = namesake.taints if pool == namesake.pool or NO_POOL in (pool, namesake.pool) else []
        expected, born_with = list(dict.fromkeys([*inherited, *usual])), self._start_up_taints(node)
        self._memory.newcomers[node.name] = Newcomer(expected, born_with=born_with, is_starting=True)
        yield from (Change(node, "added", taint) for taint in node.taints if taint not in (*expected, *born_with))

    def _start_up_taints(self, node: Node) -> list[Taint]:
        return [taint for taint in node.taints if known(self._cluster, taint).from_start or taint.key in _START_UP_KEYS]

    def _edited(self, old: Node, new: Node) -> Iterator[Change]:
        newcomer = self._memory.newcomers.get(new.name, Newcomer())
        if newcomer.is_starting:
            # Its start-up taints, and the label that names its pool, can come after it has registered.
            newcomer.born_with = list(dict.fromkeys([*newcomer.born_with, *self._start_up_taints(new)]))
            if self._pool(old) != self._pool(new):
                newcomer.expected = list(dict.fromkeys([*newcomer.expected, *self._usual_taints(new)]))
        self._replace(old, new)
        gone = [taint for taint in old.taints if taint not in (*new.taints, *newcomer.born_with)]
        come = [taint for taint in new.taints if taint not in (*old.taints, *newcomer.expected, *newcomer.born_with)]
        if gone:
            self._stop_expecting(self._pool(new), gone)
        yield from _paired(new, gone, come)

    def _stop_expecting(self, pool: str, removed: list[Taint]) -> None:
        """Someone took these off on purpose."""
        for _, newcomer in self._newcomers_to(pool):
            newcomer.lost = [taint for taint in newcomer.lost if taint not in removed]
            newcomer.expected = [t for t in newcomer.expected if t not in removed or self._tally(pool).carriers[t]]

    def _settle(self, node: Node) -> Iterator[Change]:
        if not (newcomer := self._memory.newcomers.get(node.name)):
            return
        newcomer.born_with = [taint for taint in newcomer.born_with if taint in node.taints]
        newcomer.lost = [taint for taint in newcomer.lost if taint not in node.taints]
        newcomer.expected = [taint for taint in newcomer.expected if taint not in node.taints]
        if node.ready:
            yield from (Change(node, "lost", taint) for taint in newcomer.expected)
            newcomer.lost, newcomer.expected, newcomer.is_starting = newcomer.lost + newcomer.expected, [], False
        if newcomer == Newcomer():
            del self._memory.newcomers[node.name]


def _paired(node: Node, gone: list[Taint], come: list[Taint]) -> Iterator[Change]:
    """Of several taints with one key, those that share an effect are paired first."""
    for same_effect in (True, False):
        for taint in list(come):
            pairs = (each for each in gone if each.key == taint.key and (each.effect == taint.effect) == same_effect)
            if previous := next(pairs, None):
                gone.remove(previous)
                come.remove(taint)
                yield Change(node, "changed", taint, previous)
    yield from (Change(node, "removed", taint) for taint in gone)
    yield from (Change(node, "added", taint) for taint in come)
