"""The snapshots that are stored but not yet processed, and how far processing has come.

Whoever writes here must hold the lock on the cluster's row.
"""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet
from msgspec import Struct

from scheduling.engine.history.taint_changes import TaintDifference
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta
from scheduling.models import StoredCluster, Unprocessed
from scheduling.store import codec
from scheduling.store.snapshots.step import Step

_ROUTINE_TABLES = {"pods", "shapes", "events", "controllers"}
_MOST_IN_A_BATCH = 200
# Where processing is quicker than this, it keeps up with any follower one snapshot at a time.
_QUICK_SECONDS = 0.5


class Handover(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What the recorder knew that the snapshot does not hold."""

    steps: list[Step]
    seen_before: datetime | None = None
    change_ids: tuple[int, int] | None = None  # the first and last of its taint changes
    withdrawn: list[TaintDifference] = []


def is_routine(before: Cluster, steps: list[Step], delta: Delta) -> bool:
    """Pods were seen to come and go, and nothing changed that could be blamed for it."""
    if any(step.lists_nodes or step.pods_last_seen for step in steps):
        return False
    if delta.facts or not delta.changed_tables() <= _ROUTINE_TABLES:
        return False
    earlier = before.objects.controllers
    return all(earlier.get(key, new).template == new.template for key, new in delta.put.controllers.items())


def add(stored: StoredCluster, handover: Handover, *, routine: bool) -> None:
    """Queues the cluster's newest snapshot."""
    assert stored.taken_at
    Unprocessed.objects.create(
        cluster=stored,
        number=stored.head,
        state=stored.state,
        taken_at=stored.taken_at,
        is_routine=routine and not handover.change_ids,
        body=codec.encode(handover),
    )
    if not stored.unprocessed_since:
        stored.unprocessed_since = stored.taken_at
        stored.save(update_fields=("unprocessed_since",))


def waiting(stored: StoredCluster) -> QuerySet[Unprocessed]:
    return Unprocessed.objects.filter(cluster=stored).order_by("number")


def clusters_waiting() -> QuerySet[StoredCluster]:
    return StoredCluster.objects.filter(pk__in=Unprocessed.objects.values("cluster_id"))


def next_batch(stored: StoredCluster) -> list[Unprocessed]:
    """The oldest snapshot, and those that can be processed as one with it.

    A change that is not routine goes alone, so that it is judged on the cluster as it was then. Only snapshots that
    come faster than they can be processed are taken together whatever they hold, or no worker would ever catch up
    with a flapping taint in a large cluster.
    """
    rows = list(waiting(stored).defer("body")[: _MOST_IN_A_BATCH if stored.processed else 1])
    is_slow = stored.processing_seconds > _QUICK_SECONDS
    too_close = timedelta(seconds=2 * stored.processing_seconds if is_slow else 0)
    longest = timedelta(seconds=settings.PODFIT_INTERVAL)
    batch = rows[:1]
    for row in rows[1:]:
        span = row.taken_at - batch[0].taken_at
        is_all_routine = all(each.is_routine for each in (*batch, row))
        if not (span < too_close or (is_all_routine and span <= longest)):
            break
        batch.append(row)
    return batch


def handovers(stored: StoredCluster, batch: list[Unprocessed]) -> list[Handover]:
    bodies = waiting(stored).filter(number__lte=batch[-1].number).values_list("body", flat=True)
    return [codec.decode(body, Handover) for body in bodies]


def drop(stored: StoredCluster, last: Unprocessed) -> None:
    waiting(stored).filter(number__lte=last.number).delete()


def mark_processed(stored: StoredCluster, last: Unprocessed, seconds: float) -> None:
    drop(stored, last)
    # A snapshot that changed nothing says nothing of what a change costs.
    if last.state != stored.processed_state:
        stored.processing_seconds = seconds
    stored.processed = last.number
    stored.processed_state = last.state
    stored.unprocessed_since = waiting(stored).values_list("taken_at", flat=True).first()
    stored.save(update_fields=("processed", "processed_state", "unprocessed_since", "processing_seconds"))
