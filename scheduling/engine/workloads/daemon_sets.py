"""Where a DaemonSet is missing. It makes no pod for a node that repels it, so nothing goes Pending."""

from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.indexes.node_index import catalogue_entry, is_lasting, nodes_by_taint, nodes_with_any_taint
from scheduling.engine.indexes.pools import CONTROL_PLANE, pools
from scheduling.engine.model.catalogue import CONTROL_PLANE_KEYS
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_subset, union
from scheduling.engine.model.taints import first_match
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by

_GUARD_KEYS = {*CONTROL_PLANE_KEYS, "node-role.kubernetes.io/etcd"}


@derived("nodes", "node_pools")
def virtual_nodes(cluster: Cluster) -> NodeSet:
    return nodes_with_any_taint(
        cluster, [taint for taint in nodes_by_taint(cluster) if catalogue_entry(cluster, taint).virtual]
    )


@derived("nodes")
def _control_plane(cluster: Cluster) -> NodeSet:
    guards = [taint for taint in nodes_by_taint(cluster) if taint.key in _GUARD_KEYS]
    return pools(cluster).get(CONTROL_PLANE, NO_NODES) | nodes_with_any_taint(cluster, guards)


def repelling_targets(evaluation: Evaluation) -> NodeSet:
    """Nodes that the DaemonSet's selector wants, and that any taint keeps it off."""
    return nodes_selected_by(evaluation.cluster, evaluation.incoming) & union(evaluation.untolerated_taints.values())


def coverage_gaps(evaluation: Evaluation) -> NodeSet:
    """The repelling nodes that are worth a person's attention."""
    cluster = evaluation.cluster
    targets = nodes_selected_by(cluster, evaluation.incoming) & ~virtual_nodes(cluster)
    if targets & ~_control_plane(cluster) and not _aims_at_control_plane(evaluation):
        targets &= ~_control_plane(cluster)
    lasting = [nodes for taint, nodes in evaluation.untolerated_taints.items() if is_lasting(cluster, taint)]
    if _outgrows_its_own_nodes(evaluation, targets & ~union(lasting)):
        return NO_NODES
    return targets & union(lasting)


def _outgrows_its_own_nodes(evaluation: Evaluation, tolerated: NodeSet) -> bool:
    """Then its trouble lies there, and other pools are no way out of it."""
    never_fitting = evaluation.rejected_even_empty & ~union(evaluation.untolerated_taints.values())
    return bool(tolerated) and is_subset(tolerated, never_fitting)


def _aims_at_control_plane(evaluation: Evaluation) -> bool:
    cluster = evaluation.cluster
    tolerations = evaluation.incoming.shape.tolerations
    for taint, nodes in nodes_by_taint(cluster).items():
        if nodes & _control_plane(cluster) and taint.blocks and is_lasting(cluster, taint):
            miss = near_miss(cluster, tolerations, taint)
            if first_match(tolerations, taint) or (miss and miss.is_slip):
                return True
    return False
