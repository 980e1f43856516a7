"""The matrix: pods down, nodes across, each cell read off the one evaluation."""

from collections import Counter
from hashlib import blake2b
from typing import Literal, NamedTuple

from msgspec import Struct

from scheduling.engine.diagnosis.cases import all_cases
from scheduling.engine.diagnosis.document import Revision
from scheduling.engine.diagnosis.pod_status import pod_state
from scheduling.engine.diagnosis.revisions import revision_of
from scheduling.engine.indexes.growable import empty_pools
from scheduling.engine.indexes.pools import NodeGroup, node_groups
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_one_node
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.taints import eviction_seconds, first_match
from scheduling.engine.plugins.evaluation import Evaluation, evaluate, evaluate_taints
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.simulation.autoscaling.prospects import (
    Prospect,
    first_to_grow,
    heeding_refusal,
    may_get_a_node,
    prospect_in,
)
from scheduling.engine.simulation.autoscaling.templates import only_templates
from scheduling.engine.simulation.autoscaling.wishes import Wishes
from scheduling.engine.wording import count
from scheduling.engine.workloads.grouping import workloads
from scheduling.engine.workloads.incoming import incoming_for_pod
from scheduling.engine.workloads.judging import Judged, judge

CellState = Literal["fit", "runs", "stranded", "avoided", "timed", "repelled", "refused", "unknown", "some", "grows"]
_MOST_ROWS_OF_A_WORKLOAD = 4


class Column(Struct, frozen=True):
    group: NodeGroup
    group_id: str
    nodes: NodeSet  # none where the column is a growable pool's next node
    node: str = ""  # set where the column is one node

    @property
    def id(self) -> str:
        return self.node or f"~{self.group_id}"


class Row(Struct, frozen=True):
    id: str
    kind: str
    namespace: str
    name: str
    detail: str
    evaluation: Evaluation
    running_on: NodeSet
    repelled: NodeSet  # by a taint
    is_unchecked: bool
    revision: Revision | None
    taints_only: bool
    gets_a_new_node: bool  # no node fits, and a pool would add one

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.name}"


class Cell(Struct, frozen=True):
    state: CellState
    fits: int = 0
    total: int = 0
    seconds: int = 0
    runs_here: bool = False


@derived("nodes", "node_pools")
def group_columns(cluster: Cluster) -> list[Column]:
    return [Column(group, _group_id(group), group.nodes) for group in node_groups(cluster)]


def empty_pool_columns(cluster: Cluster) -> list[Column]:
    groups = [NodeGroup(pool.name, pool.taints, cordoned=False, nodes=NO_NODES) for pool in empty_pools(cluster)]
    return [Column(group, _group_id(group), NO_NODES) for group in groups]


def _group_id(group: NodeGroup) -> str:
    """It comes from what the group is, so a link to it still works in a later snapshot."""
    identity = (group.pool, [str(taint) for taint in group.taints], group.cordoned)
    return blake2b(repr(identity).encode(), digest_size=4).hexdigest()


def most_used_first(columns: list[Column], rows: list[Row]) -> list[Column]:
    """Each row has one vote, shared among the columns where it runs or fits, or else that it was meant for."""
    votes = [0.0] * len(columns)
    for home, times in Counter(map(_home, rows)).items():
        chosen = [position for position, column in enumerate(columns) if column.nodes & home]
        for position in chosen:
            votes[position] += times / len(chosen)
    order = sorted(range(len(columns)), key=lambda position: votes[position], reverse=True)
    return [columns[position] for position in order]


def _home(row: Row) -> NodeSet:
    if usable := row.running_on | row.evaluation.fits:
        return usable
    selected = nodes_selected_by(row.evaluation.cluster, row.evaluation.incoming)
    return (selected & ~row.repelled) or selected


def node_columns(cluster: Cluster, column: Column) -> list[Column]:
    """Shorter names first, so that node-2 comes before node-10."""
    names = sorted(cluster.names_in(column.nodes), key=len)
    return [Column(column.group, column.group_id, cluster.bit[name], name) for name in names]


def find_column(cluster: Cluster, column_id: str) -> Column | None:
    for column in (*group_columns(cluster), *empty_pool_columns(cluster)):
        if column.id == column_id:
            return column
        if column.nodes & cluster.bit.get(column_id, NO_NODES):
            return Column(column.group, column.group_id, cluster.bit[column_id], column_id)
    return None


def _row(row_id: str, kind: str, name: str, detail: str, judged: Judged, *, taints_only: bool) -> Row:
    cluster, incoming = judged.evaluation.cluster, judged.evaluation.incoming
    evaluation = evaluate_taints(cluster, incoming) if taints_only else judged.evaluation
    return Row(
        id=row_id,
        kind=kind,
        namespace=incoming.pod.namespace,
        name=name,
        detail=detail,
        evaluation=evaluation,
        running_on=cluster.node_set({pod.node for pod in judged.pods}),
        repelled=TaintToleration.filter(cluster, incoming).rejected,
        is_unchecked=bool(evaluation.unchecked),
        revision=revision_of(cluster, incoming.pod),
        taints_only=taints_only,
        gets_a_new_node=not evaluation.fits and first_to_grow(cluster, incoming) is not None,
    )


