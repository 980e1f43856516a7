"""What the page shows of a plan's answer. Every list is cut short, so that it stays small in any cluster."""

from typing import Any, NamedTuple

from django.http import HttpRequest

from dashboard.services import caveats, plan_words
from dashboard.services.plan_addresses import address_of_plan, snapshot_time
from dashboard.services.plan_drafts import drafts_of
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.views.common import page_of
from dashboard.views.diagnoses import group_limit
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.results import PoolUse, WorkloadResult
from scheduling.engine.plans.runbook import Runbook
from scheduling.sources.files.plans import plan_as_yaml

_WORKLOADS_IN_A_PAGE = 25
_FEW_PODS = 5
_MANY_PODS = 1000
_MOST_HANGS = 3
_MOST_POOLS = 12
# Characters. What is longer is only offered as a download, since part of a runbook must not pass for all of it.
_LONGEST_TEXT = 12_000
_LONGEST_STEP = 4000
NEARLY_FULL = 90


class WorkloadRow(NamedTuple):
    key: str
    workload: WorkloadResult
    ends: str
    dip: str
    fates: dict[str, str]  # of its first pods


class Gauge(NamedTuple):
    resource: str
    before: int  # percent
    after: int

    @property
    def is_nearly_full(self) -> bool:
        return self.after >= NEARLY_FULL


class StepRow(NamedTuple):
    preview: Preview
    commands: str  # empty where they are too long to show


def present_answer(request: HttpRequest, scoped: ScopedCluster, runbook: Runbook) -> dict[str, Any]:
    whole = runbook.preview
    step_numbers = {str(number): number for number in range(1, len(whole.steps) + 1)}
    step_number = step_numbers.get(request.GET.get("step", ""))
    shown = whole.steps[step_number - 1].with_caveats(caveats.of_snapshot(scoped)) if step_number else whole
    page = page_of(request, shown.workloads, _WORKLOADS_IN_A_PAGE)
    rows = _workload_rows(shown, list(page), request.GET.get("pods", ""))
    drafts = drafts_of(runbook.plan)
    return {
        "answer_template": "what_if/answer.html",
        "answer": shown,
        "whole": whole,
        "verdict": plan_words.verdict(shown),
        "hangs": [(hang, plan_words.unsaid(hang, shown)) for hang in shown.hangs[:_MOST_HANGS]],
        "other_hangs": len(shown.hangs[_MOST_HANGS:]),
        "warnings": plan_words.warnings(shown),
        "page": page,
        "troubled": [row for row in rows if row.workload.state != "good"],
        "untroubled": [row for row in rows if row.workload.state == "good"],
        "untroubled_count": sum(workload.state == "good" for workload in shown.workloads),
        "sections": plan_words.sections(shown),
        "notes": plan_words.notes(shown),
        "use": [(pool, plan_words.size(pool), _gauges(pool)) for pool in shown.pools[:_MOST_POOLS]],
        "outcomes": [StepRow(step, _if_short(plan_words.commands_text(step), _LONGEST_STEP)) for step in whole.steps],
        "runbook": _if_short(plan_words.runbook_text(whole), _LONGEST_TEXT),
        "yaml": _if_short(plan_as_yaml(runbook.plan), _LONGEST_TEXT),
        "editor_url": address_of_plan(scoped, drafts, grow=runbook.plan.grow),
        "why_url": address_of_plan(scoped, drafts[:step_number], grow=runbook.plan.grow),
        "step_number": step_number,
        "pinned_time": snapshot_time(scoped),
        "glyphs": plan_words.GLYPHS,
    }


def present_diagnoses(request: HttpRequest, scoped: ScopedCluster, diagnoses: list[Diagnosis]) -> dict[str, Any]:
    return {
        "answer_template": "what_if/why.html",
        "diagnoses": diagnoses,
        "most": group_limit(request),
        "now": scoped.now,
    }


def _workload_rows(preview: Preview, workloads: list[WorkloadResult], opened: str) -> list[WorkloadRow]:
    rows = []
    for workload in workloads:
        key = WorkloadRef.of(workload.kind, workload.subject).key
        first_pods = workload.pods[: _MANY_PODS if key == opened else _FEW_PODS]
        fates = dict.fromkeys(first_pods, "")
        rows.append(WorkloadRow(key, workload, plan_words.ends(workload), plan_words.dip(workload), fates))
    # One pass over the answer's long lists serves every row.
    fates = plan_words.pod_fates(preview, (pod for row in rows for pod in row.fates))
    return [row._replace(fates={pod: fates[pod] for pod in row.fates}) for row in rows]


def _gauges(pool: PoolUse) -> list[Gauge]:
    return [
        Gauge("cpu", pool.before.cpu_percent, pool.after.cpu_percent),
        Gauge("memory", pool.before.memory_percent, pool.after.memory_percent),
    ]


def _if_short(text: str, longest: int) -> str:
    return text if len(text) <= longest else ""
