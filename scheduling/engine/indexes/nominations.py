"""Unbound pods for which the scheduler holds room on a node."""

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod


def _is_nominated(cluster: Cluster, pod: Pod) -> bool:
    return not pod.node and pod.nominated in cluster.bit and not pod.finished


def _follow_nominated(fork: Fork, pods: list[Pod], move: Move) -> None:
    if _is_nominated(fork, move.pod):
        move.apply_to(pods)


@kept_up(_follow_nominated)
def nominated_pods(cluster: Cluster) -> list[Pod]:
    return [pod for pod in cluster.pods_on("") if _is_nominated(cluster, pod)]


@derived("pods")
def nominees_from(cluster: Cluster, priority: int) -> list[Pod]:
    return [pod for pod in nominated_pods(cluster) if cluster.shape_of(pod).priority >= priority]


def nominees(cluster: Cluster, incoming: IncomingPod) -> list[Pod]:
    """Unbound pods that hold room against the incoming pod. Each counts only when its own node is judged."""
    if incoming.node_name or not nominated_pods(cluster):
        return []
    holders = nominees_from(cluster, incoming.shape.priority)
    if incoming.pod.nominated:
        return [pod for pod in holders if pod.key != incoming.pod.key]
    return holders
