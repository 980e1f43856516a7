"""Files each change to a node under an entry, so that fifty nodes are one."""

from collections.abc import Hashable
from datetime import timedelta

from scheduling.models import Entry, NodeChange
from scheduling.store.history.entries.moment import BATCH, Moment
from scheduling.store.history.timeline import LONGEST_ENTRY

_NODES_NAMED = 5
# An edit by hand can span two polls. An upgrade cordons a node every few minutes, and an autoscaler never rests.
_BY_HAND = timedelta(minutes=2)
_FOLDS_WITHIN: dict[str, timedelta] = {
    Entry.Kind.LABEL: _BY_HAND,
    Entry.Kind.CORDON: timedelta(minutes=15),
    Entry.Kind.UNCORDON: timedelta(minutes=15),
    Entry.Kind.PREEMPTION: timedelta(minutes=15),
    Entry.Kind.NODES: timedelta(minutes=30),
}


def _likeness(entry: Entry) -> Hashable:
    """Equal for the changes of one entry."""
    if entry.kind == Entry.Kind.LABEL:
        return entry.kind, entry.label, entry.value, entry.previous
    if entry.kind == Entry.Kind.PREEMPTION:
        return entry.kind, entry.workload
    return entry.kind, entry.pools[0]


class Folder:
    """Use it inside the transaction, and `save` it at the end."""

    def __init__(self, moment: Moment, nodes: set[str]) -> None:
        """`nodes` are all that will be filed."""
        recent = Entry.objects.filter(cluster=moment.stored, at__gte=moment.at - LONGEST_ENTRY, kind__in=_FOLDS_WITHIN)
        self._open = {_likeness(each): each for each in recent.filter(open_until__gte=moment.at).order_by("at", "pk")}
        earlier = NodeChange.objects.filter(cluster=moment.stored, node__in=nodes, entry__in=self._open.values())
        self._members = set(earlier.values_list("entry_id", "node"))
        self._touched: dict[int, Entry] = {}
        self._harmful: set[int] = set()
        self._changes: list[NodeChange] = []

    def file(self, fresh: Entry, node: str, change: str, *, is_harmful: bool = False) -> Entry:
        """`fresh` is the entry that the change would have by itself, with the node's pool in `pools`."""
        (pool,) = fresh.pools
        entry = self._open.get(_likeness(fresh))
        if entry is None or self._must_stand_apart(entry, fresh, node, is_harmful=is_harmful):
            if entry:
                Entry.objects.filter(pk=entry.pk).update(open_until=entry.last_at)
            entry = self._open[_likeness(fresh)] = fresh
            entry.save()
        if entry.kind == Entry.Kind.NODES or (entry.pk, node) not in self._members:
            entry.node_count += 1
            entry.left_count += change == "left"
            entry.nodes = list(dict.fromkeys([*entry.nodes, node]))[:_NODES_NAMED]
        entry.pools = sorted({*entry.pools, pool})
        entry.last_at = max(entry.last_at, fresh.at)
        if is_harmful:
            self._harmful.add(entry.pk)
        self._members.add((entry.pk, node))
        self._touched[entry.pk] = entry
        place = {"node": node, "pool": pool, "at": fresh.at, "after": fresh.after}
        self._changes.append(NodeChange(cluster=fresh.cluster, entry=entry, change=change, **place))
        return entry

    def _must_stand_apart(self, entry: Entry, fresh: Entry, node: str, *, is_harmful: bool) -> bool:
        if entry.kind == Entry.Kind.PREEMPTION:
            return False
        if entry.kind == Entry.Kind.NODES:
            # The loss of a node that somebody needed must not drown in a day's scaling.
            return is_harmful and entry.pk not in self._harmful
        # It was undone in between.
        return (entry.pk, node) in self._members

    def save(self) -> None:
        for entry in self._touched.values():
            is_closed = entry.kind == Entry.Kind.NODES and entry.pk in self._harmful
            until = min(entry.last_at + _FOLDS_WITHIN[entry.kind], entry.at + LONGEST_ENTRY)
            entry.open_until = entry.at if is_closed else until
        counted = ("last_at", "open_until", "node_count", "left_count", "nodes", "pools")
        Entry.objects.bulk_update(self._touched.values(), counted, batch_size=100)
        NodeChange.objects.bulk_create(self._changes, BATCH)