def pod_row(cluster: Cluster, pod: Pod, *, taints_only: bool) -> Row:
    state = pod_state(cluster, pod)
    detail = {"unscheduled": "Pending", "running": ""}.get(state, state)
    judged = Judged(evaluate(cluster, incoming_for_pod(cluster, pod)), [pod])
    row_id = WorkloadRef("Pod", pod.namespace, pod.name).key
    return _row(row_id, "Pod", pod.name, detail, judged, taints_only=taints_only)


@derived(*Objects.__struct_fields__)
def workload_rows(cluster: Cluster, key: str, *, taints_only: bool) -> list[Row]:
    """One for each way in which its pods differ, as during a rollout."""
    workload = workloads(cluster)[key]
    if workload.kind == "Pod":
        return [pod_row(cluster, cluster.objects.pods[workload.subject], taints_only=taints_only)]
    rows = []
    cases = all_cases(judge(cluster, workload))
    for position, case in enumerate(cases[:_MOST_ROWS_OF_A_WORKLOAD]):
        pod = case.evaluation.incoming.pod
        is_pending = bool(pod.shape) and not pod.node
        detail = f"{len(case.pods):,} Pending" if is_pending else count(len(case.pods), "pod")
        row_id = f"{key}~{position}" if position else key
        rows.append(_row(row_id, workload.kind, workload.name, detail, case, taints_only=taints_only))
    return rows


def find_row(cluster: Cluster, row_id: str, *, taints_only: bool) -> Row | None:
    """Where a workload has fewer rows than when the id was made, its first."""
    key, _, _ = row_id.partition("~")
    named = WorkloadRef.parse(key)
    if named.is_pod:
        pod = cluster.objects.pods.get(named.subject)
        return pod_row(cluster, pod, taints_only=taints_only) if pod else None
    if key not in workloads(cluster):
        return None
    rows = workload_rows(cluster, key, taints_only=taints_only)
    for row in rows:
        if row.id == row_id:
            return row
    return rows[0] if rows else None


class OnNewNode(NamedTuple):
    cell: Cell
    prospect: Prospect | None = None  # where the taints alone do not decide


def on_new_node(row: Row, group: NodeGroup) -> OnNewNode:
    cluster, incoming = row.evaluation.cluster, row.evaluation.incoming
    is_repelled = any(taint.blocks and not first_match(incoming.shape.tolerations, taint) for taint in group.taints)
    if is_repelled:
        return OnNewNode(Cell("repelled"))
    if row.taints_only:
        return OnNewNode(Cell("grows"))
    if not may_get_a_node(cluster, incoming):
        # No node is added for a DaemonSet, but it has a pod on one that is.
        follows = not incoming.node_name and nodes_selected_by(only_templates(cluster, group.pool, Wishes()), incoming)
        return OnNewNode(Cell("grows" if follows else "refused"))
    prospect = heeding_refusal(cluster, prospect_in(cluster, incoming, group.pool), incoming)
    if prospect.is_unsure:
        return OnNewNode(Cell("unknown"), prospect)
    return OnNewNode(Cell("grows" if prospect.grows else "refused"), prospect)


def cell(row: Row, column: Column) -> Cell:
    nodes = column.nodes
    if not nodes:
        return on_new_node(row, column.group).cell
    fits = row.evaluation.fits & nodes
    runs_here = bool(row.running_on & nodes)
    if runs_here and not (row.evaluation.fits or row.gets_a_new_node):
        return Cell("stranded", runs_here=True)
    if runs_here and is_one_node(nodes) and not row.repelled & nodes:
        return Cell("runs", fits=fits.bit_count(), total=1, runs_here=True)
    if not fits and row.evaluation.unjudged & nodes:
        return Cell("unknown", total=nodes.bit_count(), runs_here=runs_here)
    if not fits:
        return Cell("repelled" if row.repelled & nodes else "refused", runs_here=runs_here)
    fitting, total = fits.bit_count(), nodes.bit_count()
    if row.is_unchecked:
        return Cell("unknown", fitting, total, runs_here=runs_here)
    if fitting < total:
        return Cell("some", fitting, total, runs_here=runs_here)
    if taints := column.group.taints:
        tolerations = row.evaluation.incoming.shape.tolerations
        seconds = eviction_seconds(tolerations, taints)
        if seconds is not None:
            return Cell("timed", fitting, total, seconds, runs_here=runs_here)
        if any(not taint.blocks and not first_match(tolerations, taint) for taint in taints):
            return Cell("avoided", fitting, total, runs_here=runs_here)
    return Cell("fit", fitting, total, runs_here=runs_here)
