"""What `podfit what-if` prints: one sentence, then the way out, the workloads, the pools and the commands."""

from dashboard.cli.printing.common import MOST_ROWS, Row, print_section, shortened
from dashboard.cli.terminal import say, table, verbatim
from dashboard.services import plan_words
from dashboard.services.plan_words import GLYPHS
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.results import Hang, PoolUse, State, WorkloadResult
from scheduling.engine.wording import count
from scheduling.sources.files.plans import plan_as_yaml

_COLOURS: dict[State, str] = {"bad": "red", "caveat": "yellow", "good": "green"}
_MOST_HANGS = 3
_MOST_RUNBOOK_LINES = 40
_BAR_LENGTH = 8


def print_preview(preview: Preview, *, verbose: bool) -> None:
    say(f"{preview.summary} · {plan_words.verdict(preview)}", bold=True)
    say(f"{GLYPHS[preview.state]} {preview.headline}", _COLOURS[preview.state], bold=True)
    with shortened(preview.hangs, _MOST_HANGS, "other", verbose=verbose) as hangs:
        for hang in hangs:
            _print_hang(hang, preview)
    with shortened(plan_words.warnings(preview), MOST_ROWS, "other", verbose=verbose) as warnings:
        for warning in warnings:
            say(f"{GLYPHS['caveat']} {warning}", _COLOURS["caveat"])
    _print_workloads(preview, verbose=verbose)
    for title, state, rows in _lists(preview):
        if rows:
            say()
            print_section(title, _COLOURS[state], rows, verbose=verbose)
    _print_pools(preview.pools, verbose=verbose)
    if len(preview.steps) > 1:
        _print_steps(preview.steps)
    if notes := plan_words.notes(preview):
        say()
        for note in notes:
            say(note, dim=True)


def print_plan(plan: Plan) -> None:
    say()
    say("The plan (--only plan prints just this):", bold=True)
    print_lines(plan_as_yaml(plan), indent=2)


def print_runbook(preview: Preview, *, verbose: bool) -> None:
    """All of it or none, since part of a runbook must not pass for the whole."""
    runbook = plan_words.runbook_text(preview)
    lines = runbook.count("\n")
    say()
    if verbose or lines <= _MOST_RUNBOOK_LINES:
        say("Runbook:", bold=True)
        print_lines(runbook, indent=2)
    else:
        say(f"The runbook has {count(lines, 'line')}: --only runbook prints it.", dim=True)


def print_lines(text: str, indent: int = 0) -> None:
    for line in text.removesuffix("\n").split("\n"):
        verbatim(line, indent=indent if line else 0)


def _print_hang(hang: Hang, preview: Preview) -> None:
    say()
    if text := plan_words.unsaid(hang, preview):
        say(text)
    if hang.way_out:
        say(f"Way out (checked): {hang.way_out}", bold=True)
    for command in hang.commands:
        print_lines(command, indent=2)


def _print_workloads(preview: Preview, *, verbose: bool) -> None:
    if not preview.workloads:
        return
    say()
    with shortened(preview.workloads, MOST_ROWS, "other workload", verbose=verbose) as workloads:
        table([_workload_row(workload) for workload in workloads], indent=2)
    if verbose:
        fates = plan_words.pod_fates(preview, (pod for workload in preview.workloads for pod in workload.pods))
        say()
        say(f"Pods: {len(fates):,}", bold=True)
        table(list(fates.items()), indent=2)


def _workload_row(workload: WorkloadResult) -> Row:
    return GLYPHS[workload.state], workload.subject, plan_words.readiness(workload), plan_words.outcome(workload)


def _lists(preview: Preview) -> list[tuple[str, State, list[Row]]]:
    lists: list[tuple[str, State, list[Row]]] = [("Lost", "bad", [(loss.pod, loss.text) for loss in preview.lost])]
    for section in plan_words.sections(preview):
        rows: list[Row] = [(workload.kind, workload.subject, workload.text) for workload in section.workloads]
        lists.append((section.title, section.state, rows))
    findings: list[Row] = [(finding.id, finding.subject, finding.text) for finding in preview.findings]
    return [*lists, ("Findings that it would raise", "caveat", findings)]


def _print_pools(pools: list[PoolUse], *, verbose: bool) -> None:
    if pools:
        say()
    with shortened(pools, MOST_ROWS, "other pool", verbose=verbose) as first_pools:
        table([row for pool in first_pools for row in _pool_rows(pool)], indent=2)


def _pool_rows(pool: PoolUse) -> list[Row]:
    before, after = pool.before, pool.after
    return [
        (pool.pool, "cpu", f"{_bar(before.cpu_percent)} → {_bar(after.cpu_percent)}"),
        (plan_words.size(pool), "memory", f"{_bar(before.memory_percent)} → {_bar(after.memory_percent)}"),
    ]


def _bar(percent: int) -> str:
    filled = min(round(percent * _BAR_LENGTH / 100), _BAR_LENGTH)
    return f"{('▇' * filled).ljust(_BAR_LENGTH, '░')} {percent:3}%"


def _print_steps(steps: list[Preview]) -> None:
    say()
    for number, step in enumerate(steps, start=1):
        say(f"{plan_words.glyph(step)} {number}. {step.summary}", indent=2, bold=True)
        say(step.headline, indent=7)
