"""What the Overview lists: pods that wait or cannot run, and workloads that cannot make theirs."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from scheduling.engine.diagnosis.cause import find_cause, gate_cause
from scheduling.engine.diagnosis.document import Cause, Replicas, State
from scheduling.engine.diagnosis.down_pods import unable_to_run
from scheduling.engine.diagnosis.headlines import foreign_scheduler
from scheduling.engine.diagnosis.holds import hold_on_pod
from scheduling.engine.diagnosis.pod_status import pod_state
from scheduling.engine.diagnosis.refusals import explain_refusal
from scheduling.engine.diagnosis.roots.finders import find_root
from scheduling.engine.diagnosis.standing import short_workloads, standing_of
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.scheduler_name import SchedulerName
from scheduling.engine.workloads.grouping import Workload
from scheduling.engine.workloads.judging import Judged
from scheduling.engine.workloads.revisions import is_superseded


class Stuck(Struct):
    """A workload's pods that share a cause or, with no pod, the workload itself."""

    kind: str
    namespace: str
    name: str
    pod: str
    pod_count: int
    since: int
    blocked: bool
    cause: Cause
    state: State = "unscheduled"
    fits: bool = False  # some node passes the filters
    replicas: Replicas | None = None  # of the whole workload
    superseded: bool = False  # a rollout will remove these pods

    @property
    def is_workload(self) -> bool:
        return not self.pod


def stuck_workloads(cluster: Cluster) -> Iterator[Stuck]:
    for standing in short_workloads(cluster):
        state: State
        if standing.hold and standing.hold.blocks:
            state, cause = "suspended", standing.hold.cause
        elif standing.controller and standing.refusal is not None:
            state, cause = "refused", explain_refusal(cluster, standing.controller, standing.refusal).cause
        else:
            continue
        workload = standing.workload
        yield Stuck(
            kind=workload.kind,
            namespace=workload.namespace,
            name=workload.name,
            pod="",
            pod_count=0,
            since=0,
            blocked=True,
            cause=cause,
            state=state,
            replicas=standing.replicas,
        )


class _Trouble(NamedTuple):
    evaluation: Evaluation
    pods: list[Pod]
    cause: Cause
    blocked: bool


def stuck_pods(workload: Workload, judged: list[Judged], now: float) -> Iterator[Stuck]:
    by_cause: dict[tuple[str, str | None, bool, bool], Stuck] = {}
    replicas = None
    for evaluation, pods, cause, blocked in _troubles(judged, now):
        cluster = evaluation.cluster
        replicas = replicas or standing_of(cluster, workload).replicas
        since = min(pod.created for pod in pods)
        superseded = is_superseded(cluster, pods[0])
        key = cause.rule, cause.taint, blocked, superseded
        if entry := by_cause.get(key):
            entry.pod_count += len(pods)
            entry.since = min(entry.since, since)
            continue
        by_cause[key] = Stuck(
            kind=workload.kind,
            namespace=workload.namespace,
            name=workload.name,
            pod=evaluation.incoming.pod.name,
            pod_count=len(pods),
            since=since,
            blocked=blocked,
            cause=cause,
            state=pod_state(cluster, evaluation.incoming.pod),
            fits=bool(evaluation.fits),
            replicas=replicas,
            superseded=superseded,
        )
    yield from by_cause.values()


def _troubles(judged: list[Judged], now: float) -> Iterator[_Trouble]:
    for part in judged:
        first_pod = part.evaluation.incoming.pod
        if first_pod.shape and first_pod.unscheduled:
            yield _of_unscheduled(part, now)
            continue
        for evaluation, root in unable_to_run(part.evaluation.cluster, part.pods, now):
            yield _Trouble(evaluation, [evaluation.incoming.pod], root.cause, blocked=True)


def _of_unscheduled(part: Judged, now: float) -> _Trouble:
    evaluation = part.evaluation
    if hold := hold_on_pod(evaluation.cluster, evaluation.incoming):
        return _Trouble(evaluation, part.pods, hold.cause, hold.blocks)
    blocked = not evaluation.fits
    if gates := evaluation.incoming.shape.gates:
        return _Trouble(evaluation, part.pods, gate_cause(gates), blocked)
    cause = find_cause(evaluation) if blocked else None
    if root := find_root(evaluation, cause, now):
        return _Trouble(evaluation, part.pods, root.cause, blocked or bool(root.headline))
    return _Trouble(evaluation, part.pods, cause or _why_it_still_waits(evaluation), blocked)


def _why_it_still_waits(evaluation: Evaluation) -> Cause:
    if evaluation.is_in_doubt:
        doubt = evaluation.unchecked[-1]
        return Cause(rule=doubt.rule, text=doubt.text)
    if scheduler := foreign_scheduler(evaluation):
        return Cause(rule=SchedulerName.name, text=f"A node fits, and the scheduler {scheduler} has not placed it.")
    if evaluation.incoming.pod.refusal:
        return Cause(rule="Scheduler", text="The scheduler refused it, although podfit finds a node that fits.")
    return Cause(rule="Scheduler", text="A node fits, and no scheduler has placed it yet.")
