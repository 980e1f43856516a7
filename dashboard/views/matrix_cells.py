"""How a cell reads. A page has thousands, so their HTML is joined here and not in a template loop."""

from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from dashboard.services.glossary import GLOSSARY
from scheduling.engine.matrix.cells import Cell, CellState, cell
from scheduling.engine.matrix.columns import Column
from scheduling.engine.matrix.marks import Mark, Marker, Weight
from scheduling.engine.matrix.rows import Row
from scheduling.engine.wording import duration


class Reading(NamedTuple):
    glyph: str
    words: str
    style: str = ""  # its class in matrix.css
    rule: str = ""  # the word for what blocks

    @property
    def text(self) -> str:
        return f"{self.glyph} {self.rule}".strip()


_OF_STATE: dict[CellState, Reading] = {
    "fit": Reading("✓", "fits"),
    "runs": Reading("●", "runs here"),
    "some": Reading("4 of 6", "some nodes fit"),
    "avoided": Reading("~", "fits but avoided"),
    "timed": Reading("5m", "fits for a time"),
    "grows": Reading("+", "fits a new node"),
    "held": Reading("(✓)", "would fit, but is held back"),
    "repelled": Reading("✕", "blocked by a taint"),
    "refused": Reading("✕", "blocked by another rule"),
    "stranded": Reading("!", "runs here, and could not come back"),
    "unknown": Reading("?", "unknown"),
}
_OF_WEIGHT: dict[Weight, Reading] = {
    "cause": Reading("✕", "the cause"),
    "caution": Reading("▲", "needs a look"),
    "blocked": Reading("✕", "blocked"),
    "aside": Reading("", "not meant for it", rule="faint"),
}


def plain_reading(value: Cell) -> Reading:
    """By its state alone, as the CSV has it."""
    glyph, words = _glyph_and_words(value)
    return Reading(glyph, _with_runs_here(words, value), value.state)


def _glyph_and_words(value: Cell) -> tuple[str, str]:
    share = f"{value.fits:,} of {value.total:,}"
    if value.state == "some":
        return share, f"{share} fit"
    if value.state == "timed":
        short_duration = duration(value.seconds).replace(" min", "m").replace(" ", "")
        return short_duration, f"fits for {value.seconds:,} s"
    if value.state == "unknown" and value.fits < value.total:
        return f"? {share}", f"unknown: {share} may fit"
    return _OF_STATE[value.state][:2]


def _needs_dot(value: Cell) -> bool:
    """Whether the pod runs here and the state does not say so."""
    return value.runs_here and value.state not in ("runs", "stranded")


def _with_runs_here(words: str, value: Cell) -> str:
    return f"{words}, runs here" if _needs_dot(value) else words


def reading_of_mark(mark: Mark) -> Reading:
    plain, word = _OF_WEIGHT[mark.weight], mark.blocker.word
    return Reading(plain.glyph, f"{plain.words}: {word}", mark.weight, word)


def reading(value: Cell, mark: Mark | None) -> Reading:
    """With the rule that blocks, as the page has it."""
    plain = plain_reading(value)
    if not mark:
        return plain
    word = mark.blocker.word
    if value.state == "stranded":
        return plain._replace(words=f"{plain.words}: {word}", rule=word)
    if value.state == "some":
        return plain._replace(words=f"{plain.words}; the rest: {word}")
    if value.state not in ("repelled", "refused"):
        return plain
    marked = reading_of_mark(mark)
    return marked._replace(words=_with_runs_here(marked.words, value))


def legend(styles: set[str]) -> list[Reading]:
    """Only what the page shows."""
    entries = [entry._replace(style=style) for style, entry in (*_OF_WEIGHT.items(), *_OF_STATE.items())]
    return [entry for entry in entries if entry.style in styles]


class _Html(NamedTuple):
    style: str
    before_address: str
    after_address: str


@lru_cache(maxsize=4096)
def _html(value: Cell, mark: Mark | None) -> _Html:
    shown = reading(value, mark)
    words = hover = shown.words
    classes = f"{shown.style} here" if _needs_dot(value) else shown.style
    if mark and shown.rule and mark.weight != "aside":
        hover = f"{words}\n{GLOSSARY[mark.blocker.rule]}"
    before = format_html('<td class="{}"><a tabindex="-1" title="{}" aria-label="{}" href="', classes, hover, words)
    return _Html(shown.style, before, format_html('">{}</a></td>', shown.text))


class CellWriter:
    def __init__(self, columns: list[Column], shared_query: str) -> None:
        self._columns = [(column, f"&amp;col={quote(column.id)}") for column in columns]
        self._start = f"?{shared_query}&" if shared_query else "?"
        self.styles: set[str] = set()  # of the cells written so far

    def address(self, row: Row, column: Column) -> str:
        return f"{self._start}row={quote(row.id)}&col={quote(column.id)}"

    def cells(self, row: Row, marker: Marker) -> SafeString:
        address = escape(f"{self._start}row={quote(row.id)}")
        parts = []
        for column, ending in self._columns:
            style, before, after = _html(cell(row, column), marker.of_cell(column))
            self.styles.add(style)
            parts.append(f"{before}{address}{ending}{after}")
        return SafeString("".join(parts))
