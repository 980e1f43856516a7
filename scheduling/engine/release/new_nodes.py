"""What it means for a workload that its pods need nodes which a pool has yet to add."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.fixes.pools import wait_for
from scheduling.engine.diagnosis.placement import with_unchecked
from scheduling.engine.indexes.growable import growable_pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.release.autoscalers import refused_pod
from scheduling.engine.release.running import Result
from scheduling.engine.simulation.autoscaling.growth import Growth, describe_new_nodes
from scheduling.engine.simulation.autoscaling.prospects import RULE


def new_nodes_of(result: Result, growth: Growth) -> dict[str, int]:
    """By pool, how many of the added nodes its pods are on."""
    if not growth.added or result.workload.controller.kind == "DaemonSet":
        return {}
    used = {pod.node for pod in result.pods}
    return {pool: len(nodes) for pool, names in growth.added.items() if (nodes := used.intersection(names))}


def with_new_nodes(diagnosis: Diagnosis, cluster: Cluster, result: Result, growth: Growth, now: float) -> Diagnosis:
    if result.stuck and (pod := refused_pod(cluster, result.workload)):
        [live] = diagnose_pods(cluster, [pod], now)
        return replace(diagnosis, cause=live.cause, provisioning=live.provisioning, notes=live.notes, fixes=live.fixes)
    new_nodes = new_nodes_of(result, growth)
    if not new_nodes:
        return diagnosis
    caveats = [caveat for pool in new_nodes for caveat in growth.caveats.get(pool, ())]
    diagnosis = replace(diagnosis, new_nodes=new_nodes)
    if not diagnosis.fits:
        diagnosis = replace(diagnosis, verdict="blocked")
    for caveat in caveats:
        diagnosis = with_unchecked(diagnosis, Unchecked(RULE, caveat))
    nodes = describe_new_nodes(new_nodes)
    if result.left_over or result.refusal or result.victims:
        return replace(diagnosis, headline=f"{diagnosis.headline} That is with {nodes}.")
    pool = growable_pools(cluster)[next(iter(new_nodes))]
    return replace(
        diagnosis,
        headline=" ".join([f"That takes {nodes}, which {pool.autoscaler} can add.", *caveats]),
        cause=replace(diagnosis.cause, horizon="not now") if diagnosis.cause else None,
        resolves_by="scale-up",
        fixes=[wait_for(pool)],
    )
