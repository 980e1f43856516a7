from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from dashboard.views.axis import Axis


@pytest.mark.parametrize(
    ("zone", "start", "length", "labels"),
    [
        ("UTC", "2027-01-08T13:07:13Z", timedelta(hours=1), "Jan 8, 13:10|13:20|13:30|13:40|13:50|14:00"),
        ("UTC", "2027-01-08T13:07:13Z", timedelta(seconds=20), "13:07:15|13:07:20|13:07:25|13:07:30"),
        ("Asia/Kolkata", "2027-01-08T10:07:13Z", timedelta(days=1), "Jan 8, 18:00|Jan 9|06:00|12:00"),
        ("Europe/Paris", "2027-03-27T22:30:00Z", timedelta(hours=5), "Mar 28|01:00|03:00|04:00|05:00"),
        ("UTC", "2027-01-08T13:07:13Z", timedelta(days=30), "Jan 11|Jan 18|Jan 25|Feb 1"),
        ("UTC", "2027-01-08T13:07:13Z", timedelta(days=400), "Mar 2027|May 2027|Jul 2027|Sep 2027|Nov 2027|Jan 2028"),
    ],
)
def test_ticks_fall_on_times_that_are_round_by_the_readers_clock(zone, start, length, labels):
    first = datetime.fromisoformat(start)
    with timezone.override(zone):
        assert "|".join(tick.label for tick in Axis(first, first + length).ticks()) == labels


def test_the_longest_range_has_ticks_too():
    assert (
        0
        < len(Axis(datetime.fromisoformat("1972-01-01T00:00Z"), datetime.fromisoformat("8999-12-31T00:00Z")).ticks())
        < 8
    )
