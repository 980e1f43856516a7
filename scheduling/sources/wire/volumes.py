"""Claims, volumes and CSI objects."""

from msgspec import field

from scheduling.engine.model import storage
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import NodeTerm, Requirement
from scheduling.sources.wire.common import (
    Annotations,
    Int32,
    LabelSelector,
    Metadata,
    NodeSelector,
    Object,
    Quantities,
    Quantity,
    Wire,
    disguised,
    epoch,
    to_bytes,
    to_selector,
)
from scheduling.sources.wire.pod_spec import DiskSources, Resources


class Status(Wire):
    phase: str = ""


class ClaimSpec(Wire):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: tuple[str, ...] = ()
    resources: Resources = field(default_factory=Resources)
    volume_mode: str = ""
    selector: LabelSelector | None = None
    volume_attributes_class_name: str = ""


class Claim(Object):
    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: Status = field(default_factory=Status)


def _class_name(item: Object, in_spec: str) -> str:
    annotated = item.metadata.annotations.storage_class
    return in_spec if annotated is None else annotated


def to_claim(claim: Claim) -> storage.Claim:
    meta, spec = claim.metadata, claim.spec
    size = spec.resources.requests.get("storage")
    return storage.Claim(
        volume=spec.volume_name,
        bind_completed=meta.annotations.bind_completed is not None,
        storage_class=_class_name(claim, spec.storage_class_name or ""),
        access_modes=spec.access_modes,
        size=None if size is None else to_bytes(size),
        block_mode=spec.volume_mode == "Block",
        selector=to_selector(spec.selector),
        attributes_class=spec.volume_attributes_class_name,
        selected_node=meta.annotations.selected_node,
        lost=claim.status.phase == "Lost",
        terminating=meta.deletion_timestamp is not None,
        uid=meta.uid,
        owner_uid=meta.controller.uid if meta.controller else "",
        created=epoch(meta.creation_timestamp),
        declines_class=spec.storage_class_name == "",
    )


class ClaimReference(Wire):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class CsiSource(Wire):
    driver: str = ""
    volume_handle: str = ""


class VolumeAffinity(Wire):
    required: NodeSelector | None = None


class VolumeSpec(DiskSources):
    capacity: Quantities = {}
    access_modes: tuple[str, ...] = ()
    storage_class_name: str = ""
    volume_mode: str = ""
    volume_attributes_class_name: str = ""
    claim_ref: ClaimReference | None = None
    node_affinity: VolumeAffinity = field(default_factory=VolumeAffinity)
    csi: CsiSource | None = None


class Volume(Object):
    spec: VolumeSpec = field(default_factory=VolumeSpec)
    status: Status = field(default_factory=Status)


def to_volume(volume: Volume) -> storage.Volume:
    spec = volume.spec
    reference = spec.claim_ref
    driver = handle = ""
    if spec.csi:
        driver = spec.csi.driver
        handle = disguised(spec.csi.volume_handle)
    elif spec.disk and spec.disk_kind in storage.MIGRATED_PLUGINS:
        driver = storage.MIGRATED_PLUGINS[spec.disk_kind][1]
        handle = spec.disk.identity
    return storage.Volume(
        labels=volume.metadata.labels,
        node_terms=spec.node_affinity.required.node_selector_terms if spec.node_affinity.required else None,
        storage_class=_class_name(volume, spec.storage_class_name),
        access_modes=spec.access_modes,
        size=to_bytes(spec.capacity.get("storage", 0)),
        block_mode=spec.volume_mode == "Block",
        attributes_class=spec.volume_attributes_class_name,
        reserved_for=ObjectRef(reference.namespace, reference.name).key if reference else "",
        reserved_for_uid=reference.uid if reference else "",
        available=volume.status.phase == "Available",
        terminating=volume.metadata.deletion_timestamp is not None,
        driver=driver,
        in_tree=spec.csi is None,
        handle=handle,
    )


class TopologyRequirement(Wire):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Wire):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class ClassAnnotations(Annotations):
    is_default: str = field(default="", name="storageclass.kubernetes.io/is-default-class")
    is_beta_default: str = field(default="", name="storageclass.beta.kubernetes.io/is-default-class")


class ClassMetadata(Metadata):
    annotations: ClassAnnotations = field(default_factory=ClassAnnotations)


class StorageClass(Object):
    metadata: ClassMetadata = field(default_factory=ClassMetadata)
    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: tuple[TopologyTerm, ...] = ()


def _node_term(term: TopologyTerm) -> NodeTerm:
    return NodeTerm(tuple(Requirement(label.key, "In", label.values) for label in term.match_label_expressions))


def to_storage_class(item: StorageClass) -> storage.StorageClass:
    annotations = item.metadata.annotations
    return storage.StorageClass(
        provisioner=item.provisioner,
        waits_for_pod=item.volume_binding_mode == "WaitForFirstConsumer",
        topologies=tuple(map(_node_term, item.allowed_topologies)),
        is_default="true" in (annotations.is_default, annotations.is_beta_default),
    )


class Allowance(Wire):
    count: Int32 | None = None


class NodeDriver(Wire):
    name: str
    allocatable: Allowance = field(default_factory=Allowance)


class CsiNodeSpec(Wire):
    drivers: tuple[NodeDriver, ...] | None = None


class CsiNode(Object):
    spec: CsiNodeSpec = field(default_factory=CsiNodeSpec)


def to_csi_node(item: CsiNode) -> storage.CsiNode:
    drivers = item.spec.drivers or ()
    return storage.CsiNode(
        limits={driver.name: driver.allocatable.count for driver in drivers if driver.allocatable.count is not None},
        drivers=tuple(sorted(driver.name for driver in drivers)),
    )


class CsiDriverSpec(Wire):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CsiDriver(Object):
    spec: CsiDriverSpec = field(default_factory=CsiDriverSpec)


def to_csi_driver(item: CsiDriver) -> storage.CsiDriver:
    return storage.CsiDriver(item.spec.storage_capacity, item.spec.prevent_pod_scheduling_if_missing)


class Capacity(Object):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


def to_capacity(item: Capacity) -> storage.StorageCapacity:
    largest = item.capacity if item.maximum_volume_size is None else item.maximum_volume_size
    size = None if largest is None else to_bytes(largest)
    total = None if item.capacity is None else to_bytes(item.capacity)
    return storage.StorageCapacity(item.storage_class_name, to_selector(item.node_topology), size, total)


class AttachmentSource(Wire):
    persistent_volume_name: str = ""


class AttachmentSpec(Wire):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = field(default_factory=AttachmentSource)


class Attachment(Object):
    spec: AttachmentSpec = field(default_factory=AttachmentSpec)


def to_attachment(item: Attachment) -> storage.Attachment:
    return storage.Attachment(item.spec.node_name, item.spec.attacher, item.spec.source.persistent_volume_name)
