"""Judges workloads that have not been applied yet."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.evaluation import evaluate
from scheduling.engine.explaining.diagnose import placement, with_unchecked
from scheduling.engine.explaining.diagnosis import Diagnosis
from scheduling.engine.indexes.owners import controller_key
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.objects import Controller
from scheduling.engine.rules.base import Unchecked, unknown_kind
from scheduling.engine.wording import listing
from scheduling.engine.workloads import pods_of, template_candidate, workloads

_ADMISSION = "Admission"


class Manifest(Struct):
    workloads: list[Controller]
    supporting: Objects


def diagnose_manifest(cluster: Cluster, manifest: Manifest) -> list[Diagnosis]:
    """Each workload replaces any of the same name, whose pods are taken off their nodes."""
    brought = manifest.supporting
    controllers = {controller_key(each.kind, each.namespace, each.name): each for each in manifest.workloads}
    existing = workloads(cluster)
    added = Objects(runtime_classes=brought.runtime_classes, namespaces=brought.namespaces)
    cluster = cluster.apply(Delta(added))
    diagnoses = []
    for key, controller in controllers.items():
        new_claims = brought.claims.keys() - cluster.objects.claims.keys()
        claims = [
            replace(use, future=use.future or f"{controller.namespace}/{use.name}" in new_claims)
            for use in controller.claims
        ]
        leaving = pods_of(cluster, existing[key]) if key in existing else []
        candidate = template_candidate(cluster, replace(controller, claims=tuple(claims)), leaving)
        evaluation = evaluate(cluster, replace(candidate, applied=False))
        diagnosis = placement(evaluation, controller.kind, f"{controller.namespace}/{controller.name}")
        for entry in _unchecked(cluster, controller):
            diagnosis = with_unchecked(diagnosis, entry)
        diagnoses.append(diagnosis)
    return diagnoses


def _unchecked(cluster: Cluster, controller: Controller) -> Iterator[Unchecked]:
    assert controller.template
    runtime_class = controller.template.runtime_class
    if runtime_class and runtime_class not in cluster.objects.runtime_classes:
        if not (unknown := unknown_kind(cluster, _ADMISSION, "RuntimeClass")):
            raise InputError(
                f"{controller.kind} {controller.name} names the RuntimeClass {runtime_class}, which does not exist, "
                "so its pods would be refused: create it, or correct the name."
            )
        yield unknown
    elif runtime_class:
        imposed = cluster.objects.runtime_classes[runtime_class].node_selector
        for own in controller.template.node_selector:
            if clash := next((each for each in imposed if each.key == own.key and each != own), None):
                raise InputError(
                    f"{controller.kind} {controller.name} selects {own}, but its RuntimeClass {runtime_class} selects "
                    f"{clash}, so its pods would be refused: drop that entry from the nodeSelector."
                )
    if why := cluster.facts.unknown.get("MutatingWebhookConfiguration"):
        yield Unchecked(_ADMISSION, f"A mutating webhook could change the pod; of their configurations, {why}.")
    elif hooks := sorted(name for name, hook in cluster.objects.webhooks.items() if hook.mutates_pods):
        yield Unchecked(_ADMISSION, f"The mutating webhook {listing(hooks)} could change the pod.")
    if cluster.version < (1, 35) and any(each.operator in ("Gt", "Lt") for each in controller.template.tolerations):
        yield Unchecked(_ADMISSION, "Tolerations with Gt or Lt need Kubernetes 1.35 and a feature gate.")
