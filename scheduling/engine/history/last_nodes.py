"""Which departing nodes to remember, as the pattern for a pool that may grow again."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.indexes.pools import pool_of
from scheduling.engine.model.autoscaling import SCALE_DOWN_KEYS, ZONE, LastNode
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta
from scheduling.engine.model.objects import Node


def find_last_nodes(before: Cluster, deltas: Iterable[Delta], at: float) -> dict[str, LastNode]:
    """Of each pool and zone that these changes leave with no node."""
    changed: dict[str, Node] = {}
    gone: set[str] = set()
    for delta in deltas:
        gone.update(delta.gone.get("nodes", ()))
        gone.difference_update(delta.put.nodes)
        changed |= delta.put.nodes
    if not gone:
        return {}
    nodes = before.objects.nodes | changed
    occupied = {_place(before, node) for name, node in nodes.items() if name not in gone}
    last_nodes = {}
    # A node that has started says more than one that never did, and a new one more than an old one.
    for node in sorted((nodes[name] for name in gone if name in nodes), key=_worth):
        pool = pool_of(node, before.policy)
        if pool.label and not node.flaw and node.allocatable and _place(before, node) not in occupied:
            was_scaled_down = any(taint.key in SCALE_DOWN_KEYS for taint in node.taints)
            last_nodes[_place(before, node)] = LastNode(pool.name, _as_new(before, node), int(at), was_scaled_down)
    return last_nodes


def _place(cluster: Cluster, node: Node) -> str:
    return f"{pool_of(node, cluster.policy).name}/{node.labels.get(ZONE, '')}"


def _worth(node: Node) -> tuple[int, int, str]:
    return len(node.allocatable), node.created, node.name


def _as_new(before: Cluster, node: Node) -> Node:
    """A machine that is shutting down can report that its devices are gone."""
    earlier = before.objects.nodes.get(node.name, node).allocatable
    allocatable = {resource: amount or earlier.get(resource, 0) for resource, amount in node.allocatable.items()}
    return replace(node, allocatable=allocatable, problems={}, tainted_at={})
