"""Tables and text that leave podfit for a spreadsheet or a ticket. Names in them stay text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.wording import count, listing, moment

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_MARKDOWN = re.compile(r"([\\`*_\[\]<>|~&#@!$]|:(?=//)|(?<=www)\.)")
_MOST_GROUPS = 8


def csv_download(filename: str, rows: Iterable[Sequence[str]]) -> StreamingHttpResponse:
    def chunks() -> Iterator[str]:
        remaining = iter(rows)
        # The mark makes Excel read the file as UTF-8.
        yield "\ufeff"
        while batch := list(islice(remaining, 500)):
            text = io.StringIO()
            csv.writer(text).writerows([f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in batch)
            yield text.getvalue()

    headers = {"Content-Disposition": content_disposition_header(True, filename) or ""}
    return StreamingHttpResponse(chunks(), content_type="text/csv; charset=utf-8", headers=headers)


def _plain(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", " ".join(text.split()))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def markdown(diagnoses: list[Diagnosis], cluster_name: str, taken_at: float) -> str:
    first = diagnoses[0]
    parts = [f"**{_plain(f'{first.kind} {first.subject}')}** in {_plain(cluster_name)}, as of {moment(taken_at)}"]
    for each in diagnoses:
        parts.append(_plain(" ".join([each.headline, each.cause.text if each.cause else "", each.since])))
        rows = [
            f"| {len(group.nodes):,} | {_plain(listing(group.pools))} "
            f"| {_plain('; '.join(reason.text for reason in group.reasons))} |"
            for group in each.rejections[:_MOST_GROUPS]
        ]
        if rest := sum(len(group.nodes) for group in each.rejections[_MOST_GROUPS:]):
            rows.append(f"| {rest:,} | | other reasons |")
        parts += ["\n".join(["| Nodes | Pools | Why not |", "| ---: | --- | --- |", *rows])] if rows else []
        parts += [f"Unchecked: {_plain(entry.text)}" for entry in each.unchecked]
        for fix in each.fixes[:1]:
            label = f"Fix (checked: opens {count(len(fix.opens), 'node')})" if fix.checked else "Advice"
            parts.append(f"**{label}:** {_plain(' '.join([fix.text, *fix.notes]))}")
            parts += [_fenced("\n".join(fix.commands), "sh")] if fix.commands else []
    return "\n\n".join(parts) + "\n"
