"""The page that shows an answer."""

from typing import Any

from dashboard.services.freshness import stamp
from dashboard.services.plan_addresses import address_of_plan
from dashboard.services.plan_drafts import VERBS, drafts_of
from dashboard.services.questions.audit import AuditQuestion
from dashboard.services.questions.base import Answer, Question
from dashboard.services.questions.explain import ExplainAnswer, ExplainQuestion
from dashboard.services.questions.history import HistoryAnswer, HistoryQuestion
from dashboard.services.questions.manifest import ManifestQuestion
from dashboard.services.questions.what_if import WhatIfAnswer
from dashboard.services.scoped_cluster import ScopedCluster
from dashboard.services.times import end_of, time_of
from scheduling.engine.plans.plan import Plan


def page_for(scoped: ScopedCluster, question: Question[Any], answer: Answer) -> str:
    """Its address, without the host."""
    match question, answer:
        case ExplainQuestion(names=[_, *_]), ExplainAnswer(diagnoses=[first, *_]):
            return scoped.url_of(first.kind, first.subject)
        case ManifestQuestion(), _:
            return scoped.url("manifest")
        case AuditQuestion(), _:
            return scoped.url("audit")
        case _, WhatIfAnswer(plan=plan):
            return _of_plan(scoped, Plan.from_data(plan)) or scoped.url("what-if")
        case HistoryQuestion() as asked, HistoryAnswer(workload=workload):
            times = {"since": stamp(time_of(asked.since)), "until": stamp(end_of(asked.until))}
            return scoped.url("history", node=asked.node, pool=asked.pool, key=asked.key, workload=workload, **times)
    return scoped.url("overview")


def _of_plan(scoped: ScopedCluster, plan: Plan) -> str:
    """Empty where no address can hold it, as with a step that applies a file."""
    return (
        address_of_plan(scoped, drafts_of(plan), grow=plan.grow)
        if all(step.verb in VERBS for step in plan.steps)
        else ""
    )
