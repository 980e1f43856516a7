"""The few evaluations that speak for all of a workload's pods."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from operator import attrgetter

from msgspec import Struct

from scheduling.engine.indexes.devices.usage import usage
from scheduling.engine.indexes.node_index import HOSTNAME, label_values, transiently_tainted
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.storage import ZONE_LABELS
from scheduling.engine.plugins.evaluation import Evaluation, evaluate, is_transient_taint
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.plugins.in_tree.taint_toleration import repelling_nodes
from scheduling.engine.workloads.grouping import Workload, controller_of, pods_of
from scheduling.engine.workloads.incoming import incoming_for_daemon_set, incoming_for_pod, incoming_for_template
from scheduling.engine.workloads.replacements import is_below_partition, next_shape

_STAYING_THEN_BY_NAME = attrgetter("terminating", "name")


def scheduling_key(pod: Pod) -> Hashable:
    """Unscheduled pods with the same key are judged alike."""
    reservation = (pod.nominated, pod.name) if pod.nominated else None
    return pod.shape, pod.identity_labels, pod.claims, pod.pin, reservation


def diagnosis_key(cluster: Cluster, pod: Pod) -> Hashable:
    """Also tells siblings apart by their own claims, which outlast a change of template and may be allocated."""
    if not cluster.objects.resource_claims:
        return scheduling_key(pod)
    made = [cluster.objects.resource_claims[key] for key in usage(cluster).made.get(pod.key, ())]
    return scheduling_key(pod), frozenset((each.entry, each.spec, each.allocation, each.terminating) for each in made)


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
            waiting.setdefault(diagnosis_key(cluster, pod), []).append(pod)
        elif pod.claims or pod.pin:
            placed.setdefault((pod.shape, pod.pin, _reach_of_claims(cluster, pod)), []).append(pod)
        else:
            placed.setdefault(pod.shape, []).append(pod)
    if workload.kind == "DaemonSet":
        judged = [Judged(evaluate(cluster, incoming_for_daemon_set(cluster, workload)), pods)]
        judged += _judge_outgrown_daemons(judged[0].evaluation, workload)
    elif not pods and (controller := controller_of(cluster, workload)):
        judged = [Judged(evaluate(cluster, incoming_for_template(cluster, controller)), [])]
    else:
        judged = []
        for group in _in_order(placed):
            for part in _split_by_partition(cluster, group):
                judged += _judge_placed(cluster, part)
    return judged + [_judge_first(cluster, group) for group in _in_order(waiting)]


def _judge_outgrown_daemons(of_template: Evaluation, workload: Workload) -> list[Judged]:
    """The pods of earlier revisions whose nodes would take them again, but not the template's pod."""
    cluster = of_template.cluster
    judged = []
    for digest in workload.shapes:
        shape = cluster.objects.shapes[digest]
        if next_shape(cluster, digest) is shape:
            continue
        wanted = nodes_selected_by(cluster, of_template.incoming) & ~repelling_nodes(cluster, shape.tolerations)
        refusing = wanted & ~of_template.fits
        placed = [pod for pod in cluster.pods_by_shape[digest].values() if pod.node and not pod.finished]
        if outgrown := [pod for pod in placed if cluster.bit.get(pod.node, NO_NODES) & refusing]:
            judged.append(_judge_first(cluster, outgrown))
    return judged


def _split_by_partition(cluster: Cluster, pods: list[Pod]) -> list[list[Pod]]:
    """A StatefulSet's pods of one revision can have replacements of two."""
    shape = cluster.shape_of(pods[0])
    is_stateful = shape.owner is not None and shape.owner.kind == "StatefulSet"
    if len(pods) == 1 or not is_stateful or next_shape(cluster, pods[0].shape) is shape:
        return [pods]
    parts = defaultdict(list)
    for pod in pods:
        parts[is_below_partition(cluster, pod)].append(pod)
    return [parts[key] for key in sorted(parts)]


def _in_order(groups: dict[Hashable, list[Pod]]) -> Iterable[list[Pod]]:
    if len(groups) < 2:
        return groups.values()
    return sorted(groups.values(), key=lambda pods: min(pod.name for pod in pods))


