from collections.abc import Iterator
from itertools import groupby
from typing import Any
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils.safestring import SafeString
from msgspec import Struct
from msgspec.structs import replace

from dashboard.services.exports import csv_download
from dashboard.services.freshness import stamp
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.common import wants
from dashboard.views.forms import MatrixForm
from dashboard.views.matrix_cells import LEGEND, CellWriter, reading
from dashboard.views.matrix_layout import SMALL_NODES, SMALL_PODS, Layout, Line
from scheduling.engine import matrix as engine
from scheduling.engine.diagnosis.document import with_pod_names
from scheduling.engine.diagnosis.node_groups import fitting_nodes, rejected_nodes
from scheduling.engine.diagnosis.pool_outlook import describe_prospect
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.indexes.pools import NodeGroup
from scheduling.engine.model.taints import first_match
from scheduling.engine.wording import sentence

_ROWS_IN_A_PAGE = 40
# A small cluster fits on one page, with rows to spare for the workloads that have no pod.
_ROWS_OF_A_SMALL_CLUSTER = SMALL_PODS + 20
_MOST_LEVEL_HEADINGS = 8
_MOST_GROUPS_IN_PANEL = 6
_MOST_CSV_CELLS = 2_000_000


class GroupHeading(Struct):
    id: str
    group: NodeGroup
    columns: list[engine.Column]
    is_open: bool
    toggle: str  # the address that folds or unfolds it, where it can be
    size: int


class DrawnLine(Struct):
    line: Line
    row: engine.Row
    url: str
    toggle: str
    fits: str
    cells: SafeString


