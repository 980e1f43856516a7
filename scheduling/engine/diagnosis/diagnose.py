"""The ways in: diagnosing pods, and diagnosing a workload."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.diagnosis.cases import distinct_cases
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.down_pods import unable_to_run
from scheduling.engine.diagnosis.fixes.ranking import find_fixes
from scheduling.engine.diagnosis.fixes.repeats import without_repeats
from scheduling.engine.diagnosis.holds import as_released, hold_on_pod
from scheduling.engine.diagnosis.placement import Placement, diagnose_placement, with_unchecked
from scheduling.engine.diagnosis.pod_status import with_pod_status
from scheduling.engine.diagnosis.preemption import Outlooks, with_preemption
from scheduling.engine.diagnosis.ranking import with_ranking
from scheduling.engine.diagnosis.revisions import with_revision
from scheduling.engine.diagnosis.roots.finders import with_root_cause
from scheduling.engine.diagnosis.scale_up import with_scale_up
from scheduling.engine.diagnosis.standing import Standing, standing_of
from scheduling.engine.diagnosis.unmade_pods import diagnose_unmade, with_standing
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.in_tree.node_affinity import NodeAffinity
from scheduling.engine.workloads.daemon_sets import coverage_gaps
from scheduling.engine.workloads.grouping import Workload, controller_of, counted_workload
from scheduling.engine.workloads.incoming import incoming_for_pod
from scheduling.engine.workloads.judging import Judged, diagnosis_key, judge

_MOST_DIAGNOSES_OF_A_WORKLOAD = 6


def diagnose_pods(cluster: Cluster, pods: Iterable[Pod], now: float) -> list[Diagnosis]:
    placements: dict[object, Placement] = {}
    last_alike: dict[object, Diagnosis] = {}
    standings: dict[str, Standing] = {}
    outlooks = Outlooks()
    diagnoses = []
    for pod in pods:
        evaluation = _evaluate_as_released(cluster, incoming_for_pod(cluster, pod))
        key = _sharing_key(pod, evaluation)
        if key not in placements:
            placements[key] = diagnose_placement(evaluation, "Pod", pod.key)
        diagnosis = _addressed_to(pod, placements[key], evaluation)
        diagnosis = with_pod_status(diagnosis, evaluation, now)
        diagnosis = _followed_back(diagnosis, evaluation, now)
        diagnosis = with_scale_up(diagnosis, evaluation, now)
        diagnosis = with_preemption(diagnosis, evaluation, now, outlooks)
        diagnosis = with_ranking(diagnosis, evaluation, like=last_alike.get(key))
        last_alike[key] = diagnosis
        if workload := counted_workload(cluster, evaluation.incoming.shape):
            if workload.key not in standings:
                standings[workload.key] = standing_of(cluster, workload)
            diagnosis = with_standing(diagnosis, cluster, standings[workload.key])
        diagnoses.append(diagnosis)
    return diagnoses


def _evaluate_as_released(cluster: Cluster, incoming: IncomingPod) -> Evaluation:
    """A queue gives a gated pod its flavor's selector and tolerations before the scheduler sees it."""
    return evaluate(cluster, as_released(incoming, hold_on_pod(cluster, incoming)))


def _followed_back(diagnosis: Diagnosis, evaluation: Evaluation, now: float) -> Diagnosis:
    if diagnosis.state == "finished":
        return diagnosis
    diagnosis = with_revision(diagnosis, evaluation)
    return without_repeats(with_root_cause(diagnosis, evaluation, now))


def _sharing_key(pod: Pod, evaluation: Evaluation) -> object:
    """Waiting pods of one owner share their placement. The fix for a bare pod names it, so it shares with none."""
    if pod.node or not evaluation.incoming.shape.owner:
        return pod.key
    return diagnosis_key(evaluation.cluster, pod)


def _addressed_to(pod: Pod, placement: Placement, evaluation: Evaluation) -> Diagnosis:
    diagnosis = placement.diagnosis
    if placement.fixes_name_the_pod and diagnosis.subject != pod.key:
        diagnosis = replace(diagnosis, fixes=[proposal.fix for proposal in find_fixes(evaluation)])
    return replace(diagnosis, subject=pod.key)


def diagnose_workload(cluster: Cluster, workload: Workload, now: float) -> list[Diagnosis]:
    """One diagnosis for each way in which its pods differ, worst first."""
    if workload.kind == "Pod":
        return diagnose_pods(cluster, [cluster.objects.pods[workload.subject]], now)
    standing = standing_of(cluster, workload)
    cases = distinct_cases(judge(cluster, workload))
    unmade = diagnose_unmade(cluster, standing)
    if unmade:
        # Its template has been judged, and "a replacement fits" would contradict that diagnosis.
        cases = [case for case in cases if _has_trouble_of_its_own(case)]
    cases = _led_by_pods_that_cannot_run(cluster, cases, now)
    diagnoses = [_diagnose_case(workload, case, now) for case in cases[:_MOST_DIAGNOSES_OF_A_WORKLOAD]]
    if unmade:
        diagnoses.insert(0, unmade)
    elif diagnoses:
        # What holds for the whole workload is said once.
        diagnoses[0] = with_standing(diagnoses[0], cluster, standing)
    return [replace(diagnosis, replicas=standing.replicas) for diagnosis in diagnoses]


def _led_by_pods_that_cannot_run(cluster: Cluster, cases: list[Judged], now: float) -> list[Judged]:
    """A sibling that runs well must not speak for them, and keeps its case only for trouble of its own."""
    leading = []
    others = []
    for case in cases:
        is_template = not case.evaluation.incoming.pod.shape
        stuck = [evaluation for evaluation, _ in unable_to_run(cluster, case.pods, cluster.facts.made_at or now)]
        if not stuck:
            others.append(case)
            continue
        stuck_pods = {evaluation.incoming.pod.key: evaluation.incoming.pod for evaluation in stuck}
        leading.append(Judged(stuck[0], list(stuck_pods.values())))
        rest = [pod for pod in case.pods if pod.key not in stuck_pods]
        if is_template and coverage_gaps(case.evaluation):
            others.append(case)
        elif rest and not (is_template or case.evaluation.fits):
            first = min(rest, key=lambda pod: pod.name)
            others.append(Judged(evaluate(cluster, incoming_for_pod(cluster, first)), rest))
    return leading + others


def _has_trouble_of_its_own(case: Judged) -> bool:
    pod = case.evaluation.incoming.pod
    return bool(pod.shape) and not (pod.node and case.evaluation.fits)


def _diagnose_case(workload: Workload, case: Judged, now: float) -> Diagnosis:
    evaluation = case.evaluation
    if evaluation.incoming.shape.gates:
        evaluation = _evaluate_as_released(evaluation.cluster, evaluation.incoming)
    diagnosis = diagnose_placement(evaluation, workload.kind, workload.subject).diagnosis
    is_template = not evaluation.incoming.pod.shape
    if not is_template:
        diagnosis = with_pod_status(diagnosis, evaluation, now)
    elif not controller_of(evaluation.cluster, workload):
        text = "The DaemonSet's template is not in this snapshot, and its pods do not keep its node affinity."
        diagnosis = with_unchecked(diagnosis, Unchecked(NodeAffinity.name, text))
    diagnosis = _followed_back(diagnosis, evaluation, now)
    diagnosis = with_scale_up(diagnosis, evaluation, now)
    diagnosis = with_preemption(diagnosis, evaluation, now)
    diagnosis = with_ranking(diagnosis, evaluation)
    return replace(diagnosis, workload=workload.key, pod_count=len(case.pods))