def _judge_first(cluster: Cluster, pods: list[Pod]) -> Judged:
    first = pods[0] if len(pods) == 1 else min(pods, key=_STAYING_THEN_BY_NAME)
    return Judged(evaluate(cluster, incoming_for_pod(cluster, first)), pods)


def _judge_placed(cluster: Cluster, pods: list[Pod]) -> list[Judged]:
    """A spare node takes any of the pods. Failing one, those whose own node now refuses them differ from the rest."""
    judged = _judge_first(cluster, pods)
    if len(pods) == 1 or _has_spare_node(judged.evaluation):
        return [judged]
    parts = _split_by_refusal(judged.evaluation, pods)
    if len(parts) == 1:
        return [judged]
    return [_judge_first(cluster, part) for part in parts]


def _has_spare_node(evaluation: Evaluation) -> bool:
    """Whether another node than the judged pod's fits, and would fit whichever of the pods left."""
    incoming = evaluation.incoming
    if _keys_beyond_a_node(incoming.shape):
        return False
    return bool(evaluation.fits & ~evaluation.cluster.bit.get(incoming.pod.node, NO_NODES))


def _split_by_refusal(evaluation: Evaluation, pods: list[Pod]) -> list[list[Pod]]:
    """First the pods that their node would take again. The rest go by whether its refusal lasts, and by domain."""
    cluster = evaluation.cluster
    refusing = evaluation.rejected_even_empty
    if not refusing or not (refusing_hosts := refusing & cluster.node_set([pod.node for pod in pods])):
        return [pods]
    refusing_for_good = refusing
    if refusing_hosts & transiently_tainted(cluster):
        refusing_for_good = _refusing_for_good(evaluation)
    topologies = _domains_by_node(evaluation, pods)
    parts: dict[tuple[object, ...], list[Pod]] = defaultdict(list)
    for pod in pods:
        # A node that is gone may have been like any other.
        host = cluster.bit.get(pod.node, cluster.everywhere)
        if host & refusing:
            is_for_good = bool(host & refusing_for_good)
            domains = [str(domain_of.get(pod.node)) for domain_of in topologies]
            parts[is_for_good, *domains].append(pod)
        else:
            parts[()].append(pod)
    return [parts[key] for key in sorted(parts)]


def _refusing_for_good(evaluation: Evaluation) -> NodeSet:
    cluster = evaluation.cluster
    return evaluation.rejected_for(lambda reason: not (reason.crowding or is_transient_taint(cluster, reason)))


def _domains_by_node(evaluation: Evaluation, pods: list[Pod]) -> list[Mapping[str, object]]:
    """For each topology key that matters, what tells one node's pods from another's."""
    # Under the host name each pod has a domain of its own, and what sets one apart is how many share its node.
    pods_per_node = Counter(pod.node for pod in pods)
    keys = _keys_beyond_a_node(evaluation.incoming.shape)
    return [pods_per_node if key == HOSTNAME else label_values(evaluation.cluster, key) for key in keys]


def _keys_beyond_a_node(shape: PodShape) -> list[str]:
    """The topology keys by which a pod's leaving changes which other nodes fit, so that no node is spare for all."""
    if not (shape.spread or shape.affinity or shape.anti_affinity):
        return []
    keys = [spread.topology_key for spread in shape.spread]
    keys += [term.topology_key for term in shape.affinity]
    keys += [term.topology_key for term in shape.anti_affinity if term.topology_key != HOSTNAME]
    return keys


def _reach_of_claims(cluster: Cluster, pod: Pod) -> Hashable:
    """An ephemeral claim is made anew, so it ties the pod to no node."""
    return tuple(None if use.ephemeral else _reach(cluster, pod.namespace, use.name) for use in pod.claims)


@derived("claims", "volumes")
def _reach(cluster: Cluster, namespace: str, name: str) -> str:
    """Equal for claims whose volumes the same nodes can reach, so that a StatefulSet is judged once a zone."""
    claim = cluster.objects.claims.get(ObjectRef(namespace, name).key)
    volume = cluster.objects.volumes.get(claim.volume) if claim and claim.bound else None
    if not (claim and volume) or claim.lost or claim.terminating:
        return name
    return repr((volume.node_terms, volume.driver, [volume.labels.get(key) for key in ZONE_LABELS]))
