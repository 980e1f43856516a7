"""The ways in: diagnosing pods, and diagnosing a workload."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.diagnosis.cases import distinct_cases
from scheduling.engine.diagnosis.document import (
    Diagnosis,
    Replicas,
)
from scheduling.engine.diagnosis.fixes.ranking import find_fixes
from scheduling.engine.diagnosis.placement import Placement, diagnose_placement, with_unchecked
from scheduling.engine.diagnosis.pod_status import with_pod_status
from scheduling.engine.diagnosis.roots.finders import with_root_cause
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.in_tree.node_affinity import NodeAffinity
from scheduling.engine.workloads.grouping import Workload, controller_of, counted_workload
from scheduling.engine.workloads.incoming import incoming_for_pod
from scheduling.engine.workloads.judging import Judged, judge, scheduling_key
from scheduling.engine.workloads.replicas import headcount, is_ready

_MOST_DIAGNOSES_OF_A_WORKLOAD = 6


def diagnose_pods(cluster: Cluster, pods: Iterable[Pod], now: float) -> list[Diagnosis]:
    placements: dict[object, Placement] = {}
    replicas: dict[str, Replicas] = {}
    diagnoses = []
    for pod in pods:
        evaluation = evaluate(cluster, incoming_for_pod(cluster, pod))
        key = _sharing_key(pod, evaluation)
        if key not in placements:
            placements[key] = diagnose_placement(evaluation, "Pod", pod.key)
        diagnosis = _addressed_to(pod, placements[key], evaluation)
        diagnosis = with_pod_status(diagnosis, evaluation, now)
        if workload := counted_workload(cluster, evaluation.incoming.shape):
            if workload.key not in replicas:
                replicas[workload.key] = _replicas(cluster, workload)
            diagnosis = replace(diagnosis, replicas=replicas[workload.key])
        diagnoses.append(with_root_cause(diagnosis, evaluation, now))
    return diagnoses


def _sharing_key(pod: Pod, evaluation: Evaluation) -> object:
    """Waiting pods of one owner share their placement. The fix for a bare pod names it, so it shares with none."""
    if pod.node or not evaluation.incoming.shape.owner:
        return pod.key
    return scheduling_key(pod)


def _addressed_to(pod: Pod, placement: Placement, evaluation: Evaluation) -> Diagnosis:
    diagnosis = placement.diagnosis
    if placement.fixes_name_the_pod and diagnosis.subject != pod.key:
        diagnosis = replace(diagnosis, fixes=[proposal.fix for proposal in find_fixes(evaluation)])
    return replace(diagnosis, subject=pod.key)


def diagnose_workload(cluster: Cluster, workload: Workload, now: float) -> list[Diagnosis]:
    """One diagnosis for each way in which its pods differ, worst first."""
    if workload.kind == "Pod":
        return diagnose_pods(cluster, [cluster.objects.pods[workload.subject]], now)
    cases = distinct_cases(judge(cluster, workload))
    diagnoses = [_diagnose_case(workload, case, now) for case in cases[:_MOST_DIAGNOSES_OF_A_WORKLOAD]]
    replicas = _replicas(cluster, workload)
    return [replace(diagnosis, replicas=replicas) for diagnosis in diagnoses]


def _replicas(cluster: Cluster, workload: Workload) -> Replicas:
    counted = headcount(cluster, workload)
    pending = sum(pod.phase == "Pending" for pod in counted.pods)
    return Replicas(counted.wanted, sum(map(is_ready, counted.pods)), pending, counted.missing)


def _diagnose_case(workload: Workload, case: Judged, now: float) -> Diagnosis:
    evaluation = case.evaluation
    diagnosis = diagnose_placement(evaluation, workload.kind, workload.subject).diagnosis
    is_template = not evaluation.incoming.pod.shape
    if not is_template:
        diagnosis = with_pod_status(diagnosis, evaluation, now)
    elif not controller_of(evaluation.cluster, workload):
        text = "The DaemonSet's template is not in this snapshot, and its pods do not keep its node affinity."
        diagnosis = with_unchecked(diagnosis, Unchecked(NodeAffinity.name, text))
    diagnosis = with_root_cause(diagnosis, evaluation, now)
    return replace(diagnosis, workload=workload.key, pod_count=len(case.pods))
