"""Only the holder of a cluster's lease may change what is stored of it."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import Error, connection
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from scheduling.engine.errors import Conflict
from scheduling.models import StoredCluster

FOLLOWER = "follower"
_LEASES_A_WRITER_MAY_STALL = 4

logger = logging.getLogger(__name__)


class LeaseLost(Conflict):
    pass


class Lease:
    """Times are the database's, so the clocks of the machines that compete for it need not agree."""

    _HOLDER = "lease_holder"
    _UNTIL = "lease_until"

    def __init__(self, stored: StoredCluster, role: str) -> None:
        self.stored = stored
        self.role = role
        self._lost = threading.Event()
        self._holder = f"{role}:{secrets.token_hex(8)}"

    def acquire(self) -> bool:
        is_free = Q((self._UNTIL, None)) | Q((f"{self._UNTIL}__lt", Now()))
        return self._extend(self._eligible().filter(is_free, pk=self.stored.pk))

    def _eligible(self) -> QuerySet[StoredCluster]:
        return StoredCluster.objects.exclude(source=StoredCluster.Source.RETIRED)

    @property
    def row(self) -> QuerySet[StoredCluster]:
        """The cluster's row, for as long as nobody else has taken the lease."""
        return StoredCluster.objects.filter(Q((self._HOLDER, self._holder)), pk=self.stored.pk)

    def refreshed(self) -> StoredCluster:
        if not self.row.exists():
            raise self._taken()
        self.stored.refresh_from_db()
        return self.stored

    def lock(self) -> StoredCluster:
        """Inside a transaction: proves that the lease is still held, and keeps it so until the commit."""
        if stored := lock_first(self.row):
            return stored
        raise self._taken()

    def lock_lineage(self, lineage: UUID) -> StoredCluster:
        """As `lock`, for writing what was worked out from this lineage's snapshots."""
        stored = self.lock()
        if stored.lineage != lineage:
            raise LeaseLost(f"What was stored of {stored.name} has just been dropped.")
        return stored

    def check(self) -> None:
        """Needs no query, and may be a renewal behind."""
        if self._lost.is_set():
            raise self._taken()

    def _taken(self) -> LeaseLost:
        return LeaseLost(f"Another process has taken over {self.stored.name}.")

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
                self.row.update(**{self._HOLDER: "", self._UNTIL: None})

    def _extend(self, rows: QuerySet[StoredCluster]) -> bool:
        until = Now() + timedelta(seconds=settings.PODFIT_LEASE_SECONDS)
        return bool(rows.update(**{self._HOLDER: self._holder, self._UNTIL: until}))

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(settings.PODFIT_LEASE_SECONDS / 5):
            try:
                if not self._extend(self.row):
                    self._lost.set()
                    break
            except Error as error:
                logger.warning("Cannot renew the lease on %s: %s", self.stored.name, error)
            finally:
                # Or each cluster would take two of the database's connections.
                connection.close()


class ProcessingLease(Lease):
    """The right to process what is stored, which one process can hold while another collects."""

    _HOLDER = "processor"
    _UNTIL = "processor_until"

    def __init__(self, stored: StoredCluster) -> None:
        super().__init__(stored, "processor")

    def _eligible(self) -> QuerySet[StoredCluster]:
        return StoredCluster.objects.all()


def lock_first(rows: QuerySet[StoredCluster]) -> StoredCluster | None:
    """Locks the row until the transaction ends, which Postgres sees to if this process freezes or is cut off."""
    if connection.vendor == "postgresql":
        milliseconds = round(settings.PODFIT_LEASE_SECONDS * _LEASES_A_WRITER_MAY_STALL * 1000)
        with connection.cursor() as cursor:
            cursor.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, true)", [str(milliseconds)])
    return rows.select_for_update(no_key=True).first()


def followed(stored: StoredCluster) -> QuerySet[StoredCluster]:
    return StoredCluster.objects.filter(pk=stored.pk, lease_holder__startswith=FOLLOWER, lease_until__gte=Now())
