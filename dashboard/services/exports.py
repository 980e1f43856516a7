"""Tables that leave podfit for a spreadsheet. Names in them stay text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_ROWS_IN_A_CHUNK = 500


def csv_download(filename: str, rows: Iterable[Sequence[str]]) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=filename) or ""}
    return StreamingHttpResponse(_csv_chunks(iter(rows)), content_type="text/csv; charset=utf-8", headers=headers)


def _csv_chunks(rows: Iterator[Sequence[str]]) -> Iterator[str]:
    # The mark makes Excel read the file as UTF-8.
    yield "\ufeff"
    while batch := list(islice(rows, _ROWS_IN_A_CHUNK)):
        text = io.StringIO()
        csv.writer(text).writerows(map(_without_formulas, batch))
        yield text.getvalue()


def _without_formulas(row: Sequence[str]) -> list[str]:
    return [f"'{cell}" if _FORMULA.match(cell) else cell for cell in row]
