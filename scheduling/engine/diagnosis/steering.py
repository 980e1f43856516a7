"""Why a running pod is on a node that it should avoid, or outside the pool that it tolerates, and what would help."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.diagnosis.intent import dedicated_taints
from scheduling.engine.diagnosis.scoreboard import Scoreboard
from scheduling.engine.indexes.node_index import nodes_with_any_taint
from scheduling.engine.indexes.pools import describe_nodes, pool_by_node
from scheduling.engine.model.node_sets import NodeSet, is_subset, union
from scheduling.engine.model.selectors import NodeTerm, Requirement
from scheduling.engine.plugins.in_tree.taint_toleration import avoided_taints
from scheduling.engine.wording import listing

_HIGHEST_WEIGHT = 100


def notes_on_steering(board: Scoreboard) -> Iterator[str]:
    cluster, incoming = board.evaluation.cluster, board.evaluation.incoming
    here = cluster.node_set([incoming.pod.node])
    if not here:
        return
    avoided = avoided_taints(cluster, incoming.shape.tolerations)
    if taints := [str(taint) for taint, nodes in avoided.items() if nodes & here]:
        others = cluster.everywhere & ~union(nodes for nodes in avoided.values() if nodes & here)
        today = _today(board, others, "without it", "Only a NoSchedule taint is sure to keep it off.")
        yield f"Its node has {listing(taints)}, which only lowers the node's score. {today}"
    dedicated = dedicated_taints(cluster, incoming.shape.tolerations)
    pool = nodes_with_any_taint(cluster, dedicated)
    if pool and not pool & here:
        today = _today(board, pool, "there", "Only a nodeSelector or required node affinity is sure to send it there.")
        yield f"It tolerates {describe_nodes(cluster, pool)}, but a toleration permits and does not attract. {today}"


def _today(board: Scoreboard, wanted: NodeSet, where: str, sure_way: str) -> str:
    cluster, fits = board.evaluation.cluster, board.evaluation.fits
    if not wanted & fits:
        return f"Today no node {where} fits the pod."
    best = board.best_among(fits)
    if is_subset(best, wanted):
        return f"Today a node {where} scores best, so a replacement would most likely move. {sure_way}"
    winner = cluster.first_in(best & ~wanted).name
    rival = cluster.first_in(board.best_among(wanted & fits)).name
    standing = f"ties with {rival}" if best & wanted else board.lead(winner, rival)
    if label := _label_that_steers(board, wanted, rival):
        sure_way = f"Preferred node affinity for {label} with weight {_HIGHEST_WEIGHT} would steer it today. {sure_way}"
    return f"Today {winner} {standing}. {sure_way}"


def _label_that_steers(board: Scoreboard, wanted: NodeSet, node: str) -> Requirement | None:
    """That of the node's pool, if a pod that prefers it scores best on none but the wanted nodes."""
    evaluation = board.evaluation
    shape = evaluation.incoming.shape
    pool = pool_by_node(evaluation.cluster)[node]
    if not pool.label or len(shape.node_weights) != len(shape.prefers_nodes):
        return None
    label = Requirement(pool.label, "In", (pool.name,))
    terms = (*shape.prefers_nodes, NodeTerm((label,)))
    steered = replace(shape, prefers_nodes=terms, node_weights=(*shape.node_weights, _HIGHEST_WEIGHT))
    rescored = Scoreboard(replace(evaluation, incoming=replace(evaluation.incoming, shape=steered)))
    return label if is_subset(rescored.best_among(evaluation.fits), wanted) else None
