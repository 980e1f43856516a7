"""Thin Celery wrappers. Each may be delivered twice: the leases, the cursor and the outbox make that harmless."""

import logging

from celery import shared_task
from celery.exceptions import OperationalError
from django.conf import settings
from django.db import connection

from scheduling.collection import notifications, periodic
from scheduling.sources.kube.target import Target

logger = logging.getLogger(__name__)


@shared_task
def snapshot_all() -> None:
    """A task for each cluster, so that they spread over the workers and a slow one holds up no other."""
    for context in periodic.contexts():
        snapshot.apply_async((context,), expires=settings.PODFIT_INTERVAL)


@shared_task
def snapshot(context: str) -> None:
    if stored := periodic.snapshot(Target(context=context)):
        # It may have to wait for its turn. This process may hold the cluster already, so it is not passed on.
        connection.close()
        process(stored.pk)


@shared_task
def process_all() -> None:
    for cluster_id in periodic.due_for_processing():
        nudge(cluster_id)


@shared_task
def process(cluster_id: int) -> None:
    if periodic.process(cluster_id):
        nudge(cluster_id)


def nudge(cluster_id: int) -> None:
    try:
        process.apply_async((cluster_id,), expires=periodic.PROCESS_SECONDS, retry=False)
    except OperationalError as error:
        logger.warning("Redis cannot be reached, so workers will find the snapshot later: %s", error)


@shared_task
def look_ahead_all() -> None:
    for cluster_id in periodic.due_for_look_ahead():
        look_ahead.apply_async((cluster_id,), expires=periodic.LOOK_AHEAD_SECONDS)


@shared_task
def look_ahead(cluster_id: int) -> None:
    periodic.look_ahead(cluster_id)


@shared_task
def notify() -> None:
    notifications.send_due()


@shared_task
def prune() -> None:
    periodic.prune()
