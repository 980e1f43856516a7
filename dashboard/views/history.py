"""The history's page, its CSV, and the page of one entry."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Max, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils import timezone
from msgspec.structs import astuple

from dashboard.services.choices import check_choice, check_filters
from dashboard.services.exports import csv_download
from dashboard.services.scoped_cluster import ScopedCluster, cluster_page
from dashboard.services.times import INSTANT, page_time
from dashboard.views.common import wants
from dashboard.views.entries import changes_of, consequences_of
from dashboard.views.entries import entries as entries
from dashboard.views.timeline import timeline
from scheduling.engine.errors import InputError
from scheduling.engine.model.taints import EFFECTS
from scheduling.models import Action, Consequence
from scheduling.store.history import queries as stored_history
from scheduling.store.history.descriptions import describe
from scheduling.store.history.queries import Filters
from scheduling.store.history.records import ChangeRecord, Harm
from scheduling.store.snapshots.states import oldest_time

_RANGES = {"1h": timedelta(hours=1), "24h": timedelta(days=1), "7d": timedelta(days=7), "30d": timedelta(days=30)}
_ENTRIES = 30
# An entry shows the start of each of its lists, and pages through one that is chosen.
_FIRST_ROWS, _ROWS_IN_A_PAGE = 60, 200


def _end(scoped: ScopedCluster) -> datetime:
    return scoped.at or (timezone.now() if scoped.is_live else scoped.taken_at)


def _number(request: HttpRequest, name: str) -> int:
    text = request.GET.get(name, "")
    if text and not (text.isdecimal() and len(text) <= 15):
        raise InputError(f"{name} must be a whole number.")
    return int(text or 0)


def _filters(request: HttpRequest, scoped: ScopedCluster) -> Filters:
    query = request.GET
    since, until = page_time(query, "since", starts_range=True), page_time(query, "until") or scoped.at
    check_choice("range", query.get("range", ""), _RANGES)
    if not since and query.get("range"):
        since = (until or _end(scoped)) - _RANGES[query.get("range", "")]
    node, pool, key, effect, change = (
        query.get(name, "").strip() for name in ("node", "pool", "key", "effect", "change")
    )
    if since and until and since > until:
        raise InputError("The range ends before it starts: swap the two times.")
    return Filters(node, pool, key, effect, change, since, until, _number(request, "action"))


@cluster_page
def history(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    filters = _filters(request, scoped)
    context = {"filters": filters, "ranges": _RANGES, "effects": EFFECTS, "changes": stored_history.CHANGES}
    number = request.GET.get("page", "")
    page = max(1, int(number[:6])) if number.isdecimal() else 1
    # One more than a page tells whether there are older ones, without counting a million rows.
    found = list(stored_history.actions(scoped.stored, filters)[(page - 1) * _ENTRIES : page * _ENTRIES + 1])
    if not found:
        try:
            check_filters(scoped.stored, filters)
        except InputError as error:
            return scoped.render(request, "history/page.html", context | {"mistake": error}, status=400)
    end = filters.until or _end(scoped)
    began = stored_history.began(scoped.stored) or end
    start = filters.since or max(end - _RANGES["7d"], min(began, end - timedelta(minutes=5)))
    context |= {
        "timeline": timeline(scoped.stored, filters, began, start, end),
        "entries": entries(scoped, found[:_ENTRIES], filters),
        "place": filters,
        "began": began,
        "starts_unwatched": min(filters.since or began, end) < began,
        "newer": page - 1,
        "older": page + 1 if len(found) > _ENTRIES else 0,
    }
    return scoped.render(request, "history/page.html", context)


@cluster_page
def history_csv(request: HttpRequest, scoped: ScopedCluster) -> StreamingHttpResponse:
    filters, wanted = _filters(request, scoped), request.GET.get("list", "")
    check_choice("list", wanted, ("changes", "consequences"))
    changes = stored_history.changes(scoped.stored, filters)
    if not changes.exists():
        check_filters(scoped.stored, filters)
    if wanted == "consequences":
        consequences = scoped.scope.narrow(stored_history.consequences(scoped.stored, filters))
        return csv_download(f"{scoped.stored.slug}-taint-consequences.csv", _consequence_rows(consequences))
    return csv_download(f"{scoped.stored.slug}-taint-history.csv", _change_rows(stored_history.records(changes)))


def _change_rows(records: Iterable[ChangeRecord]) -> Iterator[Sequence[str]]:
    yield ChangeRecord.__struct_fields__
    for record in records:
        yield [str(cell or "") for cell in astuple(record)]


def _consequence_rows(consequences: QuerySet[Consequence]) -> Iterator[Sequence[str]]:
    yield (*Harm.__struct_fields__, "node", "workload")
    for each in consequences.iterator():
        cells = (*astuple(stored_history.harm_record(each)), each.node, each.workload)
        yield [str(cell or "") for cell in cells]


@cluster_page
def action(request: HttpRequest, scoped: ScopedCluster, pk: int) -> HttpResponse:
    if not (found := Action.objects.filter(cluster=scoped.stored, pk=pk).first()):
        raise Http404("That change is not in the history: it may be older than the history is kept.")
    place = Filters(node=request.GET.get("node", ""), pool=request.GET.get("pool", ""))
    if place.location and not changes_of([found], place).exists():
        raise InputError("That change was not made on this node or pool.")
    lists, chosen = _lists(scoped, found, place), request.GET.get("list", "")
    check_choice("list", chosen, lists)
    if chosen:
        pages = {chosen: Paginator(lists[chosen], _ROWS_IN_A_PAGE).get_page(request.GET.get("page"))}
    else:
        pages = {name: Paginator(rows, _FIRST_ROWS).page(1) for name, rows in lists.items()}
    shifts = [(key, *counts) for key, counts in found.shifts.items() if scoped.scope.sees_key(key) and all(counts)]
    before = found.at - INSTANT
    context = {
        "action": found,
        "description": describe(found),
        "counts": entries(scoped, [found], place)[0][1],
        "place": place,
        "chosen": chosen,
        "lists": pages,
        "shifts": sorted(shifts, key=lambda shift: min(shift[1:]) / max(shift[1:])),
        "before": before if before >= oldest_time(scoped.stored) else None,
        "settled": stored_history.next_snapshot_time(scoped.stored, found.last_at),
    }
    return scoped.render(
        request, "history/details.html" if wants(request, f"action-{pk}") else "history/action.html", context
    )


def _lists(scoped: ScopedCluster, found: Action, place: Filters) -> dict[str, QuerySet[Any, Any]]:
    consequences = consequences_of(scoped, [found], place)
    pods = consequences.filter(kind=Consequence.Kind.EVICTED).order_by("pk")
    workloads = consequences.values("workload").annotate(nodes=Max("fitted")).order_by("workload")
    return {
        "evicted": pods.filter(confirmed=True),
        "gone": pods.filter(confirmed=False),
        "stranded": workloads.filter(kind=Consequence.Kind.STRANDED),
        "unblocked": workloads.filter(kind=Consequence.Kind.UNBLOCKED),
        "changes": changes_of([found], place).order_by("pk"),
    }
