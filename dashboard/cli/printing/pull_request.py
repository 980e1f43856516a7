"""What `-o markdown` prints: a comment for a pull request, with the answer first and the evidence folded."""

from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from dashboard.cli.terminal import printable, write
from dashboard.services import plan_words
from dashboard.services.markdown import diagnosis_paragraphs, fenced, plain
from dashboard.services.releases import GLYPHS, Report
from scheduling.engine.audit.finding import Finding
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.results import PoolUse
from scheduling.engine.wording import count

# GitHub refuses a comment of more than 65,536 characters.
_MOST_ROWS = 50
_MOST_DETAILS = 10
_LONGEST_CODE = 12_000


def print_release(report: Report) -> None:
    blocks = [f"### {report.glyph} {plain(report.headline)}"]
    mistakes = [(str(mistake.source), mistake.text) for mistake in report.mistakes]
    blocks += _table(("Where", "Mistake"), mistakes)
    rows = [(each.glyph, _title(each.diagnosis), each.outcome, str(each.source)) for each in report.worst_first]
    rows += [(GLYPHS["warn"], f"{each.kind} {each.name}", "not judged", str(each.source)) for each in report.unjudged]
    blocks += _table(("", "Workload", "Pods", "Where"), rows)
    blocks += _table(("", "Could no longer be provisioned", "Why"), report.pool_loss_rows)
    blocks += _details([each.diagnosis for each in report.worst_first if each.tone != "good"])
    _print([*blocks, plain(report.passed_over)])


def print_diagnoses(diagnoses: list[Diagnosis], caveats: list[str]) -> None:
    blocked = sum(diagnosis.verdict == "blocked" for diagnosis in diagnoses)
    print_heading(f"{blocked:,} of {len(diagnoses):,} known to be blocked", caveats)
    rows = [(_title(diagnosis), diagnosis.verdict, diagnosis.headline) for diagnosis in diagnoses]
    _print([*_table(("Subject", "Verdict", "Answer"), rows), *_details(diagnoses)])


def print_preview(preview: Preview, plan_file: str) -> None:
    """`plan_file` is the text of a plan that podfit wrote, or else empty."""
    heading = f"### {plan_words.glyph(preview)} {plain(preview.summary)} · {plan_words.verdict(preview)}"
    blocks = [heading, f"**{plain(preview.headline)}**"]
    for hang in preview.hangs[:_MOST_DETAILS]:
        blocks.append(plain(plan_words.unsaid(hang, preview)))
        if hang.way_out:
            blocks.append(f"**Way out (checked):** {plain(hang.way_out)}")
        if hang.commands:
            blocks.append(fenced("\n".join(hang.commands), "sh"))
    blocks += map(plain, plan_words.warnings(preview)[:_MOST_ROWS])
    workloads = [
        (plan_words.GLYPHS[each.state], each.subject, plan_words.readiness(each), plan_words.outcome(each))
        for each in preview.workloads
    ]
    blocks += _table(("", "Workload", "Pods", "Outcome"), workloads)
    blocks += _table(("What", "Who", "Detail"), list(_effects(preview)))
    blocks += _table(("Pool", "Size", "CPU", "Memory"), [_use(pool) for pool in preview.pools])
    if len(preview.steps) > 1:
        steps = [(plan_words.glyph(step), step.summary, step.headline) for step in preview.steps]
        blocks += _table(("", "Step", "Outcome"), steps)
    blocks += map(plain, plan_words.notes(preview))
    if plan_file:
        blocks += _folded_code("The plan", plan_file, "yaml", "--only plan")
    _print([*blocks, *_folded_code("Runbook", plan_words.runbook_text(preview), "sh", "--only runbook")])


def _effects(preview: Preview) -> Iterator[tuple[str, str, str]]:
    for loss in preview.lost:
        yield "Lost", loss.pod, loss.text
    for section in plan_words.sections(preview):
        for workload in section.workloads:
            yield section.title, f"{workload.kind} {workload.subject}", workload.text
    for finding in preview.findings:
        yield f"Raises {finding.id}", finding.subject, finding.text


def _use(pool: PoolUse) -> tuple[str, ...]:
    cpu = f"{pool.before.cpu_percent}% → {pool.after.cpu_percent}%"
    memory = f"{pool.before.memory_percent}% → {pool.after.memory_percent}%"
    return pool.pool, plan_words.size(pool), cpu, memory


def _folded_code(title: str, text: str, language: str, flag: str) -> list[str]:
    if len(text) > _LONGEST_CODE:
        return [f"{title} is too long for a comment: `{flag}` prints it."]
    return [f"<details><summary>{title}</summary>", fenced(text, language), "</details>"]


def print_findings(findings: list[Finding], caveats: list[str]) -> None:
    print_heading(count(len(findings), "finding"), caveats)
    rows = [(finding.severity, finding.id, finding.subject, finding.text) for finding in findings]
    _print(_table(("Severity", "Id", "Subject", "Finding"), rows))


def print_heading(claim: str, caveats: list[str]) -> None:
    _print([f"### {plain('; '.join([claim, *caveats]))}"])


def print_origin(age: str, page: str) -> None:
    link = f" [Open in podfit]({quote(page, safe='%/:?&=+@[]')})" if page else ""
    _print([plain(age) + link])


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
