"""Thin Celery wrappers. Each may be delivered twice: the lease and the outbox make that harmless."""

from celery import shared_task
from django.conf import settings

from scheduling.collection import notifications, periodic
from scheduling.sources.kube.target import Target


@shared_task
def snapshot_all() -> None:
    """A task for each cluster, so that they spread over the workers and a slow one holds up no other."""
    for context in periodic.contexts():
        snapshot.apply_async((context,), expires=settings.PODFIT_INTERVAL)


@shared_task
def snapshot(context: str) -> None:
    periodic.snapshot(Target(context=context))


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
