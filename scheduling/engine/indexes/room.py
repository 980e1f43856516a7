"""How much of each resource every node has left."""

from collections import defaultdict
from collections.abc import Iterable

from scheduling.engine.indexes.nominations import nominated_pods, nominees_from
from scheduling.engine.indexes.ranking import Ranking
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import Fork, Move, kept_up
from scheduling.engine.model.objects import Node, Pod, Resources


def with_empty_nodes(cluster: Cluster, ranking: Ranking, nodes: list[Node], resource: str, *_: object) -> Ranking:
    return ranking.with_nodes(cluster, _sizes(nodes, resource))


def _sizes(nodes: Iterable[Node], resource: str) -> dict[str, int]:
    return {node.name: node.allocatable.get(resource, 0) for node in nodes}


@derived(with_nodes=with_empty_nodes)
def allocatable(cluster: Cluster, resource: str) -> Ranking:
    return Ranking(cluster, _sizes(cluster.objects.nodes.values(), resource))


def reserved_by(cluster: Cluster, nominees: Iterable[Pod]) -> dict[str, Resources]:
    by_node = defaultdict(list)
    for pod in nominees:
        by_node[pod.nominated].append(pod)
    return {node: cluster.held_by(pods) for node, pods in by_node.items()}


def _follow_free(fork: Fork, ranking: Ranking, move: Move, resource: str, nominees_of_priority: int | None) -> None:
    pod = move.pod
    is_counted_nominee = nominees_of_priority is not None and fork.shape_of(pod).priority >= nominees_of_priority
    node = pod.node or (pod.nominated if is_counted_nominee else "")
    if node in ranking.amounts:
        ranking.change(node, -move.step * move.held.get(resource, 0))


@kept_up(_follow_free, copy=Ranking.copy, with_nodes=with_empty_nodes)
def free(cluster: Cluster, resource: str, nominees_of_priority: int | None) -> Ranking:
    """What is left beside the bound pods, and beside nominated pods of at least that priority."""
    amounts = dict(allocatable(cluster, resource).amounts)
    holdings = [cluster.used]
    if nominees_of_priority is not None:
        holdings.append(reserved_by(cluster, nominees_from(cluster, nominees_of_priority)))
    for holding in holdings:
        for node, held in holding.items():
            if node in amounts:
                amounts[node] -= held.get(resource, 0)
    return Ranking(cluster, amounts)


def lowest_nominee_from(cluster: Cluster, priority: int) -> int | None:
    return _lowest_nominee_from(cluster, priority) if nominated_pods(cluster) else None


@derived("pods")
def _lowest_nominee_from(cluster: Cluster, priority: int) -> int | None:
    return min((cluster.shape_of(pod).priority for pod in nominees_from(cluster, priority)), default=None)
