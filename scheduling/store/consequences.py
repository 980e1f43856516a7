"""Which workloads lost or gained nodes through each taint change."""

from collections import defaultdict
from heapq import nsmallest

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.changes.impact import shifts
from scheduling.engine.changes.taint_changes import is_same_node
from scheduling.engine.model.cluster import Cluster, NodeSet
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import CORDON, Taint
from scheduling.models import Action, Consequence, StoredCluster, TaintChange
from scheduling.store import outbox

_MOST_SHIFTS_KEPT = 100


class WorkloadShift(Struct):
    workload: str
    namespace: str
    before: int
    after: int
    lost: NodeSet
    gained: NodeSet


class Shifts(Struct):
    cluster: Cluster
    workloads: list[WorkloadShift]


def find_shifts(before: Cluster, after: Cluster, changes: list[TaintChange]) -> Shifts:
    """Compares the cluster with itself under the earlier taints, so that nothing else that changed is counted."""
    undone: dict[str, Node] = {}
    for change in reversed(changes):
        node = undone.get(change.node) or after.objects.nodes.get(change.node)
        # A node that joins with a taint takes nothing from anyone.
        is_inborn = change.change == "added" and not is_same_node(before.objects.nodes.get(change.node), node)
        if node and node.uid == change.node_uid and _can_block(change) and not is_inborn:
            undone[node.name] = _undo(node, change)
    found: dict[str, WorkloadShift] = {}
    for shift in shifts(after.with_nodes(undone.values()), after) if undone else ():
        key, counts = shift.workload.key, (shift.before.fits.bit_count(), shift.after.fits.bit_count())
        if key not in found or min(counts) < min(found[key].before, found[key].after):
            found[key] = WorkloadShift(key, shift.workload.namespace, *counts, shift.lost, shift.gained)
    return Shifts(after, list(found.values()))


def _can_block(change: TaintChange) -> bool:
    return any(Taint.from_text(text).blocks for text in (change.taint, change.previous))


def _undo(node: Node, change: TaintChange) -> Node:
    taint = Taint.from_text(change.taint)
    restored = {"added": [], "changed": [Taint.from_text(change.previous)]}.get(change.change, [taint])
    taints = tuple(dict.fromkeys((*(each for each in node.taints if each != taint), *restored)))
    # A controller adds the cordon's taint after the cordon, which may be in an earlier snapshot.
    return replace(node, taints=taints, unschedulable=CORDON in taints if taint == CORDON else node.unschedulable)


def write(stored: StoredCluster, changes: list[TaintChange], found: Shifts) -> None:
    # The nodes that each action could have closed to a workload, and opened to one.
    closing: dict[Action, NodeSet] = defaultdict(int)
    opening: dict[Action, NodeSet] = defaultdict(int)
    for change in changes:
        bit = found.cluster.bit.get(change.node, 0) if _can_block(change) else 0
        closing[change.action] |= bit if change.change in ("added", "changed") else 0
        opening[change.action] |= bit if change.change != "added" else 0
    for action in closing:
        own = [each for each in found.workloads if each.lost & closing[action] or each.gained & opening[action]]
        rows = [
            Consequence(
                cluster=stored,
                action=action,
                kind=Consequence.Kind.UNBLOCKED if each.after else Consequence.Kind.STRANDED,
                at=action.last_at,
                namespace=each.namespace,
                workload=each.workload,
                taint=action.taint,
                fitted=each.after or action.shifts.get(each.workload, [each.before])[0],
            )
            for each in own
            if not (each.before and each.after)
        ]
        Consequence.objects.bulk_create(rows, 500)
        _keep_hardest_hit(action, own)
        if action.change == "lost" or any(row.kind == Consequence.Kind.STRANDED for row in rows):
            outbox.announce(stored, action)


def _keep_hardest_hit(action: Action, own: list[WorkloadShift]) -> None:
    if not own:
        return
    merged = action.shifts | {e.workload: [action.shifts.get(e.workload, [e.before])[0], e.after] for e in own}
    action.shift_count = max(action.shift_count, len(merged))
    action.shifts = dict(
        nsmallest(_MOST_SHIFTS_KEPT, merged.items(), key=lambda item: min(item[1]) / (max(item[1]) or 1))
    )
    action.save(update_fields=("shifts", "shift_count"))
