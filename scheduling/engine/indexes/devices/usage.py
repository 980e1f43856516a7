"""Who holds which devices, and the nodes grouped by what they have left."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from scheduling.engine.indexes.devices.inventory import Inventory, Layout, inventories, layouts, places
from scheduling.engine.indexes.devices.taints import TAINT_TABLES
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.devices import DeviceId, ResourceClaim
from scheduling.engine.model.fork import MANY_MOVES, Fork, kept_up
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef

USAGE_TABLES = ("resource_claims", *TAINT_TABLES)
Positions = int  # bit i stands for an inventory's i-th device


class Stock(NamedTuple):
    layout: Layout
    taken: Positions


class Usage:
    """Claims are under their keys, and so are pods."""

    def __init__(self, cluster: Cluster) -> None:
        self.holders: dict[DeviceId, set[str]] = defaultdict(set)
        self.reserved: dict[str, set[str]] = defaultdict(set)  # claims, by the pod that consumes them
        self.made: dict[str, set[str]] = defaultdict(set)  # claims, by the pod that they were made for
        self.taken: dict[Inventory, Positions] = dict.fromkeys(inventories(cluster), 0)
        self.answers: dict[Any, Any] = {}  # for callers: it is emptied whenever a device is taken or freed
        self._stocks: dict[frozenset[str], dict[Stock, NodeSet]] = {}
        for key, claim in cluster.objects.resource_claims.items():
            self.count(cluster, key, claim, is_present=True)

    def stocks(self, cluster: Cluster, blanked: frozenset[str]) -> dict[Stock, NodeSet]:
        if blanked not in self._stocks:
            by_stock: dict[Stock, NodeSet] = defaultdict(int)
            for inventory, layout in layouts(cluster, blanked).items():
                by_stock[Stock(layout, self.taken[inventory])] |= inventory.nodes
            self._stocks[blanked] = dict(by_stock)
        return self._stocks[blanked]

    def taken_without(self, cluster: Cluster, claims: set[str]) -> dict[Inventory, Positions]:
        """For the inventories in which these claims hold something."""
        taken: dict[Inventory, Positions] = {}
        for key in claims:
            for device in held_by(cluster.objects.resource_claims[key]):
                if self.holders[device] <= claims:
                    for inventory, position in places(cluster).get(device, ()):
                        taken[inventory] = taken.get(inventory, self.taken[inventory]) & ~(1 << position)
        return taken

    def count(self, cluster: Cluster, key: str, claim: ResourceClaim, *, is_present: bool) -> None:
        update = set.add if is_present else set.discard
        namespace = ObjectRef.parse(key).namespace
        for name in claim.consumers:
            update(self.reserved[f"{namespace}/{name}"], key)
        if claim.owner:
            update(self.made[f"{namespace}/{claim.owner}"], key)
        for device in held_by(claim):
            update(self.holders[device], key)
            for inventory, position in places(cluster).get(device, ()):
                others = self.taken[inventory] & ~(1 << position)
                self._set_taken(cluster, inventory, others | bool(self.holders[device]) << position)

    def _set_taken(self, cluster: Cluster, inventory: Inventory, taken: Positions) -> None:
        for blanked, by_stock in self._stocks.items():
            layout = layouts(cluster, blanked)[inventory]
            before, after = Stock(layout, self.taken[inventory]), Stock(layout, taken)
            if remaining := by_stock.pop(before) & ~inventory.nodes:
                by_stock[before] = remaining
            by_stock[after] = by_stock.get(after, NO_NODES) | inventory.nodes
        self.taken[inventory] = taken
        self.answers.clear()


def held_by(claim: ResourceClaim) -> list[DeviceId]:
    return [each.id for each in claim.allocation.devices if not each.admin_access] if claim.allocation else []


def usage(cluster: Cluster) -> Usage:
    return _own_usage(cluster) if isinstance(cluster, Fork) else _shared_usage(cluster)


@derived(*USAGE_TABLES)
def _shared_usage(cluster: Cluster) -> Usage:
    return Usage(cluster)


# It follows `put_claim`, and not pods' moves: a victim that preemption only tries frees no device.
@kept_up(lambda *_: None, *USAGE_TABLES, most_moves=MANY_MOVES)
def _own_usage(cluster: Cluster) -> Usage:
    return Usage(cluster)


def put_claim(fork: Fork, key: str, claim: ResourceClaim) -> None:
    current = usage(fork)
    if earlier := fork.objects.resource_claims.get(key):
        current.count(fork, key, earlier, is_present=False)
    current.count(fork, key, claim, is_present=True)
    fork.amend("resource_claims", {key: claim})


def consumers_of(cluster: Cluster, claims: Iterable[str]) -> list[Pod]:
    pods = []
    for key in claims:
        namespace = ObjectRef.parse(key).namespace
        for name in cluster.objects.resource_claims[key].consumers:
            if pod := cluster.objects.pods.get(f"{namespace}/{name}"):
                pods.append(pod)
    return pods
