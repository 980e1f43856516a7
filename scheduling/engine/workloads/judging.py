"""The few evaluations that speak for all of a workload's pods."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator

from msgspec import Struct

from scheduling.engine.indexes.node_index import HOSTNAME, label_values, transiently_tainted
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.storage import ZONE_LABELS
from scheduling.engine.plugins.evaluation import Evaluation, evaluate, is_transient_taint
from scheduling.engine.workloads.grouping import Workload, controller_of, pods_of
from scheduling.engine.workloads.incoming import incoming_for_daemon_set, incoming_for_pod, incoming_for_template


def scheduling_key(pod: Pod) -> Hashable:
    """Unscheduled pods with the same key are judged alike."""
    return pod.shape, pod.identity_labels, pod.claims, pod.pin, pod.nominated and (pod.nominated, pod.name)


class Judged(Struct):
    """An evaluation, and the pods that it speaks for."""

    evaluation: Evaluation
    pods: list[Pod]


def judge(cluster: Cluster, workload: Workload) -> list[Judged]:
    """The few evaluations that speak for all of a workload's pods. A DaemonSet's own comes first."""
    pods = pods_of(cluster, workload)
    waiting: dict[Hashable, list[Pod]] = {}
    placed: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        if not pod.node:
            waiting.setdefault(scheduling_key(pod), []).append(pod)
        elif pod.claims or pod.pin:
            placed.setdefault((pod.shape, pod.pin, _reach_of_claims(cluster, pod)), []).append(pod)
        else:
            placed.setdefault(pod.shape, []).append(pod)
    if workload.kind == "DaemonSet":
        judged = [Judged(evaluate(cluster, incoming_for_daemon_set(cluster, workload)), pods)]
    elif not pods and (controller := controller_of(cluster, workload)):
        judged = [Judged(evaluate(cluster, incoming_for_template(cluster, controller)), [])]
    else:
        judged = [each for group in _in_order(placed) for each in _judge_placed(cluster, group)]
    return judged + [_judge_first(cluster, group) for group in _in_order(waiting)]


def _in_order(groups: dict[Hashable, list[Pod]]) -> Iterable[list[Pod]]:
    if len(groups) < 2:
        return groups.values()
    return sorted(groups.values(), key=lambda pods: min(pod.name for pod in pods))


def _judge_first(cluster: Cluster, pods: list[Pod]) -> Judged:
    first = pods[0] if len(pods) == 1 else min(pods, key=lambda pod: pod.name)
    return Judged(evaluate(cluster, incoming_for_pod(cluster, first)), pods)


def _judge_placed(cluster: Cluster, pods: list[Pod]) -> Iterator[Judged]:
    """A spare node takes any of the pods. Failing one, those whose own node now refuses them differ from the rest."""
    judged = _judge_first(cluster, pods)
    evaluation = judged.evaluation
    keys = _keys_beyond_a_node(evaluation.incoming.shape) if len(pods) > 1 else ()
    if len(pods) == 1 or (not keys and evaluation.fits & ~cluster.bit.get(evaluation.incoming.pod.node, 0)):
        yield judged
        return
    refusing = for_good = evaluation.rejected_even_empty
    if not (homes := refusing & cluster.node_set([pod.node for pod in pods])):
        yield judged
        return
    if homes & transiently_tainted(cluster):
        for_good = evaluation.rejected_for(lambda reason: not (reason.crowding or is_transient_taint(cluster, reason)))
    parts: dict[tuple[object, ...], list[Pod]] = defaultdict(list)
    # Under the host name each pod has a domain of its own, and what sets one apart is how many share its node.
    crowd = Counter(pod.node for pod in pods)
    places = [crowd if key == HOSTNAME else label_values(cluster, key) for key in keys]
    for pod in pods:
        if refusing & (bit := cluster.bit.get(pod.node, -1)):
            parts[bool(bit & for_good), *(str(place.get(pod.node)) for place in places)].append(pod)
        else:
            parts[()].append(pod)
    yield from [judged] if len(parts) == 1 else (_judge_first(cluster, parts[key]) for key in sorted(parts))


def _keys_beyond_a_node(shape: PodShape) -> tuple[str, ...]:
    """The topology keys by which a pod's leaving changes which other nodes fit, so that no node is spare for all."""
    if not (shape.spread or shape.affinity or shape.anti_affinity):
        return ()
    wide = [term for term in shape.anti_affinity if term.topology_key != HOSTNAME]
    return tuple([each.topology_key for each in shape.spread] + [t.topology_key for t in (*shape.affinity, *wide)])


def _reach_of_claims(cluster: Cluster, pod: Pod) -> Hashable:
    return tuple(use.ephemeral or _reach(cluster, pod.namespace, use.name) for use in pod.claims)


@derived("claims", "volumes")
def _reach(cluster: Cluster, namespace: str, name: str) -> str:
    """Equal for claims whose volumes the same nodes can reach, so that a StatefulSet is judged once a zone."""
    claim = cluster.objects.claims.get(f"{namespace}/{name}")
    volume = cluster.objects.volumes.get(claim.volume) if claim and claim.bound else None
    if not (claim and volume) or claim.lost or claim.terminating:
        return name
    return repr((volume.node_terms, volume.driver, [volume.labels.get(key) for key in ZONE_LABELS]))
