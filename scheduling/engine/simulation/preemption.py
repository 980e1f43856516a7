"""Whether removing pods of lower priority could make room."""

from msgspec.structs import replace

from scheduling.engine.indexes.room import Ranking, free
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import by_node
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.wording import count

_MOST_PREEMPTION_TRIALS = 50


def preemption_prospect(evaluation: Evaluation) -> str:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    priority = incoming.shape.priority
    crowded = cluster.everywhere & ~evaluation.rejected_even_empty
    if not crowded:
        return ""
    if incoming.shape.never_preempts:
        return "The pod never preempts others (preemptionPolicy: Never)."
    if priority <= _lowest_priority(cluster):
        return "Preemption cannot help: no pod has a lower priority."
    for resource, needed in incoming.shape.requests.items():
        crowded &= ~_free_after_preemption(cluster, resource, priority).below(needed)
    trials = cluster.names_in(crowded & _hosting_lower(cluster, priority))
    for node in trials[:_MOST_PREEMPTION_TRIALS]:
        victims = [pod for pod in cluster.pods_on(node) if cluster.shape_of(pod).priority < priority]
        if evaluate(cluster, replace(incoming, leaving=by_node(victims))).fits & cluster.bit[node]:
            return f"Preempting pods of lower priority could make room, for instance on node {node}."
    if len(trials) > _MOST_PREEMPTION_TRIALS:
        return (
            f"Preemption would not help on the first {_MOST_PREEMPTION_TRIALS} of {count(len(trials), 'node')} tried."
        )
    return "Preemption cannot help: removing every pod of lower priority makes room on no node."


@derived("pods")
def _lowest_priority(cluster: Cluster) -> int:
    return min((shape.priority for shape in cluster.objects.shapes.values()), default=0)


@derived("pods")
def _lower_pods(cluster: Cluster, priority: int) -> dict[str, dict[str, int]]:
    """What the pods below a priority hold on each node."""
    digests = [digest for digest, shape in cluster.objects.shapes.items() if shape.priority < priority]
    victims = by_node(pod for digest in digests for pod in cluster.pods_by_shape[digest].values())
    return {node: cluster.held_by(pods) for node, pods in victims.items()}


@derived("pods")
def _hosting_lower(cluster: Cluster, priority: int) -> NodeSet:
    return cluster.node_set(_lower_pods(cluster, priority))


@derived("pods")
def _free_after_preemption(cluster: Cluster, resource: str, priority: int) -> Ranking:
    amounts, lower = free(cluster, resource, None).amounts, _lower_pods(cluster, priority)
    return Ranking(cluster, {node: left + lower.get(node, {}).get(resource, 0) for node, left in amounts.items()})
