"""What someone who sees only some namespaces may rehearse, and is shown of it."""

from collections.abc import Callable

from scheduling.engine.errors import InputError
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plans.plan import Plan, StepError
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.runbook import Runbook
from scheduling.engine.plans.steps import OnWorkloads

NOT_YOURS = "Name a workload in one of your namespaces, as Kind/namespace/name."


def check_workloads(plan: Plan, may_see: Callable[[str], bool]) -> None:
    for position, step in enumerate(plan.steps):
        if isinstance(step, OnWorkloads) and not all(may_see(_namespace(key)) for key in step.workloads):
            raise StepError(position, step.verb, NOT_YOURS)


def as_seen(runbook: Runbook, may_see: Callable[[str], bool]) -> Preview:
    if not all(may_see(_namespace(key)) for key in runbook.plan.workloads):
        raise InputError("That plan changes workloads outside your namespaces: ask someone who sees them all.")
    preview = runbook.preview.within(may_see)
    preview.notes = [*preview.notes, "Only your namespaces are shown: others may be affected too."]
    return preview


def _namespace(key: str) -> str:
    return WorkloadRef.parse(key).namespace
