"""Which workloads lost or gained nodes through each taint change."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from datetime import datetime
from heapq import nsmallest

from django.db.models import F
from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.history.taint_changes import is_same_node
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Node
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.taints import CORDON, Taint, Toleration, first_match
from scheduling.engine.simulation.fit_changes import FitChange, fit_changes
from scheduling.engine.workloads.grouping import workloads
from scheduling.engine.workloads.judging import judge
from scheduling.models import Action, Consequence, StoredCluster, TaintChange
from scheduling.store import outbox
from scheduling.store.history.actions import Change

_MOST_WORKLOADS_KEPT = 100


class WorkloadFitChange(Struct):
    workload: str
    namespace: str
    before: int  # how many nodes it fitted
    after: int
    lost: NodeSet
    gained: NodeSet
    tolerations: tuple[Toleration, ...]

    @property
    def fewest(self) -> int:
        return min(self.before, self.after)

    @property
    def is_stranded_or_unblocked(self) -> bool:
        return self.fewest == 0

    def minds(self, taint: Taint) -> bool:
        return not first_match(self.tolerations, taint)


class FitChanges(Struct):
    cluster: Cluster
    workloads: list[WorkloadFitChange]


def find_fit_changes(before: Cluster, after: Cluster, changes: list[TaintChange]) -> FitChanges:
    """Compares the cluster with itself under the earlier taints, so that nothing else that changed is counted."""
    undone = _nodes_with_earlier_taints(before, after, changes)
    if not undone:
        return FitChanges(after, [])
    return FitChanges(after, by_workload(fit_changes(after.with_nodes(undone), after)))


def by_workload(of_shapes: Iterable[FitChange]) -> list[WorkloadFitChange]:
    """Of a workload's several shapes, the one that comes closest to having no node."""
    closest: dict[str, WorkloadFitChange] = {}
    for of_shape in of_shapes:
        fit = WorkloadFitChange(
            workload=of_shape.workload.key,
            namespace=of_shape.workload.namespace,
            before=of_shape.before.fits.bit_count(),
            after=of_shape.after.fits.bit_count(),
            lost=of_shape.lost,
            gained=of_shape.gained,
            tolerations=of_shape.after.incoming.shape.tolerations,
        )
        if fit.workload not in closest or fit.fewest < closest[fit.workload].fewest:
            closest[fit.workload] = fit
    return list(closest.values())


def _nodes_with_earlier_taints(before: Cluster, after: Cluster, changes: list[TaintChange]) -> list[Node]:
    undone: dict[str, Node] = {}
    for change in reversed(changes):
        node = undone.get(change.node) or after.objects.nodes.get(change.node)
        # A node that joins with a taint takes nothing from anyone.
        is_inborn = change.change == "added" and not is_same_node(before.objects.nodes.get(change.node), node)
        if node and node.uid == change.node_uid and _can_block(change) and not is_inborn:
            undone[node.name] = _undo(node, change)
    return list(undone.values())


def _can_block(change: TaintChange) -> bool:
    return any(Taint.from_text(text).blocks for text in (change.taint, change.previous))


def _undo(node: Node, change: TaintChange) -> Node:
    taint = Taint.from_text(change.taint)
    earlier = [other for other in node.taints if other != taint]
    if change.change == "changed":
        earlier.append(Taint.from_text(change.previous))
    elif change.change != "added":
        earlier.append(taint)
    taints = tuple(dict.fromkeys(earlier))
    # A controller adds the cordon's taint after the cordon, which may be in an earlier snapshot.
    if taint == CORDON:
        return replace(node, taints=taints, unschedulable=CORDON in taints)
    return replace(node, taints=taints)


def _moved_by(changes: list[TaintChange], fits: FitChanges) -> list[WorkloadFitChange]:
    """Of two taints that come together, one that a workload tolerates is not to blame."""
    came: dict[Taint, NodeSet] = defaultdict(int)
    went: dict[Taint, NodeSet] = defaultdict(int)
    for change in changes:
        node = fits.cluster.bit.get(change.node, NO_NODES)
        if change.change in ("added", "changed"):
            came[Taint.from_text(change.taint)] |= node
        else:
            went[Taint.from_text(change.taint)] |= node
        if change.previous:
            went[Taint.from_text(change.previous)] |= node
    return [fit for fit in fits.workloads if _explains(came, fit, fit.lost) or _explains(went, fit, fit.gained)]


