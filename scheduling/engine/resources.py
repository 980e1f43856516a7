"""How a pod's containers add up to what it requests."""

from collections import Counter
from collections.abc import Iterable, Mapping

from scheduling.engine.objects import Container, Resources
from scheduling.engine.quantity import in_scheduler_units


def container_millis(containers: Iterable[Container]) -> Counter[str]:
    """The most that runs at once: all apps and sidecars, or one init container beside the sidecars before it."""
    apps: Counter[str] = Counter()
    sidecars: Counter[str] = Counter()
    init_peak: Counter[str] = Counter()
    for container in containers:
        if container.role == "init":
            init_peak |= sidecars + Counter(container.request_millis)
        else:
            (apps if container.role == "app" else sidecars).update(container.request_millis)
    apps.update(sidecars)
    return apps | init_peak if init_peak else apps


def total_requests(
    containers: Iterable[Container], pod_millis: Mapping[str, int], overhead_millis: Mapping[str, int]
) -> Resources:
    total = container_millis(containers)
    for resource, millis in pod_millis.items():
        if resource in ("cpu", "memory") or resource.startswith("hugepages-"):
            total[resource] = millis
    total.update(overhead_millis)
    return {resource: in_scheduler_units(resource, millis) for resource, millis in sorted(total.items()) if millis > 0}


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource
