"""Device taints that tell of trouble or of maintenance, and have stayed."""

from collections import defaultdict
from collections.abc import Iterator

from scheduling.engine.audit.finding import Clock, Finding
from scheduling.engine.indexes.devices.inventory import places
from scheduling.engine.indexes.devices.taints import DeviceTaint, means_trouble, taints_by_device
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.devices import DeviceId
from scheduling.engine.wording import duration, listing, moment


def stuck_device_taint(cluster: Cluster, clock: Clock) -> Iterator[Finding]:
    """One for each node and key. A device that several nodes reach is filed under the first."""
    stuck: dict[tuple[str, str], dict[DeviceId, DeviceTaint]] = defaultdict(dict)
    for device, taints in taints_by_device(cluster).items():
        for each in taints:
            is_old = each.since and clock.now - each.since > cluster.policy.stuck_after_seconds
            if is_old and means_trouble(cluster, each.taint) and device in places(cluster):
                inventory, _ = places(cluster)[device][0]
                stuck[cluster.first_in(inventory.nodes).name, each.taint.key][device] = each
    for (node, key), by_device in stuck.items():
        oldest = min(by_device.values(), key=lambda each: each.since)
        names = sorted(name for _, _, name in by_device)
        which = f"{'device' if len(names) == 1 else 'devices'} {listing(names)}"
        remedy = "Its driver set it, and takes it off once the device is well: look at the driver's log."
        if oldest.rule:
            remedy = f"If the work is done, delete DeviceTaintRule {oldest.rule}."
        yield Finding(
            id="stuck-taint",
            severity="medium" if any(each.taint.blocks for each in by_device.values()) else "low",
            kind="Node",
            subject=node,
            taint=key,
            text=f"{key} should pass, but has stayed on its {which} for {duration(clock.now - oldest.since)}.",
            remedy=remedy,
            particulars=[f"{name} since {moment(each.since)}" for (_, _, name), each in sorted(by_device.items())],
        )
