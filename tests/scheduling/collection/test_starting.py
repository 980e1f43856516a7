import threading

import pytest

from scheduling.collection import starting


@pytest.mark.parametrize("first_hangs", [False, True])
def test_a_third_list_waits_until_one_ends_or_has_had_its_time(monkeypatch, first_hangs):
    monkeypatch.setattr(starting, "_began_at", {})
    stop = threading.Event()
    starting.await_turn("first", stop)
    starting.await_turn("second", stop)
    third = threading.Thread(target=starting.await_turn, args=("third", stop))
    third.start()
    third.join(0.1)
    assert third.is_alive()
    if first_hangs:
        starting._began_at["first"] -= 60
    else:
        starting.end_turn("first")
    third.join(5)
    assert not third.is_alive()
