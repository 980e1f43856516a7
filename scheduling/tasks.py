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
def notify() -> None:
    notifications.send_due()


@shared_task
def prune() -> None:
    periodic.prune()
