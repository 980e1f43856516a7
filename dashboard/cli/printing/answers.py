"""Each answer in each format. They need nothing but the answer, so it does not matter who worked it out."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from dashboard.cli.printing.common import print_all_clear, print_caveats, print_json_with
from dashboard.cli.terminal import say, tell, verbatim, without_green
from dashboard.services.json_shapes import Audit, Explanation
from dashboard.services.questions.base import Answer
from scheduling.engine.wording import moment
lazy from dashboard.cli.printing import pull_request
lazy from dashboard.cli.printing.diagnoses import print_diagnoses, print_unscheduled
lazy from dashboard.cli.printing.findings import print_findings
lazy from dashboard.cli.printing.history import print_history
lazy from dashboard.cli.printing.preview import print_lines, print_plan, print_preview, print_runbook
lazy from dashboard.cli.printing.release import print_summary
lazy from dashboard.services import releases
lazy from dashboard.services.plan_words import runbook_text
lazy from dashboard.services.questions.audit import AuditAnswer
lazy from dashboard.services.questions.explain import ExplainAnswer, ExplainQuestion
lazy from dashboard.services.questions.history import HistoryAnswer
lazy from dashboard.services.questions.manifest import ManifestAnswer
lazy from dashboard.services.questions.what_if import WhatIfAnswer
lazy from scheduling.engine.plans.plan import Plan
lazy from scheduling.sources.files.plans import plan_as_yaml


class Style(NamedTuple):
    output: str = "text"
    verbose: bool = False


def show_explanation(question: ExplainQuestion, answer: ExplainAnswer, style: Style) -> None:
    matching = f" that matches {question.selector}" if question.selector else ""
    all_clear = f"No pod{answer.scope}{matching} is waiting for a node"
    with _framed(answer, style) as origin:
        if style.output == "json":
            print_json_with(Explanation(answer.diagnoses), caveats=answer.caveats, mistakes=[], **origin)
        elif style.output == "markdown" and answer.diagnoses:
            pull_request.print_diagnoses(answer.diagnoses, answer.caveats)
        elif style.output == "markdown":
            pull_request.print_heading(all_clear, answer.caveats)
        elif answer.diagnoses:
            print_text = print_diagnoses if question.names else print_unscheduled
            print_text(answer.diagnoses, answer.now, verbose=style.verbose)
            print_caveats(answer.caveats)
        else:
            print_all_clear(all_clear, answer.caveats)


def show_manifest(answer: ManifestAnswer, style: Style) -> None:
    with _framed(answer, style) as origin:
        if style.output == "json":
            fields = releases.json_fields(answer.report) | origin
            print_json_with(Explanation(answer.diagnoses), caveats=answer.caveats, mistakes=answer.mistakes, **fields)
        elif style.output == "markdown":
            pull_request.print_release(answer.report)
            if answer.named:
                pull_request.print_diagnoses(answer.named, [])
        else:
            print_diagnoses(answer.diagnoses, answer.now, verbose=style.verbose)
            print_summary(answer.report, verbose=style.verbose)


def show_audit(answer: AuditAnswer, style: Style) -> None:
    with _framed(answer, style) as origin:
        if style.output == "json":
            print_json_with(Audit(answer.findings), caveats=answer.caveats, **origin)
        elif style.output == "markdown":
            pull_request.print_findings(answer.findings, answer.caveats)
        elif answer.findings:
            print_findings(answer.findings, verbose=style.verbose)
            print_caveats(answer.caveats)
        else:
            print_all_clear(f"No findings{answer.scope}", answer.caveats)


def show_what_if(answer: WhatIfAnswer, style: Style, *, with_plan: bool) -> None:
    plan, preview = Plan.from_data(answer.plan), answer.preview
    with _framed(answer, style) as origin:
        if style.output == "json":
            print_json_with(preview, plan=answer.plan, caveats=answer.caveats, **origin)
        elif style.output == "markdown":
            pull_request.print_preview(preview, plan_as_yaml(plan) if with_plan else "")
        else:
            print_preview(preview, verbose=style.verbose)
            if with_plan:
                print_plan(plan)
            print_runbook(preview, verbose=style.verbose)


def show_only(part: str, answer: WhatIfAnswer) -> None:
    """The plan or the runbook, ready to be saved. All else goes to stderr."""
    print_lines(plan_as_yaml(Plan.from_data(answer.plan)) if part == "plan" else runbook_text(answer.preview))
    origin = [answer.origin.age, answer.origin.page] if answer.origin else []
    for line in filter(None, [*answer.remarks, answer.preview.headline, *origin]):
        tell(line)


def show_history(answer: HistoryAnswer, style: Style) -> None:
    with _framed(answer, style) as origin:
        if style.output == "json":
            print_json_with(answer.history, **origin)
            return
        print_history(answer.history, answer.cluster, is_filtered=answer.is_filtered)
        if answer.scope:
            say(f"Pods and workloads are listed only{answer.scope}.")
        if answer.begins_at:
            say(f"The history begins at {moment(answer.begins_at)}: what happened before that is unknown.")


@contextmanager
def _framed(answer: Answer, style: Style) -> Iterator[dict[str, object]]:
    """Says how old a stored snapshot is, and where its page is. For JSON, it gives the fields that do."""
    for remark in answer.remarks:
        tell(remark)
    if not (origin := answer.origin):
        yield {}
        return
    is_stale = origin.snapshot.stale
    with without_green() if is_stale else nullcontext():
        yield {"snapshot": origin.snapshot} | ({"link": origin.page} if origin.page else {})
    if style.output == "markdown":
        pull_request.print_origin(origin.age, origin.page)
    elif style.output == "text":
        say(origin.age, "yellow" if is_stale else None)
        if origin.page:
            verbatim(origin.page)
