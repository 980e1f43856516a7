"""What changed in the nodes' taints between two states, leaving out the noise of nodes that come and go."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from scheduling.engine.cluster import Cluster
from scheduling.engine.node_index import is_lasting, known, tainted
from scheduling.engine.objects import Node
from scheduling.engine.pools import NO_POOL, pool_of, pools
from scheduling.engine.taints import Taint

ChangeKind = Literal["added", "removed", "changed", "lost"]
_MOST_DEPARTED_REMEMBERED = 2000
_NOT_READY = "node.kubernetes.io/not-ready"


class Change(Struct, frozen=True):
    node: Node
    kind: ChangeKind
    taint: Taint
    previous: Taint | None = None


class ChangeRecord(Struct, gc=False):
    """A stored change, as scripts read it. Times are RFC 3339."""

    node: str
    change: ChangeKind
    taint: str
    previous: str | None
    at: str
    after: str | None  # where it was not watched: it happened between this and `at`
    pool: str
    last_list_writer: str | None


class Newcomer(Struct, omit_defaults=True):
    """What is still open about a node that joined."""

    expected: list[Taint] = []  # it should have these by the time it is Ready
    lost: list[Taint] = []  # it was reported to lack these, and still does
    born_with: list[Taint] = []  # start-up taints, whose going is no news


class Memory(Struct, omit_defaults=True):
    """What one state of a cluster does not tell about the next."""

    newcomers: dict[str, Newcomer] = {}
    departed: dict[str, list[Taint]] = {}  # lasting taints by node name, oldest first
    emptied: dict[str, list[Taint]] = {}  # the usual taints of pools that have no node now


class ChangeFinder:
    """Follows nodes one edit at a time from a known state, and updates the memory as it goes."""

    def __init__(self, before: Cluster, memory: Memory) -> None:
        self._cluster, self._memory = before, memory
        self._usual: dict[str, list[Taint]] = {}

    def between(self, old: Node | None, new: Node | None) -> Iterator[Change]:
        if old and new and old.uid == new.uid:
            yield from self._edited(old, new)
        else:
            if old:
                self._left(old)
            if new:
                yield from self._joined(new)
        if new:
            yield from self._settle(new)

    def _usual_taints(self, node: Node) -> list[Taint]:
        """The lasting taints that most of its pool has, or had before an upgrade began to lose them."""
        cluster, pool = self._cluster, pool_of(node, self._cluster.policy).name
        if pool not in self._usual:
            members, having = pools(cluster).get(pool, 0), dict(tainted(cluster))
            for name, newcomer in self._memory.newcomers.items():
                for taint in newcomer.expected + newcomer.lost:
                    having[taint] = having.get(taint, 0) | cluster.bit.get(name, 0)
            usual = [t for t, nodes in having.items() if (nodes & members).bit_count() * 2 > members.bit_count()]
            usual = usual if members else self._memory.emptied.get(pool, [])
            self._usual[pool] = [taint for taint in usual if is_lasting(cluster, taint) and pool != NO_POOL]
        return self._usual[pool]

    def _left(self, node: Node) -> None:
        memory, pool = self._memory, pool_of(node, self._cluster.policy).name
        if usual := self._usual_taints(node):
            memory.emptied[pool] = usual
        else:
            memory.emptied.pop(pool, None)
        unproven = memory.newcomers.pop(node.name, Newcomer()).expected
        memory.departed.pop(node.name, None)
        if lasting := [taint for taint in (*node.taints, *unproven) if is_lasting(self._cluster, taint)]:
            memory.departed[node.name] = lasting
        if len(memory.departed) > _MOST_DEPARTED_REMEMBERED:
            del memory.departed[next(iter(memory.departed))]

    def _joined(self, node: Node) -> Iterator[Change]:
        expected = list(dict.fromkeys([*self._memory.departed.pop(node.name, ()), *self._usual_taints(node)]))
        born_with = [t for t in node.taints if known(self._cluster, t).from_start or t.key == _NOT_READY]
        self._memory.newcomers[node.name] = Newcomer(expected, born_with=born_with)
        yield from (Change(node, "added", taint) for taint in node.taints if taint not in (*expected, *born_with))

    def _edited(self, old: Node, new: Node) -> Iterator[Change]:
        newcomer = self._memory.newcomers.get(new.name, Newcomer())
        gone = [taint for taint in old.taints if taint not in (*new.taints, *newcomer.born_with)]
        come = [taint for taint in new.taints if taint not in (*old.taints, *newcomer.expected)]
        # Of several taints with one key, those that share an effect are paired first.
        for same_effect in (True, False):
            for taint in list(come):
                pairs = (
                    each for each in gone if each.key == taint.key and (each.effect == taint.effect) == same_effect
                )
                if previous := next(pairs, None):
                    gone.remove(previous)
                    come.remove(taint)
                    yield Change(new, "changed", taint, previous)
        yield from (Change(new, "removed", taint) for taint in gone)
        yield from (Change(new, "added", taint) for taint in come)
        # Someone took these off on purpose, so later nodes are not expected to have them.
        for other in self._memory.newcomers.values() if gone else ():
            other.lost = [taint for taint in other.lost if taint not in gone]

    def _settle(self, node: Node) -> Iterator[Change]:
        if not (newcomer := self._memory.newcomers.get(node.name)):
            return
        newcomer.born_with = [taint for taint in newcomer.born_with if taint in node.taints]
        newcomer.lost = [taint for taint in newcomer.lost if taint not in node.taints]
        newcomer.expected = [taint for taint in newcomer.expected if taint not in node.taints]
        if node.ready:
            yield from (Change(node, "lost", taint) for taint in newcomer.expected)
            newcomer.lost, newcomer.expected = newcomer.lost + newcomer.expected, []
        if newcomer == Newcomer():
            del self._memory.newcomers[node.name]
