"""Whether the other zones have room for a failed zone's pods, by adding up and not by placing each."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.audit.ahead.blind_spot import BlindSpot
from scheduling.engine.audit.finding import Finding
from scheduling.engine.indexes.pools import pool_by_node, pools
from scheduling.engine.model.autoscaling import ZONE
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.autoscaling.prospects import first_to_grow

# Beyond this share of the free room, whether all fit depends on how they pack.
_SURELY_PACKS = 0.7


def shortages(
    after: Cluster, zone: str, failed: NodeSet, judged: list[tuple[Evaluation, list[Pod]]]
) -> Iterator[Finding | BlindSpot]:
    """Pool by pool: its displaced pods, against the free room on every node that any of them fits."""
    pool_of = pool_by_node(after)
    displaced: dict[str, list[Pod]] = defaultdict(list)
    open_nodes: dict[str, NodeSet] = defaultdict(int)
    for evaluation, pods in judged:
        if evaluation.fits and not gets_a_new_node(evaluation, zone):
            usable = after.everywhere & ~failed & ~evaluation.rejected_even_empty
            for pod in pods:
                displaced[pool_of[pod.node].name].append(pod)
            for pool in {pool_of[pod.node].name for pod in pods}:
                open_nodes[pool] |= usable
    for pool in pools(after).keys() & displaced.keys():
        # Other pools' pods that have nowhere else to go take of the same room.
        rivals = [pod for other, pods in displaced.items() if not open_nodes[other] & ~open_nodes[pool] for pod in pods]
        needed, free = after.held_by(rivals), _free(after, open_nodes[pool])
        resource = max(needed, key=lambda resource: needed[resource] / max(1, free[resource]))
        if needed[resource] > free[resource]:
            yield _finding(pool, zone, resource, needed[resource] - free[resource])
        elif needed[resource] > _SURELY_PACKS * free[resource]:
            yield BlindSpot("", "room for the pods of a failed zone is tight, and was only added up")


def gets_a_new_node(evaluation: Evaluation, lost_zone: str) -> bool:
    """Whether an autoscaler would add one for the pod in another zone."""
    incoming = evaluation.incoming
    selector = (*incoming.shape.node_selector, Requirement(ZONE, "NotIn", (lost_zone,)))
    elsewhere = replace(incoming, shape=replace(incoming.shape, node_selector=selector))
    prospect = first_to_grow(evaluation.cluster, elsewhere)
    # The added selector also hides the lost zone from a spread, which in truth still counts it.
    counts_lost_zone = any(each.topology_key == ZONE and not each.honours_taints for each in incoming.shape.spread)
    return prospect is not None and not counts_lost_zone


def _free(cluster: Cluster, nodes: NodeSet) -> Counter[str]:
    free: Counter[str] = Counter()
    for node in cluster.nodes_in(nodes):
        used = cluster.used.get(node.name, {})
        for resource, amount in node.allocatable.items():
            free[resource] += max(0, amount - used.get(resource, 0))
    return free


def _finding(pool: str, zone: str, resource: str, lacking: int) -> Finding:
    amount = f"{readable(resource, lacking)} {resource}"
    return Finding(
        id="zone-loss",
        severity="medium",
        kind="Pool",
        subject=pool,
        text=f"If zone {zone} failed, not all of its pods could come back: the other zones lack at least {amount}.",
        remedy="Keep room to spare in the other zones, unless an autoscaler would add it in time.",
    )
