"""The part of a diagnosis that is true of one very pod, and not of others like it."""

from msgspec.structs import replace

from scheduling.engine.diagnosis import headlines, pod_notes, scheduler_message
from scheduling.engine.diagnosis.cause import gate_cause
from scheduling.engine.diagnosis.document import (
    Diagnosis,
    State,
)
from scheduling.engine.diagnosis.holds import hold_on_pod
from scheduling.engine.diagnosis.placement import with_unchecked
from scheduling.engine.diagnosis.unmade_pods import with_hold
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Condition, Pod
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.workloads.grouping import workload_key


def pod_state(cluster: Cluster, pod: Pod) -> State:
    if pod.finished:
        return "finished"
    if not pod.node:
        return "gated" if cluster.shape_of(pod).gates else "unscheduled"
    return "starting" if pod.phase == "Pending" else "running"


def with_pod_status(diagnosis: Diagnosis, evaluation: Evaluation, now: float) -> Diagnosis:
    cluster, pod = evaluation.cluster, evaluation.incoming.pod
    now = cluster.facts.made_at or now
    diagnosis = replace(
        diagnosis,
        state=pod_state(cluster, pod),
        pod=pod.key,
        node=pod.node,
        created=pod.created,
        dumped_at=cluster.facts.made_at,
        workload=workload_key(cluster, pod, evaluation.incoming.shape),
    )
    if pod.finished:
        diagnosis = replace(diagnosis, fixes=[])
    if pod.node:
        return _as_placed(diagnosis, evaluation)
    diagnosis.notes = list(pod_notes.notes_on_unscheduled(evaluation, now))
    if diagnosis.state == "gated":
        return _as_gated(diagnosis, evaluation)
    if pod.refusal and not pod_notes.awaits_binding(evaluation):  # else the refusal is of an earlier try
        return _as_refused(diagnosis, evaluation, pod.refusal, now)
    return diagnosis


def _as_placed(diagnosis: Diagnosis, evaluation: Evaluation) -> Diagnosis:
    headline = headlines.of_placed_pod(evaluation, diagnosis.state)
    notes = pod_notes.notes_on_placed(evaluation.cluster, evaluation.incoming)
    return replace(diagnosis, headline=headline, notes=list(notes))


def _as_gated(diagnosis: Diagnosis, evaluation: Evaluation) -> Diagnosis:
    if hold := hold_on_pod(evaluation.cluster, evaluation.incoming):
        return replace(with_hold(diagnosis, hold), headline=headlines.of_held("Gated", evaluation, hold))
    notes = list(diagnosis.notes)
    if diagnosis.cause:
        notes.append(f"After the gate: {diagnosis.cause.text}")
    cause = gate_cause(evaluation.incoming.shape.gates)
    return replace(diagnosis, headline=headlines.of_gated_pod(evaluation), cause=cause, notes=notes)


def _as_refused(diagnosis: Diagnosis, evaluation: Evaluation, refusal: Condition, now: float) -> Diagnosis:
    if evaluation.is_in_doubt:
        return replace(diagnosis, notes=[*diagnosis.notes, f"The scheduler says: {refusal.message}"])
    view = scheduler_message.compare(evaluation, refusal, now)
    if evaluation.fits and view.agreement == "differs":
        diagnosis = with_unchecked(diagnosis, Unchecked("Scheduler", view.text))
        diagnosis = replace(diagnosis, headline=headlines.of_disputed_pod(evaluation))
    return replace(diagnosis, scheduler=view)
