"""The periodic work. Celery runs it on beat's schedule, and `podfit serve` on a timer of its own."""

import logging
import threading

from django.core.management import call_command
from django.db import Error
from django.utils import timezone

from scheduling import liveness
from scheduling.collection.snapshots import configured_targets, take_snapshot
from scheduling.engine.errors import Conflict, InputError
from scheduling.models import StoredCluster
from scheduling.sources.kube.target import ClusterError, Target
from scheduling.store import processing, retention
from scheduling.store.history.entries import backfill
from scheduling.store.snapshots import forecasts, queue

NOTIFY_SECONDS = 5
PRUNE_SECONDS = 3600
LOOK_AHEAD_SECONDS = 10  # between asking whether one is due
PROCESS_SECONDS = 10  # between looking for snapshots whose nudge was lost
# Threads share one processor, so more at once would only hold more clusters and database connections.
_processing_slots = threading.Semaphore(4)

logger = logging.getLogger(__name__)


def contexts() -> list[str]:
    try:
        return [target.context for target in configured_targets()]
    except InputError as error:
        logger.warning("No snapshots: %s", error)
        return []


def snapshot(target: Target, name: str = "") -> StoredCluster | None:
    try:
        return take_snapshot(target, name)
    except (ClusterError, InputError, Conflict, Error) as error:
        logger.warning("No snapshot of %s: %s", name or target.context, error)
        return None


def due_for_processing() -> list[int]:
    return list(queue.clusters_waiting().values_list("pk", flat=True))


def process(cluster_id: int) -> bool:
    """True: its turn ended with more to do."""
    with _processing_slots:
        try:
            stored = StoredCluster.objects.filter(pk=cluster_id).first()
            return stored is not None and processing.take_turn(stored)
        except (Conflict, Error) as error:
            logger.warning("Processing stopped, and will be tried again: %s", error)
            return False


def due_for_look_ahead() -> list[int]:
    return [stored.pk for stored in StoredCluster.objects.all() if forecasts.is_due(stored, timezone.now())]


def look_ahead(cluster_id: int) -> None:
    if stored := StoredCluster.objects.filter(pk=cluster_id).first():
        with liveness.working():
            forecasts.renew_if_due(stored, timezone.now())


def look_ahead_where_due() -> None:
    for cluster_id in due_for_look_ahead():
        look_ahead(cluster_id)


def prune() -> None:
    call_command("clearsessions")
    backfill.run()
    for stored in StoredCluster.objects.all():
        retention.prune(stored, timezone.now())
