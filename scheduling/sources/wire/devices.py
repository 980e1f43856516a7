"""Device classes, slices, claims and taint rules, in every version from v1beta1 on.

No struct here has a field for `config`: it is opaque, can hold secrets, and so is never even decoded.
"""

from collections.abc import Iterator
from datetime import datetime

from msgspec import field

from scheduling.engine.errors import InputError
from scheduling.engine.model import devices
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.sources.wire.common import Metadata, NodeSelector, Object, Quantity, Wire, epoch


class Cel(Wire):
    expression: str = ""


class Selector(Wire):
    cel: Cel = field(default_factory=Cel)


def _expressions(selectors: tuple[Selector, ...]) -> tuple[str, ...]:
    return tuple(selector.cel.expression for selector in selectors)


class DeviceClassSpec(Wire):
    selectors: tuple[Selector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Object):
    spec: DeviceClassSpec = field(default_factory=DeviceClassSpec)


def to_device_class(item: DeviceClass) -> devices.DeviceClass:
    created = epoch(item.metadata.creation_timestamp)
    return devices.DeviceClass(_expressions(item.spec.selectors), item.spec.extended_resource_name, created)


class DeviceTaint(Wire):
    key: str = ""
    value: str = ""
    effect: str = ""
    time_added: datetime | None = None

    @property
    def taint(self) -> Taint:
        return Taint(self.key, self.value, self.effect)


class Attribute(Wire):
    text: str | None = field(default=None, name="string")
    number: int | None = field(default=None, name="int")
    flag: bool | None = field(default=None, name="bool")
    version: str | None = None

    @property
    def plain(self) -> str | int | bool | None:
        return next((value for value in (self.text, self.number, self.flag) if value is not None), None)


class Capacity(Wire):
    value: Quantity = 0


class Placed(Wire):
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False

    @property
    def reach(self) -> devices.Reach | None:
        if self.node_name:
            return devices.Reach(node=self.node_name)
        if self.node_selector:
            return devices.Reach(terms=self.node_selector.node_selector_terms)
        return devices.Reach() if self.all_nodes else None


class BasicDevice(Placed):
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, Capacity] = {}
    taints: tuple[DeviceTaint, ...] = ()
    consumes_counters: tuple[Wire, ...] = ()
    allow_multiple_allocations: bool = False
    binding_conditions: tuple[str, ...] = ()
    node_allocatable_resources: dict[str, Wire] = {}
    node_allocatable_resource_mappings: dict[str, Wire] = {}


class Device(BasicDevice):
    name: str = ""
    basic: BasicDevice | None = None  # where v1beta1 keeps all but the name


class Pool(Wire):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class SliceSpec(Placed):
    driver: str = ""
    pool: Pool = field(default_factory=Pool)
    devices: tuple[Device, ...] = ()


class ResourceSlice(Object):
    spec: SliceSpec = field(default_factory=SliceSpec)


def to_slice(item: ResourceSlice) -> devices.ResourceSlice:
    spec, pool = item.spec, item.spec.pool
    listed = tuple(_to_device(spec.driver, device.name, device.basic or device) for device in spec.devices)
    return devices.ResourceSlice(spec.driver, pool.name, pool.generation, pool.resource_slice_count, spec.reach, listed)


def _to_device(driver: str, name: str, device: BasicDevice) -> devices.Device:
    def in_full(key: str) -> str:
        return key if "/" in key else f"{driver}/{key}"

    attributes = device.attributes.items()
    return devices.Device(
        name,
        attributes={in_full(key): value for key, each in attributes if (value := each.plain) is not None},
        versions={in_full(key): each.version for key, each in attributes if each.version is not None},
        capacity={in_full(key): str(each.value) for key, each in device.capacity.items()},
        taints=tuple(each.taint for each in device.taints),
        tainted_at={str(each.taint): epoch(each.time_added) for each in device.taints if each.time_added},
        reach=device.reach,
        unmodelled=_unmodelled(device),
    )


def _unmodelled(device: BasicDevice) -> str:
    if device.consumes_counters:
        return "partitionable devices"
    if device.allow_multiple_allocations:
        return devices.SHARED_CAPACITY
    if device.binding_conditions:
        return "binding conditions"
    if device.node_allocatable_resources or device.node_allocatable_resource_mappings:
        return "devices that use up the node's own resources"
    if any(each.plain is None and each.version is None for each in device.attributes.values()):
        return "attributes that are lists"
    return ""


class ExactRequest(Wire):
    name: str = ""
    device_class_name: str = ""
    selectors: tuple[Selector, ...] = ()
    allocation_mode: str = ""
    count: int = 0
    admin_access: bool = False
    tolerations: tuple[Toleration, ...] = ()
    capacity: Wire | None = None
    derived_attributes: tuple[Wire, ...] = ()


class Request(ExactRequest):
    """v1beta1 has no `exactly`, and puts its fields here."""

    exactly: ExactRequest | None = None
    first_available: tuple[ExactRequest, ...] = ()


