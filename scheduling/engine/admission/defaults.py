"""What the API server and the DaemonSet controller add to a template on its way to being a pod."""

from msgspec.structs import replace

from scheduling.engine.indexes.owners import template_of
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.default_tolerations import (
    DEFAULT_SECONDS,
    FOR_DAEMONS,
    FOR_HOST_NETWORK,
    OUTAGES,
    is_added_by_kubernetes,
    untimed,
)
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.resources import is_extended, total_requests
from scheduling.engine.model.taints import NO_EXECUTE, NO_SCHEDULE, Toleration


def admit(cluster: Cluster, template: PodShape, *, daemon: bool) -> PodShape:
    tolerations = list(template.tolerations)
    if daemon:
        for added in (*FOR_DAEMONS, *[FOR_HOST_NETWORK][: template.host_network]):
            tolerations = [added if untimed(each) == added else each for each in tolerations]
            tolerations += [added][: added not in tolerations]
    for key in OUTAGES:
        if not any(each.key in ("", key) and each.effect in ("", NO_EXECUTE) for each in tolerations):
            tolerations.append(Toleration(key, "Exists", "", NO_EXECUTE, DEFAULT_SECONDS))
    extended = _extended_resource_tolerations(template)
    if extended and _tolerates_extended_resources(cluster):
        tolerations += [each for each in extended if each not in tolerations]
    if not (runtime := cluster.objects.runtime_classes.get(template.runtime_class)):
        return replace(template, tolerations=tuple(tolerations))
    schedules = runtime.tolerations or runtime.node_selector
    return replace(
        template,
        tolerations=_merged([*tolerations, *runtime.tolerations]) if schedules else tuple(tolerations),
        node_selector=tuple(dict.fromkeys(template.node_selector + runtime.node_selector)),
        overhead_millis=runtime.overhead_millis,
        requests=total_requests(template.containers, template.pod_request_millis, runtime.overhead_millis),
    )


def _merged(tolerations: list[Toleration]) -> tuple[Toleration, ...]:
    """Drops those that another covers. Eviction goes by the first match, so this can lengthen a pod's stay."""
    kept: list[Toleration] = []
    for position, each in enumerate(tolerations):
        later = [other for other in tolerations[position + 1 :] if other != each]
        if not any(_covers(other, each) for other in kept + later):
            kept.append(each)
    return tuple(kept)


def _covers(wide: Toleration, narrow: Toleration) -> bool:
    if wide == narrow:
        return True
    limit, asked = wide.toleration_seconds, narrow.toleration_seconds
    is_same_value = wide.operator in ("", "Equal") and (narrow.operator, narrow.value) == ("Equal", wide.value)
    return (
        wide.key in ("", narrow.key)
        and wide.effect in ("", narrow.effect)
        and (limit is None or (asked is not None and asked <= limit))
        and (wide.operator == "Exists" or is_same_value)
    )


def _extended_resource_tolerations(shape: PodShape) -> list[Toleration]:
    resources = {resource for container in shape.containers for resource in container.request_millis}
    return [Toleration(name, "Exists", effect=NO_SCHEDULE) for name in sorted(resources) if is_extended(name)]


@derived("pods", "controllers")
def _tolerates_extended_resources(cluster: Cluster) -> bool:
    """Whether the ExtendedResourceToleration plugin is on.

    Pods show it when all that ask for such a resource tolerate it, and one did not get that from its author:
    the toleration comes after the default ones, or is not in the template.
    """
    if cluster.policy.extended_resource_toleration:
        return True
    shown = False
    for shape in cluster.objects.shapes.values():
        if not any(map(is_extended, shape.requests)):
            continue
        expected = _extended_resource_tolerations(shape)
        if not set(expected) <= set(shape.tolerations):
            return False
        earlier = shape.tolerations[: shape.tolerations.index(expected[0])] if expected else ()
        shown = shown or any(map(is_added_by_kubernetes, earlier)) or _template_lacks(cluster, shape, expected)
    return shown


def _template_lacks(cluster: Cluster, shape: PodShape, tolerations: list[Toleration]) -> bool:
    template = template_of(cluster, shape)
    return template is not None and not set(tolerations) <= set(template.tolerations)
