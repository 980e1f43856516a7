"""The devices that each node can reach, gathered from pools as the scheduler does."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.indexes.devices.likeness import Traits, traits_of
from scheduling.engine.indexes.devices.taints import (
    TAINT_TABLES,
    means_trouble,
    newest_generations,
    newest_slices,
    taints_by_device,
)
from scheduling.engine.indexes.node_index import nodes_matching_any_term
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.devices import Device, DeviceId, Reach, ResourceSlice
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union

# An attribute with more values than this is like a serial number.
_MOST_COMMON_VALUES = 32


class Offer(Struct, frozen=True, gc=False):
    id: DeviceId
    device: Device
    reach: Reach


class Inventory(Struct, eq=False):
    """Some nodes that reach exactly the same devices. Most often that is one node."""

    number: int  # it goes by this, since two threads may each work out the inventories
    nodes: NodeSet
    offers: list[Offer] = []  # in the order that the scheduler tries them
    unsettled_pool: str = ""  # one that lacks slices, or names a device twice
    doubt: str = ""

    def __hash__(self) -> int:
        return self.number

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inventory) and other.number == self.number


class Layout(Struct, frozen=True, cache_hash=True):
    """All that allocation reads of an inventory. Like nodes have the same."""

    devices: tuple[Traits, ...]
    has_unsettled_pool: bool = False
    doubt: str = ""


class _Part(NamedTuple):
    """Devices of one slice that the same nodes reach."""

    slice_name: str
    slice: ResourceSlice
    reach: Reach
    devices: tuple[Device, ...]


@derived("resource_slices")
def inventories(cluster: Cluster) -> list[Inventory]:
    """Every node is in exactly one."""
    local: dict[str, list[_Part]] = defaultdict(list)
    shared: dict[Reach, list[_Part]] = defaultdict(list)
    for part in _parts(cluster):
        (local[part.reach.node] if part.reach.node else shared[part.reach]).append(part)
    with_own = cluster.node_set(local)
    found: list[Inventory] = []
    for nodes, parts in _split_by_reach(cluster, shared):
        if rest := nodes & ~with_own:
            found.append(_filled(cluster, Inventory(len(found), rest), parts))
        for name in cluster.names_in(nodes & with_own):
            found.append(_filled(cluster, Inventory(len(found), cluster.bit[name]), local[name] + parts))
    return found


def _parts(cluster: Cluster) -> Iterator[_Part]:
    for name, each in cluster.objects.resource_slices.items():
        if each.reach:
            yield _Part(name, each, each.reach, each.devices)
        elif each.flaw:
            yield _Part(name, each, Reach(), ())
        else:
            yield from (_Part(name, each, device.reach, (device,)) for device in each.devices if device.reach)


def _split_by_reach(cluster: Cluster, shared: dict[Reach, list[_Part]]) -> list[tuple[NodeSet, list[_Part]]]:
    cells: list[tuple[NodeSet, list[_Part]]] = [(cluster.everywhere, [])]
    for reach, parts in shared.items():
        reached = nodes_reaching(cluster, reach)
        inside = [(nodes & reached, earlier + parts) for nodes, earlier in cells if nodes & reached]
        cells = inside + [(nodes & ~reached, earlier) for nodes, earlier in cells if nodes & ~reached]
    return cells


def nodes_reaching(cluster: Cluster, reach: Reach) -> NodeSet:
    if reach.node:
        return cluster.bit.get(reach.node, NO_NODES)
    return cluster.everywhere if reach.terms is None else nodes_matching_any_term(cluster, reach.terms)


def _filled(cluster: Cluster, inventory: Inventory, parts: list[_Part]) -> Inventory:
    by_pool = defaultdict(list)
    for part in sorted(parts, key=lambda part: part.slice_name):
        by_pool[part.slice.driver, part.slice.pool].append(part)
        if part.slice.flaw:
            inventory.doubt = f"ResourceSlice {part.slice_name} cannot be read: {part.slice.flaw.problem}"
    for pool, members in sorted(by_pool.items()):
        _add_pool(cluster, inventory, pool, members)
    return inventory


def _add_pool(cluster: Cluster, inventory: Inventory, pool: tuple[str, str], parts: list[_Part]) -> None:
    generation = max(part.slice.generation for part in parts)
    parts = [part for part in parts if part.slice.generation == generation]
    offers = [Offer(part.slice.id_of(device), device, part.reach) for part in parts for device in part.devices]
    expected = parts[0].slice.slices_in_pool
    is_complete = len({part.slice_name for part in parts}) == expected
    is_valid = len({offer.id for offer in offers}) == len(offers)
    skips_unsettled = features.ALLOCATOR_SKIPS_UNSETTLED_POOLS.is_on(cluster.version)
    if skips_unsettled and not is_complete:
        if generation < newest_generations(cluster)[pool]:
            return
        is_complete = _slice_counts(cluster)[pool] == expected
    if not (is_complete and is_valid):
        inventory.unsettled_pool = "/".join(pool)
        if skips_unsettled:
            return
    if not is_valid:
        # The scheduler ends in an error if it comes to this pool, and takes pools in any order.
        inventory.doubt = f"the device pool {inventory.unsettled_pool} names a device twice"
    inventory.offers += offers


@derived("resource_slices")
def _slice_counts(cluster: Cluster) -> Counter[tuple[str, str]]:
    return Counter((each.driver, each.pool) for each in newest_slices(cluster))


@derived("resource_slices")
def places(cluster: Cluster) -> dict[DeviceId, list[tuple[Inventory, int]]]:
    """The inventories that hold each device, and its position there."""
    by_device = defaultdict(list)
    for inventory in inventories(cluster):
        for position, offer in enumerate(inventory.offers):
            by_device[offer.id].append((inventory, position))
    return dict(by_device)


def inventory_of(cluster: Cluster, node: str) -> Inventory:
    return _inventories_by_node(cluster)[node]


@derived("resource_slices")
def _inventories_by_node(cluster: Cluster) -> dict[str, Inventory]:
    return {name: inventory for inventory in inventories(cluster) for name in cluster.names_in(inventory.nodes)}


@derived("resource_slices")
def local_nodes(cluster: Cluster) -> dict[DeviceId, str]:
    """Each device's own node, or "" where several can reach it."""
    return {part.slice.id_of(device): part.reach.node for part in _parts(cluster) for device in part.devices}


