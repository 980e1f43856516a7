"""What may happen next to a pod, and how it came to be where it is."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.candidate import by_node
from scheduling.engine.evaluation import Evaluation, evaluate
from scheduling.engine.indexes.room import Ranking, free
from scheduling.engine.model.cluster import Cluster, NodeSet, derived
from scheduling.engine.model.objects import Event, Pod
from scheduling.engine.model.taints import NO_EXECUTE, Taint, eviction_seconds, first_match
from scheduling.engine.wording import count, duration, listing, moment

_UNNOTICED_AFTER_SECONDS = 30
_MOST_PREEMPTION_TRIALS = 50


def notes_on_unscheduled(evaluation: Evaluation, now: float) -> Iterator[str]:
    cluster, pod, profile = evaluation.cluster, evaluation.candidate.pod, evaluation.candidate.profile
    if not (pod.refusal or profile.gates) and pod.created and now - pod.created > _UNNOTICED_AFTER_SECONDS:
        name = profile.scheduler or "default-scheduler"
        yield f"No scheduler has looked at this pod: check that {name} is running."
    if pod.nominated:
        yield f"The scheduler has nominated node {pod.nominated}, and holds room for the pod there."
    for event in _events_by_pod(cluster).get(pod.key, ()):
        if event.at >= pod.created:
            yield f"Autoscaler, {moment(event.at)}: {event.reason}: {event.message}"
    if not evaluation.fits and (note := _preemption(evaluation)):
        yield note


@derived("events")
def _events_by_pod(cluster: Cluster) -> dict[str, list[Event]]:
    """The newest of each reason."""
    newest: dict[str, dict[str, Event]] = defaultdict(dict)
    for event in sorted(cluster.objects.events.values(), key=lambda event: (event.at, event.message)):
        newest[event.pod][event.reason] = event
    return {pod: sorted(events.values(), key=lambda event: -event.at) for pod, events in newest.items()}


def _preemption(evaluation: Evaluation) -> str:
    cluster, candidate = evaluation.cluster, evaluation.candidate
    priority = candidate.profile.priority
    crowded = cluster.everywhere & ~evaluation.rejected_even_empty
    if not crowded:
        return ""
    if candidate.profile.never_preempts:
        return "The pod never preempts others (preemptionPolicy: Never)."
    if priority <= _lowest_priority(cluster):
        return "Preemption cannot help: no pod has a lower priority."
    for resource, needed in candidate.profile.requests.items():
        crowded &= ~_free_after_preemption(cluster, resource, priority).below(needed)
    trials = cluster.names_in(crowded & _hosting_lower(cluster, priority))
    for node in trials[:_MOST_PREEMPTION_TRIALS]:
        victims = [pod for pod in cluster.pods_on(node) if cluster.profile_of(pod).priority < priority]
        if evaluate(cluster, replace(candidate, leaving=by_node(victims))).fits & cluster.bit[node]:
            return f"Preempting pods of lower priority could make room, for instance on node {node}."
    if len(trials) > _MOST_PREEMPTION_TRIALS:
        return (
            f"Preemption would not help on the first {_MOST_PREEMPTION_TRIALS} of {count(len(trials), 'node')} tried."
        )
    return "Preemption cannot help: removing every pod of lower priority makes room on no node."


@derived("pods")
def _lowest_priority(cluster: Cluster) -> int:
    return min((profile.priority for profile in cluster.objects.profiles.values()), default=0)


@derived("pods")
def _lower_pods(cluster: Cluster, priority: int) -> dict[str, dict[str, int]]:
    """What the pods below a priority hold on each node."""
    digests = [digest for digest, profile in cluster.objects.profiles.items() if profile.priority < priority]
    victims = by_node(pod for digest in digests for pod in cluster.pods_by_profile[digest].values())
    return {node: cluster.held_by(pods) for node, pods in victims.items()}


@derived("pods")
def _hosting_lower(cluster: Cluster, priority: int) -> NodeSet:
    return cluster.node_set(_lower_pods(cluster, priority))


@derived("pods")
def _free_after_preemption(cluster: Cluster, resource: str, priority: int) -> Ranking:
    amounts, lower = free(cluster, resource, None).amounts, _lower_pods(cluster, priority)
    return Ranking(cluster, {node: left + lower.get(node, {}).get(resource, 0) for node, left in amounts.items()})


def notes_on_placed(cluster: Cluster, pod: Pod, names_its_node: bool) -> Iterator[str]:
    node = cluster.objects.nodes.get(pod.node)
    if node is None:
        yield f"Its node, {pod.node}, is not in this snapshot."
        return
    profile = cluster.profile_of(pod)
    if profile.flaw and profile.flaw.touches("spec.tolerations"):
        return
    tolerations = profile.tolerations
    if repelling := [taint for taint in node.taints if taint.blocks and not first_match(tolerations, taint)]:
        how = _how_it_got_there(cluster, pod, repelling, names_its_node)
        yield f"It is on {node.name} although it does not tolerate {listing(map(str, repelling))}: {how}."
    seconds = None if pod.static else eviction_seconds(tolerations, node.taints)
    evicting = listing(str(taint) for taint in node.taints if eviction_seconds(tolerations, [taint]) == seconds)
    if seconds == 0:
        yield f"{evicting} evicts it at once."
    elif seconds:
        yield f"It is on a countdown: {evicting} evicts it {duration(seconds)} after the two met."


def _how_it_got_there(cluster: Cluster, pod: Pod, taints: list[Taint], names_its_node: bool) -> str:
    if pod.static:
        return "it is a static pod, which the kubelet runs whatever the taints"
    if names_its_node:
        return "its template sets nodeName, which bypasses the scheduler"
    if any(taint.effect == NO_EXECUTE for taint in taints):
        return "the taint came later, and the eviction has not finished"
    added = [cluster.objects.nodes[pod.node].tainted_at.get(str(taint), 0) for taint in taints]
    if all(time > pod.created for time in added):
        return "the taint came later, and NoSchedule does not evict"
    if any(0 < time < pod.created for time in added):
        return "the taint is older than the pod, so it was most likely created with nodeName set"
    return "either the taint came later, since NoSchedule does not evict, or the pod was created with nodeName set"
