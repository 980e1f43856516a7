"""The audit's checks. Each is a generator of findings, listed here."""

from collections.abc import Callable, Iterator

from scheduling.engine.audit import empty_pools, nodes, placement, stuck_device_taints, stuck_taints, tolerations
from scheduling.engine.audit.finding import Clock, Finding
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.workloads.grouping import Workload
from scheduling.engine.workloads.judging import Judged, judge

WORKLOAD_CHECKS: tuple[Callable[[Cluster, Workload, list[Judged]], Iterator[Finding]], ...] = (
    placement.stranded,
    placement.daemonset_gap,
    tolerations.blanket_toleration,
    tolerations.eviction_loop,
    empty_pools.near_misses,  # first, so that the same slip on a node that exists replaces it
    tolerations.near_misses,
    tolerations.not_steered,
)
CLUSTER_CHECKS: tuple[Callable[[Cluster, Clock], Iterator[Finding]], ...] = (
    stuck_taints.stuck_taint,
    stuck_device_taints.stuck_device_taint,
    stuck_taints.start_up_agent,
    stuck_taints.start_up_taint_as_lasting,
    nodes.unguarded_pool,
    empty_pools.unguarded_pool,
    nodes.pool_drift,
)


def findings_about(cluster: Cluster, workload: Workload, clock: Clock) -> Iterator[Finding]:
    """What a whole audit would find of one workload, without judging all the others."""
    judged = judge(cluster, workload)
    for check in WORKLOAD_CHECKS:
        yield from check(cluster, workload, judged)
    yield from (finding for finding in stuck_taints.start_up_agent(cluster, clock) if finding.is_about(workload.key))
