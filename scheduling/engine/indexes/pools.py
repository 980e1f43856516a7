"""Pools, and node groups: the nodes of one pool that carry the same taints."""

from collections import defaultdict

from msgspec import Struct

from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.model.autoscaling import TemplateNode
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet, is_one_node, is_subset, union
from scheduling.engine.model.objects import Node
from scheduling.engine.model.policy import Policy
from scheduling.engine.model.taints import Taint
from scheduling.engine.wording import count, listing

KARPENTER_LABEL = "karpenter.sh/nodepool"
PROVIDER_LABELS = (
    KARPENTER_LABEL,
    "karpenter.sh/provisioner-name",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "worker.gardener.cloud/pool",
    "doks.digitalocean.com/node-pool",
    "lke.linode.com/pool-id",
    "k8s.scaleway.com/pool-name",
    "hypershift.openshift.io/nodePool",
)
CONTROL_PLANE = "control-plane"
NO_POOL = "no-pool"
ROLE_PREFIX = "node-role.kubernetes.io/"
_GENERIC_ROLES = ("worker", "node", "agent")


class Pool(Struct, frozen=True):
    name: str
    label: str = ""  # the label whose value names it; empty where a role does

    @property
    def is_uniform(self) -> bool:
        """Whether its nodes are meant to be alike, which all of a cluster's "workers" are not."""
        return bool(self.label) or self.name not in (NO_POOL, *_GENERIC_ROLES)


def pool_of(node: Node, policy: Policy) -> Pool:
    for label in (*policy.pool_labels, *PROVIDER_LABELS):
        if name := node.labels.get(label):
            return Pool(name, label)
    roles = [key.removeprefix(ROLE_PREFIX) for key in node.labels if key.startswith(ROLE_PREFIX)]
    if legacy_role := node.labels.get("kubernetes.io/role"):
        roles.append(legacy_role)
    if {CONTROL_PLANE, "controlplane", "master"}.intersection(roles):
        return Pool(CONTROL_PLANE)
    return Pool(min(roles, key=lambda role: (role in _GENERIC_ROLES, role), default=NO_POOL))


@derived()
def pool_by_node(cluster: Cluster) -> dict[str, Pool]:
    return {name: pool_of(node, cluster.policy) for name, node in cluster.objects.nodes.items()}


@derived()
def pools(cluster: Cluster) -> dict[str, NodeSet]:
    by_name: dict[str, NodeSet] = defaultdict(int)
    for name, pool in pool_by_node(cluster).items():
        by_name[pool.name] |= cluster.bit[name]
    return dict(sorted(by_name.items()))


@derived()
def pools_in(cluster: Cluster, nodes: NodeSet) -> list[str]:
    if not nodes:
        return []
    # Most sets lie in one pool, which saves trying all the others.
    first = _pool_of_first(cluster, nodes).name
    if is_subset(nodes, pools(cluster)[first]):
        return [first]
    return [name for name, members in pools(cluster).items() if members & nodes]


def uniform_pools_in(cluster: Cluster, nodes: NodeSet) -> list[NodeSet]:
    """All the nodes of each pool that has some of these, and whose nodes are meant to be alike."""
    whole_pools = (pools(cluster)[name] for name in pools_in(cluster, nodes))
    return [members for members in whole_pools if _pool_of_first(cluster, members).is_uniform]


def _pool_of_first(cluster: Cluster, nodes: NodeSet) -> Pool:
    return pool_by_node(cluster)[cluster.first_in(nodes).name]


def describe_nodes(cluster: Cluster, nodes: NodeSet) -> str:
    """Such as "node n1", "pool gpu" or "3 nodes of pools a and b"."""
    if template := _as_template(cluster, nodes):
        return f"a new node of pool {template.pool}"
    if is_one_node(nodes):
        return f"node {cluster.first_in(nodes).name}"
    names = [name for name in pools_in(cluster, nodes) if name != NO_POOL]
    pooled = union(pools(cluster)[name] for name in names)
    if not (nodes and is_subset(nodes, pooled)):
        return count(nodes.bit_count(), "node")
    which = f"{'pool' if len(names) == 1 else 'pools'} {listing(names)}"
    return which if nodes == pooled else f"{count(nodes.bit_count(), 'node')} of {which}"


def nodes_are(cluster: Cluster, nodes: NodeSet) -> str:
    """With the verb that agrees: "pool gpu is", "3 nodes are"."""
    if _as_template(cluster, nodes):
        return f"{describe_nodes(cluster, nodes)} would be"
    is_one_pool = any(name != NO_POOL and pools(cluster)[name] == nodes for name in pools_in(cluster, nodes))
    verb = "is" if is_one_pool or is_one_node(nodes) else "are"
    return f"{describe_nodes(cluster, nodes)} {verb}"


def _as_template(cluster: Cluster, nodes: NodeSet) -> TemplateNode | None:
    first = cluster.first_in(nodes) if nodes else None
    return first if isinstance(first, TemplateNode) else None


class NodeGroup(Struct, frozen=True):
    pool: str
    taints: tuple[Taint, ...]
    cordoned: bool
    nodes: NodeSet


def without_timestamp(cluster: Cluster, taint: Taint) -> Taint:
    return Taint(taint.key, "", taint.effect) if catalogue_entry(cluster, taint).timestamp_value else taint


@derived("nodes", "node_pools")
def node_groups(cluster: Cluster) -> list[NodeGroup]:
    members: dict[tuple[str, tuple[Taint, ...], bool], NodeSet] = defaultdict(int)
    for name, pool in pool_by_node(cluster).items():
        node = cluster.objects.nodes[name]
        taints = tuple(sorted(without_timestamp(cluster, taint) for taint in node.taints))
        members[pool.name, taints, node.unschedulable] |= cluster.bit[name]
    return [NodeGroup(pool, taints, cordoned, nodes) for (pool, taints, cordoned), nodes in sorted(members.items())]


def is_most_of_pool(carriers: int, pool_size: int) -> bool:
    """Whether so many nodes make a taint the pool's own. Half do: a taint is more often lost than set by mistake."""
    return carriers * 2 >= pool_size
