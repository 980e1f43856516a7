"""The explanation of one cell."""

from typing import Any

from msgspec.structs import replace

from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.matrix_cells import reading
from dashboard.views.matrix_layout import Layout
from scheduling.engine.diagnosis.cause import find_cause
from scheduling.engine.diagnosis.document import Cause, with_pod_names
from scheduling.engine.diagnosis.node_groups import fitting_nodes, rejected_nodes
from scheduling.engine.diagnosis.pool_outlook import describe_prospect
from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.matrix.cells import cell, on_new_node
from scheduling.engine.matrix.columns import Column, find_column
from scheduling.engine.matrix.marks import Marker
from scheduling.engine.matrix.rows import Row, find_row
from scheduling.engine.model.taints import first_match
from scheduling.engine.wording import sentence

_MOST_GROUPS = 6


def panel(scoped: ScopedCluster, layout: Layout, row_id: str, column_id: str) -> dict[str, Any]:
    if not (row_id and column_id):
        return {}
    row = find_row(scoped.cluster, row_id, taints_only=layout.taints_only) if scoped.scope.sees_key(row_id) else None
    column = find_column(scoped.cluster, column_id)
    if not (row and column):
        return {"is_gone": True}
    if filtered_nodes := column.nodes & layout.nodes:
        column = replace(column, nodes=filtered_nodes)
    marker = Marker(row)
    causes = [row.held.cause] if row.held else []
    if column.nodes and marker.is_blamed(column) and (cause := _cause(row)):
        causes.append(cause)
    return {
        "picked": row,
        "picked_url": scoped.url_of(row.kind, row.subject),
        "column": column,
        "reading": reading(cell(row, column), marker.of_cell(column)),
        "causes": [with_pod_names(cause, scoped.scope.sees) for cause in causes],
        **(_on_nodes(scoped, row, column) if column.nodes else _on_new_node(scoped, row, column)),
    }


def _cause(row: Row) -> Cause | None:
    """None for a taint, of which the evidence below says it all."""
    cause = None if row.by_every_rule.fits else find_cause(row.by_every_rule)
    return None if cause and cause.taint else cause


def _on_nodes(scoped: ScopedCluster, row: Row, column: Column) -> dict[str, Any]:
    evaluation = row.evaluation
    groups = rejected_nodes(evaluation, column.nodes)
    for group in groups[:_MOST_GROUPS]:
        group.reasons = [with_pod_names(reason, scoped.scope.sees) for reason in group.reasons]
    taints = scoped.cluster.first_in(column.nodes).taints
    matches = [(taint, first_match(evaluation.incoming.shape.tolerations, taint)) for taint in taints]
    catalogue = {str(taint): catalogue_entry(scoped.cluster, taint) for taint in taints}
    return {
        "column_size": column.nodes.bit_count(),
        "rejections": groups[:_MOST_GROUPS],
        "other_nodes": sum(len(group.nodes) for group in groups[_MOST_GROUPS:]),
        "fitting": fitting_nodes(evaluation, column.nodes),
        "tolerated": [(taint, toleration) for taint, toleration in matches if toleration],
        "known_taints": {text: entry for text, entry in catalogue.items() if entry.key},
        "unchecked": evaluation.unchecked,
    }


def _on_new_node(scoped: ScopedCluster, row: Row, column: Column) -> dict[str, Any]:
    prospect = on_new_node(row, column.group).prospect
    tolerations = row.evaluation.incoming.shape.tolerations
    matches = [(taint, first_match(tolerations, taint)) for taint in column.group.taints]
    return {
        "prospect": sentence(describe_prospect(prospect)) if prospect else "",
        "untolerated": [
            (taint, near_miss(scoped.cluster, tolerations, taint))
            for taint, toleration in matches
            if taint.blocks and not toleration
        ],
        "tolerated": [(taint, toleration) for taint, toleration in matches if toleration],
    }
