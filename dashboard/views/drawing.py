"""The shapes of a timeline as SVG, each leading to what it stands for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlencode

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.services.freshness import stamp
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.services.times import on_the_clock
from dashboard.views.axis import Axis, Bar
from scheduling.engine.wording import count

_SLOTS = 50  # in each track; marks that share one become one mark
# The list under the timeline has the same links for the keyboard.
_LINK = '<a href="{}" tabindex="-1"><title>{}</title>{}</a>'
_BAR = '<rect class="{}" x="{}%" y="25%" width="{}%" height="50%" rx="2"/>'
_MARK = '<circle class="{}" cx="{}%" cy="50%" r="5"/>'
_HARM = '<rect class="{}" x="{}%" y="50%" width="12" height="12" transform="translate(-6 -6)"/>'
_GAP = '<rect class="gap" x="{}%" width="{}%" height="100%"><title>Not seen: {}</title></rect>'
_GRID = '<line class="grid" x1="{0}%" x2="{0}%" y2="100%"/>'


class Mark(NamedTuple):
    at: datetime
    page: str  # its address, from the history's
    did_harm: bool = False
    text: str = ""


def extent(bar: Bar) -> str:
    return f"{on_the_clock(bar.start)} to {on_the_clock(bar.end) if bar.end else 'now'}"


def _joined(shapes: Iterable[SafeString]) -> SafeString:
    return format_html_join("", "{}", ([shape] for shape in shapes))


class Pen:
    def __init__(self, scoped: ScopedCluster, axis: Axis, query: Mapping[str, object]) -> None:
        """`query` is what a closer look at part of the range keeps."""
        self.axis = axis
        self._history = scoped.url("history", at="")
        self._time = f"?{urlencode({'at': stamp(scoped.at)})}" if scoped.at else ""
        self._closer = scoped.url("history", **query) + ("&" if scoped.at or any(query.values()) else "?")

    def background(self, gaps: list[Bar]) -> SafeString:
        grid = format_html_join("", _GRID, ([tick.x] for tick in self.axis.ticks()))
        return grid + format_html_join("", _GAP, ((bar.x, bar.width, extent(bar)) for bar in gaps))

    def bars(self, bars: list[Bar], style: str, folder: str = "") -> SafeString:
        return _joined(self._bar(bar, style, folder) for bar in bars)

    def _bar(self, bar: Bar, style: str, folder: str) -> SafeString:
        shape = format_html(_BAR, style, bar.x, bar.width)
        title = extent(bar) if bar.periods == 1 else f"{bar.periods:,} times, from {extent(bar)}"
        if not bar.pk:
            return format_html("<g><title>{}</title>{}</g>", title, shape)
        return format_html(_LINK, f"{self._history}{folder}{bar.pk}/{self._time}", title, shape)

    def left_out(self, until: datetime) -> SafeString:
        """The start of a track that has too much to draw."""
        shape = format_html(_BAR, "left-out", 0, round(max(0, self.axis.percent(until)), 2))
        address = f"{self._closer}since={stamp(self.axis.start)}&until={stamp(max(until, self.axis.start))}"
        return format_html(_LINK, address, "Too many to draw: look at these", shape)

    def marks(self, marks: list[Mark]) -> SafeString:
        slots = defaultdict(list)
        for mark in sorted(marks):
            slots[int(self._x(mark) * _SLOTS / 100)].append(mark)
        # Those that did harm are drawn last, and so on top.
        groups = sorted(slots.values(), key=lambda group: any(mark.did_harm for mark in group))
        return _joined(map(self._mark, groups))

    def _x(self, mark: Mark) -> float:
        return round(min(100, max(0, self.axis.percent(mark.at))), 2)

    def _mark(self, group: list[Mark]) -> SafeString:
        first, last = group[0], group[-1]
        form, style = (_HARM, "mark harm") if any(mark.did_harm for mark in group) else (_MARK, "mark")
        if len(group) == 1:
            title = f"{on_the_clock(first.at)} {first.text}".strip()
            address = f"{self._history}{first.page}{self._time}"
        else:
            style += " many"
            title = f"{count(len(group), 'change')} from {on_the_clock(first.at)}: look closer"
            room = max((last.at - first.at) / 10, self.axis.length / 2000)
            address = f"{self._closer}since={stamp(first.at - room)}&until={stamp(last.at + room)}"
        shape = format_html(form, style, self._x(group[len(group) // 2]))
        return format_html(_LINK, address, title, shape)
