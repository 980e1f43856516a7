"""Whether removing pods of lower priority could make room."""

from msgspec.structs import replace

from scheduling.engine.indexes.room import Ranking, free
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod, by_node
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.wording import count

_MOST_PREEMPTION_TRIALS = 50


def preemption_prospect(evaluation: Evaluation) -> str:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    crowded = cluster.everywhere & ~evaluation.rejected_even_empty
    if not crowded:
        return ""
    if incoming.shape.never_preempts:
        return "The pod never preempts others (preemptionPolicy: Never)."
    if incoming.shape.priority <= _lowest_priority(cluster):
        return "Preemption cannot help: no pod has a lower priority."
    trials = cluster.names_in(_worth_trying(cluster, incoming, crowded))
    for node in trials[:_MOST_PREEMPTION_TRIALS]:
        if _fits_after_preempting(cluster, incoming, node):
            return f"Preempting pods of lower priority could make room, for instance on node {node}."
    if len(trials) > _MOST_PREEMPTION_TRIALS:
        return (
            f"Preemption would not help on the first {_MOST_PREEMPTION_TRIALS} of {count(len(trials), 'node')} tried."
        )
    return "Preemption cannot help: removing every pod of lower priority makes room on no node."


def _worth_trying(cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> NodeSet:
    """Those that have pods of lower priority, and enough of every resource without them."""
    priority = incoming.shape.priority
    for resource, needed in incoming.shape.requests.items():
        nodes &= ~_free_after_preemption(cluster, resource, priority).below(needed)
    return nodes & _nodes_with_victims(cluster, priority)


def _fits_after_preempting(cluster: Cluster, incoming: IncomingPod, node: str) -> bool:
    victims = [pod for pod in cluster.pods_on(node) if cluster.shape_of(pod).priority < incoming.shape.priority]
    after = evaluate(cluster, replace(incoming, leaving=by_node(victims)))
    return bool(after.fits & cluster.bit[node])


@derived("pods")
def _lowest_priority(cluster: Cluster) -> int:
    return min((shape.priority for shape in cluster.objects.shapes.values()), default=0)


@derived("pods")
def _held_by_victims(cluster: Cluster, priority: int) -> dict[str, dict[str, int]]:
    """What the pods below a priority hold on each node."""
    digests = [digest for digest, shape in cluster.objects.shapes.items() if shape.priority < priority]
    victims = by_node(pod for digest in digests for pod in cluster.pods_by_shape[digest].values())
    return {node: cluster.held_by(pods) for node, pods in victims.items()}


@derived("pods")
def _nodes_with_victims(cluster: Cluster, priority: int) -> NodeSet:
    return cluster.node_set(_held_by_victims(cluster, priority))


@derived("pods")
def _free_after_preemption(cluster: Cluster, resource: str, priority: int) -> Ranking:
    amounts = dict(free(cluster, resource, None).amounts)
    for node, held in _held_by_victims(cluster, priority).items():
        if node in amounts:
            amounts[node] += held.get(resource, 0)
    return Ranking(cluster, amounts)
