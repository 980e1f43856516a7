"""Lines and tables. They are coloured and wrapped only where a person is looking, so a pipe gets whole lines."""

import os
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

import click
lazy from rich.console import Console
lazy from rich.text import Text

_WIDEST_PROSE = 120
_NARROWEST_COLUMN = 40
_GUTTER = "  "
_STACKED_INDENT = 5
_QUIET_SECONDS = 2
_GLYPH_COLOURS = {"✓": "green", "✕": "red", "▲": "yellow"}
_green = ContextVar("green", default="green")


def printable(text: str) -> str:
    """A name or message must not be able to move the cursor, retitle the terminal or pass for a line of podfit's."""
    if text.isprintable():
        return text
    return "".join(_escaped(character) for character in text)


def _escaped(character: str) -> str:
    return character if character.isprintable() else character.encode("unicode_escape").decode()


def say(text: str = "", colour: str | None = None, *, indent: int = 0, bold: bool = False, dim: bool = False) -> None:
    width = _width()
    room = min(width, _WIDEST_PROSE) - indent if width else None
    for line in _wrapped(printable(text), room, hanging="  "):
        write(" " * indent + _styled(line, colour, bold=bold, dim=dim))


def verbatim(text: str, *, indent: int = 0) -> None:
    """For what is copied, and so must stay on one line."""
    write(" " * indent + printable(text))


def table(rows: Sequence[Sequence[str]], *, indent: int = 0) -> None:
    """The last column wraps. Where the others leave it too little room, it goes below them."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if not widths:
        return
    *leading_widths, last_width = widths
    margin = indent + sum(column + len(_GUTTER) for column in leading_widths)
    width = _width()
    is_stacked = width is not None and width < margin + min(last_width, _NARROWEST_COLUMN)
    if is_stacked:
        margin = indent + _STACKED_INDENT
    room = width - margin if width else None
    for *cells, last_cell in rows:
        lead = " " * indent + _aligned(cells, leading_widths)
        first, *rest = _wrapped(last_cell, room)
        lines = [lead, " " * margin + first] if is_stacked else [lead + first]
        lines += [" " * margin + text for text in rest]
        for line in lines:
            if line.strip():
                write(line.rstrip())


def _aligned(cells: list[str], widths: list[int]) -> str:
    padded = [cell.ljust(width) for cell, width in zip(cells, widths, strict=True)]
    return "".join(_styled(cell, _GLYPH_COLOURS.get(cell)) + _GUTTER for cell in padded)


@contextmanager
def without_green() -> Iterator[None]:
    """For an answer that may no longer be true."""
    with _green.set("yellow"):
        yield


def tell(text: str) -> None:
    """For what is not a result."""
    click.echo(printable(text), err=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """One changing line on a terminal; elsewhere, a line every few seconds once the work has proved long."""
    if sys.stderr.isatty():
        status = Console(stderr=True).status("")

        @lru_cache(maxsize=1)  # the same text can come thousands of times a second
        def show(text: str) -> None:
            # Not sooner, or it would draw over what a credential plugin asks.
            status.update(Text(printable(text)))
            status.start()

        try:
            yield show
        finally:
            status.stop()
        return
    last = time.monotonic()

    def report(text: str) -> None:
        nonlocal last
        if time.monotonic() - last > _QUIET_SECONDS:
            last = time.monotonic()
            tell(text)

    yield report


def _width() -> int | None:
    """None where there is no limit."""
    if not sys.stdout.isatty():
        return None
    return max(shutil.get_terminal_size().columns, _NARROWEST_COLUMN)


def _wrapped(text: str, width: int | None, hanging: str = "") -> list[str]:
    if not width or len(text) <= width:
        return [text]
    # Where a command ends cannot be told, so all that follows its start stays on one line.
    prose, program, arguments = text.partition("kubectl ")
    lines = textwrap.wrap(prose, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False)
    if program:
        command_indent = hanging if lines else ""
        lines.append(command_indent + program + arguments)
    return lines or [""]


def _styled(text: str, colour: str | None, *, bold: bool = False, dim: bool = False) -> str:
    if not (colour or bold or dim):
        return text
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    if colour == "green":
        colour = _green.get()
    # click takes False to mean "switch it off", and writes a code for that.
    return click.style(text, colour, bold=bold or None, dim=dim or None)


def write(line: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(line.encode(encoding, "replace").decode(encoding))
