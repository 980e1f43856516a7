"""Devices as the pages of a node and of a taint list them."""

from typing import NamedTuple

from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine.indexes.devices.inventory import Offer, inventory_of, local_nodes
from scheduling.engine.indexes.devices.taints import DeviceTaint, devices_by_taint, taints_by_device
from scheduling.engine.indexes.devices.usage import consumers_of, usage
from scheduling.engine.model.taints import Taint

_MOST_DEVICES = 64
_MOST_HOLDERS = 5
_TELLING_ATTRIBUTES = ("productName", "model", "type")


class DeviceRow(NamedTuple):
    name: str
    driver: str
    description: str
    taints: list[DeviceTaint]
    is_held: bool
    holders: list[str]  # the first few of those that the viewer may see


def of_node(scoped: ScopedCluster, node: str) -> dict[str, object]:
    cluster = scoped.cluster
    if not cluster.objects.resource_slices:
        return {}
    inventory = inventory_of(cluster, node)
    tainted_first = sorted(inventory.offers, key=lambda offer: offer.id not in taints_by_device(cluster))
    return {
        "devices": [_row(scoped, offer) for offer in tainted_first[:_MOST_DEVICES]],
        "other_devices": len(tainted_first[_MOST_DEVICES:]),
        "unsettled_pool": inventory.unsettled_pool,
        "are_holders_known": "ResourceClaim" not in cluster.facts.unknown,
    }


def _row(scoped: ScopedCluster, offer: Offer) -> DeviceRow:
    cluster = scoped.cluster
    driver, _, name = offer.id
    claims = usage(cluster).holders.get(offer.id, ())
    holders = sorted(pod.key for pod in consumers_of(cluster, claims) if scoped.scope.sees(pod.namespace))
    facts = [offer.device.attributes.get(f"{driver}/{attribute}") for attribute in _TELLING_ATTRIBUTES]
    facts.append(offer.device.capacity.get(f"{driver}/memory"))
    description = ", ".join(str(fact) for fact in facts if fact)
    taints = taints_by_device(cluster).get(offer.id, [])
    return DeviceRow(name, driver, description, taints, bool(claims), holders[:_MOST_HOLDERS])


def with_taint(scoped: ScopedCluster, taint: Taint) -> dict[str, object]:
    devices = devices_by_taint(scoped.cluster).get(taint, [])
    named = [("/".join(device), local_nodes(scoped.cluster).get(device)) for device in devices[:_MOST_DEVICES]]
    return {"devices": named, "device_count": len(devices)}
