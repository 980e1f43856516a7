"""The objects that podfit could not read. A stand-in, with whatever could be read of it, takes each one's place."""

from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.model.cluster import Cluster, derived, unchanged
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.fork import MANY_MOVES, Fork, Move, kept_up
from scheduling.engine.model.records import Flaw
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.wording import count

_MOST_NAMED = 5
_KIND_OF_TABLE = {
    "nodes": "Node",
    "pods": "Pod",
    "controllers": "",  # its keys start with the kind
    "namespaces": "Namespace",
    "events": "Event",
    "runtime_classes": "RuntimeClass",
    "node_pools": "NodePool",
    "webhooks": "MutatingWebhookConfiguration",
    "mutating_policies": "MutatingAdmissionPolicy",
    "policy_bindings": "MutatingAdmissionPolicyBinding",
    "quotas": "ResourceQuota",
    "limit_ranges": "LimitRange",
    "priority_classes": "PriorityClass",
    "services": "Service",
    "budgets": "PodDisruptionBudget",
    "claims": "PersistentVolumeClaim",
    "volumes": "PersistentVolume",
    "storage_classes": "StorageClass",
    "csi_nodes": "CSINode",
    "csi_drivers": "CSIDriver",
    "capacities": "CSIStorageCapacity",
    "attachments": "VolumeAttachment",
    "queue_entries": "Workload",
    "local_queues": "LocalQueue",
    "cluster_queues": "ClusterQueue",
    "flavors": "ResourceFlavor",
    "device_classes": "DeviceClass",
    "resource_slices": "ResourceSlice",
    "resource_claims": "ResourceClaim",
    "claim_templates": "ResourceClaimTemplate",
    "device_taint_rules": "DeviceTaintRule",
}


class Unreadable(Struct, frozen=True):
    kind: str
    namespace: str  # "" where the kind has none
    name: str
    problem: str  # a clause, with no full stop

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.subject} cannot be read: {self.problem}."


def unreadable_objects(cluster: Cluster) -> list[Unreadable]:
    """Nodes first, then pods. It holds every namespace's: narrow it before a viewer sees it."""
    return list(_named(flaws(cluster)))


def unreadable_among(objects: Objects) -> list[Unreadable]:
    """For objects that are not in a cluster yet."""
    by_table = {table: _flaws_among(objects, table) for table in _KIND_OF_TABLE}
    return list(_named(by_table))


def describe_unreadable(objects: list[Unreadable]) -> list[str]:
    """A sentence for unreadable of the first few, and one for the rest."""
    sentences = [str(unreadable) for unreadable in objects[:_MOST_NAMED]]
    if rest := objects[_MOST_NAMED:]:
        sentences.append(f"{count(len(rest), 'more object')} cannot be read.")
    return sentences


def _follow_flaws(fork: Fork, by_table: dict[str, dict[str, Flaw]], move: Move) -> None:
    flaw = fork.shape_of(move.pod).flaw
    if not flaw:
        return
    by_key = by_table.pop("pods", {})
    if move.step > 0:
        by_key[move.pod.key] = flaw
    else:
        del by_key[move.pod.key]
    if by_key:
        by_table["pods"] = by_key


@kept_up(_follow_flaws, *Objects.__struct_fields__, most_moves=MANY_MOVES)
def flaws(cluster: Cluster) -> dict[str, dict[str, Flaw]]:
    """By table and key. Nearly always empty."""
    by_table = {table: find(cluster, table) for table, find in _CACHED_BY_TABLE.items()}
    return {table: dict(by_key) for table, by_key in by_table.items() if by_key}


def _flaws_among(objects: Objects, table: str) -> dict[str, Flaw]:
    if table != "pods":
        return {key: item.flaw for key, item in objects.table(table).items() if item.flaw}
    # A pod's flaw is in its shape, so that a sound cluster's pods need not be gone through.
    by_shape = _flaws_among(objects, "shapes")
    if not by_shape:
        return {}
    return {key: by_shape[pod.shape] for key, pod in objects.pods.items() if pod.shape in by_shape}


def _flaws_in(cluster: Cluster, table: str) -> dict[str, Flaw]:
    if table == "pods" and not _has_flawed_shapes(cluster):
        return {}
    return _flaws_among(cluster.objects, table)


@derived("shapes")
def _has_flawed_shapes(cluster: Cluster) -> bool:
    return bool(_flaws_among(cluster.objects, "shapes"))


_CACHED_BY_TABLE = {
    table: derived(table, with_nodes=None if table in ("nodes", "pods") else unchanged)(_flaws_in)
    for table in _KIND_OF_TABLE
}


def _named(by_table: dict[str, dict[str, Flaw]]) -> Iterator[Unreadable]:
    for table, by_key in by_table.items():
        for key, flaw in sorted(by_key.items()):
            if table == "controllers":
                controller = WorkloadRef.parse(key)
                yield Unreadable(controller.kind, controller.namespace, controller.name, flaw.problem)
            else:
                namespace, _, name = key.rpartition("/")  # a key may have no namespace
                yield Unreadable(_KIND_OF_TABLE[table], namespace, name, flaw.problem)
