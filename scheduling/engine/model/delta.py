"""A cluster's objects as plain data, and the difference between two states of them."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct, field

from scheduling.engine.model import admission, devices, objects, queues, storage
from scheduling.engine.model.autoscaling import LastNode
from scheduling.engine.model.budgets import Budget
from scheduling.engine.model.controllers import Controller, Event


class Objects(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Namespaced objects are keyed "namespace/name", controllers "Kind/namespace/name", shapes by digest."""

    nodes: dict[str, objects.Node] = {}
    pods: dict[str, objects.Pod] = {}
    shapes: dict[str, objects.PodShape] = field(default_factory=dict, name="profiles")
    controllers: dict[str, Controller] = {}
    namespaces: dict[str, admission.Namespace] = {}
    events: dict[str, Event] = {}
    runtime_classes: dict[str, admission.RuntimeClass] = {}
    node_pools: dict[str, objects.NodePool] = {}
    last_nodes: dict[str, LastNode] = {}  # by "pool/zone"
    webhooks: dict[str, admission.Webhook] = {}
    mutating_policies: dict[str, admission.MutatingPolicy] = {}
    policy_bindings: dict[str, admission.PolicyBinding] = {}
    quotas: dict[str, admission.ResourceQuota] = {}
    limit_ranges: dict[str, admission.LimitRange] = {}
    priority_classes: dict[str, admission.PriorityClass] = {}
    services: dict[str, objects.Service] = {}
    budgets: dict[str, Budget] = {}
    claims: dict[str, storage.Claim] = {}
    volumes: dict[str, storage.Volume] = {}
    storage_classes: dict[str, storage.StorageClass] = {}
    csi_nodes: dict[str, storage.CsiNode] = {}
    csi_drivers: dict[str, storage.CsiDriver] = {}
    capacities: dict[str, storage.StorageCapacity] = {}
    attachments: dict[str, storage.Attachment] = {}
    queue_entries: dict[str, queues.QueueEntry] = {}
    local_queues: dict[str, queues.LocalQueue] = {}
    cluster_queues: dict[str, queues.ClusterQueue] = {}
    flavors: dict[str, queues.ResourceFlavor] = {}
    device_classes: dict[str, devices.DeviceClass] = {}
    resource_slices: dict[str, devices.ResourceSlice] = {}
    resource_claims: dict[str, devices.ResourceClaim] = {}
    claim_templates: dict[str, devices.ClaimTemplate] = {}
    device_taint_rules: dict[str, devices.DeviceTaintRule] = {}

    def table(self, name: str) -> dict[str, Any]:
        table: dict[str, Any] = getattr(self, name)
        return table

    def tables(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return ((name, self.table(name)) for name in self.__struct_fields__)


class Facts(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What is known of a cluster beside its objects."""

    version: str = ""
    context: str = ""  # the kubeconfig context that printed commands must name
    unknown: dict[str, str] = {}  # each kind that could not be read, and why
    partial_pods: str = ""  # why some pods may be missing
    made_at: int = 0  # when a dump was made, where it shows that


class Delta(Struct, omit_defaults=True, forbid_unknown_fields=True):
    put: Objects = field(default_factory=Objects)
    gone: dict[str, list[str]] = {}
    facts: Facts | None = None

    def __bool__(self) -> bool:
        return bool(self.gone or self.facts or any(table for _, table in self.put.tables()))

    def changed_tables(self) -> set[str]:
        return {name for name, put in self.put.tables() if put or self.gone.get(name)}


def applied(before: Objects, delta: Delta) -> Objects:
    """The tables that the delta leaves alone are shared, not copied."""
    after = Objects(**dict(before.tables()))
    for name in delta.changed_tables():
        table = before.table(name) | delta.put.table(name)
        for key in delta.gone.get(name, ()):
            table.pop(key, None)
        setattr(after, name, table)
    return after


def difference(before: Objects, after: Objects) -> Delta:
    delta = Delta()
    for name, new in after.tables():
        old = before.table(name)
        delta.put.table(name).update({key: item for key, item in new.items() if old.get(key) != item})
        # A cluster drops unused shapes by itself, and no list or dump has the nodes that the store remembers.
        if name not in ("shapes", "last_nodes") and (gone := sorted(old.keys() - new.keys())):
            delta.gone[name] = gone
    return delta


def combined(deltas: Iterable[Delta]) -> Delta:
    """One delta with the effect of all, in order."""
    result = Delta()
    gone: dict[str, set[str]] = {}
    for delta in deltas:
        for name, keys in delta.gone.items():
            gone.setdefault(name, set()).update(keys)
            for key in keys:
                result.put.table(name).pop(key, None)
        for name, table in delta.put.tables():
            result.put.table(name).update(table)
        result.facts = delta.facts or result.facts
    result.gone = {name: sorted(keys - result.put.table(name).keys()) for name, keys in gone.items()}
    return result
