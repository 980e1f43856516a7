"""A Deployment's old pods can be in the way of its new ones, since by default a new one must start first."""

import math
import re
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.incoming_pod import by_node
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Owner, PodShape
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.storage import Claim
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.workloads.custom_groups import Group
from scheduling.engine.workloads.grouping import pods_of, top_owner, workloads


class Limits(NamedTuple):
    """How far a rolling update may go above and below the pods that are wanted."""

    surge: int
    unavailable: int


# When a hook runs: before the rest of its release, after it, or only on another occasion, such as a test.
Moment = Literal["before", "after", "other"]


class Delivery(Struct, frozen=True):
    """What Helm, Argo CD or Flux does with an object, other than apply it."""

    moments: tuple[Moment, ...] = ()  # none where it goes with the rest
    is_replaced: bool = False  # any live object of its name is deleted first
    is_from_helm: bool = False


class Scale(Struct, frozen=True):
    """How many pods a workload makes, and how. Read from manifests only: a live one's changes too often to store."""

    replicas: int | None = None  # of a Job or CronJob, the pods that run at once
    max_unavailable: int | str | None = None  # None for its kind's default
    max_surge: int | str | None = None
    recreates: bool = False
    switches_at_once: bool = False  # no old pod goes until all the new ones are ready
    first_ordinal: int = 0
    claim_templates: dict[str, Claim] = {}  # a StatefulSet's, by name
    ephemeral_claims: dict[str, Claim] = {}  # by volume
    stamped: PodShape | None = None  # the template with the labels that its controller adds
    group: Group | None = None  # where it is one of a custom object's several templates
    delivery: Delivery = Delivery()
    autoscaled: tuple[int, int] | None = None  # the fewest and most replicas that the manifest's autoscaler allows

    def keeps_old_pods(self, running: int) -> bool:
        """Whether a rollout removes no old pod until a new one is ready."""
        replicas = running if self.replicas is None else self.replicas
        if self.recreates or not 0 < running <= replicas:
            return False
        return self.deployment_limits(replicas).unavailable == 0

    def deployment_limits(self, replicas: int) -> Limits:
        surge = math.ceil(_in_pods(self.max_surge, replicas, default="25%"))
        unavailable = math.floor(_in_pods(self.max_unavailable, replicas, default="25%"))
        return _allowing_progress(Limits(surge, unavailable))

    def daemon_set_limits(self, nodes: int) -> Limits:
        surge = math.ceil(_in_pods(self.max_surge, nodes, default=0))
        unavailable = math.ceil(_in_pods(self.max_unavailable, nodes, default=1))
        return _allowing_progress(Limits(surge, unavailable))

    def stateful_set_unavailable(self, replicas: int) -> int:
        return max(1, math.floor(_in_pods(self.max_unavailable, replicas, default=1)))


def _in_pods(written: int | str | None, total: int, default: int | str) -> float:
    if isinstance(written, int):
        return max(0, written)
    if percent := re.fullmatch(r"([0-9]{1,9})%", written or ""):
        return int(percent[1]) * total / 100
    return _in_pods(default, total, default)


def _allowing_progress(limits: Limits) -> Limits:
    return limits if limits.surge or limits.unavailable else Limits(surge=0, unavailable=1)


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
