"""Runs this process's share of the followers, and where there is no Celery the periodic work too, until stopped."""

import logging
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from django.conf import settings
from django.db import Error, connection

from scheduling import liveness
from scheduling.collection import follower, notifications, periodic
from scheduling.collection.handing_over import Dispatcher, Nudge
from scheduling.collection.pulse import Pulse
from scheduling.collection.shares import Membership
from scheduling.sources.kube.target import Target
from scheduling.tuning import collect_garbage_rarely

_STOP_SECONDS = 12
_SWITCH_SECONDS_PER_CLUSTER = 0.002

logger = logging.getLogger(__name__)


def run(targets: dict[str, Target], stop: threading.Event, nudge: Nudge | None, *, with_periodic_work: bool) -> None:
    """`targets` is by the name that each cluster is stored under."""
    collect_garbage_rarely()
    # Each cluster has dozens of threads, and each that waits for the interpreter wakes at this interval to ask for it.
    sys.setswitchinterval(max(sys.getswitchinterval(), len(targets) * _SWITCH_SECONDS_PER_CLUSTER))
    liveness.start()
    dispatcher = Dispatcher(nudge)
    timers: list[tuple[float, Callable[[], None]]] = [(0, dispatcher.dispatch)]
    if with_periodic_work:
        for name, target in targets.items():
            timers.append((settings.PODFIT_INTERVAL, partial(_snapshot, target, name, dispatcher)))
        timers.append((periodic.NOTIFY_SECONDS, notifications.send_due))
        timers.append((periodic.LOOK_AHEAD_SECONDS, periodic.look_ahead_where_due))
        timers.append((periodic.PRUNE_SECONDS, periodic.prune))
    else:
        timers.append((periodic.PRUNE_SECONDS, dispatcher.prune_if_unattended))
    for seconds, work in timers:
        threading.Thread(target=_every, args=(seconds, work, stop), daemon=True).start()

    pulse = Pulse()
    threading.Thread(target=pulse.beat_until, args=(stop,), daemon=True).start()
    followers = _Followers(targets, dispatcher, pulse)
    while targets and not stop.is_set():
        with liveness.working():
            _attempt(followers.follow_share)
        stop.wait(min(1, settings.PODFIT_LEASE_SECONDS / 5))
    stop.wait()
    followers.stop()
    if not nudge:
        # Or what was stored last would wait for the next start.
        dispatcher.note_snapshot()
        _attempt(dispatcher.dispatch)


class _Followers:
    """A thread for each cluster of this process's share."""

    def __init__(self, targets: dict[str, Target], dispatcher: Dispatcher, pulse: Pulse) -> None:
        self._targets = targets
        self._pulse = pulse
        self._dispatcher = dispatcher
        self._membership = Membership(list(targets))
        self._stops: dict[str, threading.Event] = {}
        self._threads: list[threading.Thread] = []

    def follow_share(self) -> None:
        share = set(self._membership.share())
        for name in self._stops.keys() - share:
            logger.info("Following %s: it goes to another follower.", name)
            self._stops.pop(name).set()
        for name in share - self._stops.keys():
            self._start(name)

    def _start(self, name: str) -> None:
        self._stops[name] = threading.Event()
        host = follower.Host(self._pulse, partial(self._stored, name), partial(self._membership.note_failure, name))
        arguments = self._targets[name], name, self._stops[name], host
        thread = threading.Thread(target=follower.follow, args=arguments, daemon=True)
        thread.start()
        self._threads = [each for each in (*self._threads, thread) if each.is_alive()]

    def _stored(self, name: str) -> None:
        self._membership.note_success(name)
        self._dispatcher.note_snapshot()

    def stop(self) -> None:
        for stop in self._stops.values():
            stop.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        with suppress(Error):
            self._membership.leave()


def _snapshot(target: Target, name: str, dispatcher: Dispatcher) -> None:
    periodic.snapshot(target, name)
    dispatcher.note_snapshot()


def _every(seconds: float, work: Callable[[], None], stop: threading.Event) -> None:
    # The first run comes early, or a podfit that is never up for an hour would never prune.
    wait = min(seconds, 60)
    while not stop.wait(wait):
        _attempt(work)
        if seconds:
            connection.close()
        wait = seconds


def _attempt(work: Callable[[], None]) -> None:
    try:
        work()
    except Error as error:
        logger.warning("The database refused periodic work: %s", error)
        connection.close()
    except Exception:
        logger.exception("Periodic work failed")
