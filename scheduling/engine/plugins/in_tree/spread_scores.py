"""PodTopologySpread's score: by ScheduleAnyway constraints, or by the default ones for a pod that has none at all."""

from collections import defaultdict
from math import floor, log

from scheduling.engine.indexes.node_index import HOSTNAME, nodes_with_label, value_count_among, values_among
from scheduling.engine.indexes.owners import find_controller
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet, is_subset
from scheduling.engine.model.objects import PodShape, Spread
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import Requirement, Selector, from_labels, matches
from scheduling.engine.plugins.in_tree.spread_counts import counted_pods, eligible_nodes, fully_labelled, spread_counts
from scheduling.engine.plugins.scores import MAX_SCORE, Scores, merged, summed

_DEFAULT_MAX_SKEWS = {HOSTNAME: 3, "topology.kubernetes.io/zone": 5}
_SPREADING_OWNERS = ("Deployment", "ReplicaSet", "StatefulSet", "ReplicationController")
_TEMPLATE_HASH = "pod-template-hash"
_STATEFUL_HASH = "controller-revision-hash"


def spread_scores(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> Scores:
    if has_default_spread(incoming.shape):
        constraints = _default_constraints(cluster, incoming)
        labelled = cluster.everywhere
    else:
        constraints = incoming.shape.soft_spread
        labelled = fully_labelled(cluster, constraints)
    if not constraints:
        return {}
    scored = fitting & labelled
    if not scored:
        return {0: fitting}
    parts = [_crowding(cluster, incoming, spread, labelled, scored) for spread in constraints]
    # Go rounds a half up, and Python's `round` to the even number.
    crowding = [(floor(amount + 0.5), nodes) for amount, nodes in summed(scored, parts).items()]
    return merged([*_reversed(crowding), (0, fitting ^ scored)])


def has_default_spread(shape: PodShape) -> bool:
    return not (shape.spread or shape.soft_spread)


def _crowding(
    cluster: Cluster, incoming: IncomingPod, spread: Spread, labelled: NodeSet, scored: NodeSet
) -> dict[float, NodeSet]:
    """What one constraint holds against each node that has its key. A pod weighs more where domains are many."""
    key = spread.topology_key
    term = counted_pods(incoming, spread)
    if key == HOSTNAME:
        counts = spread_counts(cluster, incoming, term, cluster.everywhere, by_node=True)
        domains = scored.bit_count()
    else:
        counts = spread_counts(cluster, incoming, term, labelled & eligible_nodes(cluster, incoming, spread))
        domains = _domain_count(cluster, key, scored)
    weight = log(domains + 2)
    empty = scored & nodes_with_label(cluster, key)
    crowding = {}
    for count, nodes in counts.nodes_by_count.items():
        if inside := nodes & empty:
            crowding[count * weight + (spread.max_skew - 1)] = inside
            empty ^= inside
    return {spread.max_skew - 1: empty} | crowding


def _domain_count(cluster: Cluster, key: str, nodes: NodeSet) -> int:
    """A missing label counts as an empty one."""
    if is_subset(nodes, nodes_with_label(cluster, key)):
        return value_count_among(cluster, key, nodes)
    return len({"", *values_among(cluster, key, nodes)})


def _reversed(crowding: list[tuple[int, NodeSet]]) -> list[tuple[int, NodeSet]]:
    least, most = min(crowding)[0], max(crowding)[0]
    return [(MAX_SCORE * (most + least - amount) // most if most else MAX_SCORE, nodes) for amount, nodes in crowding]


def _default_constraints(cluster: Cluster, incoming: IncomingPod) -> tuple[Spread, ...]:
    """They count the pods that all of its Services, and its owner, select."""
    selector = _selector_of_services(cluster, incoming) + _selector_of_owner(cluster, incoming.shape)
    if not selector:
        return ()
    return tuple([Spread(key, max_skew, selector) for key, max_skew in _DEFAULT_MAX_SKEWS.items()])


def _selector_of_services(cluster: Cluster, incoming: IncomingPod) -> Selector:
    services = _services_by_label(cluster).get(incoming.shape.namespace)
    if not services:
        return ()
    labels = incoming.labels
    selector: list[Requirement] = []
    for label in labels.items():
        for candidate in services.get(label, ()):
            if matches(candidate, labels):
                selector += candidate
    return tuple(dict.fromkeys(selector))


@derived("services")
def _services_by_label(cluster: Cluster) -> dict[str, dict[tuple[str, str], list[Selector]]]:
    """Their selectors, by namespace and then by one of the labels that they ask for."""
    index: dict[str, dict[tuple[str, str], list[Selector]]] = defaultdict(dict)
    for key, service in cluster.objects.services.items():
        if service.selector:
            namespace = ObjectRef.parse(key).namespace
            first = service.selector[0]
            index[namespace].setdefault((first.key, first.values[0]), []).append(service.selector)
    return dict(index)


def _selector_of_owner(cluster: Cluster, shape: PodShape) -> Selector:
    owner = shape.owner
    if not owner or owner.kind not in _SPREADING_OWNERS:
        return ()
    controller = find_controller(cluster, shape.namespace, owner)
    if controller and controller.selector is not None:
        return controller.selector
    # The owner is not made yet, or not in the snapshot. Its pods are those with the same labels.
    selector = from_labels({key: value for key, value in shape.labels.items() if key != _STATEFUL_HASH})
    if owner.kind == "Deployment" and _TEMPLATE_HASH not in shape.labels:
        # A template's pods will have a ReplicaSet of their own, which selects none of today's pods.
        return (*selector, Requirement(_TEMPLATE_HASH, "DoesNotExist"))
    return selector
