"""What the API server and the DaemonSet controller add to a template on its way to being a pod."""

from msgspec.structs import replace

from scheduling.engine.admission.gated_fields import without_dropped_fields
from scheduling.engine.admission.limit_ranges import with_default_resources
from scheduling.engine.admission.namespaces import with_namespace_defaults
from scheduling.engine.admission.priority import with_priority
from scheduling.engine.admission.providers import provider_of, with_provider_additions
from scheduling.engine.admission.tolerations import merged
from scheduling.engine.indexes.owners import template_of
from scheduling.engine.model.admission import RuntimeClass
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.default_tolerations import (
    FOR_DAEMONS,
    FOR_HOST_NETWORK,
    OUTAGES,
    default_for,
    is_added_by_kubernetes,
    untimed,
)
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.resources import is_extended, total_requests
from scheduling.engine.model.taints import NO_EXECUTE, NO_SCHEDULE, Toleration


def admit(cluster: Cluster, template: PodShape, *, daemon: bool) -> PodShape:
    tolerations = list(template.tolerations)
    if daemon:
        tolerations = _with_daemon_tolerations(tolerations, host_network=template.host_network)
    tolerations += [default_for(outage) for outage in OUTAGES if not _mentions_outage(tolerations, outage)]
    shape = with_default_resources(cluster, with_priority(cluster, without_dropped_fields(cluster, template)))
    shape = with_namespace_defaults(cluster, replace(shape, tolerations=tuple(tolerations)))
    extended = _extended_resource_tolerations(shape)
    if extended and _tolerates_extended_resources(cluster, daemon):
        added = [toleration for toleration in extended if toleration not in shape.tolerations]
        shape = replace(shape, tolerations=(*shape.tolerations, *added))
    runtime_class = cluster.objects.runtime_classes.get(template.runtime_class)
    if runtime_class:
        shape = _with_runtime_class(shape, runtime_class)
    return with_provider_additions(cluster, shape, daemon=daemon)


def _with_daemon_tolerations(tolerations: list[Toleration], *, host_network: bool) -> list[Toleration]:
    """Each takes the place of one that differs only in its seconds, or else goes last."""
    additions = (*FOR_DAEMONS, FOR_HOST_NETWORK) if host_network else FOR_DAEMONS
    for added in additions:
        tolerations = [added if untimed(toleration) == added else toleration for toleration in tolerations]
        if added not in tolerations:
            tolerations.append(added)
    return tolerations


def _mentions_outage(tolerations: list[Toleration], outage: str) -> bool:
    return any(toleration.key in ("", outage) and toleration.effect in ("", NO_EXECUTE) for toleration in tolerations)


def _with_runtime_class(shape: PodShape, runtime_class: RuntimeClass) -> PodShape:
    tolerations = shape.tolerations
    if runtime_class.tolerations or runtime_class.node_selector:
        tolerations = merged([*tolerations, *runtime_class.tolerations])
    return replace(
        shape,
        tolerations=tolerations,
        node_selector=tuple(dict.fromkeys(shape.node_selector + runtime_class.node_selector)),
        overhead_millis=runtime_class.overhead_millis,
        requests=total_requests(shape.containers, shape.pod_request_millis, runtime_class.overhead_millis),
    )


def _extended_resource_tolerations(shape: PodShape) -> list[Toleration]:
    resources = {resource for container in shape.containers for resource in container.request_millis}
    return [Toleration(name, "Exists", effect=NO_SCHEDULE) for name in sorted(resources) if is_extended(name)]


@derived("pods", "controllers")
def _tolerates_extended_resources(cluster: Cluster, daemon: bool) -> bool:
    """Whether the ExtendedResourceToleration plugin is on.

    Pods show it when all that ask for such a resource tolerate it, and one did not get that from its author:
    the toleration comes after the default ones, or is not in the template. AKS, EKS and GKE all turn it on.
    """
    if cluster.policy.extended_resource_toleration:
        return True
    # A DaemonSet's controller goes by the template, so there only pods are proof.
    is_proven = bool(provider_of(cluster)) and not daemon
    for shape in cluster.objects.shapes.values():
        if not any(map(is_extended, shape.requests)):
            continue
        expected = _extended_resource_tolerations(shape)
        if not set(expected) <= set(shape.tolerations):
            return False
        if expected and not is_proven:
            earlier = shape.tolerations[: shape.tolerations.index(expected[0])]
            is_proven = any(map(is_added_by_kubernetes, earlier)) or _template_lacks(cluster, shape, expected)
    return is_proven


def _template_lacks(cluster: Cluster, shape: PodShape, tolerations: list[Toleration]) -> bool:
    template = template_of(cluster, shape)
    return template is not None and not set(tolerations) <= set(template.tolerations)
