"""What each taint change did: which workloads lost or gained nodes, and which pods were evicted."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from heapq import nsmallest

from django.db.models import Q
from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.cluster import Cluster, NodeSet
from scheduling.engine.impact import shifts
from scheduling.engine.objects import Pod, Profile
from scheduling.engine.taints import NO_EXECUTE, Taint, eviction_seconds
from scheduling.engine.workloads import workload_key
from scheduling.models import Action, Consequence, StoredCluster, TaintChange, TaintSpan
from scheduling.store import outbox
from scheduling.store.update import Step

_MOST_SHIFTS_KEPT = 100
# The taint that evicted a pod can be gone by the time that the pod's deletion is seen.
_EVICTION_LAG = timedelta(minutes=2)
_SEEN_TOGETHER = timedelta(seconds=2)


class WorkloadShift(Struct):
    workload: str
    namespace: str
    before: int
    after: int
    lost: NodeSet
    gained: NodeSet


class Shifts(Struct):
    cluster: Cluster
    workloads: list[WorkloadShift]


def find_shifts(before: Cluster, after: Cluster, changes: list[TaintChange]) -> Shifts:
    """Compares the cluster with itself under the earlier taints, so that nothing else that changed is counted."""
    undone = {}
    for change in reversed(changes):
        taint, node = Taint.from_text(change.taint), undone.get(change.node) or after.objects.nodes.get(change.node)
        if node and (taint.blocks or change.previous):
            restored = [taint] if change.change in ("removed", "lost") else []
            restored += [Taint.from_text(change.previous)] if change.previous else []
            taints = tuple(dict.fromkeys((*(each for each in node.taints if each != taint), *restored)))
            was = before.objects.nodes.get(node.name, node)
            undone[node.name] = replace(node, taints=taints, unschedulable=was.unschedulable)
    found: dict[str, WorkloadShift] = {}
    for shift in shifts(after.with_nodes(undone.values()), after) if undone else ():
        key, counts = shift.workload.key, (shift.before.fits.bit_count(), shift.after.fits.bit_count())
        if key not in found or min(counts) < min(found[key].before, found[key].after):
            found[key] = WorkloadShift(key, shift.workload.namespace, *counts, shift.lost, shift.gained)
    return Shifts(after, list(found.values()))


def write(stored: StoredCluster, changes: list[TaintChange], found: Shifts) -> None:
    # The nodes that each action could have closed to a workload, and opened to one.
    closing: dict[Action, NodeSet] = defaultdict(int)
    opening: dict[Action, NodeSet] = defaultdict(int)
    for change in changes:
        bit = found.cluster.bit.get(change.node, 0) if Taint.from_text(change.taint).blocks or change.previous else 0
        closing[change.action] |= bit if change.change in ("added", "changed") else 0
        opening[change.action] |= bit if change.change != "added" else 0
    for action in closing:
        own = [each for each in found.workloads if each.lost & closing[action] or each.gained & opening[action]]
        rows = [
            Consequence(
                cluster=stored,
                action=action,
                kind=Consequence.Kind.UNBLOCKED if each.after else Consequence.Kind.STRANDED,
                at=action.last_at,
                namespace=each.namespace,
                workload=each.workload,
                taint=action.taint,
                fitted=each.after or action.shifts.get(each.workload, [each.before])[0],
            )
            for each in own
            if not (each.before and each.after)
        ]
        Consequence.objects.bulk_create(rows, 500)
        _keep_hardest_hit(action, own)
        if action.change == "lost" or any(row.kind == Consequence.Kind.STRANDED for row in rows):
            outbox.announce(stored, action)


def _keep_hardest_hit(action: Action, own: list[WorkloadShift]) -> None:
    if not own:
        return
    merged = action.shifts | {e.workload: [action.shifts.get(e.workload, [e.before])[0], e.after] for e in own}
    action.shift_count = max(action.shift_count, len(merged))
    action.shifts = dict(
        nsmallest(_MOST_SHIFTS_KEPT, merged.items(), key=lambda item: min(item[1]) / (max(item[1]) or 1))
    )
    action.save(update_fields=("shifts", "shift_count"))


def write_evictions(stored: StoredCluster, before: Cluster, after: Cluster, steps: list[Step]) -> None:
    departures = list(_departures(before, steps))
    if not departures:
        return
    since = min(stored.seen_at or steps[0].at, steps[0].at) - _EVICTION_LAG
    spans = defaultdict(list)
    evicting = TaintSpan.objects.filter(Q(end=None) | Q(end__gte=since), cluster=stored, taint__endswith=NO_EXECUTE)
    for span in evicting.exclude(node="").select_related("action"):
        spans[span.node].append(span)
    rows = []
    for pod, profile, at, confirmed in departures:
        if span := _evicting_span(spans[pod.node], pod, profile, at, confirmed):
            row = Consequence(
                cluster=stored, action=span.action, kind=Consequence.Kind.EVICTED, at=at, taint=span.taint
            )
            row.namespace, row.pod, row.node, row.confirmed = pod.namespace, pod.name, pod.node, confirmed
            row.workload = workload_key(before if pod.profile in before.objects.profiles else after, pod, profile)
            rows.append(row)
    Consequence.objects.bulk_create(rows, 500)
    for action in {row.action for row in rows if row.action}:
        outbox.announce(stored, action)


def _departures(before: Cluster, steps: list[Step]) -> Iterator[tuple[Pod, Profile, datetime, bool]]:
    """Pods that the eviction controller marked (confirmed), or that vanished between two lists (not confirmed)."""
    seen: dict[str, Pod] = {}
    profiles = before.objects.profiles.copy()
    for step in steps:
        put = step.delta.put.pods
        profiles.update(step.delta.put.profiles)
        for key in (*step.delta.gone.get("pods", ()), *put):
            old, new = seen.get(key) or before.objects.pods.get(key), put.get(key)
            is_same = old is not None and new is not None and old.created == new.created
            if old and new and new.evicted_by_taint and not (is_same and old.evicted_by_taint):
                yield new, profiles[new.profile], step.at, True
            elif old and old.node and not (is_same or old.terminating or old.evicted_by_taint or old.finished):
                yield old, profiles[old.profile], step.at, False
            if new:
                seen[key] = new


def _evicting_span(
    spans: list[TaintSpan], pod: Pod, profile: Profile, at: datetime, confirmed: bool
) -> TaintSpan | None:
    due = []
    for span in spans:
        seconds = eviction_seconds(profile.tolerations, [Taint.from_text(span.taint)])
        met = max((span.earliest_start or span.start).timestamp(), pod.created)
        is_over = span.end is not None and span.end < at - _SEEN_TOGETHER
        if seconds is not None and (confirmed or (not is_over and met + seconds <= at.timestamp())):
            due.append((is_over, met + seconds, span))
    return min(due, key=lambda item: item[:2])[2] if due else None
