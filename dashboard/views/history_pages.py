"""The page of one thing in the history: a taint's action, another entry, or a spell."""

from datetime import datetime
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.db.models import Max, QuerySet
from django.http import Http404, HttpRequest, HttpResponse

from dashboard.services.choices import check_choice
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.services.times import INSTANT
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.common import wants
from dashboard.views.entries import changes_of, consequences_of, entries, spell_row
from dashboard.views.forms import ActionForm
from scheduling.engine.errors import InputError
from scheduling.models import Action, Consequence, Impact
from scheduling.store.history import queries as stored_history
from scheduling.store.history import telling, timeline
from scheduling.store.history.descriptions import describe
from scheduling.store.history.queries import Filters
from scheduling.store.snapshots.states import oldest_time

_NOT_KEPT = "That is not in the history: it may be older than the history is kept."
# An entry shows the start of each of its lists, and pages through one that is chosen.
_FIRST_ROWS = 60
_ROWS_IN_A_PAGE = 200


class FitChange(NamedTuple):
    """How many nodes a workload fitted before an action, and after it."""

    workload: str
    before: int
    after: int

    def share_kept(self) -> float:
        return min(self.before, self.after) / max(self.before, self.after)


@cluster_page
def action_page(request: HttpRequest, scoped: ScopedCluster, pk: int) -> HttpResponse:
    query = ActionForm.read(request.GET)
    action = Action.objects.filter(cluster=scoped.stored, pk=pk).first()
    if not action:
        raise Http404(_NOT_KEPT)
    place = Filters(node=query["node"], pool=query["pool"])
    if place.location and not _changes(action, place).exists():
        raise InputError("That change was not made on this node or pool.")
    [entry] = entries(scoped, [action], place)
    context = {
        "action": action,
        "description": describe(action),
        "counts": entry.tally,
        "place": place,
        "chosen": query["list"],
        "own_url": scoped.url("action", pk, **place.location),
        "csv_list": "device_consequences" if action.on_devices else "consequences",
        "lists": _pages(_lists(scoped, action, place), query),
        "shifts": _fit_changes(scoped, action),
        **_snapshots_around(scoped, action.at, action.last_at),
    }
    template = "history/details.html" if wants(request, f"action-{pk}") else "history/action.html"
    return render_page(request, scoped, template, context)


def _fit_changes(scoped: ScopedCluster, action: Action) -> list[FitChange]:
    """The greatest first. A change to or from no node is among the stranded or the unblocked."""
    changes = [
        FitChange(key, before, after)
        for key, (before, after) in action.shifts.items()
        if before and after and scoped.scope.sees_key(key)
    ]
    return sorted(changes, key=FitChange.share_kept)


def _lists(scoped: ScopedCluster, action: Action, place: Filters) -> dict[str, QuerySet[Any, Any]]:
    consequences = consequences_of(scoped, [action], place)
    pods = consequences.filter(kind=Consequence.Kind.EVICTED).order_by("pk")
    workloads = consequences.values("workload").annotate(nodes=Max("fitted")).order_by("workload")
    return {
        "evicted": pods.filter(confirmed=True),
        "gone": pods.filter(confirmed=False),
        "stranded": workloads.filter(kind=Consequence.Kind.STRANDED),
        "unblocked": workloads.filter(kind=Consequence.Kind.UNBLOCKED),
        "changes": _changes(action, place).order_by("pk"),
    }


def _changes(action: Action, place: Filters) -> QuerySet[Any]:
    return action.device_changes.filter(**place.location) if action.on_devices else changes_of([action], place)


@cluster_page
def entry_page(request: HttpRequest, scoped: ScopedCluster, pk: int) -> HttpResponse:
    query = ActionForm.read(request.GET)
    entry = timeline.find_entry(scoped.stored, pk, scoped.scope.namespaces)
    if not entry:
        raise Http404(_NOT_KEPT)
    impacts = scoped.scope.narrow(entry.impacts.order_by("pk"))
    lists: dict[str, QuerySet[Any, Any]] = {kind: impacts.filter(kind=kind) for kind in Impact.Kind.values}
    if entry.kind != entry.Kind.PREEMPTION:
        # A preemption's victims say where they ran, and the viewer may not be meant to count the others.
        lists["changes"] = entry.changes.order_by("pk")
    context = {
        "entry": entry,
        "description": telling.entry_sentence(entry),
        "chosen": query["list"],
        "lists": _pages(lists, query),
        "own_url": scoped.url("entry", pk),
        **_snapshots_around(scoped, entry.at, entry.last_at),
    }
    template = "history/entry_details.html" if wants(request, f"entry-{pk}") else "history/entry.html"
    return render_page(request, scoped, template, context)


@cluster_page
def spell_page(request: HttpRequest, scoped: ScopedCluster, pk: int) -> HttpResponse:
    spell = timeline.spells(scoped.stored, timeline.Selection(), scoped.scope.namespaces).filter(pk=pk).first()
    if not spell:
        raise Http404(_NOT_KEPT)
    seen_at = stored_history.next_snapshot_time(scoped.stored, spell.start)
    is_kept = seen_at is not None and (spell.end is None or seen_at < spell.end)
    context = {"row": spell_row(scoped, spell), "spell": spell, "seen_at": seen_at if is_kept else None}
    template = "history/spell_details.html" if wants(request, f"spell-{pk}") else "history/spell.html"
    return render_page(request, scoped, template, context)


def _pages(lists: dict[str, QuerySet[Any, Any]], query: dict[str, Any]) -> dict[str, Page[Any]]:
    chosen = query["list"]
    check_choice("list", chosen, lists)
    if chosen:
        return {chosen: Paginator(lists[chosen], _ROWS_IN_A_PAGE).get_page(query["page"])}
    return {name: Paginator(rows, _FIRST_ROWS).page(1) for name, rows in lists.items()}


def _snapshots_around(scoped: ScopedCluster, at: datetime, last_at: datetime) -> dict[str, datetime | None]:
    before = at - INSTANT
    return {
        "before": before if before >= oldest_time(scoped.stored) else None,
        "settled": stored_history.next_snapshot_time(scoped.stored, last_at),
    }
