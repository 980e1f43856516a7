"""GPUs and their like: which nodes have one, and which pods ask for one."""

import re

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node, PodShape

_RESOURCE = re.compile(r"/(.*gpu.*|mig-.*|tpu|neuron.*|gaudi|i915|fpga.*)$")
_DRIVER = re.compile(r"gpu|\b(tpu|neuron|gaudi|fpga)\b")
_LABELS = (
    "nvidia.com/gpu.present",
    "cloud.google.com/gke-accelerator",
    "cloud.google.com/gke-tpu-accelerator",
    "k8s.amazonaws.com/accelerator",
    "eks.amazonaws.com/instance-gpu-name",
    "karpenter.k8s.aws/instance-gpu-name",
    "kubernetes.azure.com/accelerator",
    "accelerator",
)


def is_accelerator(resource: str) -> bool:
    return bool(_RESOURCE.search(resource))


def offered_accelerators(node: Node) -> list[str]:
    return [resource for resource, amount in node.allocatable.items() if amount and is_accelerator(resource)]


def asks_for_accelerator(shape: PodShape) -> bool:
    return shape.claims_devices or any(map(is_accelerator, shape.requests))


def _has_accelerator(node: Node) -> bool:
    """The label is there even while the device plugin is not."""
    is_labelled = any(node.labels.get(label, "false") != "false" for label in _LABELS)
    return is_labelled or bool(offered_accelerators(node))


@derived("resource_slices")
def nodes_with_accelerators(cluster: Cluster) -> NodeSet:
    slices = cluster.objects.resource_slices.values()
    by_claim = [each.reach.node for each in slices if each.reach and each.devices and _DRIVER.search(each.driver)]
    by_plugin = [name for name, node in cluster.objects.nodes.items() if _has_accelerator(node)]
    return cluster.node_set([*by_claim, *by_plugin])


@derived()
def nodes_offering_accelerators(cluster: Cluster) -> NodeSet:
    return cluster.node_set(name for name, node in cluster.objects.nodes.items() if offered_accelerators(node))
