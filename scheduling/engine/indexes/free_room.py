"""What a set of nodes has left, taken together."""

from msgspec import Struct

from scheduling.engine.indexes import room
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet


class FreeRoom(Struct, frozen=True):
    resource: str
    free: int
    allocatable: int
    most_on_one_node: int


@derived("pods")
def free_room(cluster: Cluster, resource: str, nodes: NodeSet) -> FreeRoom:
    free = room.free(cluster, resource, None).amounts
    allocatable = room.allocatable(cluster, resource).amounts
    names = cluster.names_in(nodes)
    # A node that is overcommitted takes nothing from the others.
    left = [max(0, free[name]) for name in names]
    return FreeRoom(resource, sum(left), sum(allocatable[name] for name in names), max(left, default=0))
