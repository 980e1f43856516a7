"""A pod's or a template's spec, and the shape that it comes to."""

from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from scheduling.engine.model import objects
from scheduling.engine.model.devices import DeviceClaimUse
from scheduling.engine.model.resources import container_millis, total_requests
from scheduling.engine.model.selectors import NodeTerm, Requirement, Selector, from_labels
from scheduling.engine.model.taints import Toleration
from scheduling.sources.wire.common import (
    Int32,
    LabelSelector,
    NodeSelector,
    Quantities,
    Wire,
    disguised,
    to_capped_millis,
    to_millis,
    to_selector,
    without_nuls,
)


class Resources(Wire):
    requests: Quantities = {}
    limits: Quantities = {}


class Port(Wire):
    container_port: Int32 = 0
    host_port: Int32 = 0
    protocol: str = ""
    host_ip: str = field(default="", name="hostIP")


class RestartRule(Wire):
    action: str = ""


class VolumeMount(Wire):
    bind_mount_options: tuple[str, ...] = ()


class Container(Wire):
    name: str = ""
    resources: Resources | None = None
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()


class PodTerm(Wire):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedTerm(Wire):
    weight: Int32 = 0
    pod_affinity_term: PodTerm = field(default_factory=PodTerm)


class PodAffinity(Wire):
    required: tuple[PodTerm, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: tuple[WeightedTerm, ...] = field(default=(), name="preferredDuringSchedulingIgnoredDuringExecution")


class Preference(Wire):
    weight: Int32 = 0
    preference: NodeTerm = NodeTerm()


class NodeAffinity(Wire):
    required: NodeSelector | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: tuple[Preference, ...] = field(default=(), name="preferredDuringSchedulingIgnoredDuringExecution")


class Affinity(Wire):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class Spread(Wire):
    topology_key: str = ""
    max_skew: Int32 = 1
    when_unsatisfiable: str = ""
    label_selector: LabelSelector | None = None
    min_domains: Int32 = 1
    node_affinity_policy: str = ""
    node_taints_policy: str = ""
    match_label_keys: tuple[str, ...] = ()

    @property
    def is_soft(self) -> bool:
        return self.when_unsatisfiable == "ScheduleAnyway"


class Disk(Wire):
    pd_name: str = ""
    volume_id: str = field(default="", name="volumeID")
    disk_uri: str = field(default="", name="diskURI")
    iqn: str = ""
    pool: str = "rbd"
    image: str = ""
    monitors: tuple[str, ...] = ()
    read_only: bool = False

    @property
    def identity(self) -> str:
        return disguised(self.pd_name or self.volume_id or self.disk_uri or self.iqn or f"{self.pool}/{self.image}")


class DiskSources(Wire):
    gce_persistent_disk: Disk | None = None
    aws_elastic_block_store: Disk | None = None
    azure_disk: Disk | None = None
    cinder: Disk | None = None
    iscsi: Disk | None = None
    rbd: Disk | None = None

    @property
    def disk(self) -> Disk | None:
        cloud = self.gce_persistent_disk or self.aws_elastic_block_store or self.azure_disk
        return cloud or self.cinder or self.iscsi or self.rbd

    @property
    def disk_kind(self) -> str:
        names = zip(DiskSources.__struct_fields__, DiskSources.__struct_encode_fields__, strict=True)
        return next((kind for attribute, kind in names if getattr(self, attribute)), "")


class ClaimSource(Wire):
    claim_name: str = ""


class Named(Wire):
    name: str = ""


class HostPath(Wire):
    path: str = ""  # looked at in templates, and never kept


class InlineCsi(Wire):
    driver: str = ""


class Volume(DiskSources):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Wire | None = None
    empty_dir: Wire | None = None
    host_path: HostPath | None = None
    csi: InlineCsi | None = None


class ResourceClaim(Wire):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class PodSpec(Wire):
    node_name: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Quantities = {}
    tolerations: tuple[Toleration, ...] = ()
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    topology_spread_constraints: tuple[Spread, ...] = ()
    volumes: list[Volume] = []
    host_network: bool = False
    host_users: bool | None = None
    priority: Int32 = 0
    priority_class_name: str = ""
    dns_policy: str = ""
    active_deadline_seconds: int | None = None
    preemption_policy: str = ""
    scheduler_name: str = ""
    runtime_class_name: str = ""
    scheduling_gates: tuple[Named, ...] = ()
    resource_claims: tuple[ResourceClaim, ...] = ()
    workload_ref: Wire | None = None
    scheduling_group: Wire | None = None


def to_claims(spec: PodSpec, pod_name: str) -> tuple[objects.ClaimUse, ...]:
    claims = []
    for volume in spec.volumes:
        if volume.persistent_volume_claim:
            claims.append(objects.ClaimUse(volume.persistent_volume_claim.claim_name))
        elif volume.ephemeral:
            claims.append(objects.ClaimUse(f"{pod_name}-{volume.name}", ephemeral=True))
    return tuple(claims)


def to_shape(namespace: str, labels: dict[str, str], owner: objects.Owner | None, spec: PodSpec) -> objects.PodShape:
    """Also applies the API server's defaults, which a live pod has had already and a template has not."""
    affinity = spec.affinity or Affinity()
    node_affinity = affinity.node_affinity or NodeAffinity()
    containers = tuple(_containers(spec))
    pod_millis = _pod_level_requests(spec, containers)
    overhead = to_millis(spec.overhead)
    sidecars = tuple(container for container in spec.init_containers if container.restart_policy == "Always")
    shape = objects.PodShape(
        namespace=namespace,
        owner=owner,
        labels=labels,
        tolerations=spec.tolerations,
        node_selector=from_labels(spec.node_selector),
        node_terms=node_affinity.required.node_selector_terms if node_affinity.required else None,
        node_name=spec.node_name,
        prefers_nodes=tuple(term.preference for term in node_affinity.preferred),
        containers=containers,
        pod_request_millis=pod_millis,
        overhead_millis=overhead,
        requests=total_requests(containers, pod_millis, overhead),
        ports=_host_ports(spec.containers, spec.host_network),
        sidecar_ports=_host_ports(sidecars, spec.host_network),
        host_network=spec.host_network,
        affinity=_pod_terms(affinity.pod_affinity, namespace, labels),
        anti_affinity=_pod_terms(affinity.pod_anti_affinity, namespace, labels),
        spread=tuple(_hard_spread(spec.topology_spread_constraints, labels)),
        disks=tuple(_disks(spec)),
        inline_drivers=tuple(sorted({volume.csi.driver for volume in spec.volumes if volume.csi})),
        priority=spec.priority,
        priority_class=spec.priority_class_name,
        needs_cluster_dns=_needs_cluster_dns(spec),
        never_preempts=spec.preemption_policy == "Never",
        scheduler="" if spec.scheduler_name == "default-scheduler" else spec.scheduler_name,
        runtime_class=spec.runtime_class_name,
        gates=tuple(gate.name for gate in spec.scheduling_gates),
        claims_devices=bool(spec.resource_claims),
        device_claims=tuple(
            DeviceClaimUse(each.name, each.resource_claim_name, each.resource_claim_template_name)
            for each in spec.resource_claims
        ),
        empty_dirs=tuple(volume.name for volume in spec.volumes if volume.empty_dir),
        in_pod_group=bool(spec.workload_ref or spec.scheduling_group),
        pod_limit_millis=to_capped_millis(spec.resources.limits) if spec.resources else {},
        has_deadline=spec.active_deadline_seconds is not None,
        has_cross_namespace_affinity=_names_namespaces(affinity.pod_affinity)
        or _names_namespaces(affinity.pod_anti_affinity),
        node_weights=tuple(term.weight for term in node_affinity.preferred),
        prefers_pods=tuple(_weighted_terms(affinity, namespace, labels)),
        soft_spread=tuple(_spread(each, labels) for each in spec.topology_spread_constraints if each.is_soft),
        required_features=tuple(_required_features(spec)),
    )
    return without_nuls(shape)


def _required_features(spec: PodSpec) -> Iterator[str]:
    containers = spec.init_containers + spec.containers
    if any(rule.action == "RestartAllContainers" for each in containers for rule in each.restart_policy_rules):
        yield "RestartAllContainersOnContainerExits"
    if spec.host_network and spec.host_users is False:
        yield "UserNamespacesHostNetworkSupport"
    if any(mount.bind_mount_options for each in containers for mount in each.volume_mounts):
        yield "VolumeBindMountOptions"


def _disks(spec: PodSpec) -> Iterator[objects.Disk]:
    for volume in spec.volumes:
        if disk := volume.disk:
            monitors = tuple(map(disguised, disk.monitors))
            yield objects.Disk(volume.disk_kind, disk.identity, disk.read_only, monitors)


def _containers(spec: PodSpec) -> Iterator[objects.Container]:
    for container in spec.init_containers:
        yield _container(container, "sidecar" if container.restart_policy == "Always" else "init")
    for container in spec.containers:
        yield _container(container, "app")


def _container(container: Container, role: Literal["app", "init", "sidecar"]) -> objects.Container:
    resources = container.resources
    # A limit stands in for a request that is not given.
    requests = to_millis(resources.limits | resources.requests) if resources else {}
    limits = to_capped_millis(resources.limits) if resources and resources.limits else {}
    return objects.Container(container.name, role, requests, limits)


def _pod_level_requests(spec: PodSpec, containers: tuple[objects.Container, ...]) -> dict[str, int]:
    if not spec.resources:
        return {}
    requested = container_millis(containers)
    limits = {
        name: limit for name, limit in spec.resources.limits.items() if name not in requested or "hugepages-" in name
    }
    return to_millis(limits | spec.resources.requests)


def _host_ports(containers: tuple[Container, ...], host_network: bool) -> tuple[objects.HostPort, ...]:
    return tuple(
        objects.HostPort(port.host_port or port.container_port, port.protocol or "TCP", port.host_ip or "0.0.0.0")
        for container in containers
        for port in container.ports
        if port.host_port > 0 or host_network
    )


def _narrowed(
    selector: Selector | None, labels: Mapping[str, str], keys: tuple[str, ...], operator: str
) -> Selector | None:
    """Merges matchLabelKeys in, unless the API server has."""
    if selector is None:
        return None
    added = [Requirement(key, operator, (labels[key],)) for key in keys if key in labels]
    return selector + tuple(requirement for requirement in added if requirement not in selector)


def _pod_terms(affinity: PodAffinity | None, namespace: str, labels: Mapping[str, str]) -> tuple[objects.PodTerm, ...]:
    if not affinity:
        return ()
    return tuple(_pod_term(term, namespace, labels) for term in affinity.required)


def _weighted_terms(affinity: Affinity, namespace: str, labels: Mapping[str, str]) -> Iterator[objects.WeightedTerm]:
    for sign, rules in ((1, affinity.pod_affinity), (-1, affinity.pod_anti_affinity)):
        if rules:
            for each in rules.preferred:
                yield objects.WeightedTerm(sign * each.weight, _pod_term(each.pod_affinity_term, namespace, labels))


def _pod_term(term: PodTerm, namespace: str, labels: Mapping[str, str]) -> objects.PodTerm:
    selector = _narrowed(to_selector(term.label_selector), labels, term.match_label_keys, "In")
    selector = _narrowed(selector, labels, term.mismatch_label_keys, "NotIn")
    namespaces = term.namespaces
    if not namespaces and not term.namespace_selector:
        namespaces = (namespace,)
    return objects.PodTerm(term.topology_key, selector, namespaces, to_selector(term.namespace_selector))


def _names_namespaces(affinity: PodAffinity | None) -> bool:
    if not affinity:
        return False
    terms = [*affinity.required]
    terms += [weighted.pod_affinity_term for weighted in affinity.preferred]
    return any(term.namespaces or term.namespace_selector is not None for term in terms)


def _hard_spread(constraints: tuple[Spread, ...], labels: Mapping[str, str]) -> Iterator[objects.Spread]:
    soft_keys = {constraint.topology_key for constraint in constraints if constraint.is_soft}
    for position, constraint in enumerate(constraints):
        if not constraint.is_soft:
            has_twin = constraint.topology_key in soft_keys
            yield replace(_spread(constraint, labels), position_beside_twin=position if has_twin else None)


def _spread(spread: Spread, labels: Mapping[str, str]) -> objects.Spread:
    return objects.Spread(
        spread.topology_key,
        spread.max_skew,
        _narrowed(to_selector(spread.label_selector), labels, spread.match_label_keys, "In"),
        spread.min_domains,
        honours_affinity=spread.node_affinity_policy != "Ignore",
        honours_taints=spread.node_taints_policy == "Honor",
    )


def _needs_cluster_dns(spec: PodSpec) -> bool:
    """On the host's network, the default policy falls back to the node's resolver."""
    if spec.dns_policy in ("", "ClusterFirst"):
        return not spec.host_network
    return spec.dns_policy == "ClusterFirstWithHostNet"
