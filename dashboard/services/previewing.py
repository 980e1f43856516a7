"""Rehearses a plan and gives the answer as the viewer may see it, for the pages and the API alike."""

from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from dashboard.services import caveats, subjects
from dashboard.services.diagnosing import narrowed
from dashboard.services.long_work import LongWork, Report
from dashboard.services.parameters import JobParameters
from dashboard.services.plan_scope import NOT_YOURS, as_seen, check_workloads
from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.errors import InputError
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.runbook import Runbook
from scheduling.engine.plans.runner import check_plan, cluster_after, run_plan
from scheduling.engine.workloads.grouping import find_workload

# Back, the next page and a step's own answer ask the same again. These are of every namespace.
_recent: deque[tuple[object, Runbook]] = deque(maxlen=4)


def rehearse(scoped: ScopedCluster, plan: Plan) -> LongWork[Runbook]:
    _check(scoped, plan)
    cluster, now = scoped.cluster, scoped.now
    return _start(scoped, plan, lambda report: Runbook(plan, run_plan(cluster, plan, progress=report, now=now)))


def diagnose_after(scoped: ScopedCluster, plan: Plan, key: str) -> LongWork[list[Diagnosis]]:
    """Of a workload, in the cluster as the plan leaves it. Empty if it is not there, or not the viewer's."""
    _check(scoped, plan)
    cluster, now = scoped.cluster, scoped.now
    named = WorkloadRef.parse(key)

    def work(report: Report) -> list[Diagnosis]:
        if not scoped.scope.sees(named.namespace):
            return []
        after = cluster_after(cluster, plan, progress=report, now=now)
        workload = find_workload(after, named.kind, named.namespace, named.name)
        diagnoses = subjects.diagnose(after, workload, now) if workload else []
        # The notes tell what the real scheduler has done with a pod, and it has seen none of this.
        return narrowed(scoped, [replace(diagnosis, notes=[]) for diagnosis in diagnoses])

    return LongWork(work)


def _check(scoped: ScopedCluster, plan: Plan) -> None:
    check_workloads(plan, scoped.scope.sees)
    check_plan(scoped.cluster, plan)


def write_and_rehearse(scoped: ScopedCluster, job: JobParameters) -> LongWork[Runbook]:
    if not all(map(scoped.scope.sees_key, job.workloads)):
        raise InputError(NOT_YOURS)
    cluster, now = scoped.cluster, scoped.now
    return _start(scoped, job.key, lambda report: job.write(cluster, report, now))


def _start(scoped: ScopedCluster, question: object, answer: Callable[[Report], Runbook]) -> LongWork[Runbook]:
    key = (scoped.stored.lineage, scoped.number, scoped.now, question)
    scope = scoped.scope
    clauses = caveats.of_snapshot(scoped)

    def work(report: Report) -> Runbook:
        runbook = next((known for known_key, known in list(_recent) if known_key == key), None)
        if runbook is None:
            runbook = answer(report)
            _recent.append((key, runbook))
        preview = runbook.preview if scope.is_whole else as_seen(runbook, scope.sees)
        return Runbook(runbook.plan, preview.with_caveats(clauses))

    return LongWork(work)
