"""What `-o markdown` prints: a comment for a pull request, with the answer first and the evidence folded."""

from collections.abc import Iterable, Iterator, Sequence

from dashboard.cli.terminal import printable, write
from dashboard.services.markdown import diagnosis_paragraphs, plain
from dashboard.services.releases import GLYPHS, Report
from scheduling.engine.audit.finding import Finding
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.plans.preview import Preview
from scheduling.engine.wording import count

# GitHub refuses a comment of more than 65,536 characters.
_MOST_ROWS = 50
_MOST_DETAILS = 10


def print_release(report: Report) -> None:
    blocks = [f"### {report.glyph} {plain(report.headline)}"]
    mistakes = [(str(mistake.source), mistake.text) for mistake in report.mistakes]
    blocks += _table(("Where", "Mistake"), mistakes)
    rows = [(each.glyph, _title(each.diagnosis), each.outcome, str(each.source)) for each in report.worst_first]
    rows += [(GLYPHS["warn"], f"{each.kind} {each.name}", "not judged", str(each.source)) for each in report.unjudged]
    blocks += _table(("", "Workload", "Pods", "Where"), rows)
    blocks += _details([each.diagnosis for each in report.worst_first if each.tone != "good"])
    _print([*blocks, plain(report.passed_over)])


def print_diagnoses(diagnoses: list[Diagnosis], caveats: list[str]) -> None:
    blocked = sum(diagnosis.verdict == "blocked" for diagnosis in diagnoses)
    print_heading(f"{blocked:,} of {len(diagnoses):,} known to be blocked", caveats)
    rows = [(_title(diagnosis), diagnosis.verdict, diagnosis.headline) for diagnosis in diagnoses]
    _print([*_table(("Subject", "Verdict", "Answer"), rows), *_details(diagnoses)])


def print_preview(preview: Preview, caveats: list[str]) -> None:
    print_heading(f"{preview.summary}: {count(len(preview.evicted), 'pod')} evicted", caveats)
    rows = [("Left with no node", f"{each.kind} {each.subject}", each.text) for each in preview.stranded]
    rows += [("Stays Pending", pod, "") for pod in preview.unplaced]
    rows += [("Loses coverage", f"{each.kind} {each.subject}", each.text) for each in preview.daemonset_gaps]
    rows += [("Preempted", move.pod, f"from {move.source}") for move in preview.preempted]
    destinations = preview.destinations
    for each in preview.evicted:
        remarks = filter(None, (f"from {each.node}", destinations.get(each.pod), each.note))
        rows.append(("Evicted", each.pod, "; ".join(remarks)))
    rows += [("Unblocked", f"{each.kind} {each.subject}", each.text) for each in preview.unblocked]
    _print(
        [*_table(("What", "Who", "Detail"), rows), *map(plain, [preview.room, *preview.reservations, *preview.notes])]
    )


def print_findings(findings: list[Finding], caveats: list[str]) -> None:
    print_heading(count(len(findings), "finding"), caveats)
    rows = [(finding.severity, finding.id, finding.subject, finding.text) for finding in findings]
    _print(_table(("Severity", "Id", "Subject", "Finding"), rows))


def print_heading(claim: str, caveats: list[str]) -> None:
    _print([f"### {plain('; '.join([claim, *caveats]))}"])


def _title(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.kind} {diagnosis.subject}"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        lines = [headings, ["---"] * len(headings), *rows[:_MOST_ROWS]]
        yield "\n".join(f"| {' | '.join(map(plain, cells))} |" for cells in lines)
    if left_out := rows[_MOST_ROWS:]:
        yield f"And {count(len(left_out), 'more row')}: `-o json` has all."


def _details(diagnoses: list[Diagnosis]) -> Iterator[str]:
    for diagnosis in diagnoses[:_MOST_DETAILS]:
        yield f"#### {plain(_title(diagnosis))}"
        answer, *evidence = diagnosis_paragraphs(diagnosis)
        yield answer
        if evidence or diagnosis.notes:
            yield "<details><summary>Why, and what to change</summary>"
            yield from evidence
            yield from map(plain, diagnosis.notes)
            yield "</details>"


def _print(blocks: Iterable[str]) -> None:
    for block in filter(None, blocks):
        for line in block.split("\n"):
            write(printable(line))
        write("")
