"""The nodes on which preemption is worth trying. It may keep a hopeless node, since the filters have the last word."""

from collections import defaultdict
from collections.abc import Iterable

from scheduling.engine.indexes.pod_index import placed_matches
from scheduling.engine.indexes.ranking import Ranking
from scheduling.engine.indexes.room import allocatable, with_empty_nodes
from scheduling.engine.model.cluster import Cluster, derived, unchanged
from scheduling.engine.model.fork import MANY_MOVES, Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod, PodTerm, Resources
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.remedies import EditSpread, LowerRequest


def shortlist(evaluation: Evaluation) -> list[str]:
    """Those that have the pods of lowest priority come first."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    levels = priorities_below(cluster, incoming.shape.priority)
    hopeful = cluster.everywhere & ~evaluation.rejected_even_empty
    if not (levels and hopeful):
        return []
    for reason, nodes in evaluation.rejections:
        if rejected := nodes & hopeful:
            hopeful &= ~rejected | _may_be_lifted(cluster, incoming, reason, rejected)
    remaining = set(cluster.names_in(hopeful))
    ordered = []
    for level in levels:
        if not remaining:
            break
        hosts = remaining & _pods_by_node(cluster, level).keys()
        ordered += sorted(hosts)
        remaining -= hosts
    return ordered


def prepare(cluster: Cluster) -> None:
    """Builds the indexes that the first preemption in a snapshot would wait for."""
    levels = sorted(_shapes_by_priority(cluster))
    for level in levels:
        _pods_by_node(cluster, level)
    for level in levels[1:]:  # the lowest never stays
        _held_by_node(cluster, level)


def priorities_below(cluster: Cluster, priority: int) -> list[int]:
    return sorted(level for level in _shapes_by_priority(cluster) if level < priority)


def _may_be_lifted(cluster: Cluster, incoming: IncomingPod, reason: Reason, nodes: NodeSet) -> NodeSet:
    priority = incoming.shape.priority
    remedy = reason.remedy()
    if isinstance(remedy, LowerRequest):
        needed = incoming.shape.requests.get(remedy.resource, 1)
        highest_level = priorities_below(cluster, priority)[-1]
        short = _free_without(cluster, remedy.resource, highest_level).below(needed)
        return (nodes & ~short) | cluster.node_set(incoming.leaving)
    if isinstance(remedy, EditSpread):
        term = PodTerm(remedy.spread.topology_key, remedy.spread.selector, (incoming.shape.namespace,))
        counted = placed_matches(cluster, term)
        return _hosts(cluster, (pod for pod in counted if cluster.shape_of(pod).priority < priority))
    in_the_way = list(reason.evidence(cluster, incoming, nodes).pods)
    if not in_the_way:
        return nodes
    untouchable = [pod for pod in in_the_way if cluster.shape_of(pod).priority >= priority]
    return _hosts(cluster, in_the_way) & ~_hosts(cluster, untouchable)


def _hosts(cluster: Cluster, pods: Iterable[Pod]) -> NodeSet:
    return cluster.node_set({pod.node for pod in pods})


@derived("shapes")
def _shapes_by_priority(cluster: Cluster) -> dict[int, list[str]]:
    by_priority = defaultdict(list)
    for digest, shape in cluster.objects.shapes.items():
        by_priority[shape.priority].append(digest)
    return dict(by_priority)


def _follow_level(fork: Fork, by_node: dict[str, list[Pod]], move: Move, level: int) -> None:
    if fork.shape_of(move.pod).priority == level:
        move.apply_at(by_node, move.pod.node)


@kept_up(_follow_level, most_moves=MANY_MOVES, copy=dict, with_nodes=unchanged)
def _pods_by_node(cluster: Cluster, level: int) -> dict[str, list[Pod]]:
    """Those of exactly this priority."""
    by_node = defaultdict(list)
    for digest in _shapes_by_priority(cluster).get(level, ()):
        for pod in cluster.pods_by_shape[digest].values():
            by_node[pod.node].append(pod)
    return dict(by_node)


@derived("pods")
def _held_by_node(cluster: Cluster, level: int) -> dict[str, Resources]:
    by_node = _pods_by_node(cluster, level)
    return {node: cluster.held_by(pods) for node, pods in by_node.items() if node in cluster.bit}


def _follow_free_without(fork: Fork, ranking: Ranking, move: Move, resource: str, level: int) -> None:
    pod = move.pod
    if pod.node in ranking.amounts and fork.shape_of(pod).priority > level:
        ranking.change(pod.node, -move.step * move.held.get(resource, 0))


@kept_up(_follow_free_without, most_moves=MANY_MOVES, copy=Ranking.copy, with_nodes=with_empty_nodes)
def _free_without(cluster: Cluster, resource: str, level: int) -> Ranking:
    """What each node would have left without its pods of this priority or lower."""
    amounts = dict(allocatable(cluster, resource).amounts)
    for higher in _shapes_by_priority(cluster):
        if higher > level:
            for node, held in _held_by_node(cluster, higher).items():
                amounts[node] -= held.get(resource, 0)
    return Ranking(cluster, amounts)
