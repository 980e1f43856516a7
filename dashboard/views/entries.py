"""The history's entries as lists show them: each change or spell, and what it did that the viewer may see."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Max, QuerySet
from msgspec import Struct

from dashboard.services.chronicle import Happening
from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine.model.taints import Taint
from scheduling.models import Action, Consequence, DeviceTaintChange, Entry, Impact, Spell, TaintChange
from scheduling.store.history import entry_descriptions, queries, telling
from scheduling.store.history.queries import Filters
from scheduling.store.history.records import SpellRecord
from scheduling.store.snapshots import states


class Flapping(Struct):
    fewest: int  # flips on one node
    most: int
    nodes: int
    carriers: int  # how many of those nodes have the taint in the snapshot shown
    last_at: datetime


class Tally(Struct):
    evicted: int = 0  # pods
    gone: int = 0  # pods that were only found to be gone
    stranded: int = 0  # workloads
    unblocked: int = 0
    flapping: Flapping | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.evicted or self.gone or self.stranded or self.unblocked)


class ActionRow(NamedTuple):
    action: Action
    tally: Tally


class EntryRow(Struct):
    entry: Entry
    counts: dict[str, int]  # by kind of impact

    @property
    def clause(self) -> str:
        return entry_descriptions.describe(self.entry)


class SpellRow(Struct):
    spell: Spell
    record: SpellRecord

    @property
    def length(self) -> str:
        return telling.length_of(self.spell)


def rows_of(
    scoped: ScopedCluster, happenings: list[Happening], place: Filters = queries.EVERYTHING, workload: str = ""
) -> list[ActionRow | EntryRow | SpellRow]:
    """With a workload, only what they did to that is counted."""
    actions = [each for each in happenings if isinstance(each, Action)]
    rows: dict[Happening, ActionRow | EntryRow | SpellRow] = {}
    rows.update((row.action, row) for row in entries(scoped, actions, place, workload))
    others = [each for each in happenings if isinstance(each, Entry)]
    rows.update((row.entry, row) for row in entry_rows(scoped, others, workload))
    rows.update((each, spell_row(scoped, each)) for each in happenings if isinstance(each, Spell))
    return [rows[each] for each in happenings]


def entry_rows(scoped: ScopedCluster, listed: list[Entry], workload: str = "") -> list[EntryRow]:
    impacts = scoped.scope.narrow(Impact.objects.filter(entry__in=listed))
    if workload:
        impacts = impacts.filter(workload=workload)
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    for entry_id, kind, number in impacts.values_list("entry_id", "kind").order_by().annotate(Count("pk")):
        counts[entry_id][kind] = number
    return [EntryRow(entry, counts[entry.pk]) for entry in listed]


def spell_row(scoped: ScopedCluster, spell: Spell) -> SpellRow:
    return SpellRow(spell, telling.spell_record(spell, scoped.scope.namespaces))


def changes_of(actions: list[Action], place: Filters) -> QuerySet[TaintChange]:
    """Only those on the place's node or pool, if it has one."""
    return TaintChange.objects.filter(action__in=actions, **place.location)


def consequences_of(scoped: ScopedCluster, actions: list[Action], place: Filters) -> QuerySet[Consequence]:
    rows = scoped.scope.narrow(Consequence.objects.filter(action__in=actions))
    if not place.location:
        return rows
    on_devices = DeviceTaintChange.objects.filter(action__in=actions, **place.location)
    return queries.on_nodes_of(rows, changes_of(actions, place)) | queries.on_nodes_of(rows, on_devices)


def entries(
    scoped: ScopedCluster, actions: Iterable[Action], place: Filters = queries.EVERYTHING, workload: str = ""
) -> list[ActionRow]:
    listed = list(actions)
    tallies = {action.pk: Tally() for action in listed}
    consequences = consequences_of(scoped, listed, place)
    if workload:
        consequences = consequences.filter(workload=workload)
    groups = consequences.values_list("action_id", "kind", "confirmed").order_by()
    for action_id, kind, confirmed, pods, workloads in groups.annotate(Count("pk"), Count("workload", distinct=True)):
        tally = tallies[action_id]
        if kind == Consequence.Kind.STRANDED:
            tally.stranded = workloads
        elif kind == Consequence.Kind.UNBLOCKED:
            tally.unblocked = workloads
        elif confirmed:
            tally.evicted = pods
        else:
            tally.gone = pods
    if flapping := [action for action in listed if action.change == Action.FLAPPING]:
        for action_id, flaps in _flapping(scoped, flapping, place).items():
            tallies[action_id].flapping = flaps
    return [ActionRow(action, tallies[action.pk]) for action in listed]


def _flapping(scoped: ScopedCluster, actions: list[Action], place: Filters) -> dict[int, Flapping]:
    changes = changes_of(actions, place)
    flips: dict[int, dict[str, int]] = defaultdict(dict)
    latest: dict[int, datetime] = {}
    for action_id, node, number, at in changes.values_list("action_id", "node").annotate(Count("pk"), Max("at")):
        flips[action_id][node] = number
        latest[action_id] = max(at, latest.get(action_id, at))
    carriers = _carriers(scoped, changes)
    by_action = {}
    for action in actions:
        if flips_by_node := flips.get(action.pk):
            by_action[action.pk] = Flapping(
                fewest=min(flips_by_node.values()),
                most=max(flips_by_node.values()),
                nodes=len(flips_by_node),
                carriers=len(carriers[Taint.from_text(action.taint)].intersection(flips_by_node)),
                last_at=latest[action.pk],
            )
    return by_action


def _carriers(scoped: ScopedCluster, changes: QuerySet[TaintChange]) -> dict[Taint, set[str]]:
    """Which of the changes' nodes have each of their taints in the snapshot shown."""
    # By the changes' own text, since an action leaves out a value that is a timestamp.
    spans = states.spans_at(scoped.stored, scoped.taken_at)
    spans = spans.filter(node__in=changes.values("node"), taint__in=changes.values("taint"))
    carriers: dict[Taint, set[str]] = defaultdict(set)
    for node, text in spans.values_list("node", "taint"):
        taint = Taint.from_text(text)
        carriers[taint].add(node)
        carriers[Taint(taint.key, "", taint.effect)].add(node)
    return carriers
