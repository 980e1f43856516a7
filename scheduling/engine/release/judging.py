"""Judges workloads that have not been applied yet."""

import msgspec
from msgspec.structs import replace

from scheduling.engine.admission.quotas import pods_with_room, with_charges, without_charges
from scheduling.engine.admission.refusals import admitted_shape, predicted_refusal
from scheduling.engine.admission.supporting import with_supporting
from scheduling.engine.admission.unchecked import unchecked_by_admission
from scheduling.engine.diagnosis.document import Cause, Diagnosis, Fix
from scheduling.engine.diagnosis.placement import diagnose_placement, with_unchecked
from scheduling.engine.diagnosis.preemption import with_preemption
from scheduling.engine.diagnosis.refusals import explain_refusal
from scheduling.engine.diagnosis.roots.finders import with_root_cause
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.references import ObjectRef, WorkloadRef
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.release.manifest import Judgement, Manifest
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.workloads.grouping import pods_of, workloads
from scheduling.engine.workloads.incoming import incoming_for_template
from scheduling.engine.workloads.mutations import expected_mutations
from scheduling.engine.workloads.rollouts import Scale

_MOST_REPLICAS = 1_000_000


def diagnose_manifest(cluster: Cluster, manifest: Manifest, now: float = 0) -> Judgement:
    """Each workload replaces any of the same name, whose pods are taken off their nodes."""
    existing = workloads(cluster)
    cluster = with_supporting(cluster, manifest.supporting)
    new_claims = manifest.supporting.claims.keys() - cluster.objects.claims.keys()
    # Two that differ are both judged even under one name, as Jobs with a generateName are both created.
    distinct = {msgspec.msgpack.encode(controller): controller for controller in manifest.workloads}
    keys = [_reference(controller).key for controller in distinct.values()]
    old_pods = {key: pods_of(cluster, existing[key]) if key in existing else [] for key in keys}
    # The workloads share what their quotas have left once all the old pods are gone.
    charged = without_charges(cluster, [pod for pods in old_pods.values() for pod in pods])
    judgement = Judgement(diagnoses=[], mistakes=list(manifest.mistakes))
    for key, controller in zip(keys, distinct.values(), strict=True):
        scale = manifest.scales.get(key, Scale())
        diagnosis = _diagnose(cluster, _with_future_claims(controller, new_claims), scale, old_pods[key], now)
        wanted = _wanted_pods(controller, scale, diagnosis, old_pods[key])
        if refusal := predicted_refusal(charged, controller, wanted):
            diagnosis = _refused(charged, controller, diagnosis, refusal, wanted)
        else:
            diagnosis = _with_stall_on_quota(cluster, controller, diagnosis, scale, old_pods[key])
        charged = with_charges(charged, admitted_shape(cluster, controller), _admitted_pods(refusal, wanted))
        judgement.diagnoses.append(diagnosis)
    return judgement


def _reference(controller: Controller) -> WorkloadRef:
    return WorkloadRef(controller.kind, controller.namespace, controller.name)


def _with_future_claims(controller: Controller, new_claims: set[str]) -> Controller:
    """A claim that the manifest brings will exist by the time that its pods do."""
    claims = []
    for use in controller.claims:
        is_new = ObjectRef(controller.namespace, use.name).key in new_claims
        claims.append(replace(use, future=True) if is_new else use)
    return replace(controller, claims=tuple(claims))


def _diagnose(cluster: Cluster, controller: Controller, scale: Scale, old_pods: list[Pod], now: float) -> Diagnosis:
    """One pod may fit where a rollout cannot start, or the other replicas cannot follow."""
    incoming = incoming_for_template(cluster, controller, old_pods)
    mutations = expected_mutations(cluster, controller)
    incoming = replace(incoming, shape=mutations.applied_to(incoming.shape))
    evaluation = evaluate(cluster, replace(incoming, applied=False))
    running = [pod for pod in old_pods if pod.node]
    notes = list(mutations.notes)
    if stalled := _stalled_rollout(evaluation, controller, scale, running):
        if _changes_the_template(cluster, controller):
            evaluation = stalled
        else:
            notes.append(
                "If this starts a rollout, it will stall: no new pod fits beside the old. Set maxUnavailable: 1."
            )
    diagnosis = diagnose_placement(evaluation, controller.kind, _reference(controller).subject).diagnosis
    diagnosis = with_root_cause(diagnosis, evaluation, now)
    diagnosis.notes = notes
    replicas = min(scale.replicas or 1, _MOST_REPLICAS)
    if left_over := _replicas_left_over(evaluation, replicas, running):
        diagnosis.replicas_left_over = left_over
        diagnosis.headline += f" Only {replicas - left_over:,} of its {replicas:,} replicas would find a place."
    assert controller.template
    for entry in [*unchecked_by_admission(cluster, controller.template), *mutations.unchecked]:
        diagnosis = with_unchecked(diagnosis, entry)
    return with_preemption(diagnosis, evaluation, now)


