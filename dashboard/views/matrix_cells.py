"""How a cell reads. A page has thousands, so their HTML is joined here and not in a template loop."""

from functools import lru_cache
from urllib.parse import quote

from django.utils.html import escape
from django.utils.safestring import SafeString

from scheduling.engine.matrix import Cell, CellState, Column, Row, cell
from scheduling.engine.wording import duration

LEGEND: dict[CellState, tuple[str, str]] = {
    "fit": ("✓", "fits"),
    "runs": ("●", "runs here"),
    "some": ("4 of 6", "some nodes fit"),
    "avoided": ("~", "fits but avoided"),
    "timed": ("5m", "fits for a time"),
    "repelled": ("✕", "blocked by a taint"),
    "refused": ("–", "blocked by another rule"),
    "stranded": ("!", "runs here, and could not come back"),
    "unknown": ("?", "unknown"),
}


@lru_cache(maxsize=4096)
def reading(value: Cell) -> tuple[str, str]:
    """Its glyph, and its words."""
    glyph, words = LEGEND[value.state]
    share = f"{value.fits:,} of {value.total:,}"
    if value.state == "some":
        glyph, words = share, f"{share} fit"
    elif value.state == "timed":
        glyph, words = duration(value.seconds).replace(" min", "m").replace(" ", ""), f"fits for {value.seconds:,} s"
    elif value.state == "unknown" and value.fits < value.total:
        glyph, words = f"? {share}", f"unknown: {share} may fit"
    return glyph, f"{words}, runs here" if value.runs_here and value.state not in ("runs", "stranded") else words


@lru_cache(maxsize=4096)
def _around_address(value: Cell) -> tuple[str, str]:
    glyph, words = reading(value)
    mark = " here" if value.runs_here and value.state not in ("runs", "stranded") else ""
    return (
        f'<td class="{value.state}{mark}"><a tabindex="-1" title="{words}" aria-label="{words}" href="',
        f'">{glyph}</a></td>',
    )


class CellWriter:
    def __init__(self, columns: list[Column], shared_query: str) -> None:
        self._columns = [(column, f"&amp;col={quote(column.id)}") for column in columns]
        self._start = escape(f"?{shared_query}&" if shared_query else "?")

    def cells(self, row: Row) -> SafeString:
        address, parts = f"{self._start}row={quote(row.id)}", []
        for column, ending in self._columns:
            before, after = _around_address(cell(row, column))
            parts.append(f"{before}{address}{ending}{after}")
        return SafeString("".join(parts))