def _explains(taints: dict[Taint, NodeSet], fit: WorkloadFitChange, moved: NodeSet) -> bool:
    return any(nodes & moved and taint.blocks and fit.minds(taint) for taint, nodes in taints.items())


def write(stored: StoredCluster, changes: list[TaintChange], fits: FitChanges) -> None:
    by_action = defaultdict(list)
    for change in changes:
        by_action[change.action].append(change)
    for action, its_changes in by_action.items():
        write_moved(stored, action, _moved_by(its_changes, fits), its_changes)


def write_moved(
    stored: StoredCluster, action: Action, moved: list[WorkloadFitChange], changes: Sequence[Change]
) -> None:
    """`changes` are those of the action's that moved them. It may have later ones by now."""
    Action.objects.filter(pk=action.pk).update(unprocessed_count=F("unprocessed_count") - len(changes))
    rows = [_row(stored, action, fit, changes[-1]) for fit in moved if fit.is_stranded_or_unblocked]
    Consequence.objects.bulk_create(rows, batch_size=500)
    _keep_hardest_hit(action, moved)
    stranded = [row for row in rows if row.kind == Consequence.Kind.STRANDED]
    if stranded or action.change == "lost":
        outbox.announce(stored, action, stranded)


def _row(stored: StoredCluster, action: Action, fit: WorkloadFitChange, change: Change) -> Consequence:
    # One action can take a workload's nodes over several snapshots, but each flap starts afresh.
    fitted_before = fit.before if action.change == Action.FLAPPING else _fitted_before(action, fit)
    return Consequence(
        cluster=stored,
        action=action,
        kind=Consequence.Kind.UNBLOCKED if fit.after else Consequence.Kind.STRANDED,
        at=change.at,
        after=change.after,
        namespace=fit.namespace,
        workload=fit.workload,
        taint=action.taint,
        fitted=fit.after or fitted_before,
    )


def _fitted_before(action: Action, fit: WorkloadFitChange) -> int:
    """How many nodes the workload fitted when the action began."""
    if fit.workload not in action.shifts:
        return fit.before
    before, _ = action.shifts[fit.workload]
    return int(before)


def _keep_hardest_hit(action: Action, moved: list[WorkloadFitChange]) -> None:
    if not moved:
        return
    counts = action.shifts | {fit.workload: [_fitted_before(action, fit), fit.after] for fit in moved}

    def share_unaffected(workload: str) -> float:
        fewest, most = sorted(counts[workload])
        return float(fewest / most) if most else 0

    hardest_hit = nsmallest(_MOST_WORKLOADS_KEPT, counts, key=share_unaffected)
    action.shifts = {workload: counts[workload] for workload in hardest_hit}
    action.shift_count = max(action.shift_count, len(counts))
    action.save(update_fields=("shifts", "shift_count"))


def recovered(cluster: Cluster, stranded: Iterable[str], in_trouble: Container[str]) -> list[str]:
    """Those that fit again or are gone, whatever the reason: what blocks them later is not what stranded them."""
    return [key for key in stranded if key not in in_trouble and _fits_or_is_gone(cluster, key)]


def _fits_or_is_gone(cluster: Cluster, key: str) -> bool:
    workload = workloads(cluster).get(key)
    return workload is None or all(judged.evaluation.fits for judged in judge(cluster, workload))


def write_recoveries(stored: StoredCluster, keys: list[str], at: datetime) -> None:
    kind = Consequence.Kind.UNBLOCKED
    rows = [
        Consequence(cluster=stored, kind=kind, at=at, namespace=WorkloadRef.parse(key).namespace, workload=key)
        for key in keys
    ]
    Consequence.objects.bulk_create(rows, batch_size=500)
