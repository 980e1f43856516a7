"""How a pod's containers add up to what it requests."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from scheduling.engine.model.objects import Container, PodShape, Resources
from scheduling.engine.model.quantity import in_scheduler_units

# What NodeResourcesFit's score takes a container to request where it names no amount: 100m and 200Mi.
_ASSUMED_MILLIS = {"cpu": 100, "memory": 200 * 2**20 * 1000}


def largest(*amounts: Mapping[str, int]) -> dict[str, int]:
    result: dict[str, int] = {}
    for by_resource in amounts:
        for resource, amount in by_resource.items():
            result[resource] = max(amount, result.get(resource, 0))
    return result


def _plus(one: Mapping[str, int], other: Mapping[str, int]) -> dict[str, int]:
    result = dict(one)
    for resource, amount in other.items():
        result[resource] = result.get(resource, 0) + amount
    return result


def container_millis(containers: Iterable[Container]) -> dict[str, int]:
    """The most that runs at once: all apps and sidecars, or one init container beside the sidecars before it."""
    running: dict[str, int] = {}
    sidecars: dict[str, int] = {}
    init_peaks = []
    for container in containers:
        if container.role == "init":
            init_peaks.append(_plus(sidecars, container.request_millis))
            continue
        running = _plus(running, container.request_millis)
        if container.role == "sidecar":
            sidecars = _plus(sidecars, container.request_millis)
    return largest(running, *init_peaks) if init_peaks else running


def total_requests(
    containers: Iterable[Container], pod_millis: Mapping[str, int], overhead_millis: Mapping[str, int]
) -> Resources:
    total = container_millis(containers)
    for resource, millis in pod_millis.items():
        if resource in ("cpu", "memory") or resource.startswith("hugepages-"):
            total[resource] = millis
    amounts = sorted(_plus(total, overhead_millis).items())
    return {resource: in_scheduler_units(resource, millis) for resource, millis in amounts if millis > 0}


def _names_cpu_and_memory(containers: Iterable[Container]) -> bool:
    for container in containers:  # noqa: SIM110 (`all` takes twice as long, and every shape comes here)
        if not ("cpu" in container.request_millis and "memory" in container.request_millis):
            return False
    return True


def non_zero_requests(shape: PodShape, *, is_placed: bool) -> Resources:
    """Its requests, with an amount assumed for each container that names none. A written 0 stays 0."""
    assumed = _ASSUMED_MILLIS
    if _names_cpu_and_memory(shape.containers) and not shape.pod_request_millis:
        return shape.requests
    # The score passes over the pod-level requests of the pod that it is placing.
    pod_millis = shape.pod_request_millis if is_placed else {}
    if pod_millis:
        # Once it is on a node, such a pod is assumed to need only what no part of it names.
        named = {*container_millis(shape.containers), *shape.pod_request_millis, *shape.overhead_millis}
        assumed = {resource: millis for resource, millis in assumed.items() if resource not in named}
    containers = [replace(each, request_millis=assumed | each.request_millis) for each in shape.containers]
    return total_requests(containers, pod_millis, shape.overhead_millis)


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource
