"""The part of a diagnosis that is about pods that do not exist: the refused, the held, the missing and the next."""

from msgspec.structs import replace

from scheduling.engine.diagnosis import headlines
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.holds import Hold, as_released
from scheduling.engine.diagnosis.placement import diagnose_placement, with_unchecked
from scheduling.engine.diagnosis.refusals import explain_refusal
from scheduling.engine.diagnosis.roots.root import Root
from scheduling.engine.diagnosis.standing import Standing, next_refusal
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.wording import count, listing, moment
from scheduling.engine.workloads.grouping import pods_of
from scheduling.engine.workloads.incoming import incoming_for_template

_MISSING_RULE = "Replicas"
_ADMISSION_RULE = "Admission"


def diagnose_unmade(cluster: Cluster, standing: Standing) -> Diagnosis | None:
    """Of the pods that are refused or held back by a suspension, if any are."""
    if not standing.controller:
        return None
    if standing.hold:
        diagnosis = _as_suspended(cluster, standing, standing.controller, standing.hold)
    elif standing.refusal is not None:
        diagnosis = _as_refused(cluster, standing, standing.controller, standing.refusal)
    else:
        return None
    return replace(
        diagnosis,
        workload=standing.workload.key,
        pod_count=standing.replicas.missing,
        replicas=standing.replicas,
        dumped_at=cluster.facts.made_at,
    )


def _as_refused(cluster: Cluster, standing: Standing, controller: Controller, refusal: Refusal) -> Diagnosis:
    workload = standing.workload
    leaving = pods_of(cluster, workload) if workload.kind == "DaemonSet" else []
    evaluation = evaluate(cluster, incoming_for_template(cluster, controller, leaving))
    diagnosis = diagnose_placement(evaluation, workload.kind, workload.subject).diagnosis
    root = explain_refusal(cluster, controller, refusal, missing=standing.replicas.missing or None)
    diagnosis = _led_by(diagnosis, root)
    if standing.refused_at:
        diagnosis.notes.append(f"The last refusal that was read is of {moment(standing.refused_at)}.")
    headline = headlines.of_refused(standing.replicas, refusal.refused, is_predicted=standing.is_predicted)
    return replace(diagnosis, state="refused", verdict="blocked", headline=headline)


def _led_by(diagnosis: Diagnosis, root: Root) -> Diagnosis:
    notes = list(diagnosis.notes)
    if diagnosis.cause:
        notes.append(f"Once it is admitted: {diagnosis.cause.anonymous or diagnosis.cause.text}")
    return replace(diagnosis, cause=root.cause, fixes=[*root.fixes(), *diagnosis.fixes], notes=notes)


def _as_suspended(cluster: Cluster, standing: Standing, job: Controller, hold: Hold) -> Diagnosis:
    workload = standing.workload
    evaluation = evaluate(cluster, as_released(incoming_for_template(cluster, job), hold))
    diagnosis = diagnose_placement(evaluation, workload.kind, workload.subject).diagnosis
    diagnosis = with_hold(diagnosis, hold)
    if job.key != workload.key:
        diagnosis.notes.insert(0, f"This is about its Job {job.name}.")
    return replace(diagnosis, state="suspended", headline=headlines.of_held("Suspended", evaluation, hold))


def with_hold(diagnosis: Diagnosis, hold: Hold) -> Diagnosis:
    """What only waits its turn is not blocked, even by full nodes: room is what it waits for."""
    notes = list(diagnosis.notes)
    if hold.flavors:
        names = listing(flavor.name for flavor in hold.flavors)
        notes.append(f"Nodes were judged with the selector and tolerations that flavor {names} adds.")
    if hold.blocks:
        return replace(diagnosis, verdict="blocked", cause=hold.cause, fixes=hold.fixes(), notes=notes)
    fixes = hold.fixes()
    if not diagnosis.cause:
        return replace(diagnosis, verdict="unknown", cause=hold.cause, fixes=fixes, notes=notes)
    fits_no_current_node = diagnosis.cause.horizon == "no current node"
    if fits_no_current_node and not hold.holder:
        # No queue will give it tolerations, so resuming it would only leave its pods Pending.
        return replace(diagnosis, fixes=[*diagnosis.fixes, *fixes], notes=[*notes, hold.cause.text])
    notes.append(f"Once it is released: {diagnosis.cause.anonymous or diagnosis.cause.text}")
    if fits_no_current_node:
        fixes += diagnosis.fixes
    return replace(diagnosis, verdict="unknown", cause=hold.cause, fixes=fixes, notes=notes)


def with_standing(diagnosis: Diagnosis, cluster: Cluster, standing: Standing) -> Diagnosis:
    """What its workload's other pods, and its next one, add to the diagnosis of a pod or a template."""
    diagnosis = replace(diagnosis, replicas=standing.replicas)
    controller = standing.controller
    if not controller or standing.hold or diagnosis.state == "finished":
        return diagnosis
    if standing.refusal is not None:
        cause = explain_refusal(cluster, controller, standing.refusal).cause
        clause = f"New pods of its {controller.kind} are refused."
        return _with_doubt(diagnosis, clause, Unchecked(_ADMISSION_RULE, cause.text))
    if missing := standing.replicas.missing:
        diagnosis = _with_missing_pods(diagnosis, cluster, controller, standing.wait, missing)
    if diagnosis.state in ("unscheduled", "gated"):
        return diagnosis
    return _with_next_pod(diagnosis, cluster, controller)


def _with_doubt(diagnosis: Diagnosis, sentence: str, entry: Unchecked) -> Diagnosis:
    """A headline that is red already is left to its own cause."""
    if diagnosis.verdict == "blocked":
        return replace(diagnosis, notes=[*diagnosis.notes, f"{sentence} {entry.text}"])
    return replace(with_unchecked(diagnosis, entry), headline=f"{diagnosis.headline} {sentence}")


def _with_missing_pods(
    diagnosis: Diagnosis, cluster: Cluster, controller: Controller, wait: str, missing: int
) -> Diagnosis:
    verb = "is" if missing == 1 else "are"
    shortage = f"{count(missing, 'pod')} of its {controller.kind} {verb} missing"
    if wait:
        return _with_doubt(diagnosis, f"{shortage}.", Unchecked(_MISSING_RULE, f"That is because {wait}."))
    if controller.is_unobserved:
        text = "Its controller has not acted on its newest spec: check that kube-controller-manager runs."
    elif why := cluster.facts.unknown.get("Event"):
        text = f"A FailedCreate Event would say why, and Events were not read: {why}."
    else:
        text = "No Event or condition tells of a refusal. If this lasts, check that kube-controller-manager runs."
    return _with_doubt(diagnosis, f"{shortage}, and podfit cannot see why.", Unchecked(_MISSING_RULE, text))


def _with_next_pod(diagnosis: Diagnosis, cluster: Cluster, controller: Controller) -> Diagnosis:
    upcoming = next_refusal(cluster, controller)
    if not upcoming:
        return diagnosis
    root = explain_refusal(cluster, controller, upcoming.refusal)
    is_about_next_pod = diagnosis.state in ("template", "running") and not diagnosis.cause
    if is_about_next_pod and not upcoming.spares_replacements:
        headline = headlines.of_refused_next_pod(diagnosis.node)
        return replace(_led_by(diagnosis, root), verdict="blocked", headline=headline)
    sentence = "A new pod would be refused."
    if upcoming.spares_replacements:
        sentence = "The quota has room to replace a pod, but not to add one."
    return _with_doubt(diagnosis, sentence, Unchecked(_ADMISSION_RULE, root.cause.text))
