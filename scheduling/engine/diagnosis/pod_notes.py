"""What may happen next to a pod, and how it came to be where it is."""

from collections.abc import Iterator

from scheduling.engine.diagnosis.device_notes import notes_on_devices
from scheduling.engine.indexes.autoscaler_events import events_about
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Node, PodShape
from scheduling.engine.model.taints import NO_EXECUTE, Taint, Toleration, eviction_seconds, first_match
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.wording import duration, listing, moment

_UNNOTICED_AFTER_SECONDS = 30


def notes_on_unscheduled(evaluation: Evaluation, now: float) -> Iterator[str]:
    pod, shape = evaluation.incoming.pod, evaluation.incoming.shape
    has_waited = bool(pod.created) and now - pod.created > _UNNOTICED_AFTER_SECONDS
    if has_waited and not (pod.refusal or shape.gates or pod.nominated):
        yield _why_unnoticed(shape)
    if awaits_binding(evaluation):
        yield (
            f"The scheduler has chosen node {pod.nominated}, and holds room for the pod there. "
            "It binds the pod once its volumes and devices are ready, and every plugin permits it."
        )
    elif pod.nominated:
        yield f"The scheduler has nominated node {pod.nominated}, and holds room for the pod there."
    yield from notes_on_devices(evaluation.cluster, evaluation.incoming)
    for event in events_about(evaluation.cluster, pod):
        yield f"Autoscaler, {moment(event.at)}: {event.reason}: {event.message}"


def _why_unnoticed(shape: PodShape) -> str:
    scheduler = shape.scheduler or "default-scheduler"
    if shape.in_pod_group:
        return f"It has not been tried: {scheduler} waits until its pod group exists and has its minCount of pods."
    return f"No scheduler has looked at this pod: check that {scheduler} is running."


def awaits_binding(evaluation: Evaluation) -> bool:
    """The scheduler also nominates a node that fits as it is, while it prepares to bind the pod there."""
    cluster, pod = evaluation.cluster, evaluation.incoming.pod
    fits_there = bool(evaluation.fits & cluster.node_set([pod.nominated]))
    # Before that gate, only a pod that had been refused was ever nominated.
    return fits_there and (features.NOMINATED_NODE_NAME_FOR_EXPECTATION.is_on(cluster.version) or not pod.refusal)


def notes_on_placed(cluster: Cluster, incoming: IncomingPod) -> Iterator[str]:
    pod = incoming.pod
    if pod.finished:
        return
    node = cluster.objects.nodes.get(pod.node)
    if node is None:
        yield f"Its node, {pod.node}, is not in this snapshot."
        return
    yield from notes_on_devices(cluster, incoming)
    shape = cluster.shape_of(pod)
    if incoming.shape is not shape:
        yield "Its workload's template has changed since it was made, and its replacement is judged by the new one."
    if shape.flaw and shape.flaw.touches("spec.tolerations"):
        return
    repelling = [taint for taint in node.taints if taint.blocks and not first_match(shape.tolerations, taint)]
    if repelling:
        how = _how_it_got_there(incoming, node, repelling)
        yield f"It is on {node.name} although it does not tolerate {listing(map(str, repelling))}: {how}."
    if not pod.static:
        yield from _notes_on_eviction(shape.tolerations, node)


def _notes_on_eviction(tolerations: tuple[Toleration, ...], node: Node) -> Iterator[str]:
    seconds = eviction_seconds(tolerations, node.taints)
    if seconds is None:
        return
    evicting = listing(str(taint) for taint in node.taints if eviction_seconds(tolerations, [taint]) == seconds)
    if seconds == 0:
        yield f"{evicting} evicts it at once."
    else:
        yield f"It is on a countdown: {evicting} evicts it {duration(seconds)} after the two met."


def _how_it_got_there(incoming: IncomingPod, node: Node, taints: list[Taint]) -> str:
    pod = incoming.pod
    if pod.static:
        return "it is a static pod, which the kubelet runs whatever the taints"
    if incoming.node_name:
        return "its template sets nodeName, which bypasses the scheduler"
    if any(taint.effect == NO_EXECUTE for taint in taints):
        return "the taint came later, and the eviction has not finished"
    times_added = [node.tainted_at.get(str(taint), 0) for taint in taints]
    if all(time > pod.created for time in times_added):
        return "the taint came later, and NoSchedule does not evict"
    if any(0 < time < pod.created for time in times_added):
        return "the taint is older than the pod, so it was most likely created with nodeName set"
    return "either the taint came later, since NoSchedule does not evict, or the pod was created with nodeName set"
