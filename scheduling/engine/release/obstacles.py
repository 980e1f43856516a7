"""What stops a workload before any of its pods is made."""

from msgspec.structs import replace

from scheduling.engine.admission.unchecked import RULE
from scheduling.engine.diagnosis.document import Cause, Diagnosis, Fix
from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.diagnosis.placement import with_unchecked
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.release.applied import Applied
from scheduling.engine.wording import listing
from scheduling.engine.workloads.differences import differences

_BUILT_IN_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


def is_turned_away(cluster: Cluster, workload: Applied) -> bool:
    """Whether the API server would refuse the object itself."""
    name = workload.controller.namespace
    lacks_namespace = _has_every_namespace(cluster) and not _shows_namespace(cluster, name)
    return bool(workload.immutable) or (lacks_namespace and not workload.scale.delivery.is_from_helm)


def with_obstacles(diagnosis: Diagnosis, cluster: Cluster, workload: Applied) -> Diagnosis:
    """`cluster` has the manifest's own namespaces."""
    if workload.immutable:
        return _with_immutable_fields(diagnosis, cluster, workload)
    if not _shows_namespace(cluster, workload.controller.namespace):
        return _with_missing_namespace(diagnosis, cluster, workload)
    if _changes_a_bare_pod(cluster, workload):
        text = "The API server refuses such a change to a pod that exists, so it is judged as if that were deleted."
        return with_unchecked(diagnosis, Unchecked(RULE, text))
    return diagnosis


def _with_immutable_fields(diagnosis: Diagnosis, cluster: Cluster, workload: Applied) -> Diagnosis:
    kind, namespace, name = workload.controller.kind, workload.controller.namespace, workload.controller.name
    cause = Cause(
        rule="Validation", text=f"The {kind} exists, and its {listing(workload.immutable)} cannot be changed."
    )
    delete = kubectl(cluster, "-n", namespace, "delete", kind.lower(), name)
    fixes = [
        Fix(f"Keep its {listing(workload.immutable)} as in the cluster, or give the {kind} a new name."),
        Fix(f"Delete the {kind} before applying.", [delete], notes=["That deletes its pods too."]),
    ]
    return as_refused(diagnosis, "The API server would refuse the change.", cause, fixes)


def _has_every_namespace(cluster: Cluster) -> bool:
    """Every cluster has kube-system, so a list without it is not whole."""
    return "Namespace" not in cluster.facts.unknown and "kube-system" in cluster.objects.namespaces


def _shows_namespace(cluster: Cluster, name: str) -> bool:
    if name in cluster.objects.namespaces or name in _BUILT_IN_NAMESPACES or name in shapes_by_namespace(cluster):
        return True
    return any(controller.namespace == name for controller in cluster.objects.controllers.values())


def _with_missing_namespace(diagnosis: Diagnosis, cluster: Cluster, workload: Applied) -> Diagnosis:
    name = workload.controller.namespace
    if not _has_every_namespace(cluster):
        text = f"Nothing shows that the namespace {name} exists: not all namespaces were read."
        return with_unchecked(diagnosis, Unchecked(RULE, text))
    text = f"The namespace {name} is neither in the cluster nor in the manifest."
    if not is_turned_away(cluster, workload):
        return with_unchecked(diagnosis, Unchecked(RULE, f"{text} Helm fails without --create-namespace."))
    fix = Fix("Add the Namespace to the manifest, or create it.", [kubectl(cluster, "create", "namespace", name)])
    cause = Cause(rule="NamespaceLifecycle", text=text)
    return as_refused(diagnosis, "The API server would refuse it.", cause, [fix])


def _changes_a_bare_pod(cluster: Cluster, workload: Applied) -> bool:
    """Of what scheduling reads, an update may only add tolerations."""
    if workload.controller.kind != "Pod" or workload.scale.delivery.is_replaced:
        return False
    written = workload.incoming.shape
    for live in map(cluster.shape_of, workload.outdated):
        if differences(live, replace(written, tolerations=live.tolerations)):
            return True
    return False


def as_refused(diagnosis: Diagnosis, headline: str, cause: Cause, fixes: list[Fix]) -> Diagnosis:
    """The refusal leads. Where a pod would also find no node, that is still said."""
    notes = diagnosis.notes
    if diagnosis.cause:
        notes = [f"Once it is admitted: {diagnosis.cause.anonymous or diagnosis.cause.text}", *notes]
    return replace(
        diagnosis,
        verdict="blocked",
        state="refused",
        resolves_by=None,
        headline=headline,
        cause=cause,
        fixes=[*fixes, *diagnosis.fixes],
        notes=notes,
    )
