"""Thin Celery wrappers. Each may be delivered twice: the lease and the outbox make that harmless."""

from celery import shared_task
from django.conf import settings

from scheduling.collection import chores, notifications
from scheduling.sources.credentials import Target


@shared_task
def snapshot_all() -> None:
    """A task for each cluster, so that they spread over the workers and a slow one holds up no other."""
    for context in chores.contexts():
        snapshot.apply_async((context,), expires=settings.PODFIT_INTERVAL)


@shared_task
def snapshot(context: str) -> None:
    chores.snapshot(Target(context=context))


@shared_task
def notify() -> None:
    notifications.send_due()


@shared_task
def prune() -> None:
    chores.prune()
