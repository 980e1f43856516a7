"""The Overview's chart: how many pods were lacking through the last day, over the changes of that day."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import accumulate, groupby

from django.utils import timezone
from django.utils.html import format_html_join
from django.utils.safestring import SafeString
from msgspec import Struct

from dashboard.services.chronicle import KINDS
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.services.times import on_the_clock
from dashboard.views.axis import Axis, Bar, Tick
from dashboard.views.drawing import Mark, Pen
from dashboard.views.timeline import unseen_bars, widest
from scheduling.engine.wording import count
from scheduling.models import Consequence, Impact
from scheduling.store.history import descriptions, queries, telling, timeline

_DAY = timedelta(days=1)
_SHORTEST = timedelta(minutes=5)
_COLUMNS = 144
_MOST_SPELLS = 1500
_MOST_CHANGES = 150  # of taints, and as many of the rest
_MOST_DESCRIBED = 40
_LOWEST = 4  # percent, so that one pod can be seen beside hundreds
_COLUMN = '<rect class="lacking" x="{}%" y="{}%" width="{}%" height="{}%"><title>{}</title></rect>'


class LastDay(Struct):
    start: datetime
    peak: int
    background: SafeString
    columns: SafeString
    changes: SafeString
    ticks: list[Tick]
    is_cut: bool


def last_day(scoped: ScopedCluster) -> LastDay | None:
    """None until there is some history to draw."""
    stored = scoped.stored
    end = scoped.at or (timezone.now() if scoped.is_live else scoped.taken_at)
    began = queries.began(stored) or end
    if end - began < _SHORTEST:
        return None
    axis = Axis(max(began, end - _DAY), end)
    pen = Pen(scoped, axis, {"kind": KINDS})
    gaps = unseen_bars(stored, began, axis)
    heights, counted_from = _lacking(scoped, axis)
    heights = [0 if _lies_in_a_gap(column, gaps) else height for column, height in enumerate(heights)]
    marks, marked_from = _marks(scoped, axis)
    columns = format_html_join("", _COLUMN, _columns(heights, axis))
    return LastDay(
        start=axis.start,
        peak=max(heights),
        background=pen.background(widest(gaps)),
        columns=pen.left_out(counted_from) + columns if counted_from else columns,
        changes=pen.left_out(marked_from) + pen.marks(marks) if marked_from else pen.marks(marks),
        ticks=axis.ticks(),
        is_cut=bool(counted_from or marked_from),
    )


def _lacking(scoped: ScopedCluster, axis: Axis) -> tuple[list[int], datetime | None]:
    """The most pods lacking at once in each column and, where there are too many spells, from when on."""
    spells = timeline.spells(scoped.stored, timeline.Selection(until=axis.end), scoped.scope.namespaces)
    rows = spells.values_list("start", "end", "lacking")
    ended = list(rows.filter(end__gte=axis.start).order_by("-end")[:_MOST_SPELLS])
    counted_from = ended[-1][1] if len(ended) == _MOST_SPELLS else None
    first = counted_from or axis.start
    steps: Counter[datetime] = Counter()
    for start, end, lacking in (*ended, *rows.filter(end=None).order_by()):
        steps[max(start, first)] += lacking
        steps[end or axis.end] -= lacking
    times = sorted(time for time in steps if time < axis.end)
    heights = [0] * _COLUMNS
    levels = accumulate(steps[time] for time in times)
    for since, until, level in zip(times, [*times[1:], axis.end], levels, strict=False):
        for column in range(_column_at(since, axis), _column_at(until, axis) + 1):
            heights[column] = max(heights[column], level)
    return heights, counted_from


def _column_at(time: datetime, axis: Axis) -> int:
    return min(_COLUMNS - 1, int(axis.percent(time) * _COLUMNS / 100))


def _percent(column: int) -> float:
    return round(column * 100 / _COLUMNS, 2)


def _lies_in_a_gap(column: int, gaps: list[Bar]) -> bool:
    left, right = _percent(column), _percent(column + 1)
    return any(gap.x <= left and right <= round(gap.x + gap.width, 2) for gap in gaps)


def _columns(heights: list[int], axis: Axis) -> Iterator[tuple[float, float, float, float, str]]:
    """Neighbours of one height become one shape."""
    peak = max(heights)
    for pods, run in groupby(range(_COLUMNS), key=lambda column: heights[column]):
        columns = list(run)
        if pods:
            height = max(_LOWEST, round(pods * 100 / peak))
            title = f"Up to {count(pods, 'pod')} from {on_the_clock(axis.start + axis.length * columns[0] / _COLUMNS)}"
            yield _percent(columns[0]), 100 - height, _percent(len(columns)), height, title


def _marks(scoped: ScopedCluster, axis: Axis) -> tuple[list[Mark], datetime | None]:
    """With the time before which some are left out, if any are."""
    stored, scope = scoped.stored, scoped.scope
    actions = list(queries.actions(stored, queries.Filters(since=axis.start, until=axis.end))[:_MOST_CHANGES])
    selection = timeline.Selection(since=axis.start, until=axis.end)
    entries = timeline.redacted(timeline.entries(stored, selection, scope.namespaces)[:_MOST_CHANGES], scope.namespaces)
    harm = scope.narrow(Consequence.objects.filter(action__in=actions)).exclude(kind=Consequence.Kind.UNBLOCKED)
    harmful_actions = set(harm.values_list("action_id", flat=True).distinct())
    strandings = scope.narrow(Impact.objects.filter(entry__in=entries, kind=Impact.Kind.STRANDED))
    harmful_entries = set(strandings.values_list("entry_id", flat=True).distinct())
    are_few = len(actions) + len(entries) <= _MOST_DESCRIBED
    marks = []
    for action in actions:
        text = descriptions.describe(action) if are_few else ""
        marks.append(Mark(action.at, f"{action.pk}/", action.pk in harmful_actions, text))
    for entry in entries:
        text = telling.entry_sentence(entry) if are_few else ""
        marks.append(Mark(entry.at, f"entries/{entry.pk}/", entry.pk in harmful_entries, text))
    return marks, max((rows[-1].at for rows in (actions, entries) if len(rows) == _MOST_CHANGES), default=None)
