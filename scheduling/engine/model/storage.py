"""The parts of claims, volumes and CSI objects that scheduling reads."""

from scheduling.engine.model.records import Resource
from scheduling.engine.model.selectors import NodeTerm, Selector

# Each topology label, and the one that stands in for it on a node that lacks it.
ZONE_LABELS = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
}
# In-tree volume kinds that CSI drivers have taken over: the volume's field, the old plugin and the driver.
MIGRATED_PLUGINS = {
    "awsElasticBlockStore": ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    "gcePersistentDisk": ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    "azureDisk": ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
    "cinder": ("kubernetes.io/cinder", "cinder.csi.openstack.org"),
}
_DRIVER_OF_PLUGIN = dict(MIGRATED_PLUGINS.values())


class Claim(Resource, frozen=True):
    volume: str = ""
    bind_completed: bool = False
    storage_class: str = ""
    access_modes: tuple[str, ...] = ()
    size: int | None = None
    block_mode: bool = False
    selector: Selector | None = None
    attributes_class: str = ""
    selected_node: str = ""
    lost: bool = False
    terminating: bool = False
    uid: str = ""
    owner_uid: str = ""
    created: int = 0
    declines_class: bool = False  # its storageClassName is "", so it gets no default either

    @property
    def bound(self) -> bool:
        return bool(self.volume) and self.bind_completed


class Volume(Resource, frozen=True):
    labels: dict[str, str] = {}
    node_terms: tuple[NodeTerm, ...] | None = None
    storage_class: str = ""
    access_modes: tuple[str, ...] = ()
    size: int = 0
    block_mode: bool = False
    attributes_class: str = ""
    reserved_for: str = ""  # namespace/name of a claim
    reserved_for_uid: str = ""
    available: bool = False
    terminating: bool = False
    driver: str = ""
    in_tree: bool = False  # the driver only stands in for a built-in plugin
    handle: str = ""  # a digest: real handles can hold account names


class GuessedVolume(Volume, frozen=True):
    """One that a simulation expects to be provisioned, where nothing shows which nodes will reach it. Never stored."""


class StorageClass(Resource, frozen=True):
    provisioner: str = ""
    waits_for_pod: bool = False
    topologies: tuple[NodeTerm, ...] = ()
    is_default: bool | None = None  # None where the snapshot does not say

    @property
    def driver(self) -> str:
        return _DRIVER_OF_PLUGIN.get(self.provisioner, self.provisioner)

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")


class CsiNode(Resource, frozen=True):
    limits: dict[str, int] = {}
    drivers: tuple[str, ...] | None = None  # None where the snapshot does not say


class CsiDriver(Resource, frozen=True):
    reports_capacity: bool = False
    must_be_on_node: bool = False  # preventPodSchedulingIfMissing


class StorageCapacity(Resource, frozen=True):
    storage_class: str = ""
    nodes: Selector | None = None
    largest_volume: int | None = None
    total: int | None = None  # None also where the snapshot does not say


class Attachment(Resource, frozen=True):
    node: str = ""
    driver: str = ""
    volume: str = ""
