"""Extended resources, such as nvidia.com/gpu, that a DeviceClass stands for."""

from scheduling.engine.indexes import room
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.resources import is_extended

IMPLICIT_PREFIX = "deviceclass.resource.kubernetes.io/"


@derived("device_classes")
def classes_by_resource(cluster: Cluster) -> dict[str, str]:
    """Empty where the feature is off. With it off, the API server drops a class's extendedResourceName."""
    classes = cluster.objects.device_classes
    # Of two classes for one resource the newer wins, and then the first by name.
    winners_last = sorted(sorted(classes, reverse=True), key=lambda name: classes[name].created)
    explicit = {classes[name].extended_resource: name for name in winners_last if classes[name].extended_resource}
    if not (explicit or features.DRA_EXTENDED_RESOURCE.is_on(cluster.version)):
        return {}
    return {IMPLICIT_PREFIX + name: name for name in classes} | explicit


@derived()
def nodes_handing_over(cluster: Cluster, resource: str) -> NodeSet:
    """Where no device plugin counts the resource, so that its class's devices must serve."""
    if features.ZERO_ALLOCATABLE_GOES_TO_DRA.is_on(cluster.version):
        return room.allocatable(cluster, resource).below(1)
    return cluster.node_set(name for name, node in cluster.objects.nodes.items() if resource not in node.allocatable)


def may_have_unread_class(cluster: Cluster, resource: str) -> bool:
    can_be_mapped = is_extended(resource) or resource.startswith(IMPLICIT_PREFIX)
    is_on = features.DRA_EXTENDED_RESOURCE.is_on(cluster.version)
    return can_be_mapped and is_on and "DeviceClass" in cluster.facts.unknown
