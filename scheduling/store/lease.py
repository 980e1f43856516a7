"""Only the holder of a cluster's lease may change what is stored of it."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db import Error, connection
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from scheduling.engine.errors import Conflict
from scheduling.models import StoredCluster

LEASE_SECONDS = 15
FOLLOWER = "follower"

logger = logging.getLogger(__name__)


class LeaseLost(Conflict):
    pass


class Lease:
    """Times are the database's, so the clocks of the machines that compete for it need not agree."""

    def __init__(self, stored: StoredCluster, role: str) -> None:
        self.stored = stored
        self.lost = threading.Event()
        self._holder = f"{role}:{secrets.token_hex(8)}"

    def acquire(self) -> bool:
        is_free = Q(lease_until=None) | Q(lease_until__lt=Now())
        return self._extend(StoredCluster.objects.filter(is_free, pk=self.stored.pk))

    @property
    def row(self) -> QuerySet[StoredCluster]:
        """The cluster's row, for as long as nobody else has taken the lease."""
        return StoredCluster.objects.filter(pk=self.stored.pk, lease_holder=self._holder)

    def lock(self) -> StoredCluster:
        """Inside a transaction: proves that the lease is still held, and keeps it so until the commit."""
        if stored := self.row.select_for_update().first():
            return stored
        raise LeaseLost(f"Another process has taken over {self.stored.name}.")

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renews an acquired lease in the background, and gives it up at the end."""
        done = threading.Event()
        renewer = threading.Thread(target=self._renew_until, args=(done,), daemon=True)
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()
            # Where the database is away, the lease runs out by itself.
            with suppress(Error):
                self.row.update(lease_holder="", lease_until=None)

    def _extend(self, rows: QuerySet[StoredCluster]) -> bool:
        return bool(rows.update(lease_holder=self._holder, lease_until=Now() + timedelta(seconds=LEASE_SECONDS)))

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(LEASE_SECONDS / 5):
            try:
                if not self._extend(self.row):
                    self.lost.set()
                    break
            except Error as error:
                logger.warning("Cannot renew the lease on %s: %s", self.stored.name, error)
                connection.close()
        connection.close()


def followed(stored: StoredCluster) -> QuerySet[StoredCluster]:
    return StoredCluster.objects.filter(pk=stored.pk, lease_holder__startswith=FOLLOWER, lease_until__gte=Now())
