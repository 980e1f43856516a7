"""The periodic work. Celery runs it on beat's schedule, and `podfit serve` on a timer of its own."""

import logging

from django.core.management import call_command
from django.db import Error
from django.utils import timezone

from scheduling.collection.snapshots import configured_targets, take_snapshot
from scheduling.engine.errors import Conflict, InputError
from scheduling.models import StoredCluster
from scheduling.sources.kube.target import ClusterError, Target
from scheduling.store import retention
from scheduling.store.snapshots import forecasts

NOTIFY_SECONDS = 5
PRUNE_SECONDS = 3600
LOOK_AHEAD_SECONDS = 10  # between asking whether one is due

logger = logging.getLogger(__name__)


def contexts() -> list[str]:
    try:
        return [target.context for target in configured_targets()]
    except InputError as error:
        logger.warning("No snapshots: %s", error)
        return []


def snapshot(target: Target, name: str = "") -> None:
    try:
        take_snapshot(target, name)
    except (ClusterError, InputError, Conflict, Error) as error:
        logger.warning("No snapshot of %s: %s", name or target.context, error)


def due_for_look_ahead() -> list[int]:
    return [stored.pk for stored in StoredCluster.objects.all() if forecasts.is_due(stored, timezone.now())]


def look_ahead(cluster_id: int) -> None:
    if stored := StoredCluster.objects.filter(pk=cluster_id).first():
        forecasts.renew_if_due(stored, timezone.now())


def look_ahead_where_due() -> None:
    for cluster_id in due_for_look_ahead():
        look_ahead(cluster_id)


def prune() -> None:
    call_command("clearsessions")
    for stored in StoredCluster.objects.all():
        retention.prune(stored, timezone.now())
