"""Which pods `kubectl drain` evicts, and those for which it wants a flag before it evicts any."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from scheduling.engine.indexes.owners import find_controller
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import labels_of
from scheduling.engine.model.objects import Node, Pod, PodShape
from scheduling.engine.model.selectors import Selector, matches
from scheduling.engine.wording import listing

Flag = Literal["--force", "--delete-emptydir-data", "--skip-wait-for-delete-timeout=60"]


class Objection(Struct, frozen=True, gc=False):
    flag: Flag
    pod: str
    lost: str  # what goes for good once the flag is given, such as "the data in its emptyDir cache"


def pods_to_evict(cluster: Cluster, nodes: Iterable[str], selector: Selector = (), namespace: str = "") -> list[Pod]:
    """Node by node, with --ignore-daemonsets, which nearly every node needs. The selector is --pod-selector."""
    pods = [pod for node in nodes for _, pod in sorted(cluster.pods_by_node.get(node, {}).items())]
    if namespace:
        pods = [pod for pod in pods if pod.namespace == namespace]
    if selector:
        pods = [pod for pod in pods if matches(selector, labels_of(pod, cluster.shape_of(pod)))]
    return [pod for pod in pods if is_evictable(cluster, pod)]


def is_evictable(cluster: Cluster, pod: Pod) -> bool:
    return not (pod.static or _is_kept_daemon(cluster, pod))


def is_unreachable(node: Node) -> bool:
    return "Ready" in node.problems and node.problems["Ready"].status == "Unknown"


def objections(cluster: Cluster, pod: Pod) -> Iterator[Objection]:
    """To one of the pods to evict."""
    if pod.finished:
        return
    shape = cluster.shape_of(pod)
    if not shape.owner:
        yield Objection("--force", pod.key, "the pod, which has no controller to replace it")
    elif _is_daemon_to_kubectl(shape):
        yield Objection("--force", pod.key, f"the pod, since kubectl finds no DaemonSet {shape.owner.name}")
    if shape.empty_dirs:
        yield Objection("--delete-emptydir-data", pod.key, f"the data in its emptyDir {listing(shape.empty_dirs)}")
    if is_unreachable(cluster.objects.nodes[pod.node]):
        yield Objection("--skip-wait-for-delete-timeout=60", pod.key, "the certainty that it has stopped")


def _is_kept_daemon(cluster: Cluster, pod: Pod) -> bool:
    shape = cluster.shape_of(pod)
    if pod.finished or not (shape.owner and _is_daemon_to_kubectl(shape)):
        return False
    may_be_unread = "DaemonSet" in cluster.facts.unknown or bool(cluster.facts.partial_pods)
    is_built_in = shape.owner.kind == "DaemonSet"
    return is_built_in and (may_be_unread or find_controller(cluster, shape.namespace, shape.owner) is not None)


def _is_daemon_to_kubectl(shape: PodShape) -> bool:
    """It goes by the kind alone, and so looks for another project's DaemonSet among the built-in ones."""
    return shape.owner is not None and shape.owner.kind.partition(".")[0] == "DaemonSet"
