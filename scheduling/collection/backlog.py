"""Turns what the watches tell into steps for the store, dropping whatever changes nothing that podfit keeps."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from scheduling.engine.indexes.devices.taints import TAINT_TABLES
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Facts, Objects
from scheduling.engine.model.objects import Node
from scheduling.sources.kube.watch import Changed, Listed, WatchUpdate
from scheduling.sources.wire.kinds import KINDS, NODE, POD, Kind
from scheduling.store.snapshots.step import Step


class Backlog:
    def __init__(self, stored: Cluster, facts: Facts, seen_at: datetime | None = None) -> None:
        self._tables = {name: dict(table) for name, table in stored.objects.tables() if name != "shapes"}
        self._stored_facts = stored.facts
        self._facts = facts
        self._awaited = set(KINDS)
        self.steps: list[Step] = []
        self.is_urgent = False
        self.nodes_seen_at: datetime | None = None
        self._pods_seen_at = seen_at

    @property
    def is_complete(self) -> bool:
        """Whether every kind has been listed: until then the steps would leave half of a cluster."""
        return not self._awaited

    def set_version(self, version: str) -> None:
        """It is stored with the next list."""
        self._facts = replace(self._facts, version=version)

    def add(self, update: WatchUpdate) -> None:
        kind = update.listing.kind if isinstance(update, Listed) else update.kind
        if isinstance(update, Listed):
            self._add_listing(kind, update)
        elif isinstance(update, Changed):
            # A deleted pod's last state can say that a taint evicted it.
            self._add_step(Step(update.at, self._difference(kind, update.objects, []), pods_last_seen=update.after))
            if update.deleted:
                deletion = self._difference(kind, Objects(), [update.deleted])
                self._add_step(Step(update.at, deletion, pods_last_seen=update.after))
        if kind is NODE:
            self.nodes_seen_at = _current_at(update)
        if kind is POD:
            self._pods_seen_at = _current_at(update)

    def _add_listing(self, kind: Kind, update: Listed) -> None:
        listing = update.listing
        table = self._tables[kind.table]
        listed = listing.objects.table(kind.table)
        gone = [key for key in table if key.startswith(kind.key_prefix) and key not in listed]
        unknown = {name: why for name, why in self._facts.unknown.items() if name != kind.name}
        if listing.unknown:
            unknown[kind.name] = listing.unknown
        self._facts = replace(self._facts, unknown=unknown)
        step = Step(update.at, self._difference(kind, listing.objects, gone))
        if kind is NODE:
            step.lists_nodes = True
            step.follows_break = update.follows_break
            step.last_seen = self.nodes_seen_at
        if kind is POD:
            step.pods_last_seen = self._pods_seen_at
        step.lists_devices = kind.table in TAINT_TABLES
        self._awaited.discard(kind.name)
        if self.is_complete and self._facts != self._stored_facts:
            step.delta.facts = self._facts
            self._stored_facts = self._facts
        self._add_step(step)

    def _difference(self, kind: Kind, objects: Objects, gone: list[str]) -> Delta:
        table: dict[str, Any] = self._tables[kind.table]
        put = {key: item for key, item in objects.table(kind.table).items() if table.get(key) != item}
        gone = [key for key in gone if key in table]
        if kind is NODE and any(_may_change_taints(table.get(name), node) for name, node in put.items()):
            self.is_urgent = True
        table.update(put)
        for key in gone:
            del table[key]
        delta = Delta(gone={kind.table: gone} if gone else {})
        setattr(delta.put, kind.table, put)
        if objects.shapes:
            delta.put.shapes = {pod.shape: objects.shapes[pod.shape] for pod in put.values()}
        return delta

    def _add_step(self, step: Step) -> None:
        if step.delta or step.lists_nodes:
            self.steps.append(step)
        if step.lists_nodes:
            self.is_urgent = True

    def clear(self) -> None:
        self.steps = []
        self.is_urgent = False


def _may_change_taints(old: Node | None, new: Node) -> bool:
    return old is None or old.taints != new.taints


def _current_at(update: WatchUpdate) -> datetime:
    """The time up to which this update leaves nothing of its kind untold."""
    if isinstance(update, Listed):
        return update.began
    if isinstance(update, Changed) and update.after:
        return update.after
    return update.at
