"""Drops what is older than the settings say, a batch at a time so that no writer waits long."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Min, QuerySet

from scheduling.models import (
    Action,
    Consequence,
    Entry,
    Gap,
    Impact,
    Notification,
    Snapshot,
    Spell,
    StoredCluster,
    TaintChange,
    TaintSpan,
    TolerationSpan,
)
from scheduling.store.recording import whole_body
from scheduling.store.snapshots import clusters, states

_BATCH = 500
# An eviction's taint can have gone a little before it.
_MARGIN = timedelta(minutes=5)


def prune(stored: StoredCluster, now: datetime) -> None:
    snapshot_cutoff = _sparing_new_imports(stored, now - timedelta(days=settings.PODFIT_SNAPSHOT_DAYS))
    cutoff = _sparing_new_imports(stored, now - timedelta(days=settings.PODFIT_HISTORY_DAYS))
    if stored.unprocessed_since:
        # Processing goes on from the last processed snapshot, and needs the taint changes since.
        last_processed = stored.snapshots.filter(number=stored.processed).values_list("taken_at", flat=True).first()
        if not last_processed:
            return
        snapshot_cutoff = min(snapshot_cutoff, last_processed - _MARGIN)
        cutoff = min(cutoff, last_processed - _MARGIN)
    is_retired = stored.source == StoredCluster.Source.RETIRED
    if is_retired and stored.taken_at and stored.taken_at < min(cutoff, snapshot_cutoff):
        clusters.clear(stored)
        stored.delete()
        return
    with suppress(Snapshot.DoesNotExist):  # Another process has pruned further.
        _prune_snapshots(stored, snapshot_cutoff)
    for rows in (
        Spell.objects.filter(end__lt=cutoff),
        TolerationSpan.objects.filter(end__lt=cutoff),
        Impact.objects.filter(at__lt=cutoff),
        Entry.objects.filter(at__lt=cutoff, last_at__lt=cutoff),
        TaintChange.objects.filter(at__lt=cutoff),
        Consequence.objects.filter(at__lt=cutoff),
        TaintSpan.objects.filter(end__lt=cutoff),
        Action.objects.filter(at__lt=cutoff, last_at__lt=cutoff),
        Gap.objects.filter(end__lt=cutoff),
        Notification.objects.filter(created_at__lt=cutoff),
    ):
        _delete(rows.filter(cluster=stored))


def _sparing_new_imports(stored: StoredCluster, cutoff: datetime) -> datetime:
    """A dump's age counts from its import, however long before that it was made."""
    if stored.source != StoredCluster.Source.FILES:
        return cutoff
    oldest = stored.snapshots.filter(imported_at__gte=cutoff).aggregate(time=Min("taken_at"))["time"]
    return min(cutoff, oldest - timedelta(seconds=1)) if oldest else cutoff


def _prune_snapshots(stored: StoredCluster, cutoff: datetime) -> None:
    """The snapshot in force at the cutoff stays, and is made whole before those that it builds on go."""
    oldest = states.snapshot_at(stored, cutoff)
    if oldest is None:
        return
    earlier = stored.snapshots.filter(number__lt=oldest.number)
    if not earlier.exists():
        return
    if not oldest.is_whole:
        body = whole_body(states.state_of(stored, oldest.number, oldest.state))
        stored.snapshots.filter(pk=oldest.pk).update(body=body, is_whole=True)
    # Newest first, so that whatever is left at any moment can still be rebuilt.
    _delete(earlier.order_by("-number"))


def _delete(rows: QuerySet[Any]) -> None:
    while batch := list(rows.values_list("pk", flat=True)[:_BATCH]):
        rows.model._default_manager.filter(pk__in=batch).delete()
