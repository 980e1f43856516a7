"""The one path by which lists, watch events and files become a snapshot."""

from datetime import datetime

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from msgspec.structs import replace

from scheduling.engine.audit.assessment import Assessment, assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.history.last_nodes import find_last_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Facts, Objects, combined
from scheduling.models import Report, Snapshot, StoredCluster
from scheduling.store import codec, outbox
from scheduling.store.history.writer import HistoryMemory, HistoryWriter
from scheduling.store.lease import FOLLOWER, Lease, LeaseLost, followed, lock_first
from scheduling.store.snapshots import assessments, states
from scheduling.store.snapshots.bodies import encode_delta
from scheduling.store.snapshots.clusters import check_identity, identity
from scheduling.store.snapshots.step import Step

# Replaying a row costs about as much as decoding this many objects.
_COST_OF_A_ROW = 10
_LEAST_COST_FOR_A_WHOLE_SNAPSHOT = 5000


def record_listing(
    lease: Lease, objects: Objects, facts: Facts, at: datetime, began: datetime | None = None
) -> StoredCluster:
    """A list shows the cluster at some instant between when it `began` and when it ended, `at`."""
    stored = lease.refreshed()
    delta = states.newest_state(stored).delta_to(objects, facts)
    follows_break = stored.was_followed or bool(stored.error)
    step = Step(at, delta, lists_nodes=True, follows_break=follows_break, pods_last_seen=stored.seen_at)
    return record(lease, [step], began or at)


def record(lease: Lease, steps: list[Step], seen_at: datetime, imported_at: datetime | None = None) -> StoredCluster:
    """Stores the steps as one snapshot, whole or not at all. The slow work comes before the transaction."""
    stored = lease.refreshed()
    steps = [_not_before_what_is_stored(stored, step) for step in steps]
    before = states.newest_state(stored)
    at = max(step.at for step in steps)
    delta = combined(step.delta for step in steps)
    delta.put.last_nodes = find_last_nodes(before, (step.delta for step in steps), at.timestamp())
    after = before.apply(delta) if delta else before
    check_identity(stored, after.objects, after.facts.context)

    memory = _stored_memory(stored)
    history = HistoryWriter(stored, before, after, steps, memory)
    sightings = history.first_seen(states.first_seen(stored, _later(at, stored.taken_at)))
    assessment = assess(after, Clock(at.timestamp(), sightings))
    history.follow_stranded(_workloads_with_no_node(assessment))
    snapshot = _new_snapshot(stored, after, delta)
    snapshot.imported_at = imported_at

    lineage = stored.lineage
    earlier_state = stored.state
    with transaction.atomic():
        stored = lease.lock()
        if stored.lineage != lineage:
            raise LeaseLost(f"What was stored of {stored.name} has just been dropped.")
        stored.uid = stored.uid or identity(after.objects)
        stored.error = ""
        stored.seen_at = _later(seen_at, stored.seen_at)
        stored.was_followed = lease.role == FOLLOWER
        _append(stored, snapshot, at)
        history.write()
        _save_report(stored, assessment, codec.encode(memory))
    states.remember(stored, stored.state, after, in_place_of=earlier_state)
    return stored


def _stored_memory(stored: StoredCluster) -> HistoryMemory:
    body = Report.objects.filter(cluster=stored).values_list("memory", flat=True).first()
    return codec.decode(body, HistoryMemory) if body else HistoryMemory()


def _workloads_with_no_node(assessment: Assessment) -> set[str]:
    return {key for key, trouble in assessment.trouble().items() if trouble in ("blocked", "stranded")}


def _later(time: datetime, stored_time: datetime | None) -> datetime:
    return max(time, stored_time) if stored_time else time


def _not_before_what_is_stored(stored: StoredCluster, step: Step) -> Step:
    """The last collector's clock may have been ahead of this one's, and the history must stay in order."""
    earliest = stored.taken_at if step.lists_nodes else stored.seen_at
    return replace(step, at=earliest) if earliest and step.at < earliest else step


def confirm(stored: StoredCluster, trusted_since: datetime) -> StoredCluster | None:
    """The periodic snapshot of a cluster whose follower is in good health: no list, and one small row."""
    healthy = followed(stored).filter(error="", seen_at__gte=trusted_since)
    if not (current := healthy.first()):
        return None
    now = timezone.now()
    # Findings such as a stuck taint come with time alone.
    assessment = assessments.assess_at(current, states.newest_state(current), now)
    with transaction.atomic():
        if not (locked := lock_first(healthy)):
            return None
        if locked.head == current.head:
            _append(locked, Snapshot(replay_cost=_replay_cost(locked)), now)
            _save_report(locked, assessment)
    return locked


def record_failure(lease: Lease, problem: str) -> None:
    lease.row.update(error=problem, failures=F("failures") + 1)


def whole_body(cluster: Cluster) -> bytes:
    return encode_delta(Delta(cluster.objects, facts=cluster.facts))


def _size(objects: Objects) -> int:
    return sum(len(table) for _, table in objects.tables())


def _replay_cost(stored: StoredCluster) -> int:
    return stored.snapshots.filter(number=stored.head).values_list("replay_cost", flat=True).first() or 0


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


def _save_report(stored: StoredCluster, assessment: Assessment, memory: bytes = b"") -> None:
    earlier = assessments.stored_assessment(stored)
    if assessment != earlier or stored.head == 1:
        Report.objects.update_or_create(cluster=stored, defaults=assessments.report_fields(assessment))
        # Without the earlier one, every stuck taint would pass for new.
        outbox.announce_stuck_taints(stored, earlier or assessment, assessment)
    if memory:
        Report.objects.filter(cluster=stored).exclude(memory=memory).update(memory=memory)
