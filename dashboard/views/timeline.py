"""The geometry of the timeline: a lane for each pool or node, and a bar for each taint's life."""

from collections import defaultdict
from datetime import datetime, timedelta
from heapq import nlargest

from django.db.models import F
from django.utils.html import format_html_join
from django.utils.safestring import SafeString
from msgspec import Struct

from dashboard.services.freshness import is_overdue
from scheduling.engine.model.taints import Taint
from scheduling.engine.wording import moment
from scheduling.models import Gap, StoredCluster, TaintSpan
from scheduling.store.history.queries import Filters

_MOST_SPANS, _MOST_TRACKS, _MOST_GAPS = 600, 40, 60
# Each routine relist leaves a moment unseen. Over weeks, drawing those would hatch half the timeline.
_ALWAYS_DRAWN, _PIXELS = timedelta(seconds=10), 2000
_THINNEST = 0.35  # percent, so that a taint which lasted a second can be seen
_TICKS = 4
_GAP = '<rect class="gap" x="{}%" width="{}%" height="100%"><title>Not seen: {}</title></rect>'


class Bar(Struct):
    start: datetime
    end: datetime | None
    x: float
    width: float

    @property
    def title(self) -> str:
        return f"{moment(self.start.timestamp())} to {moment(self.end.timestamp()) if self.end else 'now'}"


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


def _unwatched(
    stored: StoredCluster, began: datetime, start: datetime, end: datetime
) -> list[tuple[datetime, datetime | None]]:
    """The range's ends that lie before the history began, or after collection stopped."""
    ends: list[tuple[datetime, datetime | None]] = []
    if start < began:
        ends.append((start, min(began, end)))
    last_seen = stored.taken_at or began
    if is_overdue(last_seen, end) or (stored.error and last_seen < end):
        ends.append((max(last_seen, start), end))
    return ends


def timeline(stored: StoredCluster, filters: Filters, began: datetime, start: datetime, end: datetime) -> Timeline:
    length = max(end - start, timedelta(seconds=1))

    def bars(lives: list[tuple[datetime, datetime | None]]) -> list[Bar]:
        """Lives too close together to tell apart become one bar."""
        merged: list[Bar] = []
        for first, ended in sorted(lives, key=lambda life: life[0]):
            left = min(max(0, (first - start) / length * 100), 100 - _THINNEST)
            right = max(left + _THINNEST, min(100, ((ended or end) - start) / length * 100))
            if merged and left <= merged[-1].x + merged[-1].width:
                merged[-1].end, merged[-1].width = ended, round(max(merged[-1].width, right - merged[-1].x), 2)
            else:
                merged.append(Bar(first, ended, round(left, 2), round(right - left, 2)))
        return merged

    of_nodes = bool(filters.node or filters.pool)
    spans = TaintSpan.objects.filter(cluster=stored, start__lte=end)
    spans = (
        spans.filter(pool=filters.pool).exclude(node="")
        if filters.pool and not filters.node
        else spans.filter(node=filters.node)
    )
    spans = spans.filter(taint__startswith=filters.key) if filters.key else spans
    rows = spans.values_list("node" if of_nodes else "pool", "taint", "start", "end")
    ended, lasting = (
        rows.filter(end__gte=start).order_by("-end")[:_MOST_SPANS],
        rows.filter(end=None).order_by("-pk")[:_MOST_SPANS],
    )
    lives = defaultdict(list)
    for lane, text, first, stopped in (*ended, *lasting):
        lives[lane, text].append((first, stopped))
    taints = {key: Taint.from_text(key[1]) for key in lives}
    wanted = [k for k, t in taints.items() if filters.key in ("", t.key) and filters.effect in ("", t.effect)]
    # Where there are too many, those that changed last are kept.
    kept = nlargest(_MOST_TRACKS, sorted(wanted), lambda key: max(stopped or first for first, stopped in lives[key]))
    gaps = Gap.objects.filter(cluster=stored, end__gte=start, start__lte=end).alias(length=F("end") - F("start"))
    gaps = gaps.filter(length__gte=min(length / _PIXELS, _ALWAYS_DRAWN)).order_by("-length")
    watched_from = min([began, *(first for _, _, first, _ in ended)])
    hatched = bars([*gaps.values_list("start", "end")[:_MOST_SPANS], *_unwatched(stored, watched_from, start, end)])
    form = "%b %-d %H:%M" if length > timedelta(hours=1) else "%H:%M:%S"
    return Timeline(
        [Track(*key, taints[key].effect, bars(lives[key])) for key in sorted(kept)],
        format_html_join("", _GAP, ((b.x, b.width, b.title) for b in nlargest(_MOST_GAPS, hatched, lambda b: b.width))),
        [(start + length * step / _TICKS).strftime(form) for step in range(_TICKS + 1)],
        len(kept) < len(wanted) or _MOST_SPANS in (len(ended), len(lasting)) or len(hatched) > _MOST_GAPS,
        of_nodes,
    )
