from types import SimpleNamespace

import pytest

from scheduling.collection import pulse


@pytest.fixture
def clocks(monkeypatch):
    """A test cannot put the machine to sleep."""
    now = SimpleNamespace(wall=1000, cpu=0)
    monkeypatch.setattr(pulse, "time", SimpleNamespace(time=lambda: now.wall, process_time=lambda: now.cpu))
    return now


def test_a_sleep_is_told_to_everyone_who_asks(clocks):
    watched = pulse.Pulse()
    clocks.wall += 45
    for _ in range(2):
        with pytest.raises(pulse.Frozen, match="not running for 45 s"):
            watched.check(0)
    watched.check(watched.seconds_frozen())


def test_a_long_computation_is_no_part_of_a_freeze(clocks):
    watched = pulse.Pulse()
    clocks.wall += 20
    clocks.cpu += 19
    watched.check(0)
    clocks.wall += 5
    with pytest.raises(pulse.Frozen, match="not running for 5 s"):
        watched.check(0)
