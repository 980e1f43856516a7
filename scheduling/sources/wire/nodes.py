"""Nodes, and the NodePools that make them."""

from datetime import datetime

from msgspec import field

from scheduling.engine.errors import InputError
from scheduling.engine.model import objects
from scheduling.engine.model.quantity import in_scheduler_units
from scheduling.engine.model.selectors import Requirement, Selector
from scheduling.engine.model.taints import EFFECTS, Taint
from scheduling.sources.wire.common import Condition, Metadata, Object, Quantities, Wire, check_length, epoch, to_millis

_PROBLEMS = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")


class WireTaint(Wire):
    key: str
    effect: str
    value: str = ""
    time_added: datetime | None = None


class NodeSpec(Wire):
    taints: tuple[WireTaint, ...] = ()
    unschedulable: bool = False


class NodeInfo(Wire):
    kubelet_version: str = ""


class NodeCondition(Condition):
    last_heartbeat_time: datetime | None = None


class NodeStatus(Wire):
    allocatable: Quantities = {}
    capacity: Quantities = {}
    conditions: tuple[NodeCondition, ...] = ()
    node_info: NodeInfo = field(default_factory=NodeInfo)


class OwnedSpec(Wire):
    taints: Wire | None = field(default=None, name="f:taints")


class OwnedFields(Wire):
    spec: OwnedSpec | None = field(default=None, name="f:spec")


class FieldManager(Wire):
    manager: str = ""
    time: datetime | None = None
    fields_v1: OwnedFields | None = None


class NodeMetadata(Metadata):
    managed_fields: tuple[FieldManager, ...] = ()


class Node(Object):
    metadata: NodeMetadata = field(default_factory=NodeMetadata)
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)


def _taint(taint: WireTaint) -> Taint:
    check_length("a taint's key or value", taint.key, taint.value)
    if taint.effect not in EFFECTS:
        raise InputError(
            f"the taint {taint.key} has the effect {taint.effect[:63]!r}, which is none of {', '.join(EFFECTS)}"
        )
    return Taint(taint.key, taint.value, taint.effect)


def heartbeat(node: Node) -> int:
    """A healthy kubelet reports every five minutes at least."""
    beats = (
        each.last_heartbeat_time for each in node.status.conditions if (each.type, each.status) == ("Ready", "True")
    )
    return max(map(epoch, beats), default=0)


def to_node(node: Node) -> objects.Node:
    meta, status = node.metadata, node.status
    check_length("a label", *meta.labels, *meta.labels.values())
    writers = [
        each for each in meta.managed_fields if each.fields_v1 and each.fields_v1.spec and each.fields_v1.spec.taints
    ]
    millis = to_millis(status.allocatable or status.capacity)
    return objects.Node(
        name=meta.name,
        uid=meta.uid,
        created=epoch(meta.creation_timestamp),
        labels=meta.labels,
        allocatable={resource: in_scheduler_units(resource, amount) for resource, amount in millis.items()},
        taints=tuple(dict.fromkeys(map(_taint, node.spec.taints))),
        tainted_at={str(_taint(each)): epoch(each.time_added) for each in node.spec.taints if each.time_added},
        taint_list_writer=max(writers, key=lambda each: epoch(each.time)).manager if writers else "",
        unschedulable=node.spec.unschedulable,
        ready=any(each.type == "Ready" and each.status == "True" for each in status.conditions),
        problems={
            each.type: objects.Condition(each.status, each.reason, since=epoch(each.last_transition_time))
            for each in status.conditions
            if (each.status != "True" if each.type == "Ready" else each.type in _PROBLEMS and each.status == "True")
        },
        kubelet_version=status.node_info.kubelet_version,
    )


class ClaimSpec(Wire):
    requirements: Selector = ()
    taints: tuple[WireTaint, ...] = ()
    startup_taints: tuple[WireTaint, ...] = ()


class ClaimTemplate(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    spec: ClaimSpec = field(default_factory=ClaimSpec)


class NodePoolSpec(Wire):
    template: ClaimTemplate = field(default_factory=ClaimTemplate)


class NodePool(Object):
    spec: NodePoolSpec = field(default_factory=NodePoolSpec)


def _strict(requirement: Requirement) -> Requirement:
    """Karpenter has Gte and Lte beside Kubernetes' operators."""
    step = {"Gte": -1, "Lte": 1}.get(requirement.operator)
    if step and len(requirement.values) == 1 and requirement.values[0].isdecimal():
        return Requirement(requirement.key, requirement.operator[:2], (str(int(requirement.values[0][:18]) + step),))
    return requirement


def to_node_pool(pool: NodePool) -> objects.NodePool:
    template = pool.spec.template
    return objects.NodePool(
        template.metadata.labels,
        tuple(map(_strict, template.spec.requirements)),
        tuple(map(_taint, template.spec.taints)),
        tuple(map(_taint, template.spec.startup_taints)),
    )
