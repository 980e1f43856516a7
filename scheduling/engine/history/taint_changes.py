"""What changed in the nodes' taints between two states, leaving out the noise of nodes that come and go."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from scheduling.engine.history.node_memory import Applied, Departed, Memory, Newcomer, Vanished
from scheduling.engine.history.pool_succession import forget_old_pools, machine_of, missed_by_successors
from scheduling.engine.history.roster import Roster
from scheduling.engine.history.taint_purpose import came_after_the_pods, has_no_known_purpose, speaks_of_retiring
from scheduling.engine.history.unreadable_taints import has_unreadable_taints
from scheduling.engine.indexes.node_index import catalogue_entry, is_lasting
from scheduling.engine.indexes.pools import NO_POOL, is_most_of_pool
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import Taint

ChangeKind = Literal["added", "removed", "changed", "lost"]
NodePair = tuple[Node | None, Node | None]  # under one name, before and after
LONGEST_START_UP_SECONDS = 15 * 60
_MOST_DEPARTED_REMEMBERED = 2000
_MOST_NOTED_FOR_A_POOL = 50
_LONGEST_UPGRADE_SECONDS = 3 * 86400
_START_UP_KEYS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/network-unavailable")


class TaintDifference(Struct, frozen=True):
    node: Node
    kind: ChangeKind
    taint: Taint
    previous: Taint | None = None
    since: float | None = None  # where it is reported late


def is_same_node(old: Node | None, new: Node | None) -> bool:
    if old is None or new is None:
        return False
    # A dump can lack UIDs.
    return old.uid == new.uid or not old.uid or not new.uid


class ChangeFinder:
    """Follows nodes step by step from a known state, and updates the memory as it goes."""

    def __init__(self, before: Cluster, memory: Memory) -> None:
        self._cluster = before
        self._memory = memory
        self._now = 0.0
        # Reported when a node joined, before they turned out to be start-up taints.
        self.withdrawn: list[TaintDifference] = []
        self.start_from(before.objects.nodes)

    def start_from(self, nodes: dict[str, Node]) -> None:
        self._roster = Roster(nodes, self._cluster.policy)

    @property
    def nodes(self) -> dict[str, Node]:
        return self._roster.nodes

    def step(self, pairs: list[NodePair], now: float) -> list[TaintDifference]:
        """Edits come first, so that a taint just taken off a pool is not missed on the nodes that join it."""
        self._now = now
        changes = list(self._end_trials())
        forget_old_pools(self._memory, now)
        for old, new in pairs:
            if old and new and is_same_node(old, new):
                changes += self._edited(old, new)
                changes += self._settle(new)
        if moved := [pair for pair in pairs if not is_same_node(*pair)]:
            changes += self._came_and_went(moved)
            changes += self._replaced_pools()
        return changes

    def _came_and_went(self, pairs: list[NodePair]) -> Iterator[TaintDifference]:
        leaving = [old for old, _ in pairs if old]
        joining = [new for _, new in pairs if new]
        one_a_pool = {self._roster.pool(node): node for pair in pairs for node in pair if node}
        # Taken before any of them moves, since one list can show a pool replaced wholly.
        usual = {pool: self._usual_taints(node) for pool, node in one_a_pool.items()}
        expected = {pool: self._meant_for_new_nodes(pool, taints) for pool, taints in usual.items()}
        for node in leaving:
            self._left(node, expected[self._roster.pool(node)])
        for node in joining:
            pool = self._roster.pool(node)
            yield from self._joined(node, usual[pool], expected[pool])
            yield from self._settle(node)
        for pool in self._memory.mid_edit.keys() & one_a_pool.keys():
            self._forget_finished_edits(pool)

    def _newcomers_in(self, pool: str) -> Iterator[tuple[Node, Newcomer]]:
        for name, newcomer in self._memory.newcomers.items():
            if self._roster.pool_by_name(name) == pool:
                yield self.nodes[name], newcomer

    def _usual_taints(self, node: Node) -> list[Taint]:
        """The lasting taints that most of its pool has, or had before an upgrade began to lose them."""
        if (pool := self._roster.pool(node)) == NO_POOL:
            return []
        if not (tally := self._roster.tally(pool)).size:
            return self._memory.emptied.get(pool, [])
        carriers = tally.carriers.copy()
        start_up = self._memory.start_up.get(pool, ())
        for member, newcomer in self._newcomers_in(pool):
            for taint in newcomer.on_trial:
                if taint in start_up:
                    carriers[taint] -= 1
            # A pool that has gone without a taint for days is no longer expected to have it.
            if node.created - member.created < _LONGEST_UPGRADE_SECONDS:
                for taint in newcomer.expected + newcomer.lost:
                    carriers[taint] += 1
        return sorted(
            taint
            for taint, carrier_count in carriers.items()
            if self._is_the_pools_own(pool, taint, carrier_count) and is_lasting(self._cluster, taint)
        )

    def _is_the_pools_own(self, pool: str, taint: Taint, carriers: int) -> bool:
        size = self._roster.tally(pool).size
        if not is_most_of_pool(carriers, size):
            return False
        # An even split says nothing while the taint is being edited, or may be a start-up taint.
        is_even_split = is_most_of_pool(size - carriers, size)
        is_in_doubt = taint in self._memory.mid_edit.get(pool, ()) or self._count_on_trial(pool, taint) > 0
        return not (is_even_split and is_in_doubt)

    def _count_on_trial(self, pool: str, taint: Taint) -> int:
        return sum(1 for _, newcomer in self._newcomers_in(pool) if taint in newcomer.on_trial)

    def _meant_for_new_nodes(self, pool: str, usual: list[Taint]) -> list[Taint]:
        return [taint for taint in usual if not self._is_for_retiring(pool, taint)]

    def _is_for_retiring(self, pool: str, taint: Taint) -> bool:
        """It was put on running nodes, and only keeps pods off them: their replacements are meant to lack it."""
        if not has_no_known_purpose(self._cluster, taint):
            return False
        if not self._applied(pool, taint) and came_after_the_pods(self._cluster, pool, taint):
            self._note_applied(pool, taint)
        applied = self._applied(pool, taint)
        if not applied:
            return False
        # One that has stood for longer than an upgrade takes was put there to stay.
        return speaks_of_retiring(taint) or self._now - applied.at < _LONGEST_UPGRADE_SECONDS

    def _applied(self, pool: str, taint: Taint) -> Applied | None:
        return next((each for each in self._memory.applied.get(pool, ()) if each.taint == taint), None)

    def _note_applied(self, pool: str, taint: Taint) -> None:
        others = [each for each in self._memory.applied.get(pool, ()) if each.taint != taint]
        self._memory.applied[pool] = [*others, Applied(taint, self._now)][-_MOST_NOTED_FOR_A_POOL:]

    def _left(self, node: Node, expected: list[Taint]) -> None:
        memory = self._memory
        pool = self._roster.pool(node)
        self._roster.remove(node)
        newcomer = memory.newcomers.pop(node.name, Newcomer())
        if pool != NO_POOL and not self._roster.tally(pool).size:
            memory.emptied[pool] = [taint for taint in expected if taint not in newcomer.on_trial]
            memory.applied.pop(pool, None)
            if memory.emptied[pool]:
                memory.vanished[pool] = Vanished(self._now, machine_of(node), memory.emptied[pool])
        proven = [taint for taint in (*node.taints, *newcomer.expected) if taint not in newcomer.on_trial]
        if lasting := [taint for taint in proven if is_lasting(self._cluster, taint)]:
            memory.departed[node.name] = Departed(pool, lasting)
        if len(memory.departed) > _MOST_DEPARTED_REMEMBERED:
            del memory.departed[next(iter(memory.departed))]

    def _joined(self, node: Node, usual: list[Taint], expected: list[Taint]) -> Iterator[TaintDifference]:
        memory = self._memory
        pool = self._roster.pool(node)
        namesake = memory.departed.pop(node.name, Departed(pool, []))
        # Where nodes are named after their addresses, names come back in other pools.
        inherited = namesake.taints if pool == namesake.pool or NO_POOL in (pool, namesake.pool) else []
        born_with = self._start_up_taints(node)
        on_trial = [taint for taint in node.taints if taint not in inherited and self._may_be_for_start_up(pool, taint)]
        self._enter(pool)
        self._roster.add(node)
        memory.newcomers[node.name] = Newcomer(
            expected=_merged(inherited, expected),
            born_with=born_with,
            is_starting=True,
            on_trial=on_trial,
            trial_ends=self._now + LONGEST_START_UP_SECONDS,
        )
        if pool in memory.applied:
            memory.applied[pool] = [each for each in memory.applied[pool] if each.taint not in node.taints]
        unusual = _without(node.taints, inherited, usual, born_with)
        known_for_start_up = memory.start_up.get(pool, ())
        memory.newcomers[node.name].held_back = [taint for taint in unusual if taint in known_for_start_up]
        yield from (TaintDifference(node, "added", taint) for taint in _without(unusual, known_for_start_up))

    def _enter(self, pool: str) -> None:
        """Call it just before a node is counted in the pool."""
        memory = self._memory
        if pool != NO_POOL and not self._roster.tally(pool).size and pool not in memory.emptied:
            memory.new_pools[pool] = self._now
        memory.emptied.pop(pool, None)
        memory.vanished.pop(pool, None)

    def _may_be_for_start_up(self, pool: str, taint: Taint) -> bool:
        """Not where most of the pool's nodes have kept it."""
        if not has_no_known_purpose(self._cluster, taint) or taint in self._memory.emptied.get(pool, ()):
            return False
        tally = self._roster.tally(pool)
        on_trial = self._count_on_trial(pool, taint)
        keepers = tally.carriers[taint] - on_trial
        return keepers <= 0 or not is_most_of_pool(keepers, tally.size - on_trial)

    def is_any_trial_over(self, now: float) -> bool:
        return any(newcomer.is_trial_over(now) for newcomer in self._memory.newcomers.values())

    def _end_trials(self) -> Iterator[TaintDifference]:
        """What was taken for a start-up taint and is still there is news after all."""
        for name, newcomer in list(self._memory.newcomers.items()):
            if not newcomer.is_trial_over(self._now):
                continue
            joined_at = newcomer.trial_ends - LONGEST_START_UP_SECONDS
            for taint in newcomer.held_back:
                yield TaintDifference(self.nodes[name], "added", taint, since=joined_at)
            newcomer.on_trial = []
            newcomer.held_back = []
            self._forget_if_settled(name)

    def _replaced_pools(self) -> Iterator[TaintDifference]:
        for node, taints in missed_by_successors(self._memory, self.nodes.values(), self._roster.pool):
            newcomer = self._memory.newcomers.setdefault(node.name, Newcomer())
            newcomer.expected += _without(taints, newcomer.expected, newcomer.lost)
            yield from self._settle(node)

    def _start_up_taints(self, node: Node) -> list[Taint]:
        return [
            taint
            for taint in node.taints
            if catalogue_entry(self._cluster, taint).from_start or taint.key in _START_UP_KEYS
        ]

    def _edited(self, old: Node, new: Node) -> Iterator[TaintDifference]:
        newcomer = self._memory.newcomers.get(new.name, Newcomer())
        pool = self._roster.pool(new)
        if newcomer.is_starting:
            self._follow_start_up(old, new, newcomer)
        started = self._pass_trials(new, newcomer)
        removed = _without(old.taints, new.taints, newcomer.born_with, started)
        added = _without(new.taints, old.taints, newcomer.expected, newcomer.born_with)
        for taint in added:
            if taint not in newcomer.lost and self._is_new_to(pool, taint):
                self._note_applied(pool, taint)
        self._roster.update(old, new)
        self._note_edits(pool, removed + added)
        if removed or started:
            self._stop_expecting(pool, removed + started)
        yield from paired(new, removed, added)

    def _follow_start_up(self, old: Node, new: Node, newcomer: Newcomer) -> None:
        """Its start-up taints, and the label that names its pool, can come after it has registered."""
        newcomer.born_with = _merged(newcomer.born_with, self._start_up_taints(new))
        pool = self._roster.pool(new)
        if self._roster.pool(old) != pool:
            expected = self._meant_for_new_nodes(pool, self._usual_taints(new))
            newcomer.expected = _merged(newcomer.expected, expected)
            self._enter(pool)

    def _pass_trials(self, node: Node, newcomer: Newcomer) -> list[Taint]:
        """Notes and returns the taints on trial that have gone, and so were start-up taints."""
        keys_left = {taint.key for taint in node.taints}
        started = [taint for taint in newcomer.on_trial if taint.key not in keys_left]
        for taint in started:
            _note(self._memory.start_up, self._roster.pool(node), taint)
            self.withdrawn.append(TaintDifference(node, "added", taint))
        return started

    def _note_edits(self, pool: str, edited: list[Taint]) -> None:
        lasting = [taint for taint in edited if is_lasting(self._cluster, taint)]
        if pool == NO_POOL or not lasting:
            return
        for taint in lasting:
            _note(self._memory.mid_edit, pool, taint)
        self._forget_finished_edits(pool)

    def _forget_finished_edits(self, pool: str) -> None:
        """An edit is over once all of the pool's nodes agree."""
        tally = self._roster.tally(pool)
        edited = self._memory.mid_edit.pop(pool, [])
        if unfinished := [taint for taint in edited if 0 < tally.carriers[taint] < tally.size]:
            self._memory.mid_edit[pool] = unfinished

    def _is_new_to(self, pool: str, taint: Taint) -> bool:
        if pool == NO_POOL or catalogue_entry(self._cluster, taint).key:
            return False
        return not self._is_carried_in(pool, taint)

    def _is_carried_in(self, pool: str, taint: Taint) -> bool:
        return self._roster.tally(pool).carriers[taint] > 0

    def _stop_expecting(self, pool: str, removed: list[Taint]) -> None:
        """Someone took these off on purpose."""
        for _, newcomer in self._newcomers_in(pool):
            if not (newcomer.lost or newcomer.expected):
                continue
            newcomer.lost = [taint for taint in newcomer.lost if taint not in removed]
            newcomer.expected = [
                taint for taint in newcomer.expected if taint not in removed or self._is_carried_in(pool, taint)
            ]
        if applied := self._memory.applied.get(pool):
            self._memory.applied[pool] = [each for each in applied if self._is_carried_in(pool, each.taint)]

    def _settle(self, node: Node) -> Iterator[TaintDifference]:
        """Closes what is no longer open about a newcomer. What it lacks once it is Ready is lost."""
        if not (newcomer := self._memory.newcomers.get(node.name)):
            return
        newcomer.born_with = [taint for taint in newcomer.born_with if taint in node.taints]
        newcomer.on_trial = [taint for taint in newcomer.on_trial if taint in node.taints]
        newcomer.held_back = [taint for taint in newcomer.held_back if taint in node.taints]
        newcomer.lost = [taint for taint in newcomer.lost if taint not in node.taints]
        newcomer.expected = [taint for taint in newcomer.expected if taint not in node.taints]
        if node.ready and not has_unreadable_taints(node):
            yield from (TaintDifference(node, "lost", taint) for taint in newcomer.expected)
            newcomer.lost += newcomer.expected
            newcomer.expected = []
            newcomer.is_starting = False
        self._forget_if_settled(node.name)

    def _forget_if_settled(self, name: str) -> None:
        newcomer = self._memory.newcomers[name]
        if newcomer == Newcomer(trial_ends=newcomer.trial_ends):
            del self._memory.newcomers[name]


