"""All that takes judging workloads: stored snapshots' audit, consequences, entries and notifications.

Each snapshot is processed once and in order, since its rows and the cursor are written in one transaction.
"""

import logging
import time
from copy import copy

from django.db import Error, transaction

from scheduling import liveness
from scheduling.engine.audit.assessment import Assessment
from scheduling.engine.errors import Conflict
from scheduling.engine.model.cluster import Cluster
from scheduling.models import StoredCluster, Unprocessed
from scheduling.store.history.aftermath import AftermathWriter
from scheduling.store.history.entries.writer import EntryWriter
from scheduling.store.lease import ProcessingLease
from scheduling.store.snapshots import assessments, kept_assessments, queue, states
from scheduling.store.snapshots.queue import Handover
from scheduling.store.snapshots.step import Step

_TURN_SECONDS = 10

logger = logging.getLogger(__name__)


def take_turn(stored: StoredCluster) -> bool:
    """Processes for a few seconds at most, unless another process is at it. True: it stopped with more to do."""
    deadline = time.monotonic() + _TURN_SECONDS
    # Asked again once the lease is given up, since whoever came with a newer snapshot meanwhile was turned away.
    while queue.waiting(stored).exists():
        if time.monotonic() > deadline:
            return True
        lease = ProcessingLease(stored)
        if not lease.acquire():
            break
        with lease.kept(), liveness.working():
            _process_next_batch(lease)
    return False


def catch_up(stored: StoredCluster) -> StoredCluster:
    """Returns once the snapshot that was its newest is processed, here or elsewhere."""
    remaining = queue.waiting(stored).filter(number__lte=stored.head)
    take_turn(stored)
    while remaining.exists():
        time.sleep(0.1)
        take_turn(stored)
    stored.refresh_from_db()
    return stored


def _process_next_batch(lease: ProcessingLease) -> None:
    stored = lease.refreshed()
    if not (batch := queue.next_batch(stored)):
        return
    try:
        _process(lease, stored, batch)
    except Error, Conflict, MemoryError:
        raise
    except Exception:
        # It would fail again, and hold up every later snapshot. Its entries keep saying that they are not worked out.
        with transaction.atomic():
            queue.drop(lease.lock_lineage(stored.lineage), batch[-1])
        logger.error("Snapshots %s to %s of %s are left unprocessed.", batch[0].number, batch[-1].number, stored.name)
        raise


def _process(lease: ProcessingLease, stored: StoredCluster, batch: list[Unprocessed]) -> None:
    """The slow work comes before the transaction."""
    last = batch[-1]
    handovers = queue.handovers(stored, batch)
    before = states.state_of(stored, stored.processed, stored.processed_state)
    states.keep_for_processing(stored, stored.processed_state, before)
    after = states.state_of(stored, last.number, last.state)

    began = time.thread_time()
    earlier = _as_last_processed(stored, handovers[0])
    if stored.processed and batch[0].number == stored.processed + 1:
        steps = [step for handover in handovers for step in handover.steps]
    else:
        steps = [_as_one_list(earlier, before, after, last)]
    aftermath = AftermathWriter(earlier, before, after, steps, handovers)
    assessment = assessments.assess_at(stored, after, last.taken_at)
    aftermath.follow_stranded(_workloads_with_no_node(assessment))
    entries = EntryWriter(earlier, before, after, steps, assessment)
    seconds = time.thread_time() - began

    with transaction.atomic():
        locked = lease.lock_lineage(stored.lineage)
        aftermath.write()
        entries.write()
        assessments.save(locked, assessment)
        kept_assessments.keep(locked, last.number, assessment)
        queue.mark_processed(locked, last, seconds)
    states.keep_for_processing(stored, last.state, after)


def _as_last_processed(stored: StoredCluster, following: Handover) -> StoredCluster:
    """The cluster's row as it was before the batch, which is what the history's writers compare with."""
    earlier = copy(stored)
    earlier.head = stored.processed
    earlier.state = stored.processed_state
    earlier.taken_at = stored.snapshots.filter(number=stored.processed).values_list("taken_at", flat=True).first()
    earlier.seen_at = following.seen_before if stored.processed else None
    return earlier


def _as_one_list(earlier: StoredCluster, before: Cluster, after: Cluster, last: Unprocessed) -> Step:
    """For the first snapshot, and after any that could not be processed."""
    delta = before.delta_to(after.objects, after.facts)
    since = earlier.taken_at
    return Step(last.taken_at, delta, lists_nodes=True, last_seen=since, pods_last_seen=since)


def _workloads_with_no_node(assessment: Assessment) -> set[str]:
    return {key for key, trouble in assessment.trouble().items() if trouble in ("blocked", "stranded")}
