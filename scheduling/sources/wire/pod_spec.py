"""A pod's or a template's spec, and the shape that it comes to."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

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
    Numbered,
    Quantities,
    Wire,
    disguised,
    to_capped_millis,
    to_millis,
    to_selector,
    without_nuls,
)

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Resources(Wire):
    requests: Annotated[Quantities, 2] = {}
    limits: Annotated[Quantities, 1] = {}


class Port(Wire):
    container_port: Annotated[Int32, 3] = 0
    host_port: Annotated[Int32, 2] = 0
    protocol: Annotated[str, 4] = ""
    host_ip: Annotated[str, 5] = field(default="", name="hostIP")


class RestartRule(Wire):
    action: Annotated[str, 1] = ""


class VolumeMount(Wire):
    bind_mount_options: Annotated[tuple[str, ...], 8] = ()


class Container(Wire):
    name: Annotated[str, 1] = ""
    resources: Annotated[Resources | None, 8] = None
    ports: Annotated[tuple[Port, ...], 6] = ()
    restart_policy: Annotated[str, 24] = ""
    restart_policy_rules: Annotated[tuple[RestartRule, ...], 25] = ()
    volume_mounts: Annotated[tuple[VolumeMount, ...], 9] = ()


class PodTerm(Wire):
    topology_key: Annotated[str, 3] = ""
    label_selector: Annotated[LabelSelector | None, 1] = None
    namespaces: Annotated[tuple[str, ...], 2] = ()
    namespace_selector: Annotated[LabelSelector | None, 4] = None
    match_label_keys: Annotated[tuple[str, ...], 5] = ()
    mismatch_label_keys: Annotated[tuple[str, ...], 6] = ()


class WeightedTerm(Wire):
    weight: Annotated[Int32, 1] = 0
    pod_affinity_term: Annotated[PodTerm, 2] = field(default_factory=PodTerm)


class PodAffinity(Wire):
    required: Annotated[tuple[PodTerm, ...], 1] = field(default=(), name=_REQUIRED)
    preferred: Annotated[tuple[WeightedTerm, ...], 2] = field(default=(), name=_PREFERRED)


class Preference(Wire):
    weight: Annotated[Int32, 1] = 0
    preference: Annotated[NodeTerm, 2] = NodeTerm()


class NodeAffinity(Wire):
    required: Annotated[NodeSelector | None, 1] = field(default=None, name=_REQUIRED)
    preferred: Annotated[tuple[Preference, ...], 2] = field(default=(), name=_PREFERRED)


class Affinity(Wire):
    node_affinity: Annotated[NodeAffinity | None, 1] = None
    pod_affinity: Annotated[PodAffinity | None, 2] = None
    pod_anti_affinity: Annotated[PodAffinity | None, 3] = None


class Spread(Wire):
    topology_key: Annotated[str, 2] = ""
    max_skew: Annotated[Int32, 1] = 1
    when_unsatisfiable: Annotated[str, 3] = ""
    label_selector: Annotated[LabelSelector | None, 4] = None
    min_domains: Annotated[Int32, 5] = 1
    node_affinity_policy: Annotated[str, 6] = ""
    node_taints_policy: Annotated[str, 7] = ""
    match_label_keys: Annotated[tuple[str, ...], 8] = ()

    @property
    def is_soft(self) -> bool:
        return self.when_unsatisfiable == "ScheduleAnyway"


class Disk(Wire):
    """Each kind has only some of these fields, under numbers of its own."""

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
    gce_persistent_disk: Annotated[Disk | None, 2, 3, Numbered(pd_name=1, read_only=4)] = None
    aws_elastic_block_store: Annotated[Disk | None, 2, 4, Numbered(volume_id=1, read_only=4)] = None
    azure_disk: Annotated[Disk | None, 2, 22, Numbered(disk_uri=2, read_only=5)] = None
    cinder: Annotated[Disk | None, 2, 13, Numbered(volume_id=1, read_only=3)] = None
    iscsi: Annotated[Disk | None, 2, 8, Numbered(iqn=2, read_only=6)] = None
    rbd: Annotated[Disk | None, 2, 11, Numbered(monitors=1, image=2, pool=4, read_only=8)] = None

    @property
    def disk(self) -> Disk | None:
        cloud = self.gce_persistent_disk or self.aws_elastic_block_store or self.azure_disk
        return cloud or self.cinder or self.iscsi or self.rbd

    @property
    def disk_kind(self) -> str:
        names = zip(DiskSources.__struct_fields__, DiskSources.__struct_encode_fields__, strict=True)
        return next((kind for attribute, kind in names if getattr(self, attribute)), "")


class ClaimSource(Wire):
    claim_name: Annotated[str, 1] = ""


class Named(Wire):
    name: Annotated[str, 1] = ""


class HostPath(Wire):
    path: Annotated[str, 1] = ""  # looked at in templates, and never kept


class InlineCsi(Wire):
    driver: Annotated[str, 1] = ""


class Volume(DiskSources):
    name: Annotated[str, 1] = ""
    persistent_volume_claim: Annotated[ClaimSource | None, 2, 10] = None
    ephemeral: Annotated[Wire | None, 2, 29] = None
    empty_dir: Annotated[Wire | None, 2, 2] = None
    host_path: Annotated[HostPath | None, 2, 1] = None
    csi: Annotated[InlineCsi | None, 2, 28] = None


class ResourceClaim(Wire):
    name: Annotated[str, 1] = ""
    resource_claim_name: Annotated[str, 3] = ""
    resource_claim_template_name: Annotated[str, 4] = ""


class PodSpec(Wire):
    node_name: Annotated[str, 10] = ""
    containers: Annotated[tuple[Container, ...], 2] = ()
    init_containers: Annotated[tuple[Container, ...], 20] = ()
    resources: Annotated[Resources | None, 40] = None
    overhead: Annotated[Quantities, 32] = {}
    tolerations: Annotated[tuple[Toleration, ...], 22] = ()
    node_selector: Annotated[dict[str, str], 7] = {}
    affinity: Annotated[Affinity | None, 18] = None
    topology_spread_constraints: Annotated[tuple[Spread, ...], 33] = ()
    volumes: Annotated[list[Volume], 1] = []
    host_network: Annotated[bool, 11] = False
    host_users: Annotated[bool | None, 37] = None
    priority: Annotated[Int32, 25] = 0
    priority_class_name: Annotated[str, 24] = ""
    dns_policy: Annotated[str, 6] = ""
    active_deadline_seconds: Annotated[int | None, 5] = None
    preemption_policy: Annotated[str, 31] = ""
    scheduler_name: Annotated[str, 19] = ""
    runtime_class_name: Annotated[str, 29] = ""
    scheduling_gates: Annotated[tuple[Named, ...], 38] = ()
    resource_claims: Annotated[tuple[ResourceClaim, ...], 39] = ()
    workload_ref: Annotated[Wire | None, 42] = None
    scheduling_group: Annotated[Wire | None, 43] = None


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
