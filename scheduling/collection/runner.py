"""Runs followers, and where there is no Celery the periodic work too, until told to stop."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from django.conf import settings
from django.db import Error, connection

from scheduling.collection import follower, notifications, periodic
from scheduling.sources.kube.target import Target

logger = logging.getLogger(__name__)


def run(targets: dict[str, Target], stop: threading.Event, *, with_periodic_work: bool) -> None:
    """`targets` is by the name that each cluster is stored under."""
    jobs: list[Callable[[], None]] = [partial(follower.follow, target, name, stop) for name, target in targets.items()]
    if with_periodic_work:
        for name, target in targets.items():
            jobs.append(partial(_every, settings.PODFIT_INTERVAL, partial(periodic.snapshot, target, name), stop))
        jobs.append(partial(_every, periodic.NOTIFY_SECONDS, notifications.send_due, stop))
        jobs.append(partial(_every, periodic.LOOK_AHEAD_SECONDS, periodic.look_ahead_where_due, stop))
        jobs.append(partial(_every, periodic.PRUNE_SECONDS, periodic.prune, stop))
    threads = [threading.Thread(target=job, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    stop.wait()
    for thread in threads:
        thread.join(timeout=10 / len(threads) + 2)


def _every(seconds: float, work: Callable[[], None], stop: threading.Event) -> None:
    # The first run comes early, or a podfit that is never up for an hour would never prune.
    wait = min(seconds, 60)
    while not stop.wait(wait):
        try:
            work()
        except Error as error:
            logger.warning("The database refused periodic work: %s", error)
        except Exception:
            logger.exception("Periodic work failed")
        connection.close()
        wait = seconds
