"""A Deployment's old pods can be in the way of its new ones, since by default a new one must start first."""

import re

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.incoming_pod import by_node
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Owner
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.workloads.grouping import pods_of, top_owner, workloads


class Scale(Struct, frozen=True):
    """Read from manifests only: an autoscaler changes a live workload's too often to store."""

    replicas: int | None = None
    max_unavailable: int | str = "25%"

    def keeps_old_pods(self, running: int) -> bool:
        """Whether a rollout removes no old pod until a new one is ready."""
        replicas = running if self.replicas is None else self.replicas
        if not 0 < running <= replicas:
            return False
        if percent := re.fullmatch(r"([0-9]{1,3})%", str(self.max_unavailable)):
            return int(percent[1]) * replicas < 100  # it is rounded down to whole pods
        return self.max_unavailable == 0


def held_by_other_revisions(evaluation: Evaluation) -> tuple[Owner, NodeSet] | None:
    """The Deployment of a pod that fits nowhere, and the nodes that would fit once its other pods have gone."""
    cluster = evaluation.cluster
    incoming = evaluation.incoming
    owner = top_owner(cluster, incoming.shape)
    if evaluation.fits or incoming.pod.node or not (owner and owner.kind == "Deployment"):
        return None
    if not (workload := workloads(cluster).get(WorkloadRef(owner.kind, incoming.pod.namespace, owner.name).key)):
        return None
    others = [pod for pod in pods_of(cluster, workload) if cluster.shape_of(pod).owner != incoming.shape.owner]
    if not (leaving := by_node(others)):
        return None
    nodes = evaluate(cluster, replace(incoming, leaving=leaving)).fits
    return (owner, nodes) if nodes else None
