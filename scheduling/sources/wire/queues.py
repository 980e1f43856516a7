"""Kueue's kinds. What is read of them is the same in v1beta1 and v1beta2."""

import re

from msgspec import field

from scheduling.engine.model import queues
from scheduling.engine.model.objects import Owner
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.sources.wire.common import Condition, Object, Wire, to_owner
from scheduling.sources.wire.nodes import WireTaint

_LONGEST_MESSAGE = 500
_LONGEST_REASON = 100
_NOT_STOPPED = ("", "None")
_LASTING_REASONS = ("Inadmissible", "Misconfigured", "NoMatchingFlavor", "ExceedsMaxQuota")
# Older versions give the reason Pending for everything, and list what is wrong with each flavor.
_LASTING_PROBLEM = re.compile(
    r"untolerated taint|doesn't match node affinity|unavailable in ClusterQueue|> maximum capacity"
    r"|namespace doesn't match ClusterQueue selector"
)
_PASSING_PROBLEM = re.compile(r"insufficient unused quota|Pending the preemption|allows to fit|doesn't allow to fit")
_UNTOLERATED = re.compile(r"untolerated taint \{(\S+) (\S*) (NoSchedule|NoExecute) ")


class WorkloadSpec(Wire):
    queue_name: str = ""
    active: bool = True


class AdmissionCheck(Wire):
    name: str = ""
    state: str = ""


class WorkloadStatus(Wire):
    conditions: tuple[Condition, ...] = ()
    admission_checks: tuple[AdmissionCheck, ...] = ()


class Workload(Object):
    spec: WorkloadSpec = field(default_factory=WorkloadSpec)
    status: WorkloadStatus = field(default_factory=WorkloadStatus)


def to_queue_entry(item: Workload) -> queues.QueueEntry | None:
    holding = {condition.type: condition for condition in item.status.conditions if condition.status == "True"}
    if "Finished" in holding:
        return None
    refusal = _quota_refusal(item.status)
    message = refusal.message[:_LONGEST_MESSAGE]
    checks = item.status.admission_checks if "QuotaReserved" in holding else ()
    return queues.QueueEntry(
        owners=_owners(item),
        queue=item.spec.queue_name,
        deactivated=not item.spec.active,
        admitted="Admitted" in holding,
        evicted_for=holding["Evicted"].reason[:_LONGEST_REASON] if "Evicted" in holding else "",
        pending_checks=tuple(check.name for check in checks if check.state != "Ready"),
        message=message,
        is_inadmissible=_is_lasting(refusal),
        untolerated=tuple(Taint(*parts) for parts in _UNTOLERATED.findall(message)),
    )


def _owners(item: Workload) -> tuple[Owner, ...]:
    """Each pod of a group owns it, and none as its controller."""
    owners = map(to_owner, item.metadata.owner_references)
    return tuple(owner for owner in owners if owner)


def _quota_refusal(status: WorkloadStatus) -> Condition:
    for condition in status.conditions:
        if (condition.type, condition.status) == ("QuotaReserved", "False"):
            return condition
    return Condition()


def _is_lasting(refusal: Condition) -> bool:
    if refusal.reason in _LASTING_REASONS:
        return True
    return bool(_LASTING_PROBLEM.search(refusal.message)) and not _PASSING_PROBLEM.search(refusal.message)


class FlavorQuotas(Wire):
    name: str = ""


class ResourceGroup(Wire):
    covered_resources: tuple[str, ...] = ()
    flavors: tuple[FlavorQuotas, ...] = ()


class QueueSpec(Wire):
    cluster_queue: str = ""
    stop_policy: str = ""
    resource_groups: tuple[ResourceGroup, ...] = ()


class Queue(Object):
    spec: QueueSpec = field(default_factory=QueueSpec)


def to_local_queue(item: Queue) -> queues.LocalQueue:
    return queues.LocalQueue(item.spec.cluster_queue, stopped=item.spec.stop_policy not in _NOT_STOPPED)


def to_cluster_queue(item: Queue) -> queues.ClusterQueue:
    groups = [
        queues.ResourceGroup(group.covered_resources, tuple(flavor.name for flavor in group.flavors))
        for group in item.spec.resource_groups
    ]
    return queues.ClusterQueue(tuple(groups), stopped=item.spec.stop_policy not in _NOT_STOPPED)


class FlavorSpec(Wire):
    node_labels: dict[str, str] = {}
    node_taints: tuple[WireTaint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()


class ResourceFlavor(Object):
    spec: FlavorSpec = field(default_factory=FlavorSpec)


def to_flavor(item: ResourceFlavor) -> queues.ResourceFlavor:
    taints = tuple(Taint(taint.key, taint.value, taint.effect) for taint in item.spec.node_taints)
    return queues.ResourceFlavor(item.metadata.name, item.spec.node_labels, taints, item.spec.tolerations)
