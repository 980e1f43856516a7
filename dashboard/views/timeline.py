"""The geometry of the timeline: a lane for each pool or node, and a bar for each taint's life."""

from collections import defaultdict
from datetime import datetime, timedelta
from heapq import nlargest
from typing import NamedTuple

from django.db.models import F, QuerySet
from django.utils.html import format_html_join
from django.utils.safestring import SafeString
from msgspec import Struct

from dashboard.services.freshness import is_overdue
from scheduling.engine.model.taints import Taint
from scheduling.engine.wording import moment
from scheduling.models import Gap, StoredCluster, TaintSpan
from scheduling.store.history.queries import Filters

_MOST_SPANS = 600
_MOST_TRACKS = 40
_MOST_GAPS = 60
# Each routine relist leaves a moment unseen. Over weeks, drawing those would hatch half the timeline.
_ALWAYS_DRAWN = timedelta(seconds=10)
_PIXELS = 2000
_THINNEST = 0.35  # percent, so that a taint which lasted a second can be seen
_TICKS = 4
_GAP = '<rect class="gap" x="{}%" width="{}%" height="100%"><title>Not seen: {}</title></rect>'


class Period(NamedTuple):
    start: datetime
    end: datetime | None  # None while it lasts


class TrackKey(NamedTuple):
    lane: str
    taint: str


class Bar(Struct):
    start: datetime
    end: datetime | None
    x: float
    width: float

    @property
    def title(self) -> str:
        end = moment(self.end.timestamp()) if self.end else "now"
        return f"{moment(self.start.timestamp())} to {end}"


class Track(Struct):
    lane: str
    taint: str
    effect: str
    bars: list[Bar]

    @property
    def drawing(self) -> SafeString:
        shape = '<rect class="{}" x="{}%" y="25%" width="{}%" height="50%" rx="2"><title>{}</title></rect>'
        return format_html_join("", shape, ((self.effect, bar.x, bar.width, bar.title) for bar in self.bars))


class Timeline(Struct):
    tracks: list[Track]
    hatching: SafeString  # the gaps, drawn behind every track
    ticks: list[str]
    is_cut: bool
    of_nodes: bool


class _Axis:
    def __init__(self, start: datetime, end: datetime) -> None:
        self.start = start
        self.end = end
        self.length = max(end - start, timedelta(seconds=1))

    def _percent(self, time: datetime) -> float:
        return (time - self.start) / self.length * 100

    def bars(self, periods: list[Period]) -> list[Bar]:
        """Periods too close together to tell apart become one bar."""
        bars: list[Bar] = []
        for period in sorted(periods, key=lambda period: period.start):
            left = min(max(0, self._percent(period.start)), 100 - _THINNEST)
            right = max(left + _THINNEST, min(100, self._percent(period.end or self.end)))
            if bars and left <= bars[-1].x + bars[-1].width:
                previous = bars[-1]
                previous.end = period.end
                previous.width = round(max(previous.width, right - previous.x), 2)
            else:
                bars.append(Bar(period.start, period.end, x=round(left, 2), width=round(right - left, 2)))
        return bars

    def ticks(self) -> list[str]:
        pattern = "%b %-d %H:%M" if self.length > timedelta(hours=1) else "%H:%M:%S"
        return [(self.start + self.length * step / _TICKS).strftime(pattern) for step in range(_TICKS + 1)]


def timeline(stored: StoredCluster, filters: Filters, began: datetime, start: datetime, end: datetime) -> Timeline:
    axis = _Axis(start, end)
    of_nodes = bool(filters.node or filters.pool)
    rows = _spans(stored, filters, end).values_list("node" if of_nodes else "pool", "taint", "start", "end")
    ended = list(rows.filter(end__gte=start).order_by("-end")[:_MOST_SPANS])
    lasting = list(rows.filter(end=None).order_by("-pk")[:_MOST_SPANS])
    periods: dict[TrackKey, list[Period]] = defaultdict(list)
    for lane, taint, span_start, span_end in ended + lasting:
        periods[TrackKey(lane, taint)].append(Period(span_start, span_end))

    def last_change(key: TrackKey) -> datetime:
        return max(period.end or period.start for period in periods[key])

    matching = sorted(key for key in periods if _matches(Taint.from_text(key.taint), filters))
    # Where there are too many, those that changed last are kept.
    kept = sorted(nlargest(_MOST_TRACKS, matching, key=last_change))
    tracks = [Track(key.lane, key.taint, Taint.from_text(key.taint).effect, axis.bars(periods[key])) for key in kept]

    watched_from = min([began, *(span_start for _, _, span_start, _ in ended)])
    gaps = axis.bars(_gaps(stored, axis) + _unwatched(stored, watched_from, axis))
    widest_gaps = nlargest(_MOST_GAPS, gaps, key=lambda bar: bar.width)
    return Timeline(
        tracks=tracks,
        hatching=format_html_join("", _GAP, ((bar.x, bar.width, bar.title) for bar in widest_gaps)),
        ticks=axis.ticks(),
        is_cut=len(kept) < len(matching) or _MOST_SPANS in (len(ended), len(lasting)) or len(gaps) > _MOST_GAPS,
        of_nodes=of_nodes,
    )


def _spans(stored: StoredCluster, filters: Filters, end: datetime) -> QuerySet[TaintSpan]:
    """A span with no node is a whole pool's."""
    spans = TaintSpan.objects.filter(cluster=stored, start__lte=end)
    if filters.key:
        spans = spans.filter(taint__startswith=filters.key)
    if filters.pool and not filters.node:
        return spans.filter(pool=filters.pool).exclude(node="")
    return spans.filter(node=filters.node)


def _matches(taint: Taint, filters: Filters) -> bool:
    return filters.key in ("", taint.key) and filters.effect in ("", taint.effect)


def _gaps(stored: StoredCluster, axis: _Axis) -> list[Period]:
    shortest = min(axis.length / _PIXELS, _ALWAYS_DRAWN)
    gaps = Gap.objects.filter(cluster=stored, end__gte=axis.start, start__lte=axis.end)
    longest_first = gaps.alias(length=F("end") - F("start")).filter(length__gte=shortest).order_by("-length")
    return [Period(start, end) for start, end in longest_first.values_list("start", "end")[:_MOST_SPANS]]


def _unwatched(stored: StoredCluster, began: datetime, axis: _Axis) -> list[Period]:
    """The range's ends that lie before the history began, or after collection stopped."""
    periods = []
    if axis.start < began:
        periods.append(Period(axis.start, min(began, axis.end)))
    last_seen = stored.taken_at or began
    if is_overdue(last_seen, axis.end) or (stored.error and last_seen < axis.end):
        periods.append(Period(max(last_seen, axis.start), axis.end))
    return periods
