"""The Priority admission plugin."""

from msgspec.structs import replace

from scheduling.engine.model.admission import PriorityClass
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import PodShape

_BUILT_IN = {
    "system-cluster-critical": PriorityClass(2_000_000_000),
    "system-node-critical": PriorityClass(2_000_001_000),
}


def find_priority_class(cluster: Cluster, name: str) -> PriorityClass | None:
    return cluster.objects.priority_classes.get(name) or _BUILT_IN.get(name)


def with_priority(cluster: Cluster, shape: PodShape) -> PodShape:
    name = shape.priority_class or _default_class(cluster)
    found = find_priority_class(cluster, name)
    if not found or found.flaw:
        return shape
    return replace(shape, priority_class=name, priority=found.value, never_preempts=found.never_preempts)


@derived("priority_classes")
def _default_class(cluster: Cluster) -> str:
    """Where a race has left several, the lowest counts."""
    values = {name: each.value for name, each in cluster.objects.priority_classes.items() if each.is_default}
    return min(values, key=values.__getitem__, default="")
