"""What the answers of several commands are made of."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
import msgspec

from dashboard.cli.terminal import say, table
from scheduling.engine.wording import count, listing

Row = tuple[str, ...]
MOST_ROWS = 10


def print_json(value: object) -> None:
    data = msgspec.json.encode(value)
    if sys.stdout.isatty():
        # Indented, and in ASCII, since JSON lets some control characters through.
        click.echo(json.dumps(json.loads(data), indent=2))
    else:
        click.echo(data)


def print_json_with(answer: msgspec.Struct, **more_fields: object) -> None:
    print_json(msgspec.structs.asdict(answer) | more_fields)


def print_all_clear(claim: str, caveats: list[str]) -> None:
    """Green only where the claim covers everything."""
    if caveats:
        say(f"{claim}, but {listing(caveats, len(caveats))}.", "yellow")
    else:
        say(f"{claim}.", "green")


def print_caveats(caveats: list[str]) -> None:
    """After an answer whose headline does not carry them."""
    if caveats:
        say(f"Not the whole picture: {listing(caveats, len(caveats))}.", "yellow")


def print_section(title: str, colour: str, rows: Sequence[Row], *, verbose: bool) -> None:
    say(f"{title}: {len(rows):,}", colour, bold=True)
    with shortened(rows, MOST_ROWS, "other", verbose=verbose) as first_rows:
        table(first_rows, indent=2)


@contextmanager
def shortened[T](items: Sequence[T], most: int, noun: str, *, verbose: bool, indent: int = 2) -> Iterator[Sequence[T]]:
    """Gives the items to show, and afterwards says how many were left out. A single one is never left out."""
    if verbose or len(items) <= most + 1:
        yield items
    else:
        yield items[:most]
        say(f"… and {count(len(items) - most, noun)}: -v shows all", indent=indent, dim=True)
