"""From an evaluation to a diagnosis."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.diagnosis import cause, pod_notes, scheduler_message
from scheduling.engine.diagnosis.document import (
    Cause,
    Diagnosis,
    FittingNodes,
    ReasonNote,
    RejectedNodes,
    State,
    TaintMatch,
    pod_names,
)
from scheduling.engine.diagnosis.fixes.ranking import find_fixes
from scheduling.engine.diagnosis.intent import intended_nodes
from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.indexes.pools import node_groups, pools_in
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.taints import Taint, eviction_seconds, first_match
from scheduling.engine.plugins.base import Reason, Unchecked
from scheduling.engine.plugins.evaluation import Evaluation, evaluate, verdict
from scheduling.engine.plugins.in_tree import scheduling_gates
from scheduling.engine.plugins.in_tree.node_affinity import NodeAffinity
from scheduling.engine.plugins.in_tree.node_name import NodeName
from scheduling.engine.plugins.in_tree.scheduling_gates import SchedulingGates
from scheduling.engine.simulation.provisioning import provisioning
from scheduling.engine.wording import count
from scheduling.engine.workloads.daemon_sets import coverage_gaps
from scheduling.engine.workloads.grouping import Workload, controller_of, workload_key
from scheduling.engine.workloads.incoming import incoming_for_pod
from scheduling.engine.workloads.judging import Judged, judge, scheduling_key

_MOST_DIAGNOSES_OF_A_WORKLOAD = 6


def diagnose_pods(cluster: Cluster, pods: Iterable[Pod], now: float) -> list[Diagnosis]:
    placements: dict[object, Diagnosis] = {}
    diagnoses = []
    for pod in pods:
        evaluation = evaluate(cluster, incoming_for_pod(cluster, pod))
        # The fix for a bare pod names it, so only pods with an owner can share their work.
        key = scheduling_key(pod) if not pod.node and evaluation.incoming.shape.owner else pod.key
        if key not in placements:
            placements[key] = placement(evaluation, "Pod", pod.key)
        diagnosis = placements[key]
        if diagnosis.subject != pod.key and any(diagnosis.subject.partition("/")[2] in str(f) for f in diagnosis.fixes):
            diagnosis = replace(diagnosis, fixes=find_fixes(evaluation))
        diagnoses.append(_about_pod(replace(diagnosis, subject=pod.key), evaluation, now))
    return diagnoses


def diagnose_workload(cluster: Cluster, workload: Workload, now: float) -> list[Diagnosis]:
    """One diagnosis for each way in which its pods differ, worst first."""
    if workload.kind == "Pod":
        return diagnose_pods(cluster, [cluster.objects.pods[workload.subject]], now)
    diagnoses = []
    for judged in distinct_cases(judge(cluster, workload))[:_MOST_DIAGNOSES_OF_A_WORKLOAD]:
        diagnosis = placement(judged.evaluation, workload.kind, workload.subject)
        if judged.evaluation.incoming.pod.shape:
            diagnosis = _about_pod(diagnosis, judged.evaluation, now)
        elif not controller_of(cluster, workload):
            text = "The DaemonSet's template is not in this snapshot, and its pods do not keep its node affinity."
            diagnosis = with_unchecked(diagnosis, Unchecked(NodeAffinity.name, text))
        diagnoses.append(replace(diagnosis, workload=workload.key, pod_count=len(judged.pods)))
    return diagnoses


def distinct_cases(judged: list[Judged]) -> list[Judged]:
    """Merges the parts of one shape that come to the same verdict. A DaemonSet's template stays first."""
    merged: dict[object, Judged] = {}
    for each in sorted(judged, key=lambda each: (each.evaluation.fits.bit_count(), each.evaluation.incoming.pod.name)):
        pod = each.evaluation.incoming.pod
        key = (pod.shape, bool(pod.node), bool(each.evaluation.fits))
        merged[key] = Judged(merged[key].evaluation, merged[key].pods + each.pods) if key in merged else each
    return sorted(merged.values(), key=lambda each: _urgency(each.evaluation))


def _urgency(evaluation: Evaluation) -> tuple[bool, ...]:
    pod = evaluation.incoming.pod
    return bool(pod.shape), bool(evaluation.fits), bool(pod.node)


