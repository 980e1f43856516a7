"""Ties each evicted pod to the taint that evicted it."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Q
from msgspec import Struct

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.devices import AllocatedDevice
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.taints import NO_EXECUTE, Taint, Toleration, eviction_seconds
from scheduling.engine.simulation.device_taint_changes import devices_of, evicting_taints, seconds_allowed
from scheduling.engine.workloads.grouping import workload_key
from scheduling.models import Action, Consequence, DeviceTaintChange, StoredCluster, TaintSpan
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
    devices: tuple[AllocatedDevice, ...] = ()


def departures(before: Cluster, after: Cluster, steps: list[Step]) -> Iterator[Departure]:
    seen: dict[str, Pod | None] = {}
    shapes: ChainMap[str, PodShape] = ChainMap({}, before.objects.shapes)

    def departure(pod: Pod, step: Step) -> Departure:
        shape = shapes[pod.shape]
        cluster = before if pod.shape in before.objects.shapes else after
        workload = workload_key(cluster, pod, shape)
        since = min(step.pods_last_seen, step.at) if step.pods_last_seen else None
        devices = tuple(devices_of(before, pod) or devices_of(after, pod))
        return Departure(pod, workload, shape.tolerations, step.at, _is_marked(pod), since, devices)

    for step in steps:
        put = step.delta.put.pods
        shapes.update(step.delta.put.shapes)
        for key in (*step.delta.gone.get("pods", ()), *put):
            old = seen.get(key, before.objects.pods.get(key))
            new = put.get(key)
            seen[key] = new
            # A pod that a partial dump leaves out may well be running still.
            if old and _has_vanished(old, new) and not after.facts.partial_pods:
                yield departure(old, step)
            if new and _is_newly_evicted(old, new):
                yield departure(new, step)


def _is_marked(pod: Pod) -> bool:
    return pod.evicted_by_taint or pod.evicted_by_device_taint


def _has_vanished(old: Pod, new: Pod | None) -> bool:
    """It was running, and is gone or has given its name to another pod."""
    if not old.node or old.terminating or _is_marked(old) or old.finished:
        return False
    return new is None or new.created != old.created


def _is_newly_evicted(old: Pod | None, new: Pod) -> bool:
    was_seen_evicted = old is not None and old.created == new.created and _is_marked(old)
    return _is_marked(new) and not was_seen_evicted


def write(stored: StoredCluster, cluster: Cluster, departed: list[Departure], now: datetime) -> list[Departure]:
    """Returns the confirmed evictions whose taint may be yet to be seen."""
    if not departed:
        return []
    spans = _no_execute_spans(stored, departed, now)
    rows = []
    unexplained = []
    for departure in departed:
        pod = departure.pod
        if not pod.evicted_by_device_taint and (span := _evicting_span(spans[pod.node], departure)):
            rows.append(_row(stored, departure, _Cause(span.taint, span.action)))
        elif not pod.evicted_by_taint and (cause := next(_device_causes(stored, cluster, departure), None)):
            rows.append(_row(stored, departure, cause))
        elif departure.confirmed and now - departure.at < _LONGEST_LAG:
            unexplained.append(departure)
    Consequence.objects.bulk_create(rows, batch_size=500)
    for action in {row.action for row in rows if row.action}:
        outbox.announce(stored, action, [row for row in rows if row.action == action])
    return unexplained


def _no_execute_spans(
    stored: StoredCluster, departed: list[Departure], now: datetime
) -> defaultdict[str, list[TaintSpan]]:
    """By node, those that were there at about the time. Later snapshots' are stored too, and are not to blame."""
    earliest = min(departure.at for departure in departed) - _LONGEST_LAG
    nodes = {departure.pod.node for departure in departed if departure.pod.node}
    spans = TaintSpan.objects.filter(cluster=stored, node__in=nodes, taint__endswith=NO_EXECUTE, start__lte=now)
    by_node = defaultdict(list)
    for span in spans.filter(Q(end=None) | Q(end__gte=earliest)).select_related("action"):
        by_node[span.node].append(span)
    return by_node


class _Suspect(Struct):
    span: TaintSpan
    deadline: float
    is_apart: bool  # it was not on the node when the pod left


def _evicting_span(spans: list[TaintSpan], departure: Departure) -> TaintSpan | None:
    """One that was there when the pod left comes first, and then the one whose countdown ended first."""
    at = departure.at
    suspects = []
    for span in spans:
        seconds = eviction_seconds(departure.tolerations, [Taint.from_text(span.taint)])
        start = span.earliest_start or span.start
        if seconds is None or start > at + _LONGEST_LEAD:
            continue
        deadline = max(start.timestamp(), departure.pod.created) + seconds
        came_later = start > at + _SEEN_TOGETHER
        went_earlier = span.end is not None and span.end < at - _SEEN_TOGETHER
        is_apart = came_later or went_earlier
        if departure.confirmed or (not is_apart and deadline <= at.timestamp()):
            suspects.append(_Suspect(span, deadline, is_apart))
    if not suspects:
        return None
    return min(suspects, key=lambda suspect: (suspect.is_apart, suspect.deadline)).span


class _Cause(Struct):
    taint: str
    action: Action | None  # None where the taint was there before podfit looked
    device: str = ""


def _device_causes(stored: StoredCluster, cluster: Cluster, departure: Departure) -> Iterator[_Cause]:
    """Taints that its devices have, and then, for a pod that was marked, those that they have only just lost."""
    for device in departure.devices:
        name = "/".join(device.id)
        changes = DeviceTaintChange.objects.filter(cluster=stored, node__in=(departure.pod.node, ""), device=name)
        came = {each.taint: each.since for each in evicting_taints(cluster, device.id)}
        if departure.confirmed:
            lost = changes.filter(change="removed", at__gte=departure.at - _LONGEST_LAG)
            came |= {Taint.from_text(text): 0 for text in lost.values_list("taint", flat=True)}
        for taint, since in came.items():
            seconds = seconds_allowed(device, taint)
            if seconds is not None and (departure.confirmed or since + seconds <= departure.at.timestamp()):
                coming = changes.filter(taint=str(taint)).exclude(change="removed").order_by("at").last()
                yield _Cause(str(taint), coming.action if coming else None, name)


def _row(stored: StoredCluster, departure: Departure, cause: _Cause) -> Consequence:
    return Consequence(
        cluster=stored,
        action=cause.action,
        kind=Consequence.Kind.EVICTED,
        at=departure.at,
        after=departure.after,
        namespace=departure.pod.namespace,
        workload=departure.workload,
        pod=departure.pod.name,
        node=departure.pod.node,
        taint=cause.taint,
        device=cause.device,
        confirmed=departure.confirmed,
    )
