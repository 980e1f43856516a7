"""Small helpers for the sentences that podfit writes."""

from collections.abc import Iterable
from datetime import UTC, datetime

_TIME_UNITS = ((172800, 86400, "days"), (7200, 3600, "h"), (120, 60, "min"))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[str], most: int = 3, conjunction: str = "and") -> str:
    """Joins as "a, b and c", or "a, b, c and 4 more"."""
    words = list(items)
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def duration(seconds: float) -> str:
    for threshold, size, unit in _TIME_UNITS:
        if seconds >= threshold:
            return f"{int(seconds // size):,} {unit}"
    return f"{max(0, int(seconds))} s"


def moment(epoch: float) -> str:
    return datetime.fromtimestamp(epoch, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."
