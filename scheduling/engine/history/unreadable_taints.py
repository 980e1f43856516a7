"""A taint that cannot be read has not been removed, so the history goes on with the one that was last read."""

from msgspec.structs import replace

from scheduling.engine.history.node_memory import Memory
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node


def has_unreadable_taints(node: Node) -> bool:
    return node.flaw is not None and node.flaw.touches("spec.taints")


def note_unreadable_taints(memory: Memory, earlier: Node, node: Node) -> None:
    """Of the taints that the same node had earlier, those in whose place nothing can be read."""
    if not has_unreadable_taints(node):
        return
    readable = {(taint.key, taint.effect) for taint in node.taints}
    if unread := [taint for taint in earlier.taints if (taint.key, taint.effect) not in readable]:
        memory.last_read[node.name] = unread


def node_as_last_read(memory: Memory, node: Node) -> Node:
    if node.name not in memory.last_read:
        return node
    return replace(node, taints=(*node.taints, *memory.last_read[node.name]))


def cluster_as_last_read(memory: Memory, cluster: Cluster) -> Cluster:
    if not memory.last_read:
        return cluster
    return cluster.with_nodes([node_as_last_read(memory, cluster.objects.nodes[name]) for name in memory.last_read])
