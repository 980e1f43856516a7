"""The parts of device classes, slices, claims and taint rules that scheduling reads. Never their opaque config."""

from scheduling.engine.model.records import Record, Resource
from scheduling.engine.model.selectors import NodeTerm
from scheduling.engine.model.taints import Taint, Toleration

GROUP = "resource.k8s.io"
NO_EFFECT = "None"  # of a device taint that only informs
SHARED_CAPACITY = "shared capacity"
DeviceId = tuple[str, str, str]  # driver, pool and name


class Reach(Record, frozen=True):
    """The nodes that can use a device: one, those that match any term, or else all."""

    node: str = ""
    terms: tuple[NodeTerm, ...] | None = None


class Device(Record, frozen=True):
    """Attributes and capacities are under their full names, such as gpu.example.com/model."""

    name: str
    attributes: dict[str, str | int | bool] = {}
    versions: dict[str, str] = {}  # the attributes that are semantic versions
    capacity: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    tainted_at: dict[str, int] = {}  # timeAdded, by the taint's text
    reach: Reach | None = None  # only where its slice leaves that to each device
    unmodelled: str = ""  # a feature of it that podfit does not follow


class ResourceSlice(Resource, frozen=True):
    driver: str = ""
    pool: str = ""
    generation: int = 0
    slices_in_pool: int = 1
    reach: Reach | None = None
    devices: tuple[Device, ...] = ()

    def id_of(self, device: Device) -> DeviceId:
        return self.driver, self.pool, device.name


class DeviceClass(Resource, frozen=True):
    selectors: tuple[str, ...] = ()  # CEL
    extended_resource: str = ""
    created: int = 0


class DeviceRequest(Record, frozen=True):
    name: str  # "request/subrequest" for one of firstAvailable
    device_class: str = ""
    selectors: tuple[str, ...] = ()
    count: int | None = 1  # None for all that match
    admin_access: bool = False
    tolerations: tuple[Toleration, ...] = ()
    unmodelled: str = ""
    path: str = ""  # for a JSON patch, from the claim's spec


class Constraint(Record, frozen=True):
    attribute: str
    requests: tuple[str, ...] = ()  # none stands for all
    distinct: bool = False

    def covers(self, request: DeviceRequest) -> bool:
        parent, _, _ = request.name.partition("/")
        return not self.requests or request.name in self.requests or parent in self.requests


class ClaimSpec(Record, frozen=True):
    requests: tuple[tuple[DeviceRequest, ...], ...] = ()  # each with its alternatives, best first
    constraints: tuple[Constraint, ...] = ()

    @property
    def every_request(self) -> list[DeviceRequest]:
        return [request for alternatives in self.requests for request in alternatives]


class AllocatedDevice(Record, frozen=True):
    id: DeviceId
    admin_access: bool = False  # it then stays free for others
    tolerations: tuple[Toleration, ...] = ()  # the copy that eviction goes by


class Allocation(Record, frozen=True):
    devices: tuple[AllocatedDevice, ...] = ()
    node_terms: tuple[NodeTerm, ...] | None = None


class ResourceClaim(Resource, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    allocation: Allocation | None = None
    consumers: tuple[str, ...] = ()  # pods' names, and "resource/name" for anything else
    owner: str = ""  # the pod that it was made for
    entry: str = ""  # its name in that pod's resourceClaims
    terminating: bool = False


class ClaimTemplate(Resource, frozen=True):
    spec: ClaimSpec = ClaimSpec()


class DeviceSelector(Record, frozen=True):
    """All that is set must match."""

    driver: str = ""
    pool: str = ""
    device: str = ""
    # Only up to 1.34.
    device_class: str = ""
    selectors: tuple[str, ...] = ()


class DeviceTaintRule(Resource, frozen=True):
    taint: Taint = Taint("")
    tainted_at: int = 0
    selector: DeviceSelector | None = None


class DeviceClaimUse(Record, frozen=True):
    """An entry of a pod's resourceClaims, which names a claim or a template."""

    name: str
    claim: str = ""
    template: str = ""
