"""The history's page, its Markdown and its CSV."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils import timezone
from msgspec import Struct
from msgspec.structs import astuple

from dashboard.services import freshness, parameters
from dashboard.services.choices import check_filters, check_range
from dashboard.services.chronicle import KINDS, TAINTS, Chronicle, workload_named
from dashboard.services.exports import csv_download
from dashboard.services.histories import HistoryLists
from dashboard.services.incident import incident_markdown
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.services.times import on_the_clock, with_local_times
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.common import is_fragment
from dashboard.views.entries import rows_of
from dashboard.views.forms import RANGES, ChronicleForm, HistoryCsvForm, HistoryPageForm, RangeForm
from dashboard.views.timeline import Timeline, timeline
from scheduling.engine.errors import InputError
from scheduling.engine.model.taints import EFFECTS
from scheduling.engine.wording import listing
from scheduling.models import Consequence
from scheduling.store.history import queries as stored_history
from scheduling.store.history.queries import Filters
from scheduling.store.history.records import ChangeRecord, DeviceChangeRecord, Harm
from scheduling.store.history.timeline import Selection
from scheduling.store.history.timeline import spells as stored_spells

_ENTRIES_IN_A_PAGE = 30
# A page of several kinds is merged from the top of each.
_LAST_MERGED_PAGE = 100
_SHORTEST_TIMELINE = timedelta(minutes=5)
_BEFORE_A_SPELL = timedelta(minutes=15)
_LONGEST_TIMELINE = RANGES["7d"]  # unless a range is asked for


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


def _chronicle(request: HttpRequest, scoped: ScopedCluster, filters: Filters, usual: tuple[str, ...]) -> Chronicle:
    """`usual` are the kinds where the address names none."""
    query = ChronicleForm.read(request.GET)
    workload = workload_named(scoped.stored, scoped.scope, query["workload"])
    return Chronicle(scoped.stored, scoped.scope, filters, query["kind"] or (KINDS if workload else usual), workload)


def _with_a_range(scoped: ScopedCluster, chronicle: Chronicle) -> tuple[Chronicle, datetime]:
    """With both of its ends filled in, and when the history began."""
    end = chronicle.filters.until or _end(scoped)
    began = stored_history.began(scoped.stored) or end
    start = max(end - _LONGEST_TIMELINE, min(began, end - _SHORTEST_TIMELINE))
    if chronicle.workload and not chronicle.filters.since:
        # A week would squeeze this morning's incident into a line.
        selection = Selection(workload=chronicle.workload, until=end)
        spells = stored_spells(scoped.stored, selection, scoped.scope.namespaces)
        if (latest := spells.values_list("start", flat=True).first()) and latest > start:
            start = max(start, latest - max((end - latest) / 4, _BEFORE_A_SPELL))
    return chronicle.between(chronicle.filters.since or start, end), began


@cluster_page
def history(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    filters = _filters(request, scoped)
    context: dict[str, object] = {"filters": filters, "ranges": RANGES, "all_kinds": KINDS, "effects": EFFECTS}
    context["changes"] = stored_history.CHANGES
    try:
        chronicle = _chronicle(request, scoped, filters, (TAINTS,))
        context |= {"chronicle": chronicle, "ticked_kinds": chronicle.kinds, **_page_of(request, scoped, chronicle)}
    except InputError as error:
        return render_page(request, scoped, "history/page.html", context | {"mistake": error}, status=400)
    drawn, began = _with_a_range(scoped, chronicle)
    context |= {
        "timeline": timeline(scoped, drawn, began),
        "is_of_taints": chronicle.kinds == (TAINTS,) and not chronicle.workload,
        "place": filters,
        "began": began,
        "starts_unwatched": min(filters.since or began, filters.until or began) < began,
    }
    return render_page(request, scoped, "history/page.html", context)


def _page_of(request: HttpRequest, scoped: ScopedCluster, chronicle: Chronicle) -> dict[str, object]:
    page = HistoryPageForm.read(request.GET)["page"]
    if page > _LAST_MERGED_PAGE and chronicle.kinds != (TAINTS,):
        raise InputError("That is too far back to page to: give a time under To.")
    # One more than a page tells whether there are older ones, without counting a million rows.
    happenings = chronicle.newest(_ENTRIES_IN_A_PAGE + 1, (page - 1) * _ENTRIES_IN_A_PAGE)
    if not happenings:
        check_filters(scoped.stored, scoped.scope, chronicle.filters)
    return {
        "entries": rows_of(scoped, happenings[:_ENTRIES_IN_A_PAGE], chronicle.filters, chronicle.workload),
        "newer": page - 1,
        "older": page + 1 if len(happenings) > _ENTRIES_IN_A_PAGE else 0,
    }


def workload_timeline(scoped: ScopedCluster, key: str) -> Timeline | None:
    """For the workload's own page. None where nothing has happened to it lately."""
    end = _end(scoped)
    chronicle = Chronicle(scoped.stored, scoped.scope, Filters(until=end), KINDS, key)
    drawn = timeline(scoped, *_with_a_range(scoped, chronicle))
    return drawn if drawn.other_tracks else None


@cluster_page
def history_markdown(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    """A review wants both sides, so this has every kind unless the address names some."""
    chronicle, began = _with_a_range(scoped, _chronicle(request, scoped, _filters(request, scoped), KINDS))
    if not chronicle.newest(1):
        check_filters(scoped.stored, scoped.scope, chronicle.filters)
    text = incident_markdown(chronicle, list(_left_out(scoped, chronicle.filters, began)))
    if is_fragment(request):
        return render_page(request, scoped, "history/markdown.html", {"markdown": text})
    return HttpResponse(text, "text/markdown; charset=utf-8")


def _left_out(scoped: ScopedCluster, filters: Filters, began: datetime) -> Iterator[str]:
    assert filters.since
    assert filters.until
    if filters.since < began:
        yield f"The history begins at {on_the_clock(began)}: what happened before that is unknown."
    newest = freshness.of_newest(scoped.stored)
    if newest.stale:
        yield with_local_times(freshness.in_words(newest))
    if (waiting := scoped.stored.unprocessed_since) and waiting <= filters.until:
        yield f"From {on_the_clock(waiting)} on, only taint changes are listed: the rest is not worked out yet."
    if not scoped.scope.is_whole:
        yield f"Only the workloads of {listing(sorted(scoped.scope.namespaces or ()), 10)} are covered."


@cluster_page
def history_csv(request: HttpRequest, scoped: ScopedCluster) -> StreamingHttpResponse:
    filters = _filters(request, scoped)
    chosen_list = HistoryCsvForm.read(request.GET)["list"]
    lists = HistoryLists(scoped.stored, scoped.scope, filters, _chronicle(request, scoped, filters, KINDS).workload)
    changes = lists.bearing_on_it(stored_history.changes(scoped.stored, filters))
    device_changes = lists.bearing_on_it(stored_history.device_changes(scoped.stored, filters))
    if not (changes.exists() or device_changes.exists()):
        check_filters(scoped.stored, scoped.scope, filters)
    if chosen_list == "device_changes":
        rows = _change_rows(DeviceChangeRecord, stored_history.device_records(device_changes))
        return csv_download(f"{scoped.stored.slug}-device-taint-history.csv", rows)
    if chosen_list == "device_consequences":
        consequences = lists.its_own(stored_history.device_consequences(scoped.stored, filters))
        return csv_download(f"{scoped.stored.slug}-device-taint-consequences.csv", _consequence_rows(consequences))
    if chosen_list == "consequences":
        consequences = lists.its_own(stored_history.consequences(scoped.stored, filters))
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