def _stalled_rollout(
    evaluation: Evaluation, controller: Controller, scale: Scale, running: list[Pod]
) -> Evaluation | None:
    """The evaluation beside the old pods, where a rollout would keep them and no new one fits until they go."""
    if not (evaluation.fits and controller.kind == "Deployment" and scale.keeps_old_pods(len(running))):
        return None
    beside_old = evaluate(evaluation.cluster, replace(evaluation.incoming, leaving={}))
    return None if beside_old.fits else beside_old


def _changes_the_template(cluster: Cluster, controller: Controller) -> bool:
    live = cluster.objects.controllers.get(_reference(controller).key)
    if not (live and live.template and controller.template):
        return False
    if live.template.knows_limits:
        return live.template != controller.template
    return live.template != _as_in_older_snapshots(controller.template)


def _as_in_older_snapshots(template: PodShape) -> PodShape:
    """Without the fields that a snapshot lacks if it lacks limits."""
    return replace(
        template,
        containers=tuple(replace(container, limit_millis=None) for container in template.containers),
        priority_class="",
        needs_cluster_dns=False,
        pod_limit_millis={},
        has_deadline=False,
        has_cross_namespace_affinity=False,
    )


def _replicas_left_over(evaluation: Evaluation, replicas: int, running: list[Pod]) -> int:
    incoming = evaluation.incoming
    if not evaluation.fits or replicas <= 1:
        return 0
    simulator = Simulator(evaluation.cluster)
    simulator.remove(running)
    [queued] = simulator.queue([incoming])
    for placed in range(replicas):
        pod = replace(queued.pod, name=f"{queued.pod.name}-new-{placed}")
        if not simulator.place(replace(queued, pod=pod)).pod.node:
            return replicas - placed
    return 0


def _wanted_pods(controller: Controller, scale: Scale, diagnosis: Diagnosis, old_pods: list[Pod]) -> int:
    if controller.kind == "DaemonSet":
        return len(diagnosis.fits)
    # With no number of its own it keeps the one that an autoscaler gave it.
    if scale.replicas is None and controller.kind in ("Deployment", "StatefulSet"):
        return max(1, sum(not pod.terminating for pod in old_pods))
    for number in (scale.replicas, controller.replicas):
        if number is not None:
            return max(0, min(number, _MOST_REPLICAS))
    return 1


def _admitted_pods(refusal: Refusal | None, wanted: int) -> int:
    return pods_with_room(refusal) if refusal else wanted


def _refused(
    cluster: Cluster, controller: Controller, diagnosis: Diagnosis, refusal: Refusal, wanted: int
) -> Diagnosis:
    if admitted := _admitted_pods(refusal, wanted):
        headline = f"Only {admitted:,} of its {wanted:,} pods would be created."
    else:
        headline = "The API server would refuse its pods."
    root = explain_refusal(cluster, controller, refusal, missing=wanted, applied=False)
    return _blocked(diagnosis, headline, root.cause, root.fixes())


def _with_stall_on_quota(
    cluster: Cluster, controller: Controller, diagnosis: Diagnosis, scale: Scale, old_pods: list[Pod]
) -> Diagnosis:
    """All the new pods may be within the quota, and the first still not be beside the old ones."""
    keeps_old_pods = controller.kind == "Deployment" and scale.keeps_old_pods(len(old_pods))
    if not (keeps_old_pods and (refusal := predicted_refusal(cluster, controller))):
        return diagnosis
    if not _changes_the_template(cluster, controller):
        note = f"If this starts a rollout, it will stall: the quota {refusal.name} has no room for an extra pod."
        return replace(diagnosis, notes=[*diagnosis.notes, note])
    root = explain_refusal(cluster, controller, refusal, missing=1, applied=False)
    make_way = Fix(
        "Set maxUnavailable: 1, so that an old pod makes way first.", notes=["Make this edit in the manifest."]
    )
    headline = "Its rollout would stall: a new pod would be refused while the old ones run."
    return _blocked(diagnosis, headline, root.cause, [make_way, *root.fixes()])


def _blocked(diagnosis: Diagnosis, headline: str, cause: Cause, fixes: list[Fix]) -> Diagnosis:
    """The refusal leads. Where the pod would also find no node, that is still said."""
    notes = diagnosis.notes
    if diagnosis.cause:
        notes = [f"Once it is admitted: {diagnosis.cause.anonymous or diagnosis.cause.text}", *notes]
    elif diagnosis.replicas_left_over:
        notes = [f"Once they are admitted, {diagnosis.replicas_left_over:,} would find no node.", *notes]
    return replace(
        diagnosis,
        verdict="blocked",
        state="refused",
        preemption=None,
        resolves_by=None,
        headline=headline,
        cause=cause,
        fixes=[*fixes, *diagnosis.fixes],
        notes=notes,
    )
