"""Times as people and programs write them in an address or a form, and as a page shows them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.utils import timezone
from django.utils.dateparse import parse_datetime

from scheduling.engine.errors import InputError

# The finest step between stored times.
INSTANT = timedelta(microseconds=1)
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_TO_THE_SECOND = re.compile(r":\d\d:\d\d(?![.,\d])")
_TO_THE_MILLISECOND = re.compile(r":\d\d[.,]\d{3}(?!\d)")
# As `wording.moment` writes one into a sentence.
_MOMENT = re.compile(r"\b(?:19[7-9]|2\d\d)\d-\d\d-\d\d \d\d:\d\d:\d\d UTC")


def parse_time(text: str, zone: tzinfo = UTC) -> datetime | None:
    """`zone` is that of a time which names none."""
    if not text:
        return None
    try:
        # In a hand-written address, the plus sign of a zone arrives as a space.
        time = parse_datetime(text) or parse_datetime(text.replace(" ", "+"))
    except ValueError:
        time = None
    if time is None or not 1971 < time.year < 9000:
        raise InputError(f"{text[:60]!r} is not a time: write it like 2027-01-31T14:02:00Z.")
    return time.replace(tzinfo=time.tzinfo or zone).astimezone(UTC)


def time_of(text: str) -> datetime | None:
    """A time, an age such as 2h, or now."""
    if age := re.fullmatch(r"([0-9]{1,5})([smhd])", "0s" if text == "now" else text):
        number, unit = age.groups()
        return datetime.now(UTC) - timedelta(seconds=int(number) * _SECONDS_IN[unit])
    return parse_time(text)


def end_of(text: str) -> datetime | None:
    """A whole second takes in all that the history prints as happening in it."""
    time = time_of(text)
    return time.replace(microsecond=999_999) if time and _TO_THE_SECOND.search(text) else _as_an_end(time, text)


def parse_end(text: str, zone: tzinfo = UTC) -> datetime | None:
    return _as_an_end(parse_time(text, zone), text)


def _as_an_end(time: datetime | None, text: str) -> datetime | None:
    """JSON gives a change's time to the millisecond, and asking for that time must take the change in."""
    return time + timedelta(milliseconds=1) - INSTANT if time and _TO_THE_MILLISECOND.search(text) else time


def zone_named(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        return None


def on_the_clock(time: datetime, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    """In the reader's zone, which it names."""
    local = timezone.localtime(time)
    zone = local.strftime("%Z")
    # Many zones have only a number.
    return f"{local.strftime(pattern)} {zone if zone.isalpha() else f'UTC{zone}'}"


def with_local_times(text: str) -> str:
    """For a finished sentence, whose times are UTC."""

    def localised(match: re.Match[str]) -> str:
        try:
            return on_the_clock(datetime.fromisoformat(match[0].replace(" UTC", "Z")))
        except ValueError:
            return match[0]

    return _MOMENT.sub(localised, text)
