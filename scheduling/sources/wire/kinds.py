"""Every kind that podfit reads. deploy/helm/podfit's ClusterRole grants exactly these."""

from collections.abc import Callable, Container
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.model.delta import Facts
from scheduling.engine.model.devices import GROUP as DEVICES
from scheduling.engine.model.queues import GROUP as KUEUE
from scheduling.sources.wire import (
    admission,
    budgets,
    controllers,
    devices,
    events,
    mutators,
    nodes,
    pods,
    queues,
    quotas,
    services,
    volumes,
)
from scheduling.sources.wire.common import Metadata, Object, group_of


class Kind(Struct, frozen=True):
    name: str
    api_version: str
    resource: str
    table: str  # in Objects
    wire: type[Object]
    convert: Callable[[Any], object] | None  # None for pods, whose reader has state
    namespaced: bool = False
    required: bool = False  # without it there is no snapshot
    metadata_only: bool = False
    field_selector: str = ""
    advisory: bool = False  # no verdict rests on it, and its own webhook or etcd can fail alone
    add_on: bool = False  # a cluster that does not serve it simply has none
    older_versions: tuple[str, ...] = ()  # asked for in turn where `api_version` is not served

    @property
    def group(self) -> str:
        return group_of(self.api_version)

    @property
    def path(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{self.resource}"

    @property
    def key_prefix(self) -> str:
        return f"{self.name}/" if self.table == "controllers" else ""

    def key(self, meta: Metadata) -> str:
        return self.key_prefix + (meta.key if self.namespaced else meta.name)

    def is_served_as(self, api_version: str) -> bool:
        """Other projects have a Node or a NodePool of their own."""
        return not api_version or group_of(api_version) in (self.group, "extensions")


def _controller(name: str, api_version: str, *, metadata_only: bool = False) -> Kind:
    convert = partial(controllers.to_controller, name)
    resource = f"{name.lower()}s"
    return Kind(
        name,
        api_version,
        resource,
        "controllers",
        controllers.Controller,
        convert,
        namespaced=True,
        metadata_only=metadata_only,
    )


def _of_kueue(
    name: str, table: str, wire: type[Object], convert: Callable[[Any], object], *, namespaced: bool = False
) -> Kind:
    return Kind(
        name,
        f"{KUEUE}/v1beta2",
        f"{name.lower()}s",
        table,
        wire,
        convert,
        namespaced=namespaced,
        advisory=True,
        add_on=True,
        older_versions=(f"{KUEUE}/v1beta1",),
    )


def _of_devices(
    name: str,
    table: str,
    wire: type[Object],
    convert: Callable[[Any], object],
    *,
    namespaced: bool = False,
    oldest: str = "v1beta1",
) -> Kind:
    return Kind(
        name,
        f"{DEVICES}/v1",
        f"{name.lower()}{'es' if name.endswith('s') else 's'}",
        table,
        wire,
        convert,
        namespaced=namespaced,
        add_on=True,
        older_versions=(f"{DEVICES}/v1beta2", f"{DEVICES}/{oldest}"),
    )


_ADMISSION = "admissionregistration.k8s.io"
_STORAGE = "storage.k8s.io/v1"
NODE = Kind("Node", "v1", "nodes", "nodes", nodes.Node, nodes.to_node, required=True)
POD = Kind("Pod", "v1", "pods", "pods", pods.Pod, None, namespaced=True, required=True)
NAMESPACE = Kind("Namespace", "v1", "namespaces", "namespaces", Object, admission.to_namespace)
NODE_POOL = Kind(
    "NodePool",
    "karpenter.sh/v1",
    "nodepools",
    "node_pools",
    nodes.NodePool,
    nodes.to_node_pool,
    advisory=True,
    add_on=True,
)

KINDS = {
    kind.name: kind
    for kind in (
        NODE,
        POD,
        NAMESPACE,
        _controller("Deployment", "apps/v1"),
        _controller("ReplicaSet", "apps/v1", metadata_only=True),
        _controller("StatefulSet", "apps/v1"),
        _controller("DaemonSet", "apps/v1"),
        Kind("Job", "batch/v1", "jobs", "controllers", controllers.Controller, controllers.to_job, namespaced=True),
        _controller("CronJob", "batch/v1"),
        _controller("ReplicationController", "v1"),
        Kind(
            "PersistentVolumeClaim",
            "v1",
            "persistentvolumeclaims",
            "claims",
            volumes.Claim,
            volumes.to_claim,
            namespaced=True,
        ),
        Kind("PersistentVolume", "v1", "persistentvolumes", "volumes", volumes.Volume, volumes.to_volume),
        Kind(
            "StorageClass",
            _STORAGE,
            "storageclasses",
            "storage_classes",
            volumes.StorageClass,
            volumes.to_storage_class,
        ),
        Kind("CSINode", _STORAGE, "csinodes", "csi_nodes", volumes.CsiNode, volumes.to_csi_node),
        Kind("CSIDriver", _STORAGE, "csidrivers", "csi_drivers", volumes.CsiDriver, volumes.to_csi_driver),
        Kind(
            "CSIStorageCapacity",
            _STORAGE,
            "csistoragecapacities",
            "capacities",
            volumes.Capacity,
            volumes.to_capacity,
            namespaced=True,
        ),
        Kind(
            "VolumeAttachment", _STORAGE, "volumeattachments", "attachments", volumes.Attachment, volumes.to_attachment
        ),
        Kind(
            "RuntimeClass",
            "node.k8s.io/v1",
            "runtimeclasses",
            "runtime_classes",
            admission.RuntimeClass,
            admission.to_runtime_class,
        ),
        Kind(
            "MutatingWebhookConfiguration",
            f"{_ADMISSION}/v1",
            "mutatingwebhookconfigurations",
            "webhooks",
            mutators.WebhookConfiguration,
            mutators.to_webhook,
        ),
        Kind(
            "MutatingAdmissionPolicy",
            f"{_ADMISSION}/v1",
            "mutatingadmissionpolicies",
            "mutating_policies",
            mutators.Policy,
            mutators.to_policy,
            add_on=True,
            older_versions=(f"{_ADMISSION}/v1beta1",),
        ),
        Kind(
            "MutatingAdmissionPolicyBinding",
            f"{_ADMISSION}/v1",
            "mutatingadmissionpolicybindings",
            "policy_bindings",
            mutators.Binding,
            mutators.to_binding,
            add_on=True,
            older_versions=(f"{_ADMISSION}/v1beta1",),
        ),
        Kind("ResourceQuota", "v1", "resourcequotas", "quotas", quotas.ResourceQuota, quotas.to_quota, namespaced=True),
        Kind(
            "LimitRange", "v1", "limitranges", "limit_ranges", quotas.LimitRange, quotas.to_limit_range, namespaced=True
        ),
        Kind(
            "PriorityClass",
            "scheduling.k8s.io/v1",
            "priorityclasses",
            "priority_classes",
            quotas.PriorityClass,
            quotas.to_priority_class,
        ),
        Kind(
            "Service",
            "v1",
            "services",
            "services",
            services.Service,
            services.to_service,
            namespaced=True,
            advisory=True,
        ),
        Kind(
            "PodDisruptionBudget",
            "policy/v1",
            "poddisruptionbudgets",
            "budgets",
            budgets.PodDisruptionBudget,
            budgets.to_budget,
            namespaced=True,
            advisory=True,
        ),
        Kind(
            "Event",
            "v1",
            "events",
            "events",
            events.Event,
            events.to_event,
            namespaced=True,
            field_selector=events.FIELD_SELECTOR,
            advisory=True,
        ),
        NODE_POOL,
        _of_kueue("Workload", "queue_entries", queues.Workload, queues.to_queue_entry, namespaced=True),
        _of_kueue("LocalQueue", "local_queues", queues.Queue, queues.to_local_queue, namespaced=True),
        _of_kueue("ClusterQueue", "cluster_queues", queues.Queue, queues.to_cluster_queue),
        _of_kueue("ResourceFlavor", "flavors", queues.ResourceFlavor, queues.to_flavor),
        _of_devices("DeviceClass", "device_classes", devices.DeviceClass, devices.to_device_class),
        _of_devices("ResourceSlice", "resource_slices", devices.ResourceSlice, devices.to_slice),
        _of_devices("ResourceClaim", "resource_claims", devices.ResourceClaim, devices.to_claim, namespaced=True),
        _of_devices(
            "ResourceClaimTemplate", "claim_templates", devices.ClaimTemplate, devices.to_template, namespaced=True
        ),
        _of_devices(
            "DeviceTaintRule", "device_taint_rules", devices.TaintRule, devices.to_taint_rule, oldest="v1alpha3"
        ),
    )
}


_BY_LOWER_CASE = {name.lower(): kind for name, kind in KINDS.items()}


def kind_meant(name: str, api_version: str) -> Kind | None:
    """None for a kind that podfit does not read. A misspelt one must not be passed over as such."""
    kind = _BY_LOWER_CASE.get(name.lower().strip(" ."))
    if kind and kind.is_served_as(api_version) and (api_version or name == kind.name):
        return kind
    return None


def find_kind(name: str, api_version: str) -> Kind | None:
    """As strict about spelling as the API server."""
    kind = kind_meant(name, api_version)
    if kind and name != kind.name:
        raise InputError(f"Kubernetes has no kind {name!r}: write {kind.name}")
    return kind


def with_later_kinds_unknown(facts: Facts, kinds_then: Container[str]) -> Facts:
    """A kind that podfit has learnt to read since is unknown, not empty."""
    added_since = [kind for kind in KINDS if kind not in kinds_then]
    reason = "podfit did not read them when this snapshot was taken"
    return replace(facts, unknown=facts.unknown | dict.fromkeys(added_since, reason))
