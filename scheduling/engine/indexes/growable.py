"""The pools that an autoscaler manages, whether or not they have a node just now."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from scheduling.engine.indexes.autoscaler_events import (
    CLUSTER_AUTOSCALER,
    KARPENTER,
    announced_maxima,
    runs_cluster_autoscaler,
)
from scheduling.engine.indexes.node_index import catalogue_entry, nodes_by_label_value
from scheduling.engine.indexes.pools import KARPENTER_LABEL, is_most_of_pool, pools
from scheduling.engine.model.autoscaling import SCALE_DOWN_KEYS, DeclaredPool, LastNode
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Node, NodePool, Resources
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.taints import CORDON, Taint
from scheduling.engine.wording import count, moment

# For a `@derived` answer that rests on `growable_pools`.
GROWTH_TABLES = ("nodes", "node_pools", "last_nodes", "events", "controllers")
LARGEST_SIZE_NOT_KNOWN = "its largest size is not known"
NODES = "nodes"  # in limits, it counts like a resource


class GrowablePool(Struct, frozen=True, kw_only=True):
    name: str
    definition: NodePool | DeclaredPool
    nodes: NodeSet
    samples: list[Node]  # its nodes, or those that it had last
    taints: tuple[Taint, ...]
    startup_taints: tuple[Taint, ...] = ()
    limits: Resources = {}
    used: Resources = {}
    obstacle: str = ""  # a clause: why it adds no node for any pod
    doubt: str = ""  # a clause: why it may add none
    may_be_deleted: bool = False

    @property
    def autoscaler(self) -> str:
        return KARPENTER if isinstance(self.definition, NodePool) else CLUSTER_AUTOSCALER

    @property
    def headroom(self) -> Resources:
        return {resource: limit - self.used.get(resource, 0) for resource, limit in self.limits.items()}

    def describe_limit(self, resource: str) -> str:
        """Such as "limit of 100 cpu, of which 96 is in use"."""
        limit, used = self.limits[resource], self.used.get(resource, 0)
        text = count(limit, "node") if resource == NODES else f"{readable(resource, limit)} {resource}"
        return f"limit of {text} ({readable(resource, used)} in use)" if used else f"limit of {text}"


@derived(*GROWTH_TABLES)
def growable_pools(cluster: Cluster) -> dict[str, GrowablePool]:
    """In the order in which they are tried: Karpenter's by weight, and then Cluster Autoscaler's."""
    by_weight = sorted(cluster.objects.node_pools.items(), key=lambda item: (-item[1].weight, item[0]))
    by_name = {name: _of_karpenter(cluster, name, node_pool) for name, node_pool in by_weight}
    for pool in _of_cluster_autoscaler(cluster):
        by_name.setdefault(pool.name, pool)
    return by_name


@derived(*GROWTH_TABLES)
def empty_pools(cluster: Cluster) -> list[GrowablePool]:
    """By name."""
    return [pool for _, pool in sorted(growable_pools(cluster).items()) if not (pool.nodes or pool.may_be_deleted)]


def capacity_of(node: Node) -> Resources:
    """What it takes of its pool's limits. A machine has whole CPUs, whatever it keeps back for itself."""
    capacity = node.capacity or node.allocatable
    return capacity | {"cpu": -(-capacity.get("cpu", 0) // 1000) * 1000, NODES: 1}


def total_capacity(nodes: Iterable[Node]) -> Counter[str]:
    total: Counter[str] = Counter()
    for node in nodes:
        total.update(capacity_of(node))
    return total


def _of_karpenter(cluster: Cluster, name: str, pool: NodePool) -> GrowablePool:
    members = nodes_by_label_value(cluster, KARPENTER_LABEL).get(name, NO_NODES)
    nodes = cluster.nodes_in(members)
    gone = [last.node for _, last in sorted(cluster.objects.last_nodes.items())]
    # Karpenter's own count also has the machines that are on their way.
    used = total_capacity(nodes) | Counter(pool.used) if pool.limits else {}
    return GrowablePool(
        name=name,
        definition=pool,
        nodes=members,
        samples=nodes + [node for node in gone if node.labels.get(KARPENTER_LABEL) == name],
        taints=pool.taints,
        startup_taints=pool.startup_taints,
        limits=pool.limits or {},
        used=dict(used),
        obstacle=_why_karpenter_passes_over(pool),
        doubt=_why_karpenter_may_fail(pool),
    )


def _why_karpenter_passes_over(pool: NodePool) -> str:
    if pool.flaw:
        return f"it cannot be read: {pool.flaw.problem}"
    if pool.terminating:
        return "it is being deleted"
    if pool.replicas is not None:
        return f"it is static, with replicas set to {pool.replicas:,}"
    if problem := pool.problems.get("Ready"):
        why = problem.message or problem.reason
        return f"it is not Ready ({why})" if why else "it is not Ready"
    return ""


def _why_karpenter_may_fail(pool: NodePool) -> str:
    if "NodeRegistrationHealthy" in pool.problems:
        return "its last machines failed to launch or to join the cluster"
    if pool.limits is None:
        return "its limits and readiness were not read when this snapshot was taken"
    return ""


def _of_cluster_autoscaler(cluster: Cluster) -> Iterator[GrowablePool]:
    """No object describes its pools: they are known from the settings, from its Events, or from a scale-down."""
    declared = {pool.name: pool for pool in cluster.policy.declared_pools}
    remembered: dict[str, list[LastNode]] = defaultdict(list)
    for last in sorted(cluster.objects.last_nodes.values(), key=lambda last: (last.left_at, last.node.name)):
        if KARPENTER_LABEL not in last.node.labels:
            remembered[last.pool].append(last)
    maxima = _maxima_by_pool(cluster, {*declared, *remembered})
    for name in sorted({*declared, *remembered, *maxima}):
        members = pools(cluster).get(name, NO_NODES)
        is_managed = name in declared or name in maxima or remembered[name][-1].was_scaled_down
        if not is_managed and (members or not runs_cluster_autoscaler(cluster)):
            continue
        definition = declared.get(name, DeclaredPool(name))
        most = maxima.get(name) if definition.max_nodes is None else definition.max_nodes
        nodes = cluster.nodes_in(members)
        gone = [last.node for last in remembered[name]]
        taints, startup_taints = _taints_of_a_new_node(cluster, nodes or gone[-1:])
        doubt = ""
        if not is_managed:
            doubt = (
                f"it may have been deleted, as its last node left unmarked at {moment(remembered[name][-1].left_at)}"
            )
        elif members and most is None:
            doubt = LARGEST_SIZE_NOT_KNOWN
        yield GrowablePool(
            name=name,
            definition=definition,
            nodes=members,
            samples=gone + sorted(nodes, key=lambda node: (node.ready, node.created)),
            taints=taints if definition.taints is None else definition.taints,
            startup_taints=startup_taints,
            limits={} if most is None else {NODES: most},
            used={NODES: len(nodes)},
            doubt=doubt,
            may_be_deleted=not is_managed,
        )


def _maxima_by_pool(cluster: Cluster, others: set[str]) -> dict[str, int]:
    """A cloud names a group after its pool, as in eks-gpu-1ac2 or gke-prod-gpu-5f3a-grp."""
    maxima = {}
    for group, most in announced_maxima(cluster).items():
        padded = f"-{group.rpartition('/')[2]}-"
        names = sorted((name for name in {*pools(cluster), *others} if f"-{name}-" in padded), key=len)
        # Of gpu and gpu-spot it is the longer. Of two unlike names, one is the cluster's, and nothing says which.
        if names and all(name in names[-1] for name in names):
            maxima[names[-1]] = most
    return maxima


def _taints_of_a_new_node(cluster: Cluster, nodes: list[Node]) -> tuple[tuple[Taint, ...], tuple[Taint, ...]]:
    """Those that last, and those for start-up."""
    carriers = Counter(taint for node in nodes for taint in node.taints)
    lasting = []
    for_start_up = []
    for taint, carrier_count in carriers.items():
        entry = catalogue_entry(cluster, taint)
        is_passing = entry.transient or entry.condition or taint == CORDON or taint.key in SCALE_DOWN_KEYS
        if entry.from_start and entry.transient:
            for_start_up.append(taint)
        elif not is_passing and is_most_of_pool(carrier_count, len(nodes)):
            lasting.append(taint)
    return tuple(lasting), tuple(for_start_up)
