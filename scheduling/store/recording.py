"""The one path by which lists, watch events and files become a snapshot."""

from datetime import datetime

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from msgspec.structs import replace

from scheduling.engine.history.last_nodes import find_last_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Facts, Objects, combined
from scheduling.models import Report, Snapshot, StoredCluster
from scheduling.store import processing
from scheduling.store.history.writer import HistoryWriter
from scheduling.store.lease import FOLLOWER, Lease, followed, lock_first
from scheduling.store.snapshots import queue, states
from scheduling.store.snapshots.bodies import encode_delta
from scheduling.store.snapshots.clusters import check_identity, identity
from scheduling.store.snapshots.queue import Handover
from scheduling.store.snapshots.step import Step

# Replaying a row costs about as much as decoding this many objects.
_COST_OF_A_ROW = 10
_LEAST_COST_FOR_A_WHOLE_SNAPSHOT = 5000


def record_listing(
    lease: Lease, objects: Objects, facts: Facts, at: datetime, began: datetime | None = None, *, defer: bool = False
) -> StoredCluster:
    """A list shows the cluster at some instant between when it `began` and when it ended, `at`."""
    stored = lease.refreshed()
    delta = states.newest_state(stored).delta_to(objects, facts)
    follows_break = stored.was_followed or bool(stored.error)
    step = Step(at, delta, lists_nodes=True, follows_break=follows_break, pods_last_seen=stored.seen_at)
    return record(lease, [step], began or at, defer=defer)


def record(
    lease: Lease, steps: list[Step], seen_at: datetime, imported_at: datetime | None = None, *, defer: bool = False
) -> StoredCluster:
    """Stores the steps as one snapshot with its taint changes, whole or not at all.

    It then has the snapshot processed, unless `defer` leaves that to a worker.
    """
    stored = lease.refreshed()
    steps = [_not_before_what_is_stored(stored, step) for step in steps]
    before = states.newest_state(stored)
    at = max(step.at for step in steps)
    delta = combined(step.delta for step in steps)
    delta.put.last_nodes = find_last_nodes(before, (step.delta for step in steps), at.timestamp())
    after = before.apply(delta) if delta else before
    check_identity(stored, after.objects, after.facts.context)

    history = HistoryWriter(stored, before, after, steps)
    snapshot = _new_snapshot(stored, after, _without_known_shapes(delta, before))
    snapshot.imported_at = imported_at
    # The first snapshot's steps would only repeat its body.
    handover = Handover(steps if stored.head else [], stored.seen_at, withdrawn=history.withdrawn)

    earlier_state = stored.state
    with transaction.atomic():
        stored = lease.lock_lineage(stored.lineage)
        if not stored.head:
            Report.objects.get_or_create(cluster=stored)
        stored.uid = stored.uid or identity(after.objects)
        stored.error = ""
        stored.seen_at = _later(seen_at, stored.seen_at)
        stored.was_followed = lease.role == FOLLOWER
        _append(stored, snapshot, at)
        if changes := history.write():
            handover.change_ids = changes[0].pk, changes[-1].pk
        queue.add(stored, handover, routine=queue.is_routine(before, steps, delta))
    if stored.processed_state == earlier_state:
        states.keep_for_processing(stored, earlier_state, before)
    states.remember(stored, stored.state, after, in_place_of=earlier_state)
    return stored if defer else processing.catch_up(stored)


def _later(time: datetime, stored_time: datetime | None) -> datetime:
    return max(time, stored_time) if stored_time else time


def _not_before_what_is_stored(stored: StoredCluster, step: Step) -> Step:
    """The last collector's clock may have been ahead of this one's, and the history must stay in order."""
    earliest = stored.taken_at if step.lists_nodes else stored.seen_at
    return replace(step, at=earliest) if earliest and step.at < earliest else step


def confirm(stored: StoredCluster, trusted_since: datetime) -> StoredCluster | None:
    """The periodic snapshot of a cluster whose follower is in good health: no list, and one small row."""
    healthy = followed(stored).filter(error="", seen_at__gte=trusted_since)
    with transaction.atomic():
        if not (locked := lock_first(healthy)):
            return None
        now = _later(timezone.now(), locked.taken_at)
        _append(locked, Snapshot(replay_cost=_replay_cost(locked)), now)
        # Findings such as a stuck taint come with time alone.
        queue.add(locked, Handover([Step(now, Delta())], locked.seen_at), routine=True)
    return locked


def record_failure(lease: Lease, problem: str) -> None:
    lease.row.update(error=problem, failures=F("failures") + 1)


def whole_body(cluster: Cluster) -> bytes:
    return encode_delta(Delta(cluster.objects, facts=cluster.facts))


def _size(objects: Objects) -> int:
    return sum(len(table) for _, table in objects.tables())


def _replay_cost(stored: StoredCluster) -> int:
    return stored.snapshots.filter(number=stored.head).values_list("replay_cost", flat=True).first() or 0


def _without_known_shapes(delta: Delta, before: Cluster) -> Delta:
    """A watch gives each pod with its shape, which would nearly double a body."""
    new = {digest: shape for digest, shape in delta.put.shapes.items() if digest not in before.objects.shapes}
    return replace(delta, put=replace(delta.put, shapes=new))


def _new_snapshot(stored: StoredCluster, after: Cluster, delta: Delta) -> Snapshot:
    """Stores everything once the changes add up to as much, so that no state takes more than twice that to load."""
    cost = _replay_cost(stored)
    if stored.head and not delta:
        return Snapshot(replay_cost=cost)
    cost += _COST_OF_A_ROW + _size(delta.put)
    if stored.head and cost < max(_size(after.objects), _LEAST_COST_FOR_A_WHOLE_SNAPSHOT):
        return Snapshot(body=encode_delta(delta), replay_cost=cost)
    return Snapshot(body=whole_body(after), is_whole=True)


def _append(stored: StoredCluster, snapshot: Snapshot, at: datetime) -> None:
    stored.head += 1
    if snapshot.body:
        stored.state = stored.head
    stored.taken_at = _later(at, stored.taken_at)
    stored.save(update_fields=("uid", "error", "seen_at", "was_followed", "head", "state", "taken_at"))
    snapshot.cluster = stored
    snapshot.number = stored.head
    snapshot.state = stored.state
    snapshot.taken_at = stored.taken_at
    snapshot.save()