def slices_like(cluster: Cluster, node: str, new_node: str) -> dict[str, ResourceSlice]:
    """What a node's drivers would publish for another like it, whose devices are all well."""
    copies = {}
    for name, each in _own_slices(cluster).get(node, {}).items():
        devices = [
            replace(device, taints=tuple(taint for taint in device.taints if not means_trouble(cluster, taint)))
            for device in each.devices
        ]
        pool = new_node if each.pool == node else f"{each.pool}/{new_node}"
        copies[f"{name}:{new_node}"] = replace(each, pool=pool, reach=Reach(new_node), devices=tuple(devices))
    return copies


@derived("resource_slices")
def shared_slices(cluster: Cluster) -> dict[str, ResourceSlice]:
    """Those that are not one node's own."""
    return {
        name: each for name, each in cluster.objects.resource_slices.items() if not (each.reach and each.reach.node)
    }


@derived("resource_slices")
def _own_slices(cluster: Cluster) -> dict[str, dict[str, ResourceSlice]]:
    by_node: dict[str, dict[str, ResourceSlice]] = defaultdict(dict)
    for name, each in cluster.objects.resource_slices.items():
        if each.reach and each.reach.node:
            by_node[each.reach.node][name] = each
    return by_node


def nodes_with(cluster: Cluster, devices: list[DeviceId]) -> NodeSet:
    return union(inventory.nodes for device in devices for inventory, _ in places(cluster).get(device, ()))


@derived("resource_slices")
def serial_attributes(cluster: Cluster) -> frozenset[str]:
    values = defaultdict(set)
    for each in cluster.objects.resource_slices.values():
        for device in each.devices:
            for name, value in device.attributes.items():
                values[name].add(value)
    return frozenset(name for name, seen in values.items() if len(seen) > _MOST_COMMON_VALUES)


@derived(*TAINT_TABLES)
def layouts(cluster: Cluster, blanked: frozenset[str]) -> dict[Inventory, Layout]:
    """Equal layouts are one object, so that comparing them is quick."""
    tainted = taints_by_device(cluster)
    known_traits: dict[Traits, Traits] = {}
    known_layouts: dict[Layout, Layout] = {}
    by_inventory = {}
    for inventory in inventories(cluster):
        devices = []
        doubt = inventory.doubt
        for offer in inventory.offers:
            blocking = [each for each in tainted.get(offer.id, ()) if each.taint.blocks]
            for each in blocking:
                if not each.is_certain:
                    doubt = f"podfit cannot tell which devices DeviceTaintRule {each.rule} taints"
            traits = traits_of(offer.id[0], offer.device, tuple([each.taint for each in blocking]), blanked)
            devices.append(known_traits.setdefault(traits, traits))
        layout = Layout(tuple(devices), bool(inventory.unsettled_pool), doubt)
        by_inventory[inventory] = known_layouts.setdefault(layout, layout)
    return by_inventory
