"""Judges workloads that have not been applied yet."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.placement import diagnose_placement, with_unchecked
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef, WorkloadRef
from scheduling.engine.plugins.base import Unchecked, unknown_kind
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.simulation.packing import Batch, unplaced_pods
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.grouping import pods_of, workloads
from scheduling.engine.workloads.incoming import incoming_for_template
from scheduling.engine.workloads.rollouts import Scale

_ADMISSION = "Admission"
_MOST_MISTAKES = 50
_MOST_REPLICAS = 1_000_000


class Manifest(Struct):
    workloads: list[Controller]
    supporting: Objects
    scales: dict[str, Scale] = {}  # by workload
    mistakes: list[str] = []  # what has one is not among the workloads


class Judgement(Struct):
    diagnoses: list[Diagnosis]
    mistakes: list[str]


def first_mistakes(mistakes: list[str]) -> list[str]:
    """No more than a screenful."""
    first = mistakes[:_MOST_MISTAKES]
    if left_out := len(mistakes) - len(first):
        first.append(f"And {count(left_out, 'more mistake')}.")
    return first


def diagnose_manifest(cluster: Cluster, manifest: Manifest) -> Judgement:
    """Each workload replaces any of the same name, whose pods are taken off their nodes."""
    existing = workloads(cluster)
    supporting = Objects(runtime_classes=manifest.supporting.runtime_classes, namespaces=manifest.supporting.namespaces)
    cluster = cluster.apply(Delta(supporting))
    new_claims = manifest.supporting.claims.keys() - cluster.objects.claims.keys()
    # Two that differ are both judged even under one name, as Jobs with a generateName are both created.
    distinct = {msgspec.msgpack.encode(controller): controller for controller in manifest.workloads}
    judgement = Judgement(diagnoses=[], mistakes=list(manifest.mistakes))
    for controller in distinct.values():
        if refusal := _refusal(cluster, controller):
            judgement.mistakes.append(refusal)
            continue
        key = _reference(controller).key
        old_pods = pods_of(cluster, existing[key]) if key in existing else []
        scale = manifest.scales.get(key, Scale())
        judgement.diagnoses.append(_diagnose(cluster, _with_future_claims(controller, new_claims), scale, old_pods))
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


def _diagnose(cluster: Cluster, controller: Controller, scale: Scale, old_pods: list[Pod]) -> Diagnosis:
    """One pod may fit where a rollout cannot start, or the other replicas cannot follow."""
    incoming = incoming_for_template(cluster, controller, old_pods)
    evaluation = evaluate(cluster, replace(incoming, applied=False))
    running = [pod for pod in old_pods if pod.node]
    notes = []
    if stalled := _stalled_rollout(evaluation, controller, scale, running):
        if _changes_the_template(cluster, controller):
            evaluation = stalled
        else:
            notes.append(
                "If this starts a rollout, it will stall: no new pod fits beside the old. Set maxUnavailable: 1."
            )
    diagnosis = diagnose_placement(evaluation, controller.kind, _reference(controller).subject).diagnosis
    diagnosis.notes = notes
    replicas = min(scale.replicas or 1, _MOST_REPLICAS)
    if left_over := _replicas_left_over(evaluation, replicas, running):
        diagnosis.replicas_left_over = left_over
        diagnosis.headline += f" Only {replicas - left_over:,} of its {replicas:,} replicas would find a place."
    for entry in _unchecked(cluster, controller):
        diagnosis = with_unchecked(diagnosis, entry)
    return diagnosis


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
    return live is not None and live.template != controller.template


def _replicas_left_over(evaluation: Evaluation, replicas: int, running: list[Pod]) -> int:
    incoming = evaluation.incoming
    if not evaluation.fits or replicas <= 1:
        return 0
    # Under these rules each replica that is placed can open other nodes to the next.
    if incoming.shape.spread or incoming.shape.affinity:
        return 0
    batch = Batch(evaluation, [incoming.pod] * replicas)
    return len(list(unplaced_pods(evaluation.cluster, [batch], gone=running)))


def _refusal(cluster: Cluster, controller: Controller) -> str:
    """Why admission would refuse its pods, if it would."""
    assert controller.template
    name = controller.template.runtime_class
    if not name:
        return ""
    subject = f"{controller.kind} {controller.name}"
    if runtime_class := cluster.objects.runtime_classes.get(name):
        for authored in controller.template.node_selector:
            for imposed in runtime_class.node_selector:
                if imposed.key == authored.key and imposed != authored:
                    return (
                        f"{subject} selects {authored}, but its RuntimeClass {name} selects {imposed}, "
                        "so its pods would be refused: drop that entry from the nodeSelector."
                    )
    elif "RuntimeClass" not in cluster.facts.unknown:
        return (
            f"{subject} names the RuntimeClass {name}, which does not exist, "
            "so its pods would be refused: create it, or correct the name."
        )
    return ""


def _unchecked(cluster: Cluster, controller: Controller) -> Iterator[Unchecked]:
    assert controller.template
    runtime_class = controller.template.runtime_class
    is_missing = bool(runtime_class) and runtime_class not in cluster.objects.runtime_classes
    if is_missing and (unknown := unknown_kind(cluster, _ADMISSION, "RuntimeClass")):
        yield unknown
    if why := cluster.facts.unknown.get("MutatingWebhookConfiguration"):
        yield Unchecked(
            _ADMISSION, f"A mutating webhook could change the pod, and podfit cannot tell if there is one: {why}."
        )
    elif hooks := sorted(name for name, hook in cluster.objects.webhooks.items() if hook.mutates_pods):
        yield Unchecked(_ADMISSION, f"The mutating webhook {listing(hooks)} could change the pod.")
    compares_numbers = any(toleration.operator in ("Gt", "Lt") for toleration in controller.template.tolerations)
    if compares_numbers and cluster.version < (1, 35):
        yield Unchecked(_ADMISSION, "Tolerations with Gt or Lt need Kubernetes 1.35 and a feature gate.")
