"""The matrix: pods down, nodes across, each cell read off the one evaluation."""

from collections import Counter
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

from scheduling.engine.diagnosis.cases import distinct_cases
from scheduling.engine.diagnosis.pod_status import pod_state
from scheduling.engine.indexes.pools import NodeGroup, node_groups
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.taints import eviction_seconds, first_match
from scheduling.engine.plugins.evaluation import Evaluation, evaluate, evaluate_taints
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.wording import count
from scheduling.engine.workloads.grouping import workloads
from scheduling.engine.workloads.incoming import incoming_for_pod
from scheduling.engine.workloads.judging import judge

CellState = Literal["fit", "runs", "stranded", "avoided", "timed", "repelled", "refused", "unknown", "some"]


class Column(Struct, frozen=True):
    group: NodeGroup
    group_id: str
    nodes: NodeSet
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
    """A group's id comes from what it is, so a link to it still works in a later snapshot."""

    def identify(group: NodeGroup) -> str:
        return blake2b(
            repr((group.pool, list(map(str, group.taints)), group.cordoned)).encode(), digest_size=4
        ).hexdigest()

    return [Column(group, identify(group), group.nodes) for group in node_groups(cluster)]


def most_used_first(columns: list[Column], rows: list[Row]) -> list[Column]:
    """Each row has one vote, shared among the columns where it runs or fits, or else that it was meant for."""
    votes = [0.0] * len(columns)
    for home, times in Counter(map(_home, rows)).items():
        chosen = [position for position, column in enumerate(columns) if column.nodes & home]
        for position in chosen:
            votes[position] += times / len(chosen)
    return [columns[position] for position in sorted(range(len(columns)), key=lambda position: -votes[position])]


def _home(row: Row) -> NodeSet:
    selected = nodes_selected_by(row.evaluation.cluster, row.evaluation.incoming)
    return row.running_on | row.evaluation.fits or selected & ~row.repelled or selected


def node_columns(cluster: Cluster, column: Column) -> list[Column]:
    """Shorter names first, so that node-2 comes before node-10."""
    names = sorted(cluster.names_in(column.nodes), key=len)
    return [Column(column.group, column.group_id, cluster.bit[name], name) for name in names]


def find_column(cluster: Cluster, column_id: str) -> Column | None:
    for column in group_columns(cluster):
        if column.id == column_id:
            return column
        if column.nodes & cluster.bit.get(column_id, 0):
            return Column(column.group, column.group_id, cluster.bit[column_id], column_id)
    return None


def _row(
    row_id: str, kind: str, name: str, detail: str, evaluation: Evaluation, pods: list[Pod], taints_only: bool
) -> Row:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    if taints_only:
        evaluation = evaluate_taints(cluster, incoming)
    running_on = cluster.node_set({pod.node for pod in pods})
    repelled = TaintToleration.filter(cluster, incoming).rejected
    namespace = incoming.pod.namespace
    return Row(row_id, kind, namespace, name, detail, evaluation, running_on, repelled, bool(evaluation.unchecked))


def pod_row(cluster: Cluster, pod: Pod, taints_only: bool) -> Row:
    state = pod_state(cluster, pod)
    detail = {"unscheduled": "Pending", "running": ""}.get(state, state)
    return _row(
        f"Pod/{pod.key}", "Pod", pod.name, detail, evaluate(cluster, incoming_for_pod(cluster, pod)), [pod], taints_only
    )


@derived(*Objects.__struct_fields__)
def workload_rows(cluster: Cluster, key: str, taints_only: bool) -> list[Row]:
    """One for each way in which its pods differ, as during a rollout."""
    workload = workloads(cluster)[key]
    if workload.kind == "Pod":
        return [pod_row(cluster, cluster.objects.pods[workload.subject], taints_only)]
    rows = []
    for position, case in enumerate(distinct_cases(judge(cluster, workload))[:4]):
        judged = case.evaluation.incoming.pod
        detail = f"{len(case.pods):,} Pending" if judged.shape and not judged.node else count(len(case.pods), "pod")
        row_id = f"{key}~{position}" if position else key
        rows.append(_row(row_id, workload.kind, workload.name, detail, case.evaluation, case.pods, taints_only))
    return rows


def find_row(cluster: Cluster, row_id: str, taints_only: bool) -> Row | None:
    key = row_id.partition("~")[0]
    if key.startswith("Pod/"):
        pod = cluster.objects.pods.get(key.removeprefix("Pod/"))
        return pod_row(cluster, pod, taints_only) if pod else None
    rows = workload_rows(cluster, key, taints_only) if key in workloads(cluster) else []
    return next((row for row in rows if row.id == row_id), rows[0] if rows else None)


def cell(row: Row, column: Column) -> Cell:
    nodes = column.nodes
    fits, runs_here = row.evaluation.fits & nodes, bool(row.running_on & nodes)
    if runs_here and not row.evaluation.fits:
        return Cell("stranded", runs_here=True)
    if runs_here and not nodes & (nodes - 1) and not row.repelled & nodes:
        return Cell("runs", fits.bit_count(), 1, runs_here=True)
    if not fits and row.evaluation.unjudged & nodes:
        return Cell("unknown", 0, nodes.bit_count(), runs_here=runs_here)
    if not fits:
        return Cell("repelled" if row.repelled & nodes else "refused", runs_here=runs_here)
    counts = fits.bit_count(), nodes.bit_count()
    if row.is_unchecked:
        return Cell("unknown", *counts, runs_here=runs_here)
    if fits != nodes:
        return Cell("some", *counts, runs_here=runs_here)
    if taints := column.group.taints:
        tolerations = row.evaluation.incoming.shape.tolerations
        if (seconds := eviction_seconds(tolerations, taints)) is not None:
            return Cell("timed", *counts, seconds, runs_here)
        if any(not (taint.blocks or first_match(tolerations, taint)) for taint in taints):
            return Cell("avoided", *counts, runs_here=runs_here)
    return Cell("fit", *counts, runs_here=runs_here)
