"""A timeline's axis: where a time lies on it, and its ticks."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import NamedTuple

from django.utils import timezone
from msgspec import Struct

_THINNEST = 0.35  # percent, so that a taint which lasted a second can be seen
_MOST_TICKS = 7
# A label is centred on its tick, and needs room on both sides.
_MARGIN = 4
_DAY = timedelta(days=1)
_MONTH = timedelta(days=30)
_STEPS = (
    *(timedelta(seconds=seconds) for seconds in (1, 2, 5, 10, 15, 30)),
    *(timedelta(minutes=minutes) for minutes in (1, 2, 5, 10, 15, 30)),
    *(timedelta(hours=hours) for hours in (1, 2, 3, 6, 12)),
    *(timedelta(days=days) for days in (1, 2, 7, 14)),
)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 600, 1200, 6000, 12000, 24000)


class Period(NamedTuple):
    start: datetime
    end: datetime | None  # None while it lasts
    pk: int | None = None  # of the row that it leads to


class Bar(Struct):
    start: datetime
    end: datetime | None
    x: float
    width: float
    pk: int | None  # its last period's
    periods: int = 1


class Tick(NamedTuple):
    x: float
    label: str


class Axis:
    def __init__(self, start: datetime, end: datetime) -> None:
        self.start = start
        self.end = end
        self.length = max(end - start, timedelta(seconds=1))

    def percent(self, time: datetime) -> float:
        return (time - self.start) / self.length * 100

    def bars(self, periods: list[Period]) -> list[Bar]:
        """Periods too close together to tell apart become one bar."""
        bars: list[Bar] = []
        for period in sorted(periods, key=lambda period: period.start):
            left = min(max(0, self.percent(period.start)), 100 - _THINNEST)
            right = max(left + _THINNEST, min(100, self.percent(period.end or self.end)))
            if bars and left <= bars[-1].x + bars[-1].width:
                previous = bars[-1]
                previous.end, previous.pk = period.end, period.pk or previous.pk
                previous.width = round(max(previous.width, right - previous.x), 2)
                previous.periods += 1
            else:
                bars.append(Bar(period.start, period.end, round(left, 2), round(right - left, 2), period.pk))
        return bars

    def ticks(self) -> list[Tick]:
        """On times that are round by the reader's clock."""
        step = next((step for step in _STEPS if self.length / step <= _MOST_TICKS), None)
        times = self._every(step) if step else self._firsts_of_months()
        ticks: list[Tick] = []
        for time in times:
            x = self.percent(time.astimezone(UTC))
            if x > 100 - _MARGIN:
                break
            # An hour that summer time skips is not on the clock.
            if x >= _MARGIN and timezone.localtime(time.astimezone(UTC)) == time:
                ticks.append(Tick(round(x, 2), _label(time, step, is_first=not ticks)))
        return ticks

    def _every(self, step: timedelta) -> Iterator[datetime]:
        first = timezone.localtime(self.start).replace(hour=0, minute=0, second=0, microsecond=0)
        if step >= 7 * _DAY:
            first -= first.weekday() * _DAY
        passed = (timezone.localtime(self.start) - first) // step
        return (first + step * number for number in count(passed))

    def _firsts_of_months(self) -> Iterator[datetime]:
        step = next(months for months in _MONTH_STEPS if self.length / _MONTH / months <= _MOST_TICKS)
        for month in range(self.start.year * 12 // step * step + step, self.end.year * 12 + 12, step):
            yield datetime(month // 12, month % 12 + 1, 1, tzinfo=timezone.get_current_timezone())


def _label(time: datetime, step: timedelta | None, *, is_first: bool) -> str:
    if step is None:
        return time.strftime("%b %Y")
    if step < timedelta(minutes=1):
        return time.strftime("%H:%M:%S")
    if (time.hour, time.minute) == (0, 0):
        return time.strftime("%b %-d")
    return time.strftime("%b %-d, %H:%M" if is_first else "%H:%M")
