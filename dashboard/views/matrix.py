from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils.safestring import SafeString
from msgspec import Struct

from dashboard.services.exports import csv_download
from dashboard.services.freshness import stamp
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.cluster_pages import cluster_page, render_page
from dashboard.views.common import wants
from dashboard.views.forms import MatrixForm
from dashboard.views.matrix_cells import CellWriter, Reading, legend, plain_reading, reading_of_mark
from dashboard.views.matrix_filters import suggestions
from dashboard.views.matrix_headings import headings, pools_together
from dashboard.views.matrix_layout import SMALL_NODES, SMALL_PODS, Layout, Line
from dashboard.views.matrix_panel import panel
from scheduling.engine.errors import InputError
from scheduling.engine.matrix.cells import cell
from scheduling.engine.matrix.columns import Column
from scheduling.engine.matrix.marks import Marker
from scheduling.engine.matrix.rows import Row
from scheduling.engine.model.node_sets import union

_ROWS_IN_A_PAGE = 40
# A small cluster fits on one page, with rows to spare for the workloads that have no pod.
_ROWS_OF_A_SMALL_CLUSTER = SMALL_PODS + 20
_MOST_LEVEL_HEADINGS = 8
_MOST_CSV_CELLS = 2_000_000


class DrawnLine(Struct):
    line: Line
    row: Row
    url: str
    toggle: str
    fits: str
    cells: SafeString
    blocker: Reading | None
    blocker_cell: str  # the address of the cell that explains it


@cluster_page
def matrix(request: HttpRequest, scoped: ScopedCluster) -> HttpResponse:
    query = MatrixForm.read(request.GET)
    if wants(request, "panel"):
        layout = _layout_as_shown(scoped, query)
        return render_page(request, scoped, "matrix/panel.html", panel(scoped, layout, query["row"], query["col"]))
    layout = Layout(scoped, query)
    mistakes = layout.mistakes()
    context: dict[str, Any] = {"layout": layout, "mistakes": mistakes}
    if not mistakes:
        context |= _grid(request, scoped, layout, query)
    if wants(request, "grid"):
        return render_page(request, scoped, "matrix/new_grid.html", context)
    if not mistakes:
        context |= panel(scoped, layout, query["row"], query["col"])
    context |= {
        "suggestions": suggestions(scoped.cluster),
        "can_fold": scoped.pod_count <= SMALL_PODS or scoped.node_count <= SMALL_NODES,
    }
    return render_page(request, scoped, "matrix/page.html", context, status=400 if mistakes else 200)


def _layout_as_shown(scoped: ScopedCluster, query: dict[str, Any]) -> Layout:
    """Of the snapshot that the reader's grid was drawn from, which need not be the newest by now."""
    if query["snapshot"]:
        scoped.go_back_to(query["snapshot"])
    return Layout(scoped, query)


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
    column_page = Paginator(layout.columns(lines), SMALL_NODES).get_page(query["columns"])
    columns = pools_together(list(column_page))
    kept_in_links = {name: value for name, value in (("at", stamp(scoped.at)), ("lens", query["lens"])) if value}
    writer = CellWriter(columns, urlencode(kept_in_links, safe=":"))
    drawn = [_drawn(request, scoped, layout, writer, line, columns) for line in lines]

    def toggle(group_id: str) -> str:
        return "" if layout.shows_nodes else _toggled(request, "unfold", layout.unfolded, group_id)

    return {
        "entries": entries,
        "columns": column_page,
        "pool_headings": headings(scoped.cluster, columns, layout.nodes, toggle),
        "has_node_headings": any(column.node for column in columns),
        "lines": drawn,
        "upright": len(columns) > _MOST_LEVEL_HEADINGS,
        "legend": legend(writer.styles | {each.blocker.style for each in drawn if each.blocker}),
    }


def _drawn(
    request: HttpRequest, scoped: ScopedCluster, layout: Layout, writer: CellWriter, line: Line, columns: list[Column]
) -> DrawnLine:
    row, marker = line.row, Marker(line.row, shown=union(column.nodes for column in columns))
    mark = marker.of_row
    blamed = next(filter(marker.is_blamed, columns), None) if mark else None
    return DrawnLine(
        line=line,
        row=row,
        url=scoped.url_of(row.kind, row.subject),
        toggle=_toggled(request, "open", layout.opened, line.workload) if line.workload else "",
        fits=f"{(row.evaluation.fits & layout.nodes).bit_count():,}",
        cells=writer.cells(row, marker),
        blocker=reading_of_mark(mark) if mark else None,
        blocker_cell=writer.address(row, blamed) if blamed else "",
    )


@cluster_page
def matrix_csv(request: HttpRequest, scoped: ScopedCluster) -> StreamingHttpResponse:
    """Every row and column that the filters leave, not only those on the page."""
    layout = _layout_as_shown(scoped, MatrixForm.read(request.GET))
    for mistake in layout.mistakes().values():
        raise InputError(mistake)
    entries = layout.entries()
    columns = layout.columns()
    if (len(entries) + layout.count_unfolded_pods(entries)) * len(columns) > _MOST_CSV_CELLS:
        raise InputError(
            f"That is more than {_MOST_CSV_CELLS:,} cells: narrow the matrix by namespace or node label first."
        )
    lines = layout.lines(entries, cut_short=False)
    return csv_download(f"{scoped.stored.slug}-matrix.csv", _csv_rows(lines, columns))


def _csv_rows(lines: Iterator[Line], columns: list[Column]) -> Iterator[list[str]]:
    yield ["kind", "namespace", "name", "pods", *map(_csv_title, columns), "revision"]
    for line in lines:
        row = line.row
        cells = [plain_reading(cell(row, column)).words for column in columns]
        revision = row.revision.label if row.revision else ""
        yield [row.kind, row.namespace, row.name, row.detail, *cells, revision]


def _csv_title(column: Column) -> str:
    if column.node:
        return column.node
    return " ".join([column.group.pool, *map(str, column.group.taints), f"({column.nodes.bit_count()})"])