def with_unchecked(diagnosis: Diagnosis, entry: Unchecked) -> Diagnosis:
    unchecked = [*diagnosis.unchecked, entry]
    return replace(diagnosis, unchecked=unchecked, verdict="blocked" if diagnosis.verdict == "blocked" else "unknown")


def placement(evaluation: Evaluation, kind: str, subject: str) -> Diagnosis:
    """The part of a diagnosis that follows from the evaluation alone."""
    cluster, fits, unchecked = evaluation.cluster, evaluation.fits, evaluation.unchecked
    missed = coverage_gaps(evaluation) if kind == "DaemonSet" and not evaluation.incoming.pod.shape else 0
    rejections, fitting = rejected_nodes(evaluation), fitting_nodes(evaluation)
    taints = {reason.taint for group in rejections for reason in group.reasons if reason.taint}
    taints.update(text for group in fitting for text in (*group.avoided, *(each.taint for each in group.tolerated)))
    entries = {text: catalogue_entry(cluster, Taint.from_text(text)) for text in sorted(taints)}
    headline = _fitting(evaluation)
    if missed:
        headline += f" A taint keeps it off {count(missed.bit_count(), 'node')} that it wants."
    return Diagnosis(
        kind=kind,
        subject=subject,
        verdict=verdict(fits, unchecked),
        headline=headline,
        cause=find_cause(evaluation, missed or None) if missed or not fits else None,
        fits=[] if evaluation.is_in_doubt else cluster.names_in(fits),
        unchecked=unchecked,
        rejections=rejections,
        scheduler_reasons={text: n.bit_count() for text, n in scheduler_message.first_failures(evaluation).items()},
        fixes=find_fixes(evaluation, missed or None) if missed or not fits else [],
        state="template",
        node_count=len(cluster.names),
        fitting=fitting,
        provisioning=[] if fits else provisioning(cluster, evaluation.incoming),
        known_taints={text: entry for text, entry in entries.items() if entry.key},
    )


def _fitting(evaluation: Evaluation) -> str:
    fits, total = evaluation.fits.bit_count(), len(evaluation.cluster.names)
    if evaluation.is_in_doubt:
        return "No node is known to fit, because something cannot be read."
    return f"{fits:,} of {count(total, 'node')} {'fits' if fits == 1 else 'fit'}." if fits else "No node fits."


def find_cause(evaluation: Evaluation, among: NodeSet | None = None) -> Cause | None:
    if not evaluation.cluster.names:
        return Cause(rule=NodeName.name, text="The cluster has no nodes.", horizon="no current node")
    if not (blamed := cause.blame(evaluation, among)):
        return None
    evidence, reason = cause.state_cause(evaluation, blamed), blamed.reason
    pods, pod_count = pod_names(evidence.pods)
    return Cause(
        rule=reason.rule,
        text=evidence.text,
        pods=pods,
        pod_count=pod_count,
        horizon="" if evaluation.fits else cause.horizon(evaluation),
        taint=str(reason.untolerated_taint) if reason.untolerated_taint else None,
    )


def gate_cause(gates: tuple[str, ...]) -> Cause:
    """It comes before any other, since the gate's owner may yet give the pod tolerations or a selector."""
    return Cause(rule=SchedulingGates.name, text=scheduling_gates.holding(gates), horizon="not now")


def rejected_nodes(evaluation: Evaluation, among: NodeSet = -1) -> list[RejectedNodes]:
    cluster = evaluation.cluster
    taint_notes: dict[Reason, ReasonNote] = {}

    def note(reason: Reason, nodes: NodeSet) -> ReasonNote:
        if reason in taint_notes:
            return taint_notes[reason]
        evidence = reason.evidence(cluster, evaluation.incoming, nodes)
        result = ReasonNote(rule=reason.rule, text=evidence.text)
        if evidence.pods:
            result.pods, result.pod_count = pod_names(evidence.pods)
        if taint := reason.untolerated_taint:
            taint_notes[reason], result.taint = result, str(taint)
            if miss := near_miss(cluster, evaluation.incoming.shape.tolerations, taint):
                result.near_miss, result.toleration, result.difference = miss.field, miss.toleration, miss.difference
        return result

    return [
        RejectedNodes(
            cluster.names_in(nodes),
            pools_in(cluster, nodes),
            cause.blocker_count(reasons),
            [note(reason, nodes) for reason in reasons],
        )
        for reasons, nodes in cause.nearest_first(evaluation, evaluation.groups(among), intended_nodes(evaluation))
    ]


def fitting_nodes(evaluation: Evaluation, among: NodeSet = -1) -> list[FittingNodes]:
    if evaluation.is_in_doubt:
        return []
    cluster, tolerations = evaluation.cluster, evaluation.incoming.shape.tolerations
    by_taints: dict[tuple[Taint, ...], NodeSet] = defaultdict(int)
    for group in node_groups(cluster):
        if nodes := group.nodes & evaluation.fits & among:
            by_taints[group.taints] |= nodes
    groups = []
    for nodes in by_taints.values():
        taints = cluster.first_in(nodes).taints
        matches = [(taint, first_match(tolerations, taint)) for taint in taints]
        groups.append(
            FittingNodes(
                cluster.names_in(nodes),
                pools_in(cluster, nodes),
                [TaintMatch(str(t), str(match) if match else None) for t, match in matches if match or t.blocks],
                [str(taint) for taint, match in matches if not (match or taint.blocks)],
                None if evaluation.incoming.pod.static else eviction_seconds(tolerations, taints),
            )
        )
    return sorted(groups, key=lambda group: (group.seconds is not None, len(group.avoided), -len(group.nodes)))


def pod_state(cluster: Cluster, pod: Pod) -> State:
    if pod.finished:
        return "finished"
    if not pod.node:
        return "gated" if cluster.shape_of(pod).gates else "unscheduled"
    return "starting" if pod.phase == "Pending" else "running"


def _about_pod(diagnosis: Diagnosis, evaluation: Evaluation, now: float) -> Diagnosis:
    """Adds what is true of this very pod, and not of others like it."""
    cluster, incoming, pod = evaluation.cluster, evaluation.incoming, evaluation.incoming.pod
    state, now = pod_state(cluster, pod), cluster.facts.made_at or now
    diagnosis = replace(
        diagnosis,
        state=state,
        pod=pod.key,
        node=pod.node,
        created=pod.created,
        dumped_at=cluster.facts.made_at,
        workload=workload_key(cluster, pod, incoming.shape),
    )
    if pod.node:
        diagnosis.headline = _placed_headline(evaluation, state)
        diagnosis.notes = (
            [] if pod.finished else list(pod_notes.notes_on_placed(cluster, pod, bool(incoming.node_name)))
        )
        return diagnosis
    diagnosis.notes = list(pod_notes.notes_on_unscheduled(evaluation, now))
    if state == "gated":
        diagnosis.headline = f"Gated. Once it is released, {diagnosis.headline.lower()}"
        diagnosis.notes += [f"After the gate: {diagnosis.cause.text}"] if diagnosis.cause else []
        diagnosis.cause = gate_cause(incoming.shape.gates)
    elif pod.refusal and evaluation.is_in_doubt:
        diagnosis.notes.append(f"The scheduler says: {pod.refusal.message}")
    elif pod.refusal:
        diagnosis.scheduler = scheduler_message.compare(evaluation, pod.refusal, now)
        if evaluation.fits and diagnosis.scheduler.agreement == "differs":
            diagnosis = with_unchecked(diagnosis, Unchecked("Scheduler", diagnosis.scheduler.text))
            diagnosis.headline = f"The scheduler refuses it, although by podfit's rules {diagnosis.headline}"
    return diagnosis


def _placed_headline(evaluation: Evaluation, state: State) -> str:
    pod = evaluation.incoming.pod
    if state == "starting":
        why = f" ({pod.waiting})" if pod.waiting else ""
        where = f"Placed on {pod.node} and waiting on the kubelet{why}, not on scheduling."
    else:
        where = f"{pod.phase if pod.finished else 'Runs'} on {pod.node}."
    if not evaluation.fits:
        return f"{where} It could not come back: no node fits."
    fitting = _fitting(evaluation)
    return f"{where} For a replacement, {fitting[0].lower()}{fitting[1:]}"
