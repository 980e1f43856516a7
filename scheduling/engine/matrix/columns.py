"""A column is a node, a node group, or the next node of a pool that has none."""

from collections import Counter
from hashlib import blake2b

from msgspec import Struct

from scheduling.engine.indexes.growable import empty_pools
from scheduling.engine.indexes.pools import NodeGroup, node_groups
from scheduling.engine.matrix.rows import Row
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by


class Column(Struct, frozen=True):
    group: NodeGroup
    group_id: str
    nodes: NodeSet  # none where the column is a growable pool's next node
    node: str = ""  # set where the column is one node

    @property
    def id(self) -> str:
        return self.node or f"~{self.group_id}"


@derived("nodes", "node_pools")
def group_columns(cluster: Cluster) -> list[Column]:
    return [Column(group, _group_id(group), group.nodes) for group in node_groups(cluster)]


def empty_pool_columns(cluster: Cluster) -> list[Column]:
    groups = [NodeGroup(pool.name, pool.taints, cordoned=False, nodes=NO_NODES) for pool in empty_pools(cluster)]
    return [Column(group, _group_id(group), NO_NODES) for group in groups]


def _group_id(group: NodeGroup) -> str:
    """It comes from what the group is, so a link to it still works in a later snapshot."""
    identity = (group.pool, [str(taint) for taint in group.taints], group.cordoned)
    return blake2b(repr(identity).encode(), digest_size=4).hexdigest()


def most_used_first(columns: list[Column], rows: list[Row]) -> list[Column]:
    """Each row has one vote, shared among the columns where it runs or fits, or else that it was meant for."""
    votes = [0.0] * len(columns)
    for home, times in Counter(map(_home, rows)).items():
        chosen = [position for position, column in enumerate(columns) if column.nodes & home]
        for position in chosen:
            votes[position] += times / len(chosen)
    order = sorted(range(len(columns)), key=lambda position: votes[position], reverse=True)
    return [columns[position] for position in order]


def _home(row: Row) -> NodeSet:
    if usable := row.running_on | row.evaluation.fits:
        return usable
    selected = nodes_selected_by(row.evaluation.cluster, row.evaluation.incoming)
    return (selected & ~row.repelled) or selected


def node_columns(cluster: Cluster, column: Column) -> list[Column]:
    """Shorter names first, so that node-2 comes before node-10."""
    names = sorted(cluster.names_in(column.nodes), key=len)
    return [Column(column.group, column.group_id, cluster.bit[name], name) for name in names]


def find_column(cluster: Cluster, column_id: str) -> Column | None:
    for column in (*group_columns(cluster), *empty_pool_columns(cluster)):
        if column.id == column_id:
            return column
        if column.nodes & cluster.bit.get(column_id, NO_NODES):
            return Column(column.group, column.group_id, cluster.bit[column_id], column_id)
    return None