class Constraint(Wire):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class DeviceClaim(Wire):
    requests: tuple[Request, ...] = ()
    constraints: tuple[Constraint, ...] = ()


class ClaimSpec(Wire):
    devices: DeviceClaim = field(default_factory=DeviceClaim)


def _to_spec(claim: DeviceClaim, api_version: str) -> devices.ClaimSpec:
    if api_version == f"{devices.GROUP}/v1" and any(request.device_class_name for request in claim.requests):
        raise InputError(f"in {api_version}, a request's deviceClassName belongs under exactly")
    requests = [
        tuple(_alternatives(request, f"/devices/requests/{position}"))
        for position, request in enumerate(claim.requests)
    ]
    constraints = [
        devices.Constraint(each.match_attribute or each.distinct_attribute, each.requests, not each.match_attribute)
        for each in claim.constraints
    ]
    return devices.ClaimSpec(tuple(requests), tuple(constraints))


def _alternatives(request: Request, path: str) -> Iterator[devices.DeviceRequest]:
    if request.exactly:
        yield _to_request(request.name, request.exactly, f"{path}/exactly")
    elif not request.first_available:
        yield _to_request(request.name, request, path)
    for position, each in enumerate(request.first_available):
        yield _to_request(f"{request.name}/{each.name}", each, f"{path}/firstAvailable/{position}")


def _to_request(name: str, request: ExactRequest, path: str) -> devices.DeviceRequest:
    if not request.device_class_name:
        raise InputError(f"its request {name[:130]} needs a deviceClassName")
    if request.count < 0:
        raise InputError(f"the count of its request {name[:130]} must be above zero")
    unmodelled = ""
    if request.capacity:
        unmodelled = devices.SHARED_CAPACITY
    elif request.derived_attributes:
        unmodelled = "derived attributes"
    elif request.allocation_mode not in ("", "ExactCount", "All"):
        unmodelled = f"the allocation mode {request.allocation_mode[:63]}"
    return devices.DeviceRequest(
        name,
        request.device_class_name,
        _expressions(request.selectors),
        count=None if request.allocation_mode == "All" else request.count or 1,
        admin_access=request.admin_access,
        tolerations=request.tolerations,
        unmodelled=unmodelled,
        path=path,
    )


class Result(Wire):
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False
    tolerations: tuple[Toleration, ...] = ()


class Results(Wire):
    results: tuple[Result, ...] = ()


class Allocation(Wire):
    devices: Results = field(default_factory=Results)
    node_selector: NodeSelector | None = None


class Consumer(Wire):
    resource: str = ""
    name: str = ""


class ClaimStatus(Wire):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ResourceClaim(Object):
    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: ClaimStatus = field(default_factory=ClaimStatus)


def to_claim(item: ResourceClaim) -> devices.ResourceClaim:
    meta, status = item.metadata, item.status
    return devices.ResourceClaim(
        _to_spec(item.spec.devices, item.api_version),
        _to_allocation(status.allocation) if status.allocation else None,
        tuple(each.name if each.resource == "pods" else f"{each.resource}/{each.name}" for each in status.reserved_for),
        owner=_owning_pod(meta),
        entry=meta.annotations.pod_claim_name,
        terminating=meta.deletion_timestamp is not None,
    )


def _owning_pod(meta: Metadata) -> str:
    controller = meta.controller
    return controller.name if controller and controller.kind == "Pod" else ""


def _to_allocation(allocation: Allocation) -> devices.Allocation:
    results = [
        devices.AllocatedDevice((each.driver, each.pool, each.device), each.admin_access, each.tolerations)
        for each in allocation.devices.results
    ]
    selector = allocation.node_selector
    return devices.Allocation(tuple(results), selector.node_selector_terms if selector else None)


class TemplateSpec(Wire):
    spec: ClaimSpec = field(default_factory=ClaimSpec)


class ClaimTemplate(Object):
    spec: TemplateSpec = field(default_factory=TemplateSpec)


def to_template(item: ClaimTemplate) -> devices.ClaimTemplate:
    return devices.ClaimTemplate(_to_spec(item.spec.spec.devices, item.api_version))


class RuleSelector(Wire):
    driver: str = ""
    pool: str = ""
    device: str = ""
    device_class_name: str = ""
    selectors: tuple[Selector, ...] = ()


class RuleSpec(Wire):
    taint: DeviceTaint = field(default_factory=DeviceTaint)
    device_selector: RuleSelector | None = None


class TaintRule(Object):
    spec: RuleSpec = field(default_factory=RuleSpec)


def to_taint_rule(item: TaintRule) -> devices.DeviceTaintRule:
    selector = None
    if chosen := item.spec.device_selector:
        expressions = _expressions(chosen.selectors)
        selector = devices.DeviceSelector(
            chosen.driver, chosen.pool, chosen.device, chosen.device_class_name, expressions
        )
    return devices.DeviceTaintRule(item.spec.taint.taint, epoch(item.spec.taint.time_added), selector)
