"""The device taints that differ between two states of a cluster."""

from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.history.taint_changes import ChangeKind
from scheduling.engine.indexes.devices.inventory import local_nodes
from scheduling.engine.indexes.devices.taints import TAINT_TABLES, DeviceTaint, taints_by_device
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.devices import DeviceId
from scheduling.engine.model.taints import Taint

_KINDS = ("ResourceSlice", "DeviceTaintRule")


class DeviceTaintDifference(Struct, frozen=True):
    device: DeviceId
    node: str  # empty for a device that several nodes reach
    kind: ChangeKind
    taint: DeviceTaint
    previous: Taint | None = None


def device_part(delta: Delta) -> Delta:
    """All of it that device taints rest on."""
    put = Objects(**{table: delta.put.table(table) for table in TAINT_TABLES})
    return Delta(put, {table: keys for table, keys in delta.gone.items() if table in TAINT_TABLES})


def may_change_taints(before: Cluster, delta: Delta) -> bool:
    """A quick test. It leaves out a new device that an existing rule selects."""
    if delta.put.device_taint_rules or delta.gone.get("device_taint_rules"):
        return True
    earlier = before.objects.resource_slices
    versions = [each for name, new in delta.put.resource_slices.items() for each in (earlier.get(name, new), new)]
    return any(device.taints for each in versions for device in each.devices)


def can_be_compared(before: Cluster, after: Cluster) -> bool:
    """A taint does not come or go when podfit begins or ceases to read its kind."""
    return all((kind in before.facts.unknown) == (kind in after.facts.unknown) for kind in _KINDS)


def differences(before: Cluster, after: Cluster) -> Iterator[DeviceTaintDifference]:
    """A device that is gone has not lost its taints."""
    old, new = taints_by_device(before), taints_by_device(after)
    for device in sorted(old.keys() | new.keys()):
        had = {each.taint: each for each in old.get(device, ())}
        has = {each.taint: each for each in new.get(device, ())}
        if had.keys() == has.keys() or (node := local_nodes(after).get(device)) is None:
            continue
        removed = sorted(had.keys() - has.keys())
        for taint in sorted(has.keys() - had.keys()):
            if previous := next((each for each in removed if each.key == taint.key), None):
                removed.remove(previous)
            yield DeviceTaintDifference(device, node, "changed" if previous else "added", has[taint], previous)
        for taint in removed:
            yield DeviceTaintDifference(device, node, "removed", had[taint])


def with_earlier_taints(before: Cluster, after: Cluster) -> Cluster:
    """`after`, with the rules of `before` and its version of each slice that both have."""
    slices = after.objects.resource_slices
    earlier = {name: each for name, each in before.objects.resource_slices.items() if name in slices}
    rules = before.objects.device_taint_rules
    new_rules = sorted(after.objects.device_taint_rules.keys() - rules.keys())
    return after.apply(
        Delta(Objects(resource_slices=earlier, device_taint_rules=rules), {"device_taint_rules": new_rules})
    )
