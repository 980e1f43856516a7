"""Which nodes declare each feature in their status."""

from collections import defaultdict

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet


@derived("nodes")
def nodes_by_feature(cluster: Cluster) -> dict[str, NodeSet]:
    by_feature: dict[str, NodeSet] = defaultdict(int)
    for name, bit in cluster.bit.items():
        for feature in cluster.objects.nodes[name].declared_features or ():
            by_feature[feature] |= bit
    return dict(by_feature)


@derived("nodes")
def nodes_not_saying(cluster: Cluster) -> NodeSet:
    """Those of an old snapshot, and those that are yet to be made."""
    return cluster.node_set(name for name, node in cluster.objects.nodes.items() if node.declared_features is None)
