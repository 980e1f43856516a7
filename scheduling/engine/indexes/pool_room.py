"""What each pool is made of, how much of it is requested, and the largest pod that still fits."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct

from scheduling.engine.indexes.accelerators import nodes_offering_accelerators, offered_accelerators
from scheduling.engine.indexes.node_index import is_lasting, label_values
from scheduling.engine.indexes.nominations import nominated_pods, nominees_from
from scheduling.engine.indexes.pools import is_most_of_pool, node_groups, pools
from scheduling.engine.indexes.room import reserved_by
from scheduling.engine.model.autoscaling import ZONE
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import Taint


class Share(Struct):
    """Of one resource. The rest is free, but on nodes that take no pod."""

    resource: str
    allocatable: int
    requested: int
    headroom: int


class Slot(NamedTuple):
    """What one node has left."""

    cpu: int
    memory: int
    node: str


class PoolRoom(Struct):
    shares: list[Share]
    largest: list[Slot]  # the one with most CPU and, if another has more memory, that too
    closed: int  # nodes that are cordoned, not Ready, or tainted unlike the pool


class PoolMakeUp(Struct):
    zones: list[tuple[str, int]]
    versions: list[tuple[str, int]]  # of kubelets
    allocatable: dict[str, int]  # CPU, memory and accelerators


@derived()
def pool_make_up(cluster: Cluster, pool: str) -> PoolMakeUp:
    members = pools(cluster)[pool]
    nodes = cluster.nodes_in(members)
    zone_of = label_values(cluster, ZONE)
    with_accelerators = cluster.nodes_in(members & nodes_offering_accelerators(cluster))
    accelerators = {resource for node in with_accelerators for resource in offered_accelerators(node)}
    resources = ["cpu", "memory", *sorted(accelerators)]
    return PoolMakeUp(
        zones=sorted(Counter(zone_of[node.name] for node in nodes if node.name in zone_of).items()),
        versions=Counter(node.kubelet_version for node in nodes if node.kubelet_version).most_common(),
        allocatable={resource: sum(node.allocatable.get(resource, 0) for node in nodes) for resource in resources},
    )


@derived("nodes", "pods", "node_pools")
def pool_room(cluster: Cluster, pool: str) -> PoolRoom:
    """For a pod that tolerates the pool's own taints, and preempts nothing."""
    members = pools(cluster)[pool]
    allocatable = pool_make_up(cluster, pool).allocatable
    in_service = [node for node in cluster.nodes_in(members & _open_nodes(cluster)) if node.ready]
    places = _left(cluster, in_service, "pods")
    takers = [node for node, left in zip(in_service, places, strict=True) if left]
    left = {resource: _left(cluster, takers, resource) for resource in allocatable}
    used = [cluster.used[name] for name in cluster.names_in(members) if name in cluster.used]
    shares = [
        Share(resource, total, sum([held.get(resource, 0) for held in used]), sum(left[resource]))
        for resource, total in allocatable.items()
        if total
    ]
    slots = map(Slot, left["cpu"], left["memory"], [node.name for node in takers], strict=True)
    largest = _largest([slot for slot in slots if slot.cpu and slot.memory])
    return PoolRoom(shares, largest, closed=members.bit_count() - len(in_service))


def _left(cluster: Cluster, nodes: list[Node], resource: str) -> list[int]:
    amounts = [node.allocatable.get(resource, 0) - cluster.used.get(node.name, {}).get(resource, 0) for node in nodes]
    if reserved := _reserved(cluster):
        kept = [reserved.get(node.name, {}).get(resource, 0) for node in nodes]
        amounts = [amount - for_nominees for amount, for_nominees in zip(amounts, kept, strict=True)]
    return [max(0, amount) for amount in amounts]


@derived("pods")
def _reserved(cluster: Cluster) -> dict[str, dict[str, int]]:
    """What is kept for the pods that have preempted others."""
    return reserved_by(cluster, nominees_from(cluster, 0)) if nominated_pods(cluster) else {}


def _largest(slots: list[Slot]) -> list[Slot]:
    if not slots:
        return []
    most_cpu = max(slots)
    most_memory = max(slots, key=lambda slot: (slot.memory, slot.cpu))
    return [most_cpu, most_memory] if most_memory.memory > most_cpu.memory else [most_cpu]


@derived("nodes", "node_pools")
def taints_by_pool(cluster: Cluster) -> dict[str, Counter[Taint]]:
    """On how many of each pool's nodes each taint is."""
    carriers: dict[str, Counter[Taint]] = {pool: Counter() for pool in pools(cluster)}
    for group in node_groups(cluster):
        for taint in group.taints:
            carriers[group.pool][taint] += group.nodes.bit_count()
    return carriers


def usual_taints(cluster: Cluster, pool: str) -> list[Taint]:
    """Those that guard the pool."""
    size = pools(cluster).get(pool, NO_NODES).bit_count()
    return [
        taint
        for taint, carriers in taints_by_pool(cluster).get(pool, Counter()).items()
        if is_most_of_pool(carriers, size) and taint.blocks and is_lasting(cluster, taint)
    ]


@derived("nodes", "node_pools")
def _open_nodes(cluster: Cluster) -> NodeSet:
    """Those that are not cordoned, and have no blocking taint but their pool's own."""
    usual = {pool: usual_taints(cluster, pool) for pool in pools(cluster)}
    return union(
        group.nodes
        for group in node_groups(cluster)
        if not group.cordoned and all(taint in usual[group.pool] for taint in group.taints if taint.blocks)
    )