def _note(by_pool: dict[str, list[Taint]], pool: str, taint: Taint) -> None:
    others = [noted for noted in by_pool.get(pool, ()) if noted != taint]
    by_pool[pool] = [*others, taint][-_MOST_NOTED_FOR_A_POOL:]


def _merged(first: list[Taint], second: list[Taint]) -> list[Taint]:
    return list(dict.fromkeys(first + second))


def _without(taints: Iterable[Taint], *unwanted: Iterable[Taint]) -> list[Taint]:
    left_out = set[Taint]().union(*unwanted)
    return [taint for taint in taints if taint not in left_out]


def paired(node: Node, removed: list[Taint], added: list[Taint]) -> Iterator[TaintDifference]:
    """A removed and an added taint with one key are one change. Those that share an effect are paired first."""
    for is_successor in (_same_key_and_effect, _same_key):
        for taint in list(added):
            if previous := next((old for old in removed if is_successor(old, taint)), None):
                removed.remove(previous)
                added.remove(taint)
                yield TaintDifference(node, "changed", taint, previous)
    yield from (TaintDifference(node, "removed", taint) for taint in removed)
    yield from (TaintDifference(node, "added", taint) for taint in added)


def _same_key(old: Taint, new: Taint) -> bool:
    return old.key == new.key


def _same_key_and_effect(old: Taint, new: Taint) -> bool:
    return old.key == new.key and old.effect == new.effect
