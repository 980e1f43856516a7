from collections.abc import Iterator
from itertools import groupby
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict, StreamingHttpResponse
from msgspec.structs import replace

from dashboard.services.exports import csv_download
from dashboard.services.scoped_cluster import ScopedCluster, cluster_page
from dashboard.views.common import page_of, wants
from dashboard.views.matrix_cells import LEGEND, CellWriter, reading
from dashboard.views.matrix_layout import SMALL_NODES, SMALL_PODS, Layout
from scheduling.engine import matrix as engine
from scheduling.engine.diagnosis.diagnose import fitting_nodes, rejected_nodes
from scheduling.engine.diagnosis.document import with_pod_names
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.model.taints import first_match

_ROWS = 40
_MOST_GROUPS_IN_PANEL = 6
_MOST_CSV_CELLS = 2_000_000


@cluster_page
def matrix(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    layout = Layout(scoped, request.GET)
    if wants(request, "panel"):
        return scoped.render(request, "matrix/panel.html", _panel(scoped, layout, request.GET))
    context = _grid(request, scoped, layout)
    if wants(request, "grid"):
        return scoped.render(request, "matrix/grid.html", context)
    context |= _panel(scoped, layout, request.GET) | {
        "legend": LEGEND,
        "namespaces": sorted(scoped.sizes),
        "can_fold": scoped.pod_count <= SMALL_PODS or scoped.node_count <= SMALL_NODES,
    }
    return scoped.render(request, "matrix/page.html", context)


def _toggled(query: QueryDict, name: str, values: list[str], value: str) -> str:
    changed = query.copy()
    changed.setlist(name, [each for each in values if each != value] if value in values else [*values, value])
    return f"?{changed.urlencode(safe='/:')}"


def _grid(request: HttpRequest, scoped: ScopedCluster, layout: Layout) -> dict[str, Any]:
    query = request.GET
    entries = page_of(request, layout.entries(), SMALL_PODS + 20 if scoped.pod_count <= SMALL_PODS else _ROWS)
    shown = list(layout.lines(list(entries)))
    columns = page_of(request, layout.columns(shown), SMALL_NODES, "columns")
    shared = QueryDict(mutable=True)
    shared.update({name: query.get(name, "") for name in ("at", "lens") if query.get(name)})
    writer = CellWriter(list(columns), shared.urlencode(safe=":"))
    heads = []
    for group_id, members in groupby(columns, lambda column: column.group_id):
        own = list(members)
        toggle = "" if layout.shows_nodes else _toggled(query, "unfold", layout.unfolded, group_id)
        size = own[0].nodes.bit_count()
        heads.append(
            {
                "id": group_id,
                "group": own[0].group,
                "columns": own,
                "is_open": bool(own[0].node),
                "toggle": toggle,
                "size": size,
            }
        )
    lines = [
        {
            "line": line,
            "row": line.row,
            "url": scoped.url_of(line.row.kind, line.row.subject),
            "toggle": line.workload and _toggled(query, "open", layout.opened, line.workload),
            "fits": f"{(line.row.evaluation.fits & layout.nodes).bit_count():,}",
            "cells": writer.cells(line.row),
        }
        for line in shown
    ]
    return {
        "layout": layout,
        "entries": entries,
        "columns": columns,
        "heads": heads,
        "lines": lines,
        "upright": len(columns) > 8,
    }


def _panel(scoped: ScopedCluster, layout: Layout, query: QueryDict) -> dict[str, Any]:
    row_id, column_id = query.get("row", ""), query.get("col", "")
    if not (row_id and column_id):
        return {}
    row = engine.find_row(scoped.cluster, row_id, layout.taints_only) if scoped.scope.sees_key(row_id) else None
    column = engine.find_column(scoped.cluster, column_id)
    if not (row and column):
        return {"is_gone": True}
    column = replace(column, nodes=column.nodes & layout.nodes or column.nodes)
    evaluation, value = row.evaluation, engine.cell(row, column)
    groups = rejected_nodes(evaluation, column.nodes)
    for group in groups[:_MOST_GROUPS_IN_PANEL]:
        group.reasons = [with_pod_names(reason, scoped.scope.sees) for reason in group.reasons]
    tolerations, taints = evaluation.incoming.shape.tolerations, scoped.cluster.first_in(column.nodes).taints
    return {
        "picked": row,
        "column": column,
        "column_size": column.nodes.bit_count(),
        "cell": value,
        "reading": reading(value),
        "picked_url": scoped.url_of(row.kind, row.subject),
        "rejections": groups[:_MOST_GROUPS_IN_PANEL],
        "other_nodes": sum(len(group.nodes) for group in groups[_MOST_GROUPS_IN_PANEL:]),
        "fitting": fitting_nodes(evaluation, column.nodes),
        "tolerated": [(taint, match) for taint in taints if (match := first_match(tolerations, taint))],
        "known_taints": {
            str(taint): entry for taint in taints if (entry := catalogue_entry(scoped.cluster, taint)).key
        },
        "unchecked": evaluation.unchecked,
        "taints_only": layout.taints_only,
    }


@cluster_page
def matrix_csv(request: HttpRequest, scoped: ScopedCluster) -> StreamingHttpResponse:
    """Every row and column that the filters leave, not only those on the page."""
    layout = Layout(scoped, request.GET)
    entries, columns = layout.entries(), layout.columns()
    if len(entries) * len(columns) > _MOST_CSV_CELLS:
        raise InputError(
            f"That is more than {_MOST_CSV_CELLS:,} cells: narrow the matrix by namespace or node label first."
        )

    def title(column: engine.Column) -> str:
        return column.node or " ".join(
            [column.group.pool, *map(str, column.group.taints), f"({column.nodes.bit_count()})"]
        )

    def rows() -> Iterator[list[str]]:
        yield ["kind", "namespace", "name", "pods", *map(title, columns)]
        for line in layout.lines(entries):
            row = line.row
            yield [row.kind, row.namespace, row.name, row.detail, *(reading(engine.cell(row, c))[1] for c in columns)]

    return csv_download(f"{scoped.stored.slug}-matrix.csv", rows())
