"""Touches a file every few seconds while nothing in the process is stuck, for a probe to check the age of.

Only podfit's own work counts. A wait for a cluster does not, since a restart would not bring that cluster back.
"""

import logging
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path

from scheduling import environment

TOUCH_SECONDS = 5
# Far longer than the largest cluster takes.
_LONGEST_WORK_SECONDS = 600

_deadlines: dict[Hashable, float] = {}

logger = logging.getLogger(__name__)


def expect(worker: Hashable, within_seconds: float) -> None:
    """The process is stuck unless this is called again in time, or `excuse` is."""
    _deadlines[worker] = time.monotonic() + within_seconds


def excuse(worker: Hashable) -> None:
    _deadlines.pop(worker, None)


@contextmanager
def working() -> Iterator[None]:
    """The process is stuck if this takes many minutes."""
    work = object()
    expect(work, _LONGEST_WORK_SECONDS)
    try:
        yield
    finally:
        excuse(work)


def is_stuck() -> bool:
    return any(deadline < time.monotonic() for deadline in _deadlines.copy().values())


def start() -> None:
    if path := environment.text("PODFIT_HEARTBEAT_FILE"):
        threading.Thread(target=_beat, args=(Path(path),), daemon=True).start()


def _beat(path: Path) -> None:
    while True:
        touch_unless_stuck(path)
        time.sleep(TOUCH_SECONDS)


def touch_unless_stuck(path: Path) -> None:
    if is_stuck():
        logger.error("Some work is long overdue, so the liveness probe will fail.")
        return
    try:
        path.touch()
    except OSError as error:
        logger.error("Cannot write PODFIT_HEARTBEAT_FILE (%s): %s.", path, error.strerror)
