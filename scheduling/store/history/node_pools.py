"""Changes to the taints that a NodePool gives its new nodes. Each is a change with a pool and no node."""

from collections.abc import Iterator
from datetime import datetime

from scheduling.engine.history.taint_changes import TaintDifference, paired
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node, NodePool
from scheduling.models import Action, StoredCluster, TaintChange
from scheduling.store.snapshots.step import Step


def write_changes(stored: StoredCluster, before: Cluster, steps: list[Step]) -> None:
    """`stored` is as it was before these steps. A NodePool that comes or goes has not changed."""
    pools = dict(before.objects.node_pools)
    was_listed = any(step.lists_nodes for step in steps)
    for step in steps:
        last_seen = step.last_seen or stored.seen_at
        after = min(last_seen, step.at) if was_listed and last_seen else None
        for name in step.delta.gone.get("node_pools", ()):
            pools.pop(name, None)
        for name, pool in sorted(step.delta.put.node_pools.items()):
            for difference in _differences(pools.get(name), pool):
                _write(stored, name, difference, step.at, after)
            pools[name] = pool


def _differences(old: NodePool | None, new: NodePool) -> Iterator[TaintDifference]:
    if old and not (old.flaw or new.flaw):
        removed = [taint for taint in old.taints if taint not in new.taints]
        added = [taint for taint in new.taints if taint not in old.taints]
        yield from paired(Node(""), removed, added)


def _write(stored: StoredCluster, pool: str, difference: TaintDifference, at: datetime, after: datetime | None) -> None:
    taint = difference.taint
    change = {
        "cluster": stored,
        "change": difference.kind,
        "taint": str(taint),
        "previous": str(difference.previous or ""),
        "at": at,
        "after": after,
    }
    action = Action.objects.create(
        key=taint.key, effect=taint.effect, last_at=at, change_count=1, pools=[pool], **change
    )
    TaintChange.objects.create(action=action, node="", pool=pool, **change)
