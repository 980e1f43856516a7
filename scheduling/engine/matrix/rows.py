"""A row is a pod, or those pods of a workload that are judged alike."""

from typing import NamedTuple

from msgspec import Struct

from scheduling.engine.diagnosis.cases import all_cases
from scheduling.engine.diagnosis.document import Cause, Revision
from scheduling.engine.diagnosis.holds import Hold, as_released, hold_on_pod
from scheduling.engine.diagnosis.pod_status import pod_state
from scheduling.engine.diagnosis.refusals import explain_refusal
from scheduling.engine.diagnosis.revisions import revision_of
from scheduling.engine.diagnosis.standing import Standing, short_workloads
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plugins.evaluation import Evaluation, evaluate, evaluate_taints
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.simulation.autoscaling.prospects import (
    first_to_grow,
)
from scheduling.engine.wording import count
from scheduling.engine.workloads.grouping import Workload, pods_of, workloads
from scheduling.engine.workloads.incoming import incoming_for_pod, incoming_for_template
from scheduling.engine.workloads.judging import Judged, judge

_MOST_ROWS_OF_A_WORKLOAD = 4


class Held(Struct, frozen=True):
    """What keeps a row's pods from the scheduler, whichever nodes would fit."""

    word: str
    cause: Cause
    blocks: bool  # it will not pass by itself


class Row(Struct, frozen=True):
    id: str
    kind: str
    namespace: str
    name: str
    detail: str
    evaluation: Evaluation  # through the lens
    by_every_rule: Evaluation
    running_on: NodeSet
    repelled: NodeSet  # by a taint
    is_unchecked: bool
    revision: Revision | None
    taints_only: bool
    gets_a_new_node: bool  # no node fits, and a pool would add one
    held: Held | None

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.name}"


class _Case(NamedTuple):
    judged: Judged
    held: Held | None = None


def _held_by(hold: Hold) -> Held:
    return Held(hold.cause.rule.lower(), hold.cause, hold.blocks)


def _as_released(judged: Judged) -> _Case:
    """A queue gives a gated pod its flavor's selector and tolerations before the scheduler sees it."""
    cluster, incoming = judged.evaluation.cluster, judged.evaluation.incoming
    hold = hold_on_pod(cluster, incoming)
    if not hold:
        return _Case(judged)
    return _Case(Judged(evaluate(cluster, as_released(incoming, hold)), judged.pods), _held_by(hold))


def _row(row_id: str, kind: str, name: str, detail: str, case: _Case, *, taints_only: bool) -> Row:
    judged, held = case
    cluster, incoming = judged.evaluation.cluster, judged.evaluation.incoming
    evaluation = evaluate_taints(cluster, incoming) if taints_only else judged.evaluation
    return Row(
        id=row_id,
        kind=kind,
        namespace=incoming.pod.namespace,
        name=name,
        detail=detail,
        evaluation=evaluation,
        by_every_rule=judged.evaluation,
        running_on=cluster.node_set({pod.node for pod in judged.pods}),
        repelled=TaintToleration.filter(cluster, incoming).rejected,
        is_unchecked=bool(evaluation.unchecked),
        revision=revision_of(cluster, incoming.pod),
        taints_only=taints_only,
        gets_a_new_node=not evaluation.fits and first_to_grow(cluster, incoming) is not None,
        held=held,
    )


def pod_row(cluster: Cluster, pod: Pod, *, taints_only: bool) -> Row:
    state = pod_state(cluster, pod)
    detail = {"unscheduled": "Pending", "running": ""}.get(state, state)
    judged = Judged(evaluate(cluster, incoming_for_pod(cluster, pod)), [pod])
    row_id = WorkloadRef("Pod", pod.namespace, pod.name).key
    return _row(row_id, "Pod", pod.name, detail, _as_released(judged), taints_only=taints_only)


@derived(*Objects.__struct_fields__)
def held_workloads(cluster: Cluster) -> dict[str, Standing]:
    """Those whose pods are not made, because they are refused or it is suspended."""
    return {each.workload.key: each for each in short_workloads(cluster) if each.is_blocked or each.hold}


@derived(*Objects.__struct_fields__)
def listed_workloads(cluster: Cluster) -> dict[str, Workload]:
    """Every one that has a row. The held ones that would otherwise have none, such as suspended Jobs, come first."""
    usual = workloads(cluster)
    others = {key: standing.workload for key, standing in held_workloads(cluster).items() if key not in usual}
    return others | usual if others else usual


@derived(*Objects.__struct_fields__)
def workload_rows(cluster: Cluster, key: str, *, taints_only: bool) -> list[Row]:
    """One for each way in which its pods differ, as during a rollout: the worst few."""
    return _workload_rows(cluster, key, _MOST_ROWS_OF_A_WORKLOAD, taints_only=taints_only)


def every_workload_row(cluster: Cluster, key: str, *, taints_only: bool) -> list[Row]:
    return _workload_rows(cluster, key, None, taints_only=taints_only)


def _workload_rows(cluster: Cluster, key: str, most: int | None, *, taints_only: bool) -> list[Row]:
    workload = listed_workloads(cluster)[key]
    if workload.kind == "Pod":
        return [pod_row(cluster, cluster.objects.pods[workload.subject], taints_only=taints_only)]
    cases = [_as_released(judged) for judged in all_cases(judge(cluster, workload))[:most]]
    if standing := held_workloads(cluster).get(key):
        # The row of the pods that are not made takes the place of the template's.
        cases = [_unmade(cluster, standing), *(case for case in cases if case.judged.evaluation.incoming.pod.shape)]
    rows = []
    for position, case in enumerate(cases):
        row_id = f"{key}~{position}" if position else key
        detail = _count_pods(case.judged)
        if standing and standing.replicas.missing and not position:
            detail = f"{standing.replicas.missing:,} missing"
        rows.append(_row(row_id, workload.kind, workload.name, detail, case, taints_only=taints_only))
    return rows


def _count_pods(judged: Judged) -> str:
    pod = judged.evaluation.incoming.pod
    is_pending = bool(pod.shape) and not pod.node
    return f"{len(judged.pods):,} Pending" if is_pending else count(len(judged.pods), "pod")


def _unmade(cluster: Cluster, standing: Standing) -> _Case:
    controller = standing.controller
    assert controller
    pods = pods_of(cluster, standing.workload) if controller.kind == "DaemonSet" else []
    incoming = as_released(incoming_for_template(cluster, controller, pods), standing.hold)
    judged = Judged(evaluate(cluster, incoming), pods)
    if standing.hold:
        return _Case(judged, _held_by(standing.hold))
    assert standing.refusal is not None
    return _Case(judged, Held("refused", explain_refusal(cluster, controller, standing.refusal).cause, blocks=True))


def find_row(cluster: Cluster, row_id: str, *, taints_only: bool) -> Row | None:
    """Where a workload has fewer rows than when the id was made, its first."""
    key, _, _ = row_id.partition("~")
    named = WorkloadRef.parse(key)
    if named.is_pod:
        pod = cluster.objects.pods.get(named.subject)
        return pod_row(cluster, pod, taints_only=taints_only) if pod else None
    if key not in listed_workloads(cluster):
        return None
    rows = workload_rows(cluster, key, taints_only=taints_only)
    for row in rows:
        if row.id == row_id:
            return row
    return rows[0] if rows else None
