"""The Deployments that must start a new pod before an old one may go, and have no room for it."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.audit.ahead.blind_spot import BlindSpot
from scheduling.engine.audit.finding import Finding, workload_finding
from scheduling.engine.diagnosis.cause import blame, state_cause
from scheduling.engine.diagnosis.fixes.patches import allow_unavailable
from scheduling.engine.diagnosis.refusals import explain_refusal
from scheduling.engine.diagnosis.standing import next_refusal
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Owner, Pod, PodShape, PodTerm, Spread
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.simulation.autoscaling.prospects import first_to_grow
from scheduling.engine.simulation.preemption import find_preemption
from scheduling.engine.workloads.grouping import pods_of, workload_of
from scheduling.engine.workloads.incoming import incoming_for_pod
from scheduling.engine.workloads.rollouts import Scale

_HASH = "pod-template-hash"
_NEXT_HASH = "next"


def tight_rollouts(cluster: Cluster, now: float) -> Iterator[Finding | BlindSpot]:
    for controller in cluster.objects.controllers.values():
        if controller.kind != "Deployment" or not (controller.replicas and controller.template):
            continue
        if not controller.strategy:
            yield BlindSpot(controller.namespace, "rollouts were not checked, as the snapshot lacks their strategy")
        elif finding := _tight_rollout(cluster, controller):
            yield finding


def _tight_rollout(cluster: Cluster, deployment: Controller) -> Finding | None:
    strategy = deployment.strategy
    assert strategy
    workload = workload_of(cluster, deployment)
    pods = [pod for pod in pods_of(cluster, workload) if not pod.terminating]
    scale = Scale(deployment.replicas, strategy.max_unavailable, strategy.max_surge, strategy.recreates)
    # A pod that is Pending already has a diagnosis.
    if not scale.keeps_old_pods(len(pods)) or not all(pod.node in cluster.bit for pod in pods):
        return None
    replacement = incoming_for_pod(cluster, max(pods, key=lambda pod: (pod.created, pod.name)))
    why = _why_no_node(cluster, replacement) or _why_refused(cluster, deployment)
    # Where not even a replacement fits, it is stranded, and no strategy helps.
    if not why or not evaluate(cluster, replacement).fits:
        return None
    text = f"Its next rollout could not start: no old pod may go until a new one is ready. {why}"
    patch = allow_unavailable(cluster, replacement, Owner(deployment.kind, deployment.name))
    remedy = " ".join(["Let an old pod go first, with maxSurge 0 and maxUnavailable 1.", *patch.notes])
    return replace(workload_finding(workload, "tight-rollout", "low", text, remedy), commands=patch.commands)


def _why_no_node(cluster: Cluster, replacement: IncomingPod) -> str:
    old = replacement.pod
    claims = tuple(replace(use, future=use.ephemeral) for use in old.claims)
    surge = Pod(old.namespace, f"{old.name}-{_NEXT_HASH}", phase="Pending", claims=claims)
    incoming = IncomingPod(surge, _in_next_revision(replacement.shape), node_name=replacement.node_name)
    evaluation = evaluate(cluster, incoming)
    if evaluation.fits or first_to_grow(cluster, incoming) or find_preemption(evaluation):
        return ""
    blamed = blame(evaluation, among=evaluate(cluster, replacement).fits or None)
    return state_cause(evaluation, blamed).text if blamed else ""


def _why_refused(cluster: Cluster, deployment: Controller) -> str:
    upcoming = next_refusal(cluster, deployment)
    if not (upcoming and upcoming.spares_replacements):
        return ""
    return explain_refusal(cluster, deployment, upcoming.refusal).cause.text


def _in_next_revision(shape: PodShape) -> PodShape:
    """With matchLabelKeys, its rules then no longer count the old pods."""
    return replace(
        shape,
        labels=shape.labels | {_HASH: _NEXT_HASH},
        spread=tuple(map(_rehashed, shape.spread)),
        affinity=tuple(map(_rehashed, shape.affinity)),
        anti_affinity=tuple(map(_rehashed, shape.anti_affinity)),
    )


def _rehashed[Rule: (Spread, PodTerm)](rule: Rule) -> Rule:
    if not rule.selector:
        return rule
    selector = [replace(each, values=(_NEXT_HASH,)) if each.key == _HASH else each for each in rule.selector]
    return replace(rule, selector=tuple(selector))
