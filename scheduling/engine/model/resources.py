"""How a pod's containers add up to what it requests."""

from collections.abc import Iterable, Mapping

from scheduling.engine.model.objects import Container, Resources
from scheduling.engine.model.quantity import in_scheduler_units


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


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource
