"""How a cell reads. A page has thousands, so their HTML is joined here and not in a template loop."""

from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from django.utils.html import escape
from django.utils.safestring import SafeString

from scheduling.engine.matrix import Cell, CellState, Column, Row, cell
from scheduling.engine.wording import duration


class Reading(NamedTuple):
    glyph: str
    words: str


LEGEND: dict[CellState, Reading] = {
    "fit": Reading("✓", "fits"),
    "runs": Reading("●", "runs here"),
    "some": Reading("4 of 6", "some nodes fit"),
    "avoided": Reading("~", "fits but avoided"),
    "timed": Reading("5m", "fits for a time"),
    "grows": Reading("+", "fits a new node"),
    "repelled": Reading("✕", "blocked by a taint"),
    "refused": Reading("–", "blocked by another rule"),
    "stranded": Reading("!", "runs here, and could not come back"),
    "unknown": Reading("?", "unknown"),
}


@lru_cache(maxsize=4096)
def reading(value: Cell) -> Reading:
    glyph, words = _reading_of_state(value)
    return Reading(glyph, f"{words}, runs here" if _needs_mark(value) else words)


def _reading_of_state(value: Cell) -> Reading:
    share = f"{value.fits:,} of {value.total:,}"
    if value.state == "some":
        return Reading(share, f"{share} fit")
    if value.state == "timed":
        short_duration = duration(value.seconds).replace(" min", "m").replace(" ", "")
        return Reading(short_duration, f"fits for {value.seconds:,} s")
    if value.state == "unknown" and value.fits < value.total:
        return Reading(f"? {share}", f"unknown: {share} may fit")
    return LEGEND[value.state]


def _needs_mark(value: Cell) -> bool:
    """Whether the pod runs here and the state does not say so."""
    return value.runs_here and value.state not in ("runs", "stranded")


@lru_cache(maxsize=4096)
def _around_address(value: Cell) -> tuple[str, str]:
    glyph, words = reading(value)
    mark = " here" if _needs_mark(value) else ""
    return (
        f'<td class="{value.state}{mark}"><a tabindex="-1" title="{words}" aria-label="{words}" href="',
        f'">{glyph}</a></td>',
    )


class CellWriter:
    def __init__(self, columns: list[Column], shared_query: str) -> None:
        self._columns = [(column, f"&amp;col={quote(column.id)}") for column in columns]
        self._start = escape(f"?{shared_query}&" if shared_query else "?")

    def cells(self, row: Row) -> SafeString:
        address = f"{self._start}row={quote(row.id)}"
        parts = []
        for column, ending in self._columns:
            before, after = _around_address(cell(row, column))
            parts.append(f"{before}{address}{ending}{after}")
        return SafeString("".join(parts))
