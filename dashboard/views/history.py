"""The history's page, its CSV, and the page of one entry."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.db.models import Max, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils import timezone
from msgspec import Struct
from msgspec.structs import astuple

from dashboard.services import parameters
from dashboard.services.choices import check_choice, check_filters, check_range
from dashboard.services.exports import csv_download
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.services.times import INSTANT
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.common import wants
from dashboard.views.entries import changes_of, consequences_of, entries
from dashboard.views.forms import RANGES, ActionForm, HistoryCsvForm, HistoryPageForm, RangeForm
from dashboard.views.timeline import timeline
from scheduling.engine.errors import InputError
from scheduling.engine.model.taints import EFFECTS
from scheduling.models import Action, Consequence
from scheduling.store.history import queries as stored_history
from scheduling.store.history.descriptions import describe
from scheduling.store.history.queries import Filters
from scheduling.store.history.records import ChangeRecord, DeviceChangeRecord, Harm
from scheduling.store.snapshots.states import oldest_time

_ENTRIES_IN_A_PAGE = 30
_SHORTEST_TIMELINE = timedelta(minutes=5)
_LONGEST_TIMELINE = RANGES["7d"]  # unless a range is asked for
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


def _end(scoped: ScopedCluster) -> datetime:
    if scoped.at:
        return scoped.at
    return timezone.now() if scoped.is_live else scoped.taken_at


def _filters(request: HttpRequest, scoped: ScopedCluster) -> Filters:
    times = RangeForm.read(request.GET)
    since = times["since"]
    until = times["until"] or scoped.at
    if not since and times["range"]:
        since = (until or _end(scoped)) - RANGES[times["range"]]
    check_range(since, until)
    return parameters.read(parameters.HistoryParameters, request.GET.dict()).filters(since, until)


@cluster_page
def history(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    filters = _filters(request, scoped)
    context = {"filters": filters, "ranges": RANGES, "effects": EFFECTS, "changes": stored_history.CHANGES}
    page = HistoryPageForm.read(request.GET)["page"]
    offset = (page - 1) * _ENTRIES_IN_A_PAGE
    # One more than a page tells whether there are older ones, without counting a million rows.
    actions = list(stored_history.actions(scoped.stored, filters)[offset : offset + _ENTRIES_IN_A_PAGE + 1])
    if not actions:
        try:
            check_filters(scoped.stored, filters)
        except InputError as error:
            return render_page(request, scoped, "history/page.html", context | {"mistake": error}, status=400)
    end = filters.until or _end(scoped)
    began = stored_history.began(scoped.stored) or end
    usual_start = max(end - _LONGEST_TIMELINE, min(began, end - _SHORTEST_TIMELINE))
    context |= {
        "timeline": timeline(scoped.stored, filters, began, filters.since or usual_start, end),
        "entries": entries(scoped, actions[:_ENTRIES_IN_A_PAGE], filters),
        "place": filters,
        "began": began,
        "starts_unwatched": min(filters.since or began, end) < began,
        "newer": page - 1,
        "older": page + 1 if len(actions) > _ENTRIES_IN_A_PAGE else 0,
    }
    return render_page(request, scoped, "history/page.html", context)


@cluster_page
def history_csv(request: HttpRequest, scoped: ScopedCluster) -> StreamingHttpResponse:
    filters = _filters(request, scoped)
    chosen_list = HistoryCsvForm.read(request.GET)["list"]
    changes = stored_history.changes(scoped.stored, filters)
    device_changes = stored_history.device_changes(scoped.stored, filters)
    if not (changes.exists() or device_changes.exists()):
        check_filters(scoped.stored, filters)
    if chosen_list == "device_changes":
        rows = _change_rows(DeviceChangeRecord, stored_history.device_records(device_changes))
        return csv_download(f"{scoped.stored.slug}-device-taint-history.csv", rows)
    if chosen_list == "device_consequences":
        consequences = scoped.scope.narrow(stored_history.device_consequences(scoped.stored, filters))
        return csv_download(f"{scoped.stored.slug}-device-taint-consequences.csv", _consequence_rows(consequences))
    if chosen_list == "consequences":
        consequences = scoped.scope.narrow(stored_history.consequences(scoped.stored, filters))
        return csv_download(f"{scoped.stored.slug}-taint-consequences.csv", _consequence_rows(consequences))
    rows = _change_rows(ChangeRecord, stored_history.records(changes))
    return csv_download(f"{scoped.stored.slug}-taint-history.csv", rows)


def _change_rows[Record: Struct](shape: type[Record], records: Iterable[Record]) -> Iterator[Sequence[str]]:
    yield shape.__struct_fields__
    for record in records:
        yield [str(cell or "") for cell in astuple(record)]


def _consequence_rows(consequences: QuerySet[Consequence]) -> Iterator[Sequence[str]]:
    yield (*Harm.__struct_fields__, "node", "workload")
    for row in consequences.iterator():
        cells = (*astuple(stored_history.harm_record(row)), row.node, row.workload)
        yield [str(cell or "") for cell in cells]


@cluster_page
def action_page(request: HttpRequest, scoped: ScopedCluster, pk: int) -> HttpResponse:
    query = ActionForm.read(request.GET)
    action = Action.objects.filter(cluster=scoped.stored, pk=pk).first()
    if not action:
        raise Http404("That change is not in the history: it may be older than the history is kept.")
    place = Filters(node=query["node"], pool=query["pool"])
    if place.location and not _changes(action, place).exists():
        raise InputError("That change was not made on this node or pool.")
    lists = _lists(scoped, action, place)
    chosen = query["list"]
    check_choice("list", chosen, lists)
    if chosen:
        pages = {chosen: Paginator(lists[chosen], _ROWS_IN_A_PAGE).get_page(query["page"])}
    else:
        pages = {name: Paginator(rows, _FIRST_ROWS).page(1) for name, rows in lists.items()}
    [entry] = entries(scoped, [action], place)
    before = action.at - INSTANT
    context = {
        "action": action,
        "description": describe(action),
        "counts": entry.tally,
        "place": place,
        "chosen": chosen,
        "csv_list": "device_consequences" if action.on_devices else "consequences",
        "lists": pages,
        "shifts": _fit_changes(scoped, action),
        "before": before if before >= oldest_time(scoped.stored) else None,
        "settled": stored_history.next_snapshot_time(scoped.stored, action.last_at),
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
