"""What stands over the columns: each pool, and under it each node group with its free room."""

from collections.abc import Callable
from itertools import groupby

from msgspec import Struct

from scheduling.engine.indexes.free_room import FreeRoom, free_room
from scheduling.engine.indexes.pools import CONTROL_PLANE, NodeGroup
from scheduling.engine.matrix.columns import Column
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.resources import is_extended

_GIBIBYTE = 2**30


class RoomLine(Struct):
    text: str
    hover: str


class GroupHeading(Struct):
    id: str
    group: NodeGroup
    columns: list[Column]
    is_open: bool
    toggle: str  # the address that folds or unfolds it, where it can be
    size: int
    room: list[RoomLine]


class PoolHeading(Struct):
    name: str
    groups: list[GroupHeading]
    width: int  # in columns


def pools_together(columns: list[Column]) -> list[Column]:
    """Each pool stands where its first column did, but for the control plane, which few pods want."""
    order = list(dict.fromkeys(column.group.pool for column in columns))
    return sorted(columns, key=lambda column: (column.group.pool == CONTROL_PLANE, order.index(column.group.pool)))


def headings(
    cluster: Cluster, columns: list[Column], chosen: NodeSet, toggle: Callable[[str], str]
) -> list[PoolHeading]:
    """`chosen` is the nodes that the filters leave."""
    by_group = groupby(columns, lambda column: column.group_id)
    groups = [_group_heading(cluster, list(members), chosen, toggle(group_id)) for group_id, members in by_group]
    by_pool = [(pool, list(members)) for pool, members in groupby(groups, lambda heading: heading.group.pool)]
    return [PoolHeading(pool, members, sum(len(each.columns) for each in members)) for pool, members in by_pool]


def _group_heading(cluster: Cluster, columns: list[Column], chosen: NodeSet, toggle: str) -> GroupHeading:
    first = columns[0]
    nodes = first.group.nodes & chosen
    return GroupHeading(
        id=first.group_id,
        group=first.group,
        columns=columns,
        is_open=bool(first.node),
        toggle=toggle,
        size=nodes.bit_count(),
        room=[_room_line(free_room(cluster, resource, nodes)) for resource in _resources_shown(cluster, nodes)],
    )


def _resources_shown(cluster: Cluster, nodes: NodeSet) -> list[str]:
    """CPU, memory, and one extended resource, such as GPUs."""
    if not nodes:
        return []
    extended = [name for name, size in cluster.first_in(nodes).allocatable.items() if size and is_extended(name)]
    return ["cpu", "memory", *sorted(extended, key=lambda name: ("gpu" not in name, name))[:1]]


def _room_line(room: FreeRoom) -> RoomLine:
    resource = room.resource
    hover = (
        f"{resource}: {readable(resource, room.free)} of {readable(resource, room.allocatable)} is not requested, "
        f"and at most {readable(resource, room.most_on_one_node)} on one node"
    )
    if resource == "cpu":
        return RoomLine(f"{_rounded_down(room.free / 1000)} cpu", hover)
    if resource == "memory":
        return RoomLine(f"{_rounded_down(room.free / _GIBIBYTE)} Gi", hover)
    return RoomLine(f"{room.free:,} {resource.rpartition('/')[2]}", hover)


def _rounded_down(amount: float) -> str:
    return f"{int(amount):,}" if amount >= 10 else f"{int(amount * 10) / 10:g}"
