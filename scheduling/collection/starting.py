"""Lets a follower list only a few clusters at once.

Each list takes a thread for every kind. Fifty at once would starve the watches that are running, which would then be
taken for frozen and start again too.
"""

import threading
import time

_MOST_AT_ONCE = 2
# After this a slow or hanging cluster goes on without its turn, and holds up no other.
_LONGEST_TURN_SECONDS = 10

_began_at: dict[object, float] = {}
_changed = threading.Condition()


def await_turn(session: object, stop: threading.Event) -> None:
    with _changed:
        while _count_listing() >= _MOST_AT_ONCE and not stop.is_set():
            _changed.wait(1)
        _began_at[session] = time.monotonic()


def end_turn(session: object) -> None:
    with _changed:
        if _began_at.pop(session, None):
            _changed.notify()


def _count_listing() -> int:
    return sum(time.monotonic() - began < _LONGEST_TURN_SECONDS for began in _began_at.values())
