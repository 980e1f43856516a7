"""What a taint that the catalogue lacks is for, going by its words and by the pods."""

import re

from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.indexes.pools import pools
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES
from scheduling.engine.model.taints import Taint, first_match
from scheduling.engine.workloads.grouping import workloads

_RESERVING_WORDS = re.compile(r"dedicat|reserv|exclusiv|isolat|tenant", re.IGNORECASE)
_RETIRING_WORDS = re.compile(r"retir|decommission|deprecat|drain|cordon|maintenance|migrat|upgrad", re.IGNORECASE)


def has_no_known_purpose(cluster: Cluster, taint: Taint) -> bool:
    """It is not in the catalogue, and nothing shows that it reserves its nodes."""
    if catalogue_entry(cluster, taint).key:
        return False
    if _RESERVING_WORDS.search(taint.key):
        return False
    return taint.key not in _keys_that_workloads_tolerate(cluster)


def speaks_of_retiring(taint: Taint) -> bool:
    return bool(_RETIRING_WORDS.search(f"{taint.key} {taint.value}"))


@derived("pods", "controllers")
def _keys_that_workloads_tolerate(cluster: Cluster) -> set[str]:
    """DaemonSets do not count: an agent tolerates the start-up taint that it is to remove."""
    digests: set[str] = set()
    for workload in workloads(cluster).values():
        if workload.kind != "DaemonSet":
            digests.update(workload.shapes)
    shapes = [cluster.objects.shapes[digest] for digest in digests]
    return {toleration.key for shape in shapes for toleration in shape.tolerations}


def came_after_the_pods(cluster: Cluster, pool: str, taint: Taint) -> bool:
    """Whether the pool's nodes that carry it run a pod that it would have kept out."""
    if not taint.blocks:
        return False
    members = cluster.nodes_in(pools(cluster).get(pool, NO_NODES))
    carriers = [node for node in members if taint in node.taints]
    return any(
        not pod.static and not first_match(cluster.shape_of(pod).tolerations, taint)
        for node in carriers
        for pod in cluster.pods_on(node.name)
    )