@cluster_page
def matrix(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    query = MatrixForm.read(request.GET)
    layout = Layout(scoped, query)
    if wants(request, "panel"):
        return render_page(request, scoped, "matrix/panel.html", _panel(scoped, layout, query["row"], query["col"]))
    context = _grid(request, scoped, layout, query)
    if wants(request, "grid"):
        return render_page(request, scoped, "matrix/grid.html", context)
    context |= _panel(scoped, layout, query["row"], query["col"])
    context |= {
        "legend": LEGEND,
        "namespaces": sorted(scoped.sizes),
        "can_fold": scoped.pod_count <= SMALL_PODS or scoped.node_count <= SMALL_NODES,
    }
    return render_page(request, scoped, "matrix/page.html", context)


def _toggled(request: HttpRequest, name: str, values: list[str], value: str) -> str:
    """This page's address, with the value added to a parameter's list or taken out of it."""
    address = request.GET.copy()
    if value in values:
        address.setlist(name, [other for other in values if other != value])
    else:
        address.setlist(name, [*values, value])
    return f"?{address.urlencode(safe='/:')}"


def _grid(request: HttpRequest, scoped: ScopedCluster, layout: Layout, query: dict[str, Any]) -> dict[str, Any]:
    page_size = _ROWS_OF_A_SMALL_CLUSTER if scoped.pod_count <= SMALL_PODS else _ROWS_IN_A_PAGE
    entries = Paginator(layout.entries(), page_size).get_page(query["page"])
    lines = list(layout.lines(list(entries)))
    columns = Paginator(layout.columns(lines), SMALL_NODES).get_page(query["columns"])
    kept_in_links = {name: value for name, value in (("at", stamp(scoped.at)), ("lens", query["lens"])) if value}
    writer = CellWriter(list(columns), urlencode(kept_in_links, safe=":"))
    groups = groupby(columns, lambda column: column.group_id)
    return {
        "layout": layout,
        "entries": entries,
        "columns": columns,
        "heads": [_heading(request, layout, list(members)) for _, members in groups],
        "lines": [_drawn(request, scoped, layout, writer, line) for line in lines],
        "upright": len(columns) > _MOST_LEVEL_HEADINGS,
    }


def _heading(request: HttpRequest, layout: Layout, columns: list[engine.Column]) -> GroupHeading:
    first = columns[0]
    return GroupHeading(
        id=first.group_id,
        group=first.group,
        columns=columns,
        is_open=bool(first.node),
        toggle="" if layout.shows_nodes else _toggled(request, "unfold", layout.unfolded, first.group_id),
        size=first.nodes.bit_count(),
    )


def _drawn(request: HttpRequest, scoped: ScopedCluster, layout: Layout, writer: CellWriter, line: Line) -> DrawnLine:
    fitting = line.row.evaluation.fits & layout.nodes
    return DrawnLine(
        line=line,
        row=line.row,
        url=scoped.url_of(line.row.kind, line.row.subject),
        toggle=_toggled(request, "open", layout.opened, line.workload) if line.workload else "",
        fits=f"{fitting.bit_count():,}",
        cells=writer.cells(line.row),
    )


def _panel(scoped: ScopedCluster, layout: Layout, row_id: str, column_id: str) -> dict[str, Any]:
    if not (row_id and column_id):
        return {}
    row = (
        engine.find_row(scoped.cluster, row_id, taints_only=layout.taints_only)
        if scoped.scope.sees_key(row_id)
        else None
    )
    column = engine.find_column(scoped.cluster, column_id)
    if not (row and column):
        return {"is_gone": True}
    if not column.nodes:
        return _panel_of_new_node(scoped, row, column)
    if filtered_nodes := column.nodes & layout.nodes:
        column = replace(column, nodes=filtered_nodes)
    evaluation = row.evaluation
    cell = engine.cell(row, column)
    groups = rejected_nodes(evaluation, column.nodes)
    for group in groups[:_MOST_GROUPS_IN_PANEL]:
        group.reasons = [with_pod_names(reason, scoped.scope.sees) for reason in group.reasons]
    taints = scoped.cluster.first_in(column.nodes).taints
    matches = [(taint, first_match(evaluation.incoming.shape.tolerations, taint)) for taint in taints]
    catalogue = {str(taint): catalogue_entry(scoped.cluster, taint) for taint in taints}
    return {
        "picked": row,
        "column": column,
        "column_size": column.nodes.bit_count(),
        "cell": cell,
        "reading": reading(cell),
        "picked_url": scoped.url_of(row.kind, row.subject),
        "rejections": groups[:_MOST_GROUPS_IN_PANEL],
        "other_nodes": sum(len(group.nodes) for group in groups[_MOST_GROUPS_IN_PANEL:]),
        "fitting": fitting_nodes(evaluation, column.nodes),
        "tolerated": [(taint, toleration) for taint, toleration in matches if toleration],
        "known_taints": {text: entry for text, entry in catalogue.items() if entry.key},
        "unchecked": evaluation.unchecked,
        "taints_only": layout.taints_only,
    }


def _panel_of_new_node(scoped: ScopedCluster, row: engine.Row, column: engine.Column) -> dict[str, Any]:
    cell, prospect = engine.on_new_node(row, column.group)
    tolerations = row.evaluation.incoming.shape.tolerations
    matches = [(taint, first_match(tolerations, taint)) for taint in column.group.taints]
    return {
        "picked": row,
        "column": column,
        "cell": cell,
        "reading": reading(cell),
        "picked_url": scoped.url_of(row.kind, row.subject),
        "prospect": sentence(describe_prospect(prospect)) if prospect else "",
        "untolerated": [
            (taint, near_miss(scoped.cluster, tolerations, taint))
            for taint, toleration in matches
            if taint.blocks and not toleration
        ],
        "tolerated": [(taint, toleration) for taint, toleration in matches if toleration],
        "taints_only": row.taints_only,
    }


@cluster_page
def matrix_csv(request: HttpRequest, scoped: ScopedCluster) -> StreamingHttpResponse:
    """Every row and column that the filters leave, not only those on the page."""
    layout = Layout(scoped, MatrixForm.read(request.GET))
    entries = layout.entries()
    columns = layout.columns()
    if len(entries) * len(columns) > _MOST_CSV_CELLS:
        raise InputError(
            f"That is more than {_MOST_CSV_CELLS:,} cells: narrow the matrix by namespace or node label first."
        )
    return csv_download(f"{scoped.stored.slug}-matrix.csv", _csv_rows(layout.lines(entries), columns))


def _csv_rows(lines: Iterator[Line], columns: list[engine.Column]) -> Iterator[list[str]]:
    yield ["kind", "namespace", "name", "pods", *map(_csv_title, columns), "revision"]
    for line in lines:
        row = line.row
        cells = [reading(engine.cell(row, column)).words for column in columns]
        revision = row.revision.label if row.revision else ""
        yield [row.kind, row.namespace, row.name, row.detail, *cells, revision]


def _csv_title(column: engine.Column) -> str:
    if column.node:
        return column.node
    return " ".join([column.group.pool, *map(str, column.group.taints), f"({column.nodes.bit_count()})"])
