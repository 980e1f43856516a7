"""A pod's requests and limits as admission counts them, in thousandths."""

from collections import Counter

from msgspec.structs import replace

from scheduling.engine.model.admission import Millis
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.quantity import is_bytes
from scheduling.engine.model.resources import container_millis

ONE = 1000
_BINARY_UNITS = {"Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}
_DECIMAL_UNITS = {"T": 10**12, "G": 10**9, "M": 10**6}


def pod_requests(shape: PodShape) -> Millis:
    """Without the overhead."""
    return container_millis(shape.containers) | shape.pod_request_millis


def pod_limits(shape: PodShape) -> Millis:
    """Without the overhead. Limits add up as requests do."""
    containers = [replace(container, request_millis=container.limit_millis or {}) for container in shape.containers]
    return container_millis(containers) | shape.pod_limit_millis


def has_pod_level_resources(shape: PodShape) -> bool:
    return bool(shape.pod_request_millis or shape.pod_limit_millis)


def is_best_effort(shape: PodShape) -> bool:
    if has_pod_level_resources(shape):
        amounts = Counter(shape.pod_request_millis) + Counter(shape.pod_limit_millis)
    else:
        amounts = Counter(pod_requests(shape)) + Counter(pod_limits(shape))
    return not (amounts["cpu"] or amounts["memory"])


def quantity(resource: str, millis: int) -> str:
    """Exactly, as Kubernetes writes it. The resource may have a quota's prefix."""
    if millis % ONE:
        return f"{millis}m"
    whole = millis // ONE
    if whole and is_bytes(resource.rpartition(".")[2]):
        for suffix, size in (_BINARY_UNITS | _DECIMAL_UNITS).items():
            if whole % size == 0:
                return f"{whole // size}{suffix}"
    return str(whole)
