"""The history of every kind as one list: taints' actions, entries and spells, as far as a viewer may see them."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from heapq import nlargest
from typing import Any

from django.db.models import QuerySet
from msgspec.structs import replace

from dashboard.access.scope import Scope
from dashboard.services import subjects
from scheduling.engine.model.objects import Pod
from scheduling.engine.workloads.grouping import workload_key
from scheduling.models import Action, Consequence, Entry, Impact, Spell, StoredCluster
from scheduling.store.history import queries, timeline
from scheduling.store.history.queries import Filters
from scheduling.store.snapshots import states

Happening = Action | Entry | Spell

TAINTS = "taints"
SPELLS = "spells"
# What an address calls each kind of entry.
KIND_OF_ENTRY: dict[str, str] = {
    Entry.Kind.TEMPLATE: "workloads",
    Entry.Kind.LABEL: "labels",
    Entry.Kind.CORDON: "cordons",
    Entry.Kind.UNCORDON: "cordons",
    Entry.Kind.NODES: "nodes",
    Entry.Kind.PREEMPTION: "preemptions",
}
KINDS = (TAINTS, *dict.fromkeys(KIND_OF_ENTRY.values()), SPELLS)

_OF_NODES = (Entry.Kind.LABEL, Entry.Kind.CORDON, Entry.Kind.UNCORDON, Entry.Kind.NODES)
_MOST_IDS = 2000
# A workload's timeline also has the last few changes to nodes before its newest spells began and ended.
_SPELLS_SURROUNDED = 3
_CHANGES_AROUND = 3
_AROUND = timedelta(minutes=10)


def time_of(happening: Happening) -> datetime:
    return happening.start if isinstance(happening, Spell) else happening.at


def workload_named(stored: StoredCluster, scope: Scope, text: str) -> str:
    """Its key. One that has been deleted is still in the history, under its full name."""
    if not text or (scope.sees_key(text) and _is_in_history(stored, text)):
        return text
    cluster = states.newest_state(stored)
    subject = subjects.find_subject(cluster, text, "", "", scope.sees)
    return workload_key(cluster, subject, cluster.shape_of(subject)) if isinstance(subject, Pod) else subject.key


def _is_in_history(stored: StoredCluster, key: str) -> bool:
    tables = (Spell.objects, Entry.objects, Impact.objects, Consequence.objects)
    return any(rows.filter(cluster=stored, workload=key).exists() for rows in tables)


class Chronicle:
    """Each of its lists is newest first. The filters of a taint apply to taints alone."""

    def __init__(
        self, stored: StoredCluster, scope: Scope, filters: Filters, kinds: Collection[str], workload: str = ""
    ) -> None:
        self.stored = stored
        self.scope = scope
        self.filters = filters
        self.kinds = kinds
        self.workload = workload
        self._selection = timeline.Selection((), workload, filters.node, filters.pool, filters.since, filters.until)

    def between(self, since: datetime, until: datetime) -> Chronicle:
        filters = replace(self.filters, since=since, until=until)
        return Chronicle(self.stored, self.scope, filters, self.kinds, self.workload)

    @cached_property
    def actions(self) -> QuerySet[Action]:
        if TAINTS not in self.kinds:
            return Action.objects.none()
        rows = queries.actions(self.stored, self.filters)
        if self.workload:
            own = timeline.actions_about(self.stored, self._selection, self.scope.namespaces)
            if not (ids := self._with_those_around(own, Action.objects.all())):
                return Action.objects.none()
            rows = rows.filter(pk__in=ids)
        return timeline.without_cordons_told_twice(rows) if "cordons" in self.kinds else rows

    @cached_property
    def entries(self) -> list[QuerySet[Entry]]:
        """A list for each kind where that is quicker. Pass their rows through `timeline.redacted`."""
        kinds = [kind for kind, name in KIND_OF_ENTRY.items() if name in self.kinds]
        if not kinds:
            return []
        rows = timeline.entries(self.stored, self._selection, self.scope.namespaces)
        if self.workload:
            ids = self._with_those_around(rows, Entry.objects.filter(kind__in=_OF_NODES))
            rows = Entry.objects.filter(pk__in=ids).order_by("-at", "-pk")
        if self.workload or self.filters.location:
            return [rows.filter(kind__in=kinds)]
        return [part for kind in kinds for part in self._by_index(rows.filter(kind=kind), kind)]

    def _by_index(self, rows: QuerySet[Entry], kind: str) -> list[QuerySet[Entry]]:
        """The same rows, found without reading through those of other namespaces."""
        namespaces = self.scope.namespaces
        if namespaces is None or kind in _OF_NODES:
            return [rows]
        own = rows.filter(namespace__in=namespaces)
        if kind != Entry.Kind.PREEMPTION:
            return [own]
        victims = self.scope.narrow(Impact.objects.filter(cluster=self.stored, kind=Impact.Kind.PREEMPTED))
        if self.filters.until:
            victims = victims.filter(at__lte=self.filters.until + timeline.LONGEST_ENTRY)
        ids = set(victims.order_by("-at").values_list("entry_id", flat=True)[:_MOST_IDS])
        return [own, rows.filter(pk__in=ids).exclude(namespace__in=namespaces)]

    @cached_property
    def spells(self) -> list[QuerySet[Spell]]:
        """Those that began in the range, and those that reach into it, since each has its own index."""
        if SPELLS not in self.kinds or self.filters.location:
            return []
        since, namespaces = self.filters.since, self.scope.namespaces
        rows = timeline.spells(self.stored, replace(self._selection, since=None), namespaces)
        if not since:
            return [rows]
        ended = rows.filter(start__lt=since, end__gte=since).order_by("end")[:_MOST_IDS]
        unended = timeline.spells(self.stored, timeline.Selection(workload=self.workload), namespaces).filter(end=None)
        ids = [*ended.values_list("pk", flat=True), *unended.order_by().values_list("pk", flat=True)]
        earlier = Spell.objects.filter(pk__in=ids, start__lt=since).order_by("-start", "-pk")
        return [rows.filter(start__gte=since), earlier]

    def _with_those_around(self, own: QuerySet[Any], others: QuerySet[Any]) -> list[int]:
        ids = list(own.values_list("pk", flat=True)[:_MOST_IDS])
        for turn in self._turns:
            near = others.filter(cluster=self.stored, at__range=(turn - _AROUND, turn))
            ids += near.order_by("-at").values_list("pk", flat=True)[:_CHANGES_AROUND]
        return ids

    @cached_property
    def _turns(self) -> list[datetime]:
        """When its newest spells began and ended, within the range."""
        if self.filters.location:
            return []
        spells = timeline.spells(self.stored, self._selection, self.scope.namespaces)[:_SPELLS_SURROUNDED]
        times = [time for pair in spells.values_list("start", "end") for time in pair if time]
        since, until = self.filters.since, self.filters.until
        return [time for time in times if (since or time) <= time <= (until or time)]

    def newest(self, most: int, offset: int = 0) -> list[Happening]:
        sources: list[QuerySet[Any]] = [self.actions, *self.entries, *self.spells]
        if len(sources) == 1:
            return list(self.actions[offset : offset + most])
        page = nlargest(offset + most, _keys(sources, offset + most))[offset:]
        rows = {}
        for position, source in enumerate(sources):
            if ids := [pk for _, among, pk in page if among == position]:
                rows[position] = self._loaded(source, ids)
        # Retention may have taken a row in between.
        return [rows[position][pk] for _, position, pk in page if pk in rows[position]]

    def _loaded(self, source: QuerySet[Any], ids: list[int]) -> dict[int, Any]:
        if source.model is Spell:
            return Spell.objects.select_related("starting_entry", "starting_action").in_bulk(ids)
        rows: dict[int, Any] = source.model.objects.in_bulk(ids)
        if source.model is Entry:
            timeline.redacted(rows.values(), self.scope.namespaces)
        return rows


def _keys(sources: list[QuerySet[Any]], most: int) -> Iterator[tuple[datetime, int, int]]:
    """Each row's time, its source's position, and its id."""
    for position, source in enumerate(sources):
        # A spell starts at a pod's creation, which is rounded down, and must not come before its cause for that.
        column, lag = ("start", timedelta(seconds=1)) if source.model is Spell else ("at", timedelta())
        for time, pk in source.values_list(column, "pk")[:most]:
            yield time + lag, position, pk
