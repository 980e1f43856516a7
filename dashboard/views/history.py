from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import chain

from django.db.models import Count, Max
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils import timezone
from msgspec.structs import astuple

from dashboard.exports import csv_download
from dashboard.viewpoint import Viewpoint, cluster_page, parse_time
from dashboard.views.common import wants
from dashboard.views.timeline import timeline
from scheduling.engine.errors import InputError
from scheduling.engine.model.taints import EFFECTS
from scheduling.models import Action, Consequence
from scheduling.store import history as stored_history
from scheduling.store.history import Filters
from scheduling.store.history_records import ChangeRecord
from scheduling.store.narration import describe

_RANGES = {"1h": timedelta(hours=1), "24h": timedelta(days=1), "7d": timedelta(days=7), "30d": timedelta(days=30)}
_CHANGES = ("added", "removed", "changed", "lost", Action.FLAPPING)
_ENTRIES, _MOST_DETAILS = 30, 60

Entry = tuple[Action, dict[str, int]]


def entries(v: Viewpoint, actions: Iterable[Action]) -> list[Entry]:
    """Each action, with how many it evicted, stranded and unblocked among what the viewer may see."""
    listed = list(actions)
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    rows = v.scope.narrow(Consequence.objects.filter(action__in=[each.pk for each in listed]))
    tallies = rows.values_list("action_id", "kind").annotate(Count("pk"), Count("workload", distinct=True))
    for action_id, kind, pods, workloads in tallies.order_by():
        counts[action_id][kind] = pods if kind == Consequence.Kind.EVICTED else workloads
    return [(each, counts[each.pk]) for each in listed]


def _end(v: Viewpoint) -> datetime:
    return v.at or (timezone.now() if v.is_live else v.taken_at)


def _filters(request: HttpRequest, v: Viewpoint) -> Filters:
    query = request.GET
    since, until = parse_time(query.get("since", "")), parse_time(query.get("until", "")) or v.at
    if not since and query.get("range") in _RANGES:
        since = (until or _end(v)) - _RANGES[query.get("range", "")]
    if since and until and since > until:
        raise InputError("The range ends before it starts: swap the two times.")
    node, pool, key, effect, change = (
        query.get(name, "").strip() for name in ("node", "pool", "key", "effect", "change")
    )
    return Filters(node, pool, key, effect, change, since, until)


@cluster_page
def history(request: HttpRequest, v: Viewpoint) -> HttpResponse:
    filters = _filters(request, v)
    end = filters.until or _end(v)
    start = filters.since or max(
        end - _RANGES["7d"], min(stored_history.began(v.stored) or end, end - timedelta(minutes=5))
    )
    number = request.GET.get("page", "")
    page = max(1, int(number[:6])) if number.isdecimal() else 1
    # One more than a page tells whether there are older ones, without counting a million rows.
    found = list(stored_history.actions(v.stored, filters)[(page - 1) * _ENTRIES : page * _ENTRIES + 1])
    context = {
        "filters": filters,
        "timeline": timeline(v.stored, filters, start, end),
        "entries": entries(v, found[:_ENTRIES]),
        "newer": page - 1,
        "older": page + 1 if len(found) > _ENTRIES else 0,
        "start": start,
        "end": end,
        "ranges": _RANGES,
        "effects": EFFECTS,
        "changes": _CHANGES,
    }
    return v.render(request, "history/page.html", context)


@cluster_page
def history_csv(request: HttpRequest, v: Viewpoint) -> StreamingHttpResponse:
    records = stored_history.records(stored_history.changes(v.stored, _filters(request, v)))
    rows = ([str(cell or "") for cell in astuple(record)] for record in records)
    return csv_download(f"{v.stored.slug}-taint-history.csv", chain([ChangeRecord.__struct_fields__], rows))


@cluster_page
def action(request: HttpRequest, v: Viewpoint, pk: int) -> HttpResponse:
    if not (found := Action.objects.filter(cluster=v.stored, pk=pk).first()):
        raise Http404("That change is not in the history: it may be older than the history is kept.")
    consequences = v.scope.narrow(found.consequences.order_by("pk"))
    turns = consequences.values("workload").annotate(nodes=Max("fitted")).order_by("workload")
    shifts = [(key, *counts) for key, counts in found.shifts.items() if v.scope.sees_key(key) and all(counts)]
    context = {
        "action": found,
        "counts": entries(v, [found])[0][1],
        "changes": list(found.changes.order_by("pk")[:_MOST_DETAILS]),
        "shifts": sorted(shifts, key=lambda shift: min(shift[1:]) / max(shift[1:]))[:20],
        "before": found.at - timedelta(microseconds=1),
        "settled": stored_history.next_snapshot_time(v.stored, found.last_at),
        "description": describe(found),
        "evicted": list(consequences.filter(kind="evicted")[:_MOST_DETAILS]),
        **{kind: list(turns.filter(kind=kind)[:_MOST_DETAILS]) for kind in ("stranded", "unblocked")},
    }
    return v.render(
        request, "history/details.html" if wants(request, f"action-{pk}") else "history/action.html", context
    )
