"""What a managed cluster's admission adds to pods, as its provider documents it."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from scheduling.engine.indexes.node_index import nodes_matching, nodes_with_label
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.known_taints import ARCHITECTURE, AUTOPILOT_NODE, COMPUTE_CLASS, GKE_SPOT, MACHINE_FAMILY
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.model.taints import NO_SCHEDULE, Taint, Toleration, first_match

Provider = Literal["", "AKS", "EKS", "GKE", "GKE Autopilot"]

_DEFAULT_CLASS = "cloud.google.com/default-compute-class"  # a namespace's label, as is the next
_DEFAULT_CLASS_BUT_FOR_DAEMONS = "cloud.google.com/default-compute-class-non-daemonset"


@derived()
def provider_of(cluster: Cluster) -> Provider:
    versions = {cluster.facts.version, *(node.kubelet_version for node in cluster.objects.nodes.values())}
    if any("-eks-" in version for version in versions):
        return "EKS"
    if nodes_with_label(cluster, "kubernetes.azure.com/mode"):
        return "AKS"
    has_gke_labels = nodes_with_label(cluster, "cloud.google.com/gke-nodepool") | nodes_with_label(
        cluster, COMPUTE_CLASS
    )
    if has_gke_labels or any("-gke." in version for version in versions):
        return "GKE Autopilot" if any(name.startswith("gk3-") for name in cluster.names) else "GKE"
    return ""


def with_provider_additions(cluster: Cluster, shape: PodShape, *, daemon: bool) -> PodShape:
    if not provider_of(cluster).startswith("GKE"):
        return shape
    shape = _with_default_class(cluster, shape, daemon=daemon)
    # Its controller goes by the template, and makes no pod for a node that repels that.
    if daemon:
        return shape
    taints = dict.fromkeys(_taints_of_selected_nodes(cluster, shape))
    added = [Toleration.of(taint) for taint in taints if not first_match(shape.tolerations, taint)]
    return replace(shape, tolerations=(*shape.tolerations, *added))


def _with_default_class(cluster: Cluster, shape: PodShape, *, daemon: bool) -> PodShape:
    namespace = cluster.objects.namespaces.get(shape.namespace)
    if not namespace or _selected_values(shape, COMPUTE_CLASS):
        return shape
    name = namespace.labels.get(_DEFAULT_CLASS)
    if not name and not daemon:
        name = namespace.labels.get(_DEFAULT_CLASS_BUT_FOR_DAEMONS)
    if not name:
        return shape
    return replace(shape, node_selector=(*shape.node_selector, Requirement(COMPUTE_CLASS, "In", (name,))))


def _taints_of_selected_nodes(cluster: Cluster, shape: PodShape) -> Iterator[Taint]:
    """Those that GKE tolerates for a pod, because it selects the label of the same name."""
    for name in _selected_values(shape, COMPUTE_CLASS):
        yield Taint(COMPUTE_CLASS, name, NO_SCHEDULE)
        of_class = nodes_matching(cluster, Requirement(COMPUTE_CLASS, "In", (name,)))
        if of_class & nodes_with_label(cluster, AUTOPILOT_NODE):
            yield Taint(AUTOPILOT_NODE, "true", NO_SCHEDULE)
    if _selected_values(shape, ARCHITECTURE) == ["arm64"]:
        yield Taint(ARCHITECTURE, "arm64", NO_SCHEDULE)
    if provider_of(cluster) == "GKE Autopilot":
        for key in (GKE_SPOT, MACHINE_FAMILY):
            yield from (Taint(key, value, NO_SCHEDULE) for value in _selected_values(shape, key))


def _selected_values(shape: PodShape, key: str) -> list[str]:
    """By its node selector or its required node affinity."""
    requirements = list(shape.node_selector)
    for term in shape.node_terms or ():
        requirements += term.match_expressions
    selecting = [each for each in requirements if each.key == key and each.operator == "In"]
    return sorted({value for each in selecting for value in each.values})
