"""Notices that this process was frozen: stopped by a signal, paused with its container, or asleep with its laptop."""

import threading
import time

_BEAT_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 3


class Frozen(Exception):
    """Whatever is read from here on may have waited in a buffer for any length of time."""


class Pulse:
    """One serves all the clusters of a process, since any thread that runs shows that it is not frozen.

    It goes by the wall clock, since the monotonic one stands still while a machine sleeps.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wall_time = time.time()
        self._cpu_time = time.process_time()
        self._seconds_frozen = 0.0

    def beat_until(self, over: threading.Event) -> None:
        while not over.wait(_BEAT_SECONDS):
            self.seconds_frozen()

    def check(self, frozen_before: float) -> None:
        """Raises if it has been frozen since `seconds_frozen` gave that, whichever thread is the first to wake."""
        if seconds := self.seconds_frozen() - frozen_before:
            raise Frozen(f"podfit was not running for {seconds:.0f} s")

    def seconds_frozen(self) -> float:
        with self._lock:
            wall_time = time.time()
            cpu_time = time.process_time()
            # A long computation holds up the beat too, but spends processor time.
            pause = (wall_time - self._wall_time) - (cpu_time - self._cpu_time)
            if pause > _LONGEST_PAUSE_SECONDS:
                self._seconds_frozen += pause
            self._wall_time = wall_time
            self._cpu_time = cpu_time
            return self._seconds_frozen
