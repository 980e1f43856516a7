"""Changes to the taints that a NodePool gives its new nodes. Each is a change with a pool and no node."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from scheduling.engine.history.pool_turns import PoolTurn, pool_turns
from scheduling.engine.history.taint_changes import TaintDifference, paired
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node, NodePool
from scheduling.engine.model.taints import Taint, first_match
from scheduling.models import Action, Consequence, StoredCluster, TaintChange
from scheduling.store import outbox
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


def find_turns(before: Cluster, after: Cluster) -> list[PoolTurn]:
    earlier = before.objects.node_pools
    undone = {
        name: replace(pool, taints=earlier[name].taints)
        for name, pool in after.objects.node_pools.items()
        if any(_differences(earlier.get(name), pool))
    }
    return list(pool_turns(after, undone)) if undone else []


def write_turns(stored: StoredCluster, turns: list[PoolTurn], times: tuple[datetime, datetime]) -> None:
    """Each goes to the last change between those times that explains it."""
    if not turns:
        return
    changes = TaintChange.objects.filter(cluster=stored, node="", at__range=times).select_related("action")
    for change in changes.order_by("-pk"):
        rows = [_consequence(stored, change, turn) for turn in turns if _explains(change, turn)]
        turns = [turn for turn in turns if not _explains(change, turn)]
        Consequence.objects.bulk_create(rows, batch_size=500)
        if stranded := [row for row in rows if row.kind == Consequence.Kind.STRANDED]:
            outbox.announce(stored, change.action, stranded)


def _explains(change: TaintChange, turn: PoolTurn) -> bool:
    came, went = ("", change.taint) if change.change == "removed" else (change.taint, change.previous)
    text = came if turn.is_stranded else went
    if not text or change.pool != turn.pool:
        return False
    taint = Taint.from_text(text)
    return taint.blocks and not first_match(turn.tolerations, taint)


def _consequence(stored: StoredCluster, change: TaintChange, turn: PoolTurn) -> Consequence:
    return Consequence(
        cluster=stored,
        action=change.action,
        kind=Consequence.Kind.STRANDED if turn.is_stranded else Consequence.Kind.UNBLOCKED,
        at=change.at,
        after=change.after,
        namespace=turn.workload.namespace,
        workload=turn.workload.key,
        taint=change.taint,
    )
