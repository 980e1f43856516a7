"""Reading entries and spells, beside the taints' actions.

`namespaces` is what the viewer may see, and None is all. Whatever is returned here is safe to show them, but a row's
relations are not: get an entry's impacts from `impacts_of`, and a spell's cause from `cause_of`.
"""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.fields.json import KT
from msgspec import Struct

from scheduling.engine.diagnosis.document import Cause, with_pod_names
from scheduling.engine.history.steering import TolerationDifference
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.taints import CORDON
from scheduling.models import Action, Consequence, Entry, Impact, NodeChange, Spell, StoredCluster

Namespaces = Collection[str] | None
LONGEST_ENTRY = timedelta(hours=6)
_END_OF_TIME = datetime(9000, 1, 1, tzinfo=UTC)
# A page of entries for a node, a pool or a workload is looked for among this many of its newest rows.
_ROWS_SEARCHED = 10_000
# A controller adds the cordon's taint within this, as seen by a poll.
_TAINT_FOLLOWS_WITHIN = timedelta(minutes=2)


class Selection(Struct, frozen=True):
    kinds: tuple[str, ...] = ()  # of `Entry.Kind`; none means all
    workload: str = ""  # its own changes, and those that hurt or helped it
    node: str = ""
    pool: str = ""
    since: datetime | None = None
    until: datetime | None = None


def entries(stored: StoredCluster, selection: Selection, namespaces: Namespaces) -> QuerySet[Entry]:
    """Newest first. Slice it, and pass the page through `redacted`."""
    rows = _visible(Entry.objects.filter(cluster=stored), namespaces)
    if selection.kinds:
        rows = rows.filter(kind__in=selection.kinds)
    if selection.since:
        # As one condition, or SQLite passes over the index by kind.
        times = selection.since - LONGEST_ENTRY, selection.until or _END_OF_TIME
        rows = rows.filter(last_at__gte=selection.since, at__range=times)
    elif selection.until:
        rows = rows.filter(at__lte=selection.until)
    if selection.workload:
        rows = rows.filter(pk__in=_ids_about(stored, selection)) if _sees(namespaces, selection) else rows.none()
    if location := {name: value for name, value in (("node", selection.node), ("pool", selection.pool)) if value}:
        changes = _newest(NodeChange.objects.filter(cluster=stored, **location), selection)
        rows = rows.filter(pk__in=changes.values("entry_id"))
    return rows.order_by("-at", "-pk")


def _sees(namespaces: Namespaces, selection: Selection) -> bool:
    return namespaces is None or WorkloadRef.parse(selection.workload).namespace in namespaces


def _visible(rows: QuerySet[Entry], namespaces: Namespaces) -> QuerySet[Entry]:
    """Nodes are everyone's. A preemption is shown to either side."""
    if namespaces is None:
        return rows
    has_own_victim = Exists(Impact.objects.filter(entry=OuterRef("pk"), namespace__in=namespaces))
    of_nodes = ~Q(kind__in=(Entry.Kind.TEMPLATE, Entry.Kind.PREEMPTION))
    return rows.filter(of_nodes | Q(namespace__in=namespaces) | Q(has_own_victim, kind=Entry.Kind.PREEMPTION))


def _newest[M: (Entry, Impact, NodeChange, Consequence)](rows: QuerySet[M], selection: Selection) -> QuerySet[M]:
    if selection.since:
        rows = rows.filter(at__gte=selection.since - (LONGEST_ENTRY if rows.model is Entry else timedelta()))
    if selection.until:
        rows = rows.filter(at__lte=selection.until)
    return rows.order_by("-at")[:_ROWS_SEARCHED]


def _ids_about(stored: StoredCluster, selection: Selection) -> set[int]:
    """A query for each index, since no database joins them well under an OR."""
    key = selection.workload
    ids: set[int] = set()
    for own in (Q(workload=key), Q(owner=key)):
        ids.update(_newest(Entry.objects.filter(own, cluster=stored), selection).values_list("pk", flat=True))
    impacts = Impact.objects.filter(cluster=stored, workload=key, entry__isnull=False)
    return ids.union(_newest(impacts, selection).values_list("entry_id", flat=True))


def redacted(page: Iterable[Entry], namespaces: Namespaces) -> list[Entry]:
    """Blanks the workload of a preemption from another namespace."""
    rows = list(page)
    for entry in rows:
        if namespaces is not None and entry.namespace not in namespaces:
            entry.namespace = entry.workload = entry.owner = ""
    return rows


