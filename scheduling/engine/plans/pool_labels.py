"""The labels that make a node a member of its pool."""

from scheduling.engine.indexes.pools import PROVIDER_LABELS, ROLE_PREFIX, pool_of
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node
from scheduling.engine.plans.steps import LabelChanges

_LEGACY_ROLE = "kubernetes.io/role"


def pool_labels(cluster: Cluster, node: Node) -> dict[str, str]:
    """The one that names the pool comes first. Some providers have a second."""
    pool = pool_of(node, cluster.policy)
    keys = (*cluster.policy.pool_labels, *PROVIDER_LABELS, _LEGACY_ROLE)
    labels = {key: pool.name for key in keys if node.labels.get(key) == pool.name}
    role = ROLE_PREFIX + pool.name
    return {role: node.labels[role]} | labels if role in node.labels and not pool.label else labels


def renaming(cluster: Cluster, node: Node, name: str) -> LabelChanges:
    """What makes such a node a member of another pool."""
    pool = pool_of(node, cluster.policy)
    if pool.name == name:
        return {}
    labels = pool_labels(cluster, node)
    if pool.label:
        return dict.fromkeys(labels, name)
    # A role such as worker is not the pool's own, and stays.
    dropped: LabelChanges = dict.fromkeys(labels if pool.is_uniform else ())
    return dropped | {ROLE_PREFIX + name: labels.get(ROLE_PREFIX + pool.name, "")}
