"""Judges workloads that have not been applied yet."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.placement import diagnose_placement, with_unchecked
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.objects import Controller, Pod
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plugins.base import Unchecked, unknown_kind
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.simulation.packing import unplaced_pods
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
    shown, rest = mistakes[:_MOST_MISTAKES], mistakes[_MOST_MISTAKES:]
    return [*shown, f"And {count(len(rest), 'more mistake')}."] if rest else shown


def diagnose_manifest(cluster: Cluster, manifest: Manifest) -> Judgement:
    """Each workload replaces any of the same name, whose pods are taken off their nodes."""
    brought = manifest.supporting
    # Two that differ are both judged even under one name, as Jobs with a generateName are both created.
    distinct = {msgspec.msgpack.encode(each): each for each in manifest.workloads}.values()
    existing = workloads(cluster)
    added = Objects(runtime_classes=brought.runtime_classes, namespaces=brought.namespaces)
    cluster = cluster.apply(Delta(added))
    diagnoses, mistakes = [], list(manifest.mistakes)
    for controller in distinct:
        if refusal := _refusal(cluster, controller):
            mistakes.append(refusal)
            continue
        key = WorkloadRef(controller.kind, controller.namespace, controller.name).key
        new_claims = brought.claims.keys() - cluster.objects.claims.keys()
        claims = [
            replace(use, future=use.future or f"{controller.namespace}/{use.name}" in new_claims)
            for use in controller.claims
        ]
        leaving = pods_of(cluster, existing[key]) if key in existing else []
        incoming = incoming_for_template(cluster, replace(controller, claims=tuple(claims)), leaving)
        evaluation = evaluate(cluster, replace(incoming, applied=False))
        diagnosis = _at_scale(evaluation, controller, manifest.scales.get(key, Scale()), leaving)
        for entry in _unchecked(cluster, controller):
            diagnosis = with_unchecked(diagnosis, entry)
        diagnoses.append(diagnosis)
    return Judgement(diagnoses, mistakes)


def _at_scale(evaluation: Evaluation, controller: Controller, scale: Scale, old: list[Pod]) -> Diagnosis:
    """One pod may fit where a rollout cannot start, or the other replicas cannot follow."""
    cluster, incoming, notes = evaluation.cluster, evaluation.incoming, []
    running = [pod for pod in old if pod.node]
    if evaluation.fits and controller.kind == "Deployment" and scale.keeps_old_pods(len(running)):
        beside_old = evaluate(cluster, replace(incoming, leaving={}))
        live = cluster.objects.controllers.get(WorkloadRef(controller.kind, controller.namespace, controller.name).key)
        if not beside_old.fits and live and live.template != controller.template:
            evaluation = beside_old
        elif not beside_old.fits:
            notes.append(
                "If this starts a rollout, it will stall: no new pod fits beside the old. Set maxUnavailable: 1."
            )
    diagnosis = diagnose_placement(evaluation, controller.kind, f"{controller.namespace}/{controller.name}").diagnosis
    replicas = min(scale.replicas or 1, _MOST_REPLICAS)
    # Under these rules each replica that is placed can open other nodes to the next.
    if evaluation.fits and replicas > 1 and not (incoming.shape.spread or incoming.shape.affinity):
        diagnosis.replicas_left_over = len(
            list(unplaced_pods(cluster, [(evaluation, [incoming.pod] * replicas)], running))
        )
        if left := diagnosis.replicas_left_over:
            diagnosis.headline += f" Only {replicas - left:,} of its {replicas:,} replicas would find a place."
    return replace(diagnosis, notes=notes)


def _refusal(cluster: Cluster, controller: Controller) -> str:
    """Why admission would refuse its pods, if it would."""
    assert controller.template
    name, subject = controller.template.runtime_class, f"{controller.kind} {controller.name}"
    if not name:
        return ""
    if runtime_class := cluster.objects.runtime_classes.get(name):
        for own in controller.template.node_selector:
            for imposed in runtime_class.node_selector:
                if imposed.key == own.key and imposed != own:
                    return (
                        f"{subject} selects {own}, but its RuntimeClass {name} selects {imposed}, "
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
    is_missing = runtime_class and runtime_class not in cluster.objects.runtime_classes
    if is_missing and (unknown := unknown_kind(cluster, _ADMISSION, "RuntimeClass")):
        yield unknown
    if why := cluster.facts.unknown.get("MutatingWebhookConfiguration"):
        yield Unchecked(
            _ADMISSION, f"A mutating webhook could change the pod, and podfit cannot tell if there is one: {why}."
        )
    elif hooks := sorted(name for name, hook in cluster.objects.webhooks.items() if hook.mutates_pods):
        yield Unchecked(_ADMISSION, f"The mutating webhook {listing(hooks)} could change the pod.")
    if cluster.version < (1, 35) and any(each.operator in ("Gt", "Lt") for each in controller.template.tolerations):
        yield Unchecked(_ADMISSION, "Tolerations with Gt or Lt need Kubernetes 1.35 and a feature gate.")
