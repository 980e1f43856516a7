"""The taints on devices: those that a driver puts in its slices, and those that DeviceTaintRules add."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.indexes.devices.likeness import traits_of
from scheduling.engine.indexes.devices.selecting import first_unmet
from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.devices import Device, DeviceId, DeviceSelector, ResourceSlice
from scheduling.engine.model.taints import Taint

_SOUNDS_LIKE_TROUBLE = re.compile(
    r"(?<![a-z])(unhealthy|unavailable|error|fail|fault|degraded|broken|lost|xid|ecc|overheat|maint(?!ainer)|drain"
    r"|repair|quarantine|upgrad|investigat)",
    re.IGNORECASE,
)
# What `taints_by_device` reads.
TAINT_TABLES = ("resource_slices", "device_taint_rules", "device_classes")


class DeviceTaint(Struct, frozen=True, gc=False):
    taint: Taint
    since: int = 0
    rule: str = ""  # empty where the driver set it
    is_certain: bool = True  # False where its rule has a selector that podfit cannot run


@derived(*TAINT_TABLES)
def taints_by_device(cluster: Cluster) -> dict[DeviceId, list[DeviceTaint]]:
    """Only the devices that have any, in their pools' newest generations."""
    rules_by_pool = defaultdict(list)
    for name, rule in sorted(cluster.objects.device_taint_rules.items()):
        # The API's documentation says that a rule with no selector takes no device. The scheduler gives it all.
        selector = rule.selector or DeviceSelector()
        rules_by_pool[selector.pool].append((name, rule, selector))
    by_device = defaultdict(list)
    for each in newest_slices(cluster):
        rules = [*rules_by_pool.get("", ()), *rules_by_pool.get(each.pool, ())]
        for device in each.devices:
            for taint in device.taints:
                by_device[each.id_of(device)].append(DeviceTaint(taint, device.tainted_at.get(str(taint), 0)))
            for name, rule, selector in rules:
                if (is_selected := _is_selected(cluster, selector, each, device)) is not False:
                    added = DeviceTaint(rule.taint, rule.tainted_at, name, is_selected is True and not rule.flaw)
                    by_device[each.id_of(device)].append(added)
    return dict(by_device)


def newest_slices(cluster: Cluster) -> Iterator[ResourceSlice]:
    slices = cluster.objects.resource_slices.values()
    newest = newest_generations(cluster)
    return (each for each in slices if each.generation == newest[each.driver, each.pool])


@derived("resource_slices")
def newest_generations(cluster: Cluster) -> dict[tuple[str, str], int]:
    """By driver and pool."""
    newest: dict[tuple[str, str], int] = {}
    for each in cluster.objects.resource_slices.values():
        newest[each.driver, each.pool] = max(each.generation, newest.get((each.driver, each.pool), each.generation))
    return newest


def _is_selected(cluster: Cluster, selector: DeviceSelector, holder: ResourceSlice, device: Device) -> bool | None:
    if selector.driver not in ("", holder.driver) or selector.device not in ("", device.name):
        return False
    expressions = selector.selectors
    if selector.device_class:
        device_class = cluster.objects.device_classes.get(selector.device_class)
        if not device_class:
            return None if "DeviceClass" in cluster.facts.unknown else False
        expressions = device_class.selectors + expressions
    if not expressions:
        return True
    unmet = first_unmet(expressions, traits_of(holder.driver, device))
    return None if unmet and unmet.is_unknown else unmet is None


@derived(*TAINT_TABLES)
def devices_by_taint(cluster: Cluster) -> dict[Taint, list[DeviceId]]:
    by_taint: dict[Taint, list[DeviceId]] = defaultdict(list)
    for device, taints in taints_by_device(cluster).items():
        for taint in {each.taint for each in taints}:
            by_taint[taint].append(device)
    return dict(sorted(by_taint.items()))


def means_trouble(cluster: Cluster, taint: Taint) -> bool:
    """Whether it says what state a device is in, and not whom it is for."""
    return catalogue_entry(cluster, taint).transient or bool(_SOUNDS_LIKE_TROUBLE.search(f"{taint.key}={taint.value}"))


def slices_without(
    cluster: Cluster, devices: Container[DeviceId], taints: Container[Taint]
) -> dict[str, ResourceSlice]:
    """The slices that would change if drivers took these taints off these devices."""
    changed = {}
    for name, each in cluster.objects.resource_slices.items():
        mended = tuple(
            replace(device, taints=tuple(taint for taint in device.taints if taint not in taints))
            if device.taints and each.id_of(device) in devices
            else device
            for device in each.devices
        )
        if mended != each.devices:
            changed[name] = replace(each, devices=mended)
    return changed
