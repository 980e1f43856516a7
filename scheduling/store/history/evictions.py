"""Ties each evicted pod to the taint that evicted it."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Q
from msgspec import Struct

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.taints import NO_EXECUTE, Taint, Toleration, eviction_seconds
from scheduling.engine.workloads.grouping import workload_key
from scheduling.models import Consequence, StoredCluster, TaintSpan
from scheduling.store import outbox
from scheduling.store.snapshots.step import Step

# Nodes and pods are watched apart: a taint can be gone before the eviction is seen, or be seen after it.
_LONGEST_LAG = timedelta(minutes=2)
_LONGEST_LEAD = timedelta(seconds=10)
_SEEN_TOGETHER = timedelta(seconds=2)


class Departure(Struct, forbid_unknown_fields=True):
    pod: Pod
    workload: str
    tolerations: tuple[Toleration, ...]
    at: datetime
    confirmed: bool  # the eviction controller marked it; otherwise it was only seen to be gone
    after: datetime | None = None  # where it was not watched: it left between this and `at`


def departures(before: Cluster, after: Cluster, steps: list[Step]) -> Iterator[Departure]:
    seen: dict[str, Pod | None] = {}
    shapes: ChainMap[str, PodShape] = ChainMap({}, before.objects.shapes)

    def departure(pod: Pod, step: Step) -> Departure:
        shape = shapes[pod.shape]
        workload = workload_key(before if pod.shape in before.objects.shapes else after, pod, shape)
        since = min(step.pods_last_seen, step.at) if step.pods_last_seen else None
        return Departure(pod, workload, shape.tolerations, step.at, pod.evicted_by_taint, since)

    for step in steps:
        put = step.delta.put.pods
        shapes.update(step.delta.put.shapes)
        for key in (*step.delta.gone.get("pods", ()), *put):
            old, new = seen.get(key, before.objects.pods.get(key)), put.get(key)
            seen[key] = new
            is_same = old is not None and new is not None and old.created == new.created
            was_running = old and old.node and not (old.terminating or old.evicted_by_taint or old.finished)
            # A pod that a partial dump leaves out may well be running still.
            if old and was_running and not is_same and not after.facts.partial_pods:
                yield departure(old, step)
            if new and new.evicted_by_taint and not (is_same and old and old.evicted_by_taint):
                yield departure(new, step)


def write(stored: StoredCluster, departed: list[Departure], now: datetime) -> list[Departure]:
    """Returns the confirmed evictions whose taint may be yet to be seen."""
    if not departed:
        return []
    spans = defaultdict(list)
    for span in TaintSpan.objects.filter(
        Q(end=None) | Q(end__gte=min(each.at for each in departed) - _LONGEST_LAG),
        cluster=stored,
        node__in={each.pod.node for each in departed} - {""},
        taint__endswith=NO_EXECUTE,
    ).select_related("action"):
        spans[span.node].append(span)
    rows, unexplained = [], []
    for each in departed:
        if cause := _evicting_span(spans[each.pod.node], each):
            rows.append(_row(stored, each, cause))
        elif each.confirmed and now - each.at < _LONGEST_LAG:
            unexplained.append(each)
    Consequence.objects.bulk_create(rows, 500)
    for action in {row.action for row in rows if row.action}:
        outbox.announce(stored, action, [row for row in rows if row.action == action])
    return unexplained


def _evicting_span(spans: list[TaintSpan], departure: Departure) -> TaintSpan | None:
    at, due = departure.at, []
    for span in spans:
        seconds = eviction_seconds(departure.tolerations, [Taint.from_text(span.taint)])
        start = span.earliest_start or span.start
        if seconds is None or start > at + _LONGEST_LEAD:
            continue
        deadline = max(start.timestamp(), departure.pod.created) + seconds
        is_apart = start > at + _SEEN_TOGETHER or (span.end is not None and span.end < at - _SEEN_TOGETHER)
        if departure.confirmed or (not is_apart and deadline <= at.timestamp()):
            due.append((is_apart, deadline, span))
    return min(due, key=lambda item: item[:2])[2] if due else None


def _row(stored: StoredCluster, departure: Departure, span: TaintSpan) -> Consequence:
    return Consequence(
        cluster=stored,
        action=span.action,
        kind=Consequence.Kind.EVICTED,
        at=departure.at,
        after=departure.after,
        namespace=departure.pod.namespace,
        workload=departure.workload,
        pod=departure.pod.name,
        node=departure.pod.node,
        taint=span.taint,
        confirmed=departure.confirmed,
    )
