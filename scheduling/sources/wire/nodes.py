"""Nodes, and the NodePools that make them."""

import re
from datetime import datetime

from msgspec import field

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.pools import KARPENTER_LABEL
from scheduling.engine.model import objects
from scheduling.engine.model.known_agents import NO_NETWORK_PLUGIN
from scheduling.engine.model.quantity import in_scheduler_units
from scheduling.engine.model.selectors import Requirement, Selector
from scheduling.engine.model.taints import EFFECTS, Taint
from scheduling.sources.wire.common import Condition, Metadata, Object, Quantities, Wire, check_length, epoch, to_millis

_NO_NETWORK = re.compile("NetworkPluginNotReady|network plugin is not ready|cni plugin not initialized")
_PROBLEMS = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")
_LONGEST_MESSAGE = 200
_MOST_DIGITS = 18  # that always fit in 64 bits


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
    declared_features: tuple[str, ...] = ()


class OwnedSpec(Wire):
    taints: Wire | None = field(default=None, name="f:taints")


class OwnedFields(Wire):
    spec: OwnedSpec | None = field(default=None, name="f:spec")


class FieldManager(Wire):
    manager: str = ""
    time: datetime | None = None
    fields_v1: OwnedFields | None = None

    @property
    def owns_taints(self) -> bool:
        return bool(self.fields_v1 and self.fields_v1.spec and self.fields_v1.spec.taints)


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


def _says_ready(condition: Condition) -> bool:
    return condition.type == "Ready" and condition.status == "True"


def _is_problem(condition: Condition) -> bool:
    if condition.type == "Ready":
        return condition.status != "True"
    return condition.type in _PROBLEMS and condition.status == "True"


def _problem(condition: Condition) -> objects.Condition:
    """The kubelet gives the container runtime's reason only within its message."""
    lacks_network = _NO_NETWORK.search(condition.message)
    reason = NO_NETWORK_PLUGIN if lacks_network else condition.reason
    return objects.Condition(condition.status, reason, since=epoch(condition.last_transition_time))


def _taint_list_writer(meta: NodeMetadata) -> str:
    """The field manager that wrote spec.taints last."""
    writers = [entry for entry in meta.managed_fields if entry.owns_taints]
    if not writers:
        return ""
    return max(writers, key=lambda entry: epoch(entry.time)).manager


def heartbeat(node: Node) -> int:
    """A live kubelet reports every five minutes at least, Ready or not. A dead one's last report dates nothing."""
    beats = [epoch(condition.last_heartbeat_time) for condition in node.status.conditions if _is_report(condition)]
    return max(beats, default=0)


def _is_report(condition: Condition) -> bool:
    """Once the kubelet falls silent, the node lifecycle controller sets Ready to Unknown."""
    return condition.type == "Ready" and condition.status in ("True", "False")


def to_resources(quantities: Quantities) -> objects.Resources:
    return {resource: in_scheduler_units(resource, amount) for resource, amount in to_millis(quantities).items()}


def to_node(node: Node) -> objects.Node:
    meta, status = node.metadata, node.status
    check_length("a label", *meta.labels, *meta.labels.values())
    return objects.Node(
        name=meta.name,
        uid=meta.uid,
        created=epoch(meta.creation_timestamp),
        labels=meta.labels,
        allocatable=to_resources(status.allocatable or status.capacity),
        capacity=to_resources(status.capacity) if KARPENTER_LABEL in meta.labels else {},
        taints=tuple(dict.fromkeys(map(_taint, node.spec.taints))),
        tainted_at={str(_taint(taint)): epoch(taint.time_added) for taint in node.spec.taints if taint.time_added},
        taint_list_writer=_taint_list_writer(meta),
        unschedulable=node.spec.unschedulable,
        ready=any(map(_says_ready, status.conditions)),
        problems={condition.type: _problem(condition) for condition in status.conditions if _is_problem(condition)},
        kubelet_version=status.node_info.kubelet_version,
        declared_features=status.declared_features,
    )


class NodeClassRef(Wire):
    group: str = ""
    kind: str = ""
    name: str = ""


class ClaimSpec(Wire):
    node_class_ref: NodeClassRef | None = None
    requirements: Selector = ()
    taints: tuple[WireTaint, ...] = ()
    startup_taints: tuple[WireTaint, ...] = ()


class ClaimTemplate(Wire):
    metadata: Metadata = field(default_factory=Metadata)
    spec: ClaimSpec = field(default_factory=ClaimSpec)


class NodePoolSpec(Wire):
    template: ClaimTemplate = field(default_factory=ClaimTemplate)
    limits: Quantities = {}
    replicas: int | None = None
    weight: int = 0


class NodePoolStatus(Wire):
    resources: Quantities = {}
    conditions: tuple[Condition, ...] = ()


class NodePool(Object):
    spec: NodePoolSpec = field(default_factory=NodePoolSpec)
    status: NodePoolStatus = field(default_factory=NodePoolStatus)


def _strict(requirement: Requirement) -> Requirement:
    """Karpenter has Gte and Lte beside Kubernetes' operators."""
    if len(requirement.values) != 1 or not requirement.values[0].isdecimal():
        return requirement
    bound = int(requirement.values[0][:_MOST_DIGITS])
    if requirement.operator == "Gte":
        return Requirement(requirement.key, "Gt", (str(bound - 1),))
    if requirement.operator == "Lte":
        return Requirement(requirement.key, "Lt", (str(bound + 1),))
    return requirement


def _holds_pool_back(condition: Condition) -> bool:
    """NodeRegistrationHealthy is Unknown until a first node has been tried."""
    if condition.type == "Ready":
        return condition.status != "True"
    return condition.type == "NodeRegistrationHealthy" and condition.status == "False"


def to_node_pool(pool: NodePool) -> objects.NodePool:
    template = pool.spec.template
    check_length("a label", *template.metadata.labels, *template.metadata.labels.values())
    limits = to_resources(pool.spec.limits)
    used = to_resources(pool.status.resources)
    node_class = template.spec.node_class_ref
    return objects.NodePool(
        template.metadata.labels,
        tuple(map(_strict, template.spec.requirements)),
        tuple(map(_taint, template.spec.taints)),
        tuple(map(_taint, template.spec.startup_taints)),
        limits=limits,
        used={resource: amount for resource, amount in used.items() if resource in limits},
        replicas=pool.spec.replicas,
        weight=pool.spec.weight,
        node_class=(f"{node_class.group}/{node_class.kind.lower()}", node_class.name) if node_class else None,
        problems={
            condition.type: objects.Condition(condition.status, condition.reason, condition.message[:_LONGEST_MESSAGE])
            for condition in pool.status.conditions
            if _holds_pool_back(condition)
        },
        terminating=pool.metadata.deletion_timestamp is not None,
    )
