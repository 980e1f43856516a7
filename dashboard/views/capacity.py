"""A pool's size and room, as its row and its page show them."""

from typing import NamedTuple

from dashboard.views.plan_answer import NEARLY_FULL
from scheduling.engine.indexes.pool_room import PoolMakeUp, Share, pool_make_up, pool_room
from scheduling.engine.model.cluster import Cluster

_MEBIBYTE = 2**20
_GIBIBYTE = 2**30


class UseBar(NamedTuple):
    resource: str
    requested: int  # percent
    taken: int  # percent: what is requested, and what is free where no pod can go
    headroom: str

    @property
    def is_nearly_full(self) -> bool:
        return self.taken >= NEARLY_FULL


class LargestPod(NamedTuple):
    size: str
    node: str


class Capacity(NamedTuple):
    make_up: PoolMakeUp
    bars: list[UseBar]
    largest: list[LargestPod]
    closed: int
    is_unknown: bool  # the snapshot lacks some pods, so every node would look emptier than it is


def capacity(cluster: Cluster, pool: str) -> Capacity:
    room = pool_room(cluster, pool)
    largest = [
        LargestPod(f"{_at_most('cpu', slot.cpu)} CPU with {_at_most('memory', slot.memory)}", slot.node)
        for slot in room.largest
    ]
    bars = list(map(_bar, room.shares))
    return Capacity(pool_make_up(cluster, pool), bars, largest, room.closed, bool(cluster.facts.partial_pods))


def _bar(share: Share) -> UseBar:
    requested = round(100 * share.requested / share.allocatable)
    taken = round(100 * (share.allocatable - share.headroom) / share.allocatable)
    return UseBar(share.resource.rpartition("/")[2], requested, taken, _at_most(share.resource, share.headroom))


def _at_most(resource: str, amount: int) -> str:
    """Rounded down, so that a pod which asks for just this does fit."""
    if resource == "cpu":
        return _in_tenths(amount, 1000) if amount >= 1000 or not amount else f"{amount}m"
    if resource == "memory":
        return f"{_in_tenths(amount, _GIBIBYTE)} Gi" if amount >= _GIBIBYTE else f"{amount // _MEBIBYTE} Mi"
    return f"{amount:,}"


def _in_tenths(amount: int, unit: int) -> str:
    whole, tenths = divmod(amount * 10 // unit, 10)
    return f"{whole:,}.{tenths}" if tenths and whole < 100 else f"{whole:,}"
