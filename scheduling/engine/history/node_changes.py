"""What changed in the nodes between two states, besides their taints."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from scheduling.engine.history.taint_changes import is_same_node
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Delta
from scheduling.engine.model.objects import Node, Pod, PodShape
from scheduling.engine.model.selectors import NodeTerm
from scheduling.engine.model.storage import ZONE_LABELS
from scheduling.engine.plugins.base import is_daemon

NodeChangeKind = Literal["joined", "left", "cordoned", "uncordoned", "labelled"]


class NodeDifference(Struct, frozen=True, eq=False):
    node: Node
    kind: NodeChangeKind
    label: str = ""
    value: str | None = None
    previous: str | None = None

    def is_shown_by(self, seen: Node | None) -> bool:
        """Whether it had happened by the time that this was seen under the node's name."""
        if not (seen and is_same_node(seen, self.node)):
            return self.kind == "left"
        if self.kind == "labelled":
            return seen.labels.get(self.label) == self.value
        return self.kind == "joined" or (self.kind != "left" and seen.unschedulable == self.node.unschedulable)


def node_differences(before: Cluster, after: Cluster, delta: Delta) -> Iterator[NodeDifference]:
    for name in sorted({*delta.put.nodes, *delta.gone.get("nodes", ())}):
        old, new = before.objects.nodes.get(name), after.objects.nodes.get(name)
        if old and new and is_same_node(old, new):
            yield from _edits(before, after, old, new)
            continue
        if old:
            yield NodeDifference(old, "left")
        if new:
            yield NodeDifference(new, "joined")


def _edits(before: Cluster, after: Cluster, old: Node, new: Node) -> Iterator[NodeDifference]:
    if old.unschedulable != new.unschedulable and _can_read("spec.unschedulable", old, new):
        yield NodeDifference(new, "cordoned" if new.unschedulable else "uncordoned")
    if old.labels == new.labels or not _can_read("metadata.labels", old, new):
        return
    for label in sorted({label for label, _ in old.labels.items() ^ new.labels.items()}):
        if label in _selected_labels(after) or label in _selected_labels(before):
            yield NodeDifference(new, "labelled", label, new.labels.get(label), old.labels.get(label))


def _can_read(path: str, *nodes: Node) -> bool:
    return not any(node.flaw and node.flaw.touches(path) for node in nodes)


@derived("shapes", "controllers", "volumes")
def _selected_labels(cluster: Cluster) -> set[str]:
    """The keys that some workload selects or spreads by, or that a volume is tied to."""
    objects = cluster.objects
    templates = [controller.template for controller in objects.controllers.values() if controller.template]
    labels = {label for shape in (*objects.shapes.values(), *templates) for label in labels_read_by(shape)}
    for volume in objects.volumes.values():
        labels.update(_labels_in(volume.node_terms or ()))
        labels.update(label for label in ZONE_LABELS if label in volume.labels)
    return labels


def labels_read_by(shape: PodShape) -> Iterator[str]:
    yield from (requirement.key for requirement in shape.node_selector)
    yield from _labels_in((*(shape.node_terms or ()), *shape.prefers_nodes))
    yield from (term.topology_key for term in (*shape.affinity, *shape.anti_affinity))
    yield from (spread.topology_key for spread in shape.spread)


def _labels_in(terms: Iterable[NodeTerm]) -> Iterator[str]:
    return (requirement.key for term in terms for requirement in term.match_expressions)


def displaced_pods(before: Cluster, after: Cluster, differences: list[NodeDifference]) -> Iterator[Pod]:
    """Those that have left a cordoned node, or whose node has left."""
    lost = {difference.node.name for difference in differences if difference.kind == "left"}
    for name in sorted(lost):
        yield from _movable_pods(before, name)
    if after.facts.partial_pods:
        return
    for name in _cordoned(after):
        if name not in lost:
            yield from (pod for pod in _movable_pods(before, name) if _has_left(pod, after))


@derived("nodes")
def _cordoned(cluster: Cluster) -> list[str]:
    return [name for name, node in cluster.objects.nodes.items() if node.unschedulable]


def _movable_pods(cluster: Cluster, node: str) -> Iterator[Pod]:
    for pod in cluster.pods_on(node):
        if not (pod.static or pod.terminating or pod.finished or is_daemon(cluster.shape_of(pod))):
            yield pod


def _has_left(pod: Pod, after: Cluster) -> bool:
    """Not where a taint or a preemption took it, since those are told of by themselves."""
    now = after.objects.pods.get(pod.key)
    if now is None or now.created != pod.created:
        return not (pod.evicted_by_taint or pod.preempted)
    return now.terminating and not (now.evicted_by_taint or now.preempted)
