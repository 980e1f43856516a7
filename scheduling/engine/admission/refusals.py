"""Whether the API server would refuse a template's pod. The checks are in its own order."""

from scheduling.engine.admission.amounts import pod_requests
from scheduling.engine.admission.defaults import admit
from scheduling.engine.admission.limit_ranges import limit_range_refusal, limit_ranges_in, requests_above_limits
from scheduling.engine.admission.manifest_lint import toleration_mistakes
from scheduling.engine.admission.namespaces import (
    enforced_selector,
    enforces_tolerations,
    namespace_of,
    outside_whitelist,
)
from scheduling.engine.admission.priority import find_priority_class
from scheduling.engine.admission.quotas import exceeded_quotas, pods_with_room, quotas_in, unspecified_refusal
from scheduling.engine.admission.webhooks import mutators_of
from scheduling.engine.indexes.owners import find_controller, owner_chain
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model import features
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.objects import Owner, PodShape
from scheduling.engine.model.resources import container_millis
from scheduling.engine.model.selectors import Selector

POD_REQUESTS = "spec.resources.requests"


def predicted_refusal(cluster: Cluster, controller: Controller, pods: int = 1) -> Refusal | None:
    """For its next pod, or next few. What the snapshot does not say refuses nothing."""
    template = controller.template
    if not template or template.flaw or controller.flaw:
        return None
    if refusal := _by_namespace(cluster, template) or _by_priority_class(cluster, template):
        return refusal
    if not _is_restricted(cluster, template):
        return _by_validation(cluster, template, template)
    shape = admitted_shape(cluster, controller)
    return (
        _by_whitelist(cluster, shape)
        or _by_runtime_class(cluster, shape)
        or _by_validation(cluster, template, shape)
        or _by_resources(cluster, controller, shape, pods)
    )


def admitted_shape(cluster: Cluster, controller: Controller) -> PodShape:
    assert controller.template
    return admit(cluster, controller.template, daemon=controller.kind == "DaemonSet")


def conflicting(selector: Selector, imposed: Selector) -> Selector:
    """The entries of a node selector that ask for another value than the imposed one."""
    return tuple(entry for entry in selector if any(other.key == entry.key and other != entry for other in imposed))


def _is_restricted(cluster: Cluster, template: PodShape) -> bool:
    """Whether anything judges the admitted pod. Every workload is asked about, and most need not be admitted."""
    return bool(
        template.runtime_class
        or quotas_in(cluster, template.namespace)
        or limit_ranges_in(cluster, template.namespace)
        or namespace_of(cluster, template).toleration_whitelist
    )


def _by_namespace(cluster: Cluster, template: PodShape) -> Refusal | None:
    namespace = namespace_of(cluster, template)
    if namespace.terminating:
        return Refusal("NamespaceLifecycle")
    if conflicting(template.node_selector, enforced_selector(cluster, namespace)):
        return Refusal("PodNodeSelector")
    return None


def _by_priority_class(cluster: Cluster, template: PodShape) -> Refusal | None:
    if not (name := template.priority_class):
        return None
    if not (found := find_priority_class(cluster, name)):
        return None if "PriorityClass" in cluster.facts.unknown else Refusal("PriorityClass", "missing", name)
    contradicts = template.priority not in (0, found.value) or (template.never_preempts and not found.never_preempts)
    return Refusal("PriorityClass", "conflict") if contradicts and not found.flaw else None


def _by_whitelist(cluster: Cluster, shape: PodShape) -> Refusal | None:
    namespace = namespace_of(cluster, shape)
    if outside_whitelist(namespace, shape) and enforces_tolerations(cluster, namespace):
        return Refusal("PodTolerationRestriction")
    return None


def _by_runtime_class(cluster: Cluster, shape: PodShape) -> Refusal | None:
    if not (name := shape.runtime_class):
        return None
    if not (found := cluster.objects.runtime_classes.get(name)):
        return None if "RuntimeClass" in cluster.facts.unknown else Refusal("RuntimeClass", "missing", name)
    return Refusal("RuntimeClass", "conflict") if conflicting(shape.node_selector, found.node_selector) else None


def _by_validation(cluster: Cluster, template: PodShape, shape: PodShape) -> Refusal | None:
    if toleration_mistakes(template.tolerations):
        return Refusal("Validation", details=("spec.tolerations",))
    if breaches := requests_above_limits(shape):
        return Refusal("Validation", breaches=breaches)
    if _outgrows_pod_requests(cluster, template, shape):
        return Refusal("Validation", details=(POD_REQUESTS,))
    return None


def _outgrows_pod_requests(cluster: Cluster, template: PodShape, shape: PodShape) -> bool:
    fixed = template.pod_request_millis
    if template.pod_limit_millis and not features.POD_LEVEL_RESOURCES_FIX_DEFAULTING.is_on(cluster.version):
        # The pod's requests are fixed at its containers' sum before any defaults are added to those.
        fixed = pod_requests(template)
    if not fixed:
        return False
    total = container_millis(shape.containers)
    return any(total.get(resource, 0) > fixed[resource] for resource in ("cpu", "memory") if resource in fixed)


def _by_resources(cluster: Cluster, controller: Controller, shape: PodShape, pods: int) -> Refusal | None:
    if shape.knows_limits:
        refusal = limit_range_refusal(cluster, shape) or unspecified_refusal(cluster, shape)
        if refusal and not _webhook_fills_in_resources(cluster, controller):
            return refusal
    if not pods:
        return None
    return min(exceeded_quotas(cluster, shape, pods), key=pods_with_room, default=None)


def _webhook_fills_in_resources(cluster: Cluster, controller: Controller) -> bool:
    """Whether there is one, and the workload's pods have requests or limits that its stored template would not get."""
    owner = Owner(controller.kind, controller.name)
    stored = find_controller(cluster, controller.namespace, owner)
    if not (stored and stored.template and mutators_of(cluster, stored.kind, stored.template)):
        return False
    expected = _specified(admitted_shape(cluster, stored))
    shapes = (cluster.objects.shapes[digest] for digest in shapes_by_namespace(cluster).get(controller.namespace, []))
    given = {entry for shape in shapes if owner in owner_chain(cluster, shape) for entry in _specified(shape)}
    # An injected container's own resources say nothing of the others'.
    written = {container.name for container in stored.template.containers}
    return any(container in written for container, _, _ in given - expected)


def _specified(shape: PodShape) -> set[tuple[str, str, str]]:
    specified = set()
    for container in shape.containers:
        specified |= {(container.name, "request", resource) for resource in container.request_millis}
        specified |= {(container.name, "limit", resource) for resource in container.limit_millis or {}}
    return specified