def find_entry(stored: StoredCluster, pk: int, namespaces: Namespaces) -> Entry | None:
    return next(iter(redacted(entries(stored, Selection(), namespaces).filter(pk=pk), namespaces)), None)


def impacts_of(page: Iterable[Entry], namespaces: Namespaces, most: int = _ROWS_SEARCHED) -> dict[int, list[Impact]]:
    """By entry's id, oldest first. Where there are too many, it is the displaced pods that are left out."""
    by_id = {entry.pk: entry for entry in page}
    rows = Impact.objects.filter(entry__in=by_id).order_by("at", "pk")
    if namespaces is not None:
        rows = rows.filter(namespace__in=namespaces)
    is_displaced = Q(kind=Impact.Kind.DISPLACED)
    by_entry: dict[int, list[Impact]] = {pk: [] for pk in by_id}
    for impact in (*rows.exclude(is_displaced)[:most], *rows.filter(is_displaced)[:most]):
        assert impact.entry_id
        if namespaces is not None and by_id[impact.entry_id].namespace not in namespaces:
            impact.by_pod = ""
        by_entry[impact.entry_id].append(impact)
    return by_entry


def actions_about(stored: StoredCluster, selection: Selection, namespaces: Namespaces) -> QuerySet[Action]:
    """The taint changes that hurt or helped the selected workload, newest first."""
    if not _sees(namespaces, selection):
        return Action.objects.none()
    consequences = _newest(Consequence.objects.filter(cluster=stored, workload=selection.workload), selection)
    return Action.objects.filter(pk__in=consequences.values("action_id")).order_by("-at", "-pk")


def without_cordons_told_twice(actions: QuerySet[Action]) -> QuerySet[Action]:
    """For a list that has cordons' entries too: leaves out the taint that a controller adds to mark a cordon."""
    for change, kind in (("added", "cordoned"), ("removed", "uncordoned")):
        told = NodeChange.objects.filter(
            cluster=OuterRef("cluster"),
            node=OuterRef("first_node"),
            change=kind,
            at__gte=OuterRef("at") - _TAINT_FOLLOWS_WITHIN,
            at__lte=OuterRef("at") + _TAINT_FOLLOWS_WITHIN,
        )
        actions = actions.alias(first_node=KT("nodes__0")).exclude(Exists(told), key=CORDON.key, change=change)
    return actions


def toleration_changes(
    stored: StoredCluster, selection: Selection, namespaces: Namespaces
) -> Iterator[tuple[Entry, TolerationDifference]]:
    """Oldest first."""
    templates = entries(stored, selection, namespaces).filter(kind=Entry.Kind.TEMPLATE).reverse()
    return ((entry, difference) for entry in templates.iterator() for difference in entry.change.tolerations)


def standing_impact(stored: StoredCluster, workload: str, at: datetime) -> Impact | None:
    """What had stranded the workload as of then, if it had not fitted since. Its `entry` names no other workload."""
    kinds = (Impact.Kind.STRANDED, Impact.Kind.UNBLOCKED)
    turns = Impact.objects.filter(cluster=stored, workload=workload, at__lte=at, kind__in=kinds)
    latest = turns.select_related("entry").order_by("-at", "-pk").first()
    return latest if latest and latest.entry and latest.kind == Impact.Kind.STRANDED else None


def spells(stored: StoredCluster, selection: Selection, namespaces: Namespaces) -> QuerySet[Spell]:
    """Those that overlap the time range, newest first. Only the workload and the times are selected by."""
    if not stored.taken_at:
        return Spell.objects.none()
    rows = Spell.objects.filter(cluster=stored, counts_from__lte=stored.taken_at)
    if namespaces is not None:
        rows = rows.filter(namespace__in=namespaces)
    if selection.workload:
        rows = rows.filter(workload=selection.workload)
    if selection.since:
        rows = rows.filter(Q(end=None) | Q(end__gte=selection.since))
    if selection.until:
        rows = rows.filter(start__lte=selection.until)
    return rows.order_by("-start", "-pk")


def cause_of(spell: Spell, namespaces: Namespaces) -> Cause:
    cause = msgspec.convert(spell.cause, Cause)
    return with_pod_names(cause, lambda namespace: namespaces is None or namespace in namespaces)
