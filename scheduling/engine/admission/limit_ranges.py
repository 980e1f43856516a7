"""The LimitRanger admission plugin: it fills in requests and limits, and then holds them to its bounds."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.admission.amounts import ONE, pod_limits, pod_requests
from scheduling.engine.admission.by_namespace import by_namespace
from scheduling.engine.model.admission import Breach, LimitRange, Limits, Millis, Refusal
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.resources import total_requests


def limit_ranges_in(cluster: Cluster, namespace: str) -> dict[str, LimitRange]:
    """By name."""
    return _grouped(cluster).get(namespace, {})


@derived("limit_ranges")
def _grouped(cluster: Cluster) -> dict[str, dict[str, LimitRange]]:
    return by_namespace(cluster.objects.limit_ranges)


def with_default_resources(cluster: Cluster, shape: PodShape) -> PodShape:
    if not (limit_ranges := limit_ranges_in(cluster, shape.namespace)):
        return shape
    return _with_defaults(shape, list(limit_ranges.values()))


def defaults_depend_on_order(cluster: Cluster, template: PodShape) -> bool:
    """The API server takes a namespace's limit ranges in no fixed order, and the first to fill a gap wins."""
    limit_ranges = list(limit_ranges_in(cluster, template.namespace).values())
    outcomes = [_with_defaults(template, [first, *limit_ranges]) for first in limit_ranges]
    return any(outcome != outcomes[0] for outcome in outcomes)


def _with_defaults(shape: PodShape, limit_ranges: list[LimitRange]) -> PodShape:
    default_requests: Millis = {}
    default_limits: Millis = {}
    for limit_range in limit_ranges:
        for limits in limit_range.limits:
            default_requests = limits.default_request | default_requests
            default_limits = limits.default_limit | default_limits
    containers = tuple(
        replace(
            container,
            request_millis=default_requests | container.request_millis,
            limit_millis=None if container.limit_millis is None else default_limits | container.limit_millis,
        )
        for container in shape.containers
    )
    requests = total_requests(containers, shape.pod_request_millis, shape.overhead_millis)
    return replace(shape, containers=containers, requests=requests)


def requests_above_limits(shape: PodShape) -> tuple[Breach, ...]:
    """They make a pod invalid. A default limit can do this to a template that is valid."""
    breaches = []
    for container in shape.containers:
        for resource, limit in (container.limit_millis or {}).items():
            request = container.request_millis.get(resource, 0)
            if request > limit:
                breaches.append(Breach(resource, "Container", "limit", limit, "request", request))
    return tuple(dict.fromkeys(breaches))


def limit_range_refusal(cluster: Cluster, shape: PodShape) -> Refusal | None:
    """`shape` has been admitted, and knows its limits."""
    for name, limit_range in limit_ranges_in(cluster, shape.namespace).items():
        breaches = [breach for limits in limit_range.limits for breach in _breaches(limits, shape)]
        if breaches:
            return Refusal("LimitRange", name=name, breaches=tuple(dict.fromkeys(breaches)))
    return None


def _breaches(bounds: Limits, shape: PodShape) -> Iterator[Breach]:
    if bounds.per == "Pod":
        amounts = [(pod_requests(shape), pod_limits(shape))]
    else:
        amounts = [(container.request_millis, container.limit_millis or {}) for container in shape.containers]
    for requests, limits in amounts:
        yield from _below_minimum(bounds, requests, limits)
        yield from _above_maximum(bounds, requests, limits)
        yield from _above_ratio(bounds, requests, limits)


def _below_minimum(bounds: Limits, requests: Millis, limits: Millis) -> Iterator[Breach]:
    for resource, least in bounds.min.items():
        if resource not in requests or requests[resource] < least:
            yield Breach(resource, bounds.per, "min", least, "request", requests.get(resource))
        elif limits.get(resource, least) < least:
            yield Breach(resource, bounds.per, "min", least, "limit", limits[resource])


def _above_maximum(bounds: Limits, requests: Millis, limits: Millis) -> Iterator[Breach]:
    for resource, most in bounds.max.items():
        if resource not in limits or limits[resource] > most:
            yield Breach(resource, bounds.per, "max", most, "limit", limits.get(resource))
        elif requests.get(resource, 0) > most:
            yield Breach(resource, bounds.per, "max", most, "request", requests[resource])


def _above_ratio(bounds: Limits, requests: Millis, limits: Millis) -> Iterator[Breach]:
    for resource, most in bounds.ratio.items():
        if not requests.get(resource):
            yield Breach(resource, bounds.per, "ratio", most, "request")
        elif not limits.get(resource):
            yield Breach(resource, bounds.per, "ratio", most, "limit")
        elif limits[resource] / requests[resource] * ONE > most:  # in floating point, as Kubernetes does it
            ratio = -(-limits[resource] * ONE // requests[resource])
            yield Breach(resource, bounds.per, "ratio", most, "ratio", ratio)
