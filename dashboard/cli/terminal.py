"""Lines and tables. They are coloured and wrapped only where a person is looking, so a pipe gets whole lines."""

import os
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

_WIDEST_PROSE = 120
_NARROWEST_COLUMN = 40
_QUIET_SECONDS = 2
_GLYPH_COLOURS = {"✓": "green", "✕": "red"}


def printable(text: str) -> str:
    """A name or message must not be able to move the cursor, retitle the terminal or pass for a line of podfit's."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(text: str = "", colour: str | None = None, *, indent: int = 0, bold: bool = False, dim: bool = False) -> None:
    width = _width()
    for line in _wrapped(printable(text), width and min(width, _WIDEST_PROSE) - indent, hanging="  "):
        _write(" " * indent + _styled(line, colour, bold=bold, dim=dim))


def verbatim(text: str, *, indent: int = 0) -> None:
    """For what is copied, and so must stay on one line."""
    _write(" " * indent + printable(text))


def table(rows: Sequence[Sequence[str]], *, indent: int = 0) -> None:
    """The last column wraps. Where the others leave it too little room, it goes below them."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if not widths:
        return
    width, margin = _width(), indent + sum(each + 2 for each in widths[:-1])
    is_stacked = 0 < width < margin + min(widths[-1], _NARROWEST_COLUMN)
    if is_stacked:
        margin = indent + 5
    for *cells, last in rows:
        padded = [cell.ljust(size) for cell, size in zip(cells, widths, strict=False)]
        lead = " " * indent + "".join(f"{_styled(cell, _GLYPH_COLOURS.get(cell))}  " for cell in padded)
        first, *rest = _wrapped(last, width and width - margin)
        lines = [lead, " " * margin + first] if is_stacked else [lead + first]
        for line in lines + [" " * margin + each for each in rest]:
            if line.strip():
                _write(line.rstrip())


def tell(text: str) -> None:
    """For what is not a result."""
    click.echo(printable(text), err=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """One changing line on a terminal; elsewhere, a line every few seconds once the work has proved long."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        status = Console(stderr=True).status("")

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


def _width() -> int:
    """0 where there is no limit."""
    return max(shutil.get_terminal_size().columns, _NARROWEST_COLUMN) if sys.stdout.isatty() else 0


def _wrapped(text: str, width: int, hanging: str = "") -> list[str]:
    if not width or len(text) <= width:
        return [text]
    # Where a command ends cannot be told, so all that follows its start stays on one line.
    prose, program, arguments = text.partition("kubectl ")
    lines = textwrap.wrap(prose, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False)
    return [*lines, hanging * bool(lines) + program + arguments] if program else lines or [""]


def _styled(text: str, colour: str | None, *, bold: bool = False, dim: bool = False) -> str:
    is_styled = (colour or bold or dim) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return click.style(text, colour, bold=bold or None, dim=dim or None) if is_styled else text


def _write(line: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(line.encode(encoding, "replace").decode(encoding))
