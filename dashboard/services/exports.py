"""Tables and text that leave podfit for a spreadsheet or a ticket. Names in them stay text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from dashboard.services import presenting
from scheduling.engine.diagnosis.document import Diagnosis, Fix, Preemption, RejectedNodes
from scheduling.engine.wording import listing, moment

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_MARKDOWN = re.compile(r"([\\`*_\[\]<>|~&#@!$]|:(?=//)|(?<=www)\.)")
_MOST_GROUPS = 8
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


def _plain(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", " ".join(text.split()))


def _fenced(text: str, language: str) -> str:
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def markdown(diagnoses: list[Diagnosis], cluster_name: str, taken_at: float) -> str:
    first = diagnoses[0]
    title = _plain(f"{first.kind} {first.subject}")
    paragraphs = [f"**{title}** in {_plain(cluster_name)}, as of {moment(taken_at)}"]
    if standing := presenting.standing(first):
        paragraphs.append(_plain(f"{standing.workload.kind} {standing.workload.subject}: {standing.text}."))
    for diagnosis in diagnoses:
        paragraphs += _paragraphs(diagnosis)
    return "\n\n".join(paragraphs) + "\n"


def _paragraphs(diagnosis: Diagnosis) -> Iterator[str]:
    cause = diagnosis.cause.text if diagnosis.cause else ""
    answer = _plain(f"{diagnosis.headline} {cause} {presenting.revision_note(diagnosis)} {diagnosis.since}")
    yield f"**{_plain(diagnosis.revision.label.capitalize())}:** {answer}" if diagnosis.revision else answer
    if diagnosis.preemption:
        yield from _preemption_paragraphs(diagnosis.preemption)
    layout = presenting.layout(diagnosis)
    if layout.rejections:
        yield "\n".join(_rejection_table(layout.rejections))
    if layout.unwanted:
        yield _plain(f"Left out: {layout.unwanted_line}.")
    for unchecked in diagnosis.unchecked:
        yield f"Unchecked: {_plain(unchecked.text)}"
    if diagnosis.fixes:
        yield from _fix_paragraphs(diagnosis.fixes[0])


def _preemption_paragraphs(preemption: Preemption) -> Iterator[str]:
    yield f"**{_plain(preemption.title)}:**"
    lines = [victim.line for victim in preemption.fates] + preemption.notes
    yield "\n".join(f"- {_plain(line)}" for line in lines)


def _rejection_table(rejections: list[RejectedNodes]) -> Iterator[str]:
    yield "| Nodes | Pools | Why not |"
    yield "| ---: | --- | --- |"
    for group in rejections[:_MOST_GROUPS]:
        reasons = "; ".join(reason.text for reason in group.reasons)
        yield f"| {len(group.nodes):,} | {_plain(listing(group.pools))} | {_plain(reasons)} |"
    if other_nodes := sum(len(group.nodes) for group in rejections[_MOST_GROUPS:]):
        yield f"| {other_nodes:,} | | other reasons |"


def _fix_paragraphs(fix: Fix) -> Iterator[str]:
    label = f"Fix (checked: {presenting.what_was_checked(fix)})" if fix.checked else "Advice"
    text = " ".join([fix.text, *fix.notes])
    yield f"**{label}:** {_plain(text)}"
    if fix.commands:
        yield _fenced("\n".join(fix.commands), "sh")
