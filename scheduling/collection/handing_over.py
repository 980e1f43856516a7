"""Gets what a follower has stored processed: by a worker where there are any, and otherwise in this process."""

import logging
import threading
from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from scheduling.collection import periodic
from scheduling.models import StoredCluster
from scheduling.store.snapshots import queue

# Asks a worker to process the cluster with this id. It may be lost.
Nudge = Callable[[int], None]
_STEP_IN_AFTER = timedelta(minutes=10)

logger = logging.getLogger(__name__)


class Dispatcher:
    """It has a thread of its own, so that neither a slow audit nor a dead Redis holds up the next change."""

    def __init__(self, nudge: Nudge | None) -> None:
        self._nudge = nudge
        self._has_news = threading.Event()
        self._nudged_at: dict[int, int] = {}  # by cluster: how far it was processed then
        self._has_stood_in = False

    def note_snapshot(self) -> None:
        self._has_news.set()

    def dispatch(self) -> None:
        """Waits for a snapshot, though not for ever: another process may have died and left one."""
        self._has_news.wait(periodic.PROCESS_SECONDS)
        self._has_news.clear()
        for stored in queue.clusters_waiting():
            if not self._nudge:
                self._process(stored)
            elif stored.unprocessed_since and timezone.now() - stored.unprocessed_since > _STEP_IN_AFTER:
                logger.warning("No worker has kept up with %s, so the follower does their work.", stored.name)
                self._process(stored)
            elif self._nudged_at.get(stored.pk) != stored.processed:
                # Once is enough, since a worker goes on until nothing waits. More would fill a Redis that none reads.
                self._nudged_at[stored.pk] = stored.processed
                self._nudge(stored.pk)

    def _process(self, stored: StoredCluster) -> None:
        self._has_stood_in = True
        if periodic.process(stored.pk):
            self._has_news.set()

    def prune_if_unattended(self) -> None:
        """Where no worker has processed, none has pruned."""
        if self._has_stood_in:
            self._has_stood_in = False
            periodic.prune()
