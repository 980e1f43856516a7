"""Findings that would appear with a pool's next node, and can be seen while it has none."""

from collections.abc import Iterator

from scheduling.engine.audit.finding import Clock, Finding, workload_finding
from scheduling.engine.indexes.accelerators import offered_accelerators
from scheduling.engine.indexes.growable import GROWTH_TABLES, GrowablePool, empty_pools
from scheduling.engine.indexes.near_miss import NearMiss, near_miss
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.taints import Taint, Toleration, first_match
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.simulation.autoscaling.templates import only_templates, templates
from scheduling.engine.simulation.autoscaling.wishes import Wishes, wishes_of
from scheduling.engine.workloads.grouping import Workload
from scheduling.engine.workloads.judging import Judged


def near_misses(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    if not empty_pools(cluster):
        return
    for part in judged:
        incoming = part.evaluation.incoming
        for pool, taint, miss in _slips(cluster, incoming.shape.tolerations):
            if _selects(cluster, incoming, pool, wishes_of(cluster, incoming)):
                where = f"pool {pool.name}, which has no nodes now,"
                text = f"It tolerates {miss.toleration}, but the taint of {where} is {taint}: {miss.difference}."
                remedy = f"Tolerate {Toleration.of(taint)}."
                yield workload_finding(workload, "near-miss", "medium", text, remedy, taint=taint)


@derived(*GROWTH_TABLES)
def _slips(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> list[tuple[GrowablePool, Taint, NearMiss]]:
    return [
        (pool, taint, miss)
        for pool in empty_pools(cluster)
        for taint in _repelling(pool, tolerations)
        if (miss := near_miss(cluster, tolerations, taint)) and miss.is_slip and not miss.is_placeholder
    ]


def gaps_to_come(cluster: Cluster, incoming: IncomingPod) -> dict[str, list[Taint]]:
    """By pool, the taints that would keep a DaemonSet off new nodes that it wants."""
    return {
        pool.name: taints
        for pool in empty_pools(cluster)
        if (taints := _repelling(pool, incoming.shape.tolerations)) and _selects(cluster, incoming, pool, Wishes())
    }


def unguarded_pool(cluster: Cluster, clock: Clock) -> Iterator[Finding]:
    for pool in empty_pools(cluster):
        if any(taint.blocks for taint in pool.taints):
            continue
        known_machines = [node for node in templates(cluster, pool.name, Wishes()) if not node.likely]
        is_reserved = pool.name in cluster.policy.reserved_pools
        if is_reserved or (known_machines and all(map(offered_accelerators, known_machines))):
            what = "is reserved" if is_reserved else "has accelerators"
            yield Finding(
                id="unguarded-pool",
                severity="low",
                kind="Pool",
                subject=pool.name,
                text=f"The pool {what} but no taint guards it. It has no nodes now, and any pod can make it grow.",
                remedy="Taint the pool, after giving its own workloads the toleration.",
            )


def _repelling(pool: GrowablePool, tolerations: tuple[Toleration, ...]) -> list[Taint]:
    return [taint for taint in pool.taints if taint.blocks and not first_match(tolerations, taint)]


def _selects(cluster: Cluster, incoming: IncomingPod, pool: GrowablePool, wishes: Wishes) -> bool:
    return bool(nodes_selected_by(only_templates(cluster, pool.name, wishes), incoming))
