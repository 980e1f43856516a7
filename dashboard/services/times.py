"""Times as people and programs write them in an address or a form."""

from datetime import UTC, datetime, timedelta

from django.utils.dateparse import parse_datetime

from scheduling.engine.errors import InputError

# The finest step between stored times.
INSTANT = timedelta(microseconds=1)


def parse_time(text: str) -> datetime | None:
    """A time with no zone is UTC, as everything on the pages is."""
    if not text:
        return None
    try:
        # In a hand-written address, the plus sign of a zone arrives as a space.
        time = parse_datetime(text) or parse_datetime(text.replace(" ", "+"))
    except ValueError:
        time = None
    if time is None or not 1971 < time.year < 9000:
        raise InputError(f"{text[:60]!r} is not a time: write it like 2027-01-31T14:02:00Z.")
    return time.replace(tzinfo=time.tzinfo or UTC)
