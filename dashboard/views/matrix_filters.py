"""What the matrix's filters offer. Each suggestion matches some node."""

from collections import Counter

from msgspec import Struct

from scheduling.engine.matrix.columns import empty_pool_columns, group_columns
from scheduling.engine.model.cluster import Cluster, derived

_MOST_SUGGESTIONS = 200


class Suggestions(Struct, frozen=True):
    labels: list[str]
    taints: list[str]


def suggestions(cluster: Cluster) -> Suggestions:
    columns = (*group_columns(cluster), *empty_pool_columns(cluster))
    taints = {str(taint) for column in columns for taint in column.group.taints}
    return Suggestions(telling_labels(cluster), sorted(taints)[:_MOST_SUGGESTIONS])


@derived()
def telling_labels(cluster: Cluster) -> list[str]:
    """The commonest of those that set some nodes apart: not what all have, nor what names each."""
    nodes = cluster.objects.nodes
    sizes = Counter(label for node in nodes.values() for label in node.labels.items())
    telling = [(key, value) for (key, value), size in sizes.most_common() if size < len(nodes) and value not in nodes]
    return sorted(f"{key}={value}" for key, value in telling[:_MOST_SUGGESTIONS])
