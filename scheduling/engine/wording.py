"""Small helpers for the sentences that podfit writes."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

_TIME_UNITS = {"days": 86400, "h": 3600, "min": 60}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listing(items: Iterable[str], most: int = 3, conjunction: str = "and") -> str:
    """Joins as "a, b and c", or "a, b, c and 4 more"."""
    words = list(items)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def duration(seconds: float, rounded: Callable[[float], int] = math.floor) -> str:
    """In the largest unit of which there are at least two."""
    for unit, size in _TIME_UNITS.items():
        if seconds >= 2 * size:
            return f"{rounded(seconds / size):,} {unit}"
    return f"{max(0, rounded(seconds))} s"


def moment(epoch: float) -> str:
    return datetime.fromtimestamp(epoch, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def shortened(text: str, most: int = 160) -> str:
    """On one line."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def as_clause(text: str) -> str:
    """Undoes `sentence`. A first word such as DaemonSet keeps its capitals."""
    first, space, rest = text.removesuffix(".").partition(" ")
    return f"{first.lower() if first.istitle() else first}{space}{rest}"
