"""Which workloads lost or gained nodes through each taint change."""

from collections import defaultdict
from collections.abc import Container, Iterable
from datetime import datetime
from heapq import nsmallest

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.history.taint_changes import is_same_node
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.taints import CORDON, Taint, Toleration, first_match
from scheduling.engine.simulation.fit_changes import fit_changes
from scheduling.engine.workloads.grouping import workloads
from scheduling.engine.workloads.judging import judge
from scheduling.models import Action, Consequence, StoredCluster, TaintChange
from scheduling.store import outbox

_MOST_SHIFTS_KEPT = 100


class WorkloadFitChange(Struct):
    workload: str
    namespace: str
    before: int
    after: int
    lost: NodeSet
    gained: NodeSet
    tolerations: tuple[Toleration, ...]

    def minds(self, taint: Taint) -> bool:
        return not first_match(self.tolerations, taint)


class FitChanges(Struct):
    cluster: Cluster
    workloads: list[WorkloadFitChange]


def find_fit_changes(before: Cluster, after: Cluster, changes: list[TaintChange]) -> FitChanges:
    """Compares the cluster with itself under the earlier taints, so that nothing else that changed is counted."""
    undone: dict[str, Node] = {}
    for change in reversed(changes):
        node = undone.get(change.node) or after.objects.nodes.get(change.node)
        # A node that joins with a taint takes nothing from anyone.
        is_inborn = change.change == "added" and not is_same_node(before.objects.nodes.get(change.node), node)
        if node and node.uid == change.node_uid and _can_block(change) and not is_inborn:
            undone[node.name] = _undo(node, change)
    found: dict[str, WorkloadFitChange] = {}
    for shift in fit_changes(after.with_nodes(undone.values()), after) if undone else ():
        key, counts = shift.workload.key, (shift.before.fits.bit_count(), shift.after.fits.bit_count())
        if key not in found or min(counts) < min(found[key].before, found[key].after):
            tolerations = shift.after.incoming.shape.tolerations
            found[key] = WorkloadFitChange(
                key, shift.workload.namespace, *counts, shift.lost, shift.gained, tolerations
            )
    return FitChanges(after, list(found.values()))


def _can_block(change: TaintChange) -> bool:
    return any(Taint.from_text(text).blocks for text in (change.taint, change.previous))


def _undo(node: Node, change: TaintChange) -> Node:
    taint = Taint.from_text(change.taint)
    restored = {"added": [], "changed": [Taint.from_text(change.previous)]}.get(change.change, [taint])
    taints = tuple(dict.fromkeys((*(each for each in node.taints if each != taint), *restored)))
    # A controller adds the cordon's taint after the cordon, which may be in an earlier snapshot.
    return replace(node, taints=taints, unschedulable=CORDON in taints if taint == CORDON else node.unschedulable)


def _moved_by(changes: list[TaintChange], found: FitChanges) -> list[WorkloadFitChange]:
    """Of two taints that come together, one that a workload tolerates is not to blame."""
    came: dict[Taint, NodeSet] = defaultdict(int)
    went: dict[Taint, NodeSet] = defaultdict(int)
    for change in changes:
        bit, has_come = found.cluster.bit.get(change.node, 0), change.change in ("added", "changed")
        (came if has_come else went)[Taint.from_text(change.taint)] |= bit
        if change.previous:
            went[Taint.from_text(change.previous)] |= bit
    closing, opening = ([(t, nodes) for t, nodes in taints.items() if t.blocks] for taints in (came, went))
    return [
        each
        for each in found.workloads
        if any(each.lost & nodes and each.minds(taint) for taint, nodes in closing)
        or any(each.gained & nodes and each.minds(taint) for taint, nodes in opening)
    ]


def write(stored: StoredCluster, changes: list[TaintChange], found: FitChanges) -> None:
    by_action = defaultdict(list)
    for change in changes:
        by_action[change.action].append(change)
    for action, its_changes in by_action.items():
        own = _moved_by(its_changes, found)
        # One action can take a workload's nodes over several snapshots, but each flap starts afresh.
        earlier = {} if action.change == Action.FLAPPING else action.shifts
        rows = [
            Consequence(
                cluster=stored,
                action=action,
                kind=Consequence.Kind.UNBLOCKED if each.after else Consequence.Kind.STRANDED,
                at=action.last_at,
                after=its_changes[-1].after,
                namespace=each.namespace,
                workload=each.workload,
                taint=action.taint,
                fitted=each.after or earlier.get(each.workload, [each.before])[0],
            )
            for each in own
            if not (each.before and each.after)
        ]
        Consequence.objects.bulk_create(rows, 500)
        _keep_hardest_hit(action, own)
        stranded = [row for row in rows if row.kind == Consequence.Kind.STRANDED]
        if stranded or action.change == "lost":
            outbox.announce(stored, action, stranded)


def _keep_hardest_hit(action: Action, own: list[WorkloadFitChange]) -> None:
    if not own:
        return
    merged = action.shifts | {e.workload: [action.shifts.get(e.workload, [e.before])[0], e.after] for e in own}
    action.shift_count = max(action.shift_count, len(merged))
    action.shifts = dict(
        nsmallest(_MOST_SHIFTS_KEPT, merged.items(), key=lambda item: min(item[1]) / (max(item[1]) or 1))
    )
    action.save(update_fields=("shifts", "shift_count"))


def recovered(cluster: Cluster, stranded: Iterable[str], in_trouble: Container[str]) -> list[str]:
    """Those that fit again or are gone, whatever the reason: what blocks them later is not what stranded them."""
    known = workloads(cluster)
    return [
        key
        for key in stranded
        if key not in in_trouble
        and (key not in known or all(each.evaluation.fits for each in judge(cluster, known[key])))
    ]


def write_recoveries(stored: StoredCluster, keys: list[str], at: datetime) -> None:
    kind = Consequence.Kind.UNBLOCKED
    rows = [
        Consequence(cluster=stored, kind=kind, at=at, namespace=WorkloadRef.parse(key).namespace, workload=key)
        for key in keys
    ]
    Consequence.objects.bulk_create(rows, 500)
