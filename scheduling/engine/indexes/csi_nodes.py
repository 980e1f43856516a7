"""Which nodes have a CSI driver registered."""

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet


@derived("csi_nodes")
def nodes_with_driver(cluster: Cluster, driver: str) -> NodeSet:
    return cluster.node_set(name for name, node in cluster.objects.csi_nodes.items() if driver in (node.drivers or ()))


@derived("csi_nodes")
def nodes_with_unread_drivers(cluster: Cluster) -> NodeSet:
    csi_nodes = cluster.objects.csi_nodes.items()
    return cluster.node_set(name for name, node in csi_nodes if node.drivers is None or node.flaw)
