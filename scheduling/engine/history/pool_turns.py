"""Whom a change to NodePools left with no node to wait for, and to whom it gave one."""

from collections.abc import Iterator
from typing import NamedTuple

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.objects import NodePool
from scheduling.engine.model.taints import Toleration
from scheduling.engine.simulation.autoscaling.prospects import prospects
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.judging import judge


class PoolTurn(NamedTuple):
    workload: Workload
    pool: str  # the one that would have added its node, or now would
    is_stranded: bool
    tolerations: tuple[Toleration, ...]


def pool_turns(cluster: Cluster, earlier_pools: dict[str, NodePool]) -> Iterator[PoolTurn]:
    """Of the workloads that fit no node. The cluster is compared with itself, so that nothing else is counted."""
    undone = cluster.apply(Delta(Objects(node_pools=earlier_pools)))
    for workload in workloads(cluster).values():
        for part in judge(cluster, workload):
            if part.evaluation.fits:
                continue
            incoming = part.evaluation.incoming
            was, now = ([each.pool.name for each in prospects(at, incoming) if each.grows] for at in (undone, cluster))
            if bool(was) != bool(now):
                yield PoolTurn(workload, (was or now)[0], not now, incoming.shape.tolerations)
                break
