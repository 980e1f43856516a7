"""The one simulator: the scheduler's plugins, run on a cluster that changes a pod at a time."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet, is_one_node
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins import scoring
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.registry import SCHEDULER_PLUGINS


class Placement(NamedTuple):
    pod: Pod  # with its node, where it found one
    is_tie: bool = False  # the scheduler could as well have chosen another node
    unchecked: tuple[Unchecked, ...] = ()


class Simulator:
    """Deterministic: of nodes that tie, it takes the first by name."""

    def __init__(self, cluster: Cluster) -> None:
        self.fork = Fork(cluster)

    def remove(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            self.fork.remove_pod(pod.key)

    def queue(self, pods: Iterable[IncomingPod]) -> list[IncomingPod]:
        """Readies new pods for `place`. Each needs a name of its own, and what it replaces must be removed."""
        pods = list(pods)
        shapes = {id(incoming.shape): incoming.shape for incoming in pods}  # replicas share one
        digests = dict(zip(shapes, self.fork.add_shapes(shapes.values()), strict=True))
        return [_as_new(incoming, digests[id(incoming.shape)]) for incoming in pods]

    def place(self, incoming: IncomingPod) -> Placement:
        """One scheduling cycle. A pod that fits no node changes nothing."""
        evaluation = evaluate(self.fork, incoming)
        unchecked = tuple(evaluation.unchecked)
        if not evaluation.fits:
            return Placement(incoming.pod, unchecked=unchecked)
        chosen = _chosen_nodes(evaluation)
        pod = self.bind(incoming, self.fork.first_in(chosen).name)
        return Placement(pod, is_tie=not is_one_node(chosen), unchecked=unchecked)

    def place_all(self, pods: Iterable[IncomingPod]) -> list[Placement]:
        """Higher priorities first. Those left over are tried again, since one pod can open a node to another."""
        waiting = sorted(self.queue(pods), key=lambda incoming: -incoming.shape.priority)
        placements: dict[str, Placement] = {}
        while waiting:
            placements |= {placement.pod.key: placement for placement in map(self.place, waiting)}
            left_over = [incoming for incoming in waiting if not placements[incoming.pod.key].pod.node]
            if len(left_over) == len(waiting):
                break
            waiting = left_over
        return list(placements.values())

    def bind(self, incoming: IncomingPod, node: str) -> Pod:
        for plugin in SCHEDULER_PLUGINS:
            plugin.reserve(self.fork, incoming, node)
        pod = replace(incoming.pod, node=node, phase="Running", nominated="", refusal=None)
        self.fork.add_pod(pod)
        return pod


def _as_new(incoming: IncomingPod, digest: str) -> IncomingPod:
    pod = replace(incoming.pod, shape=digest, node="", phase="Pending", held=None, terminating=False)
    return replace(incoming, pod=pod, leaving={})


def _chosen_nodes(evaluation: Evaluation) -> NodeSet:
    cluster, incoming, fitting = evaluation.cluster, evaluation.incoming, evaluation.fits
    # The scheduler tries a nominated node before all others.
    if nominated := fitting & cluster.node_set([incoming.pod.nominated]):
        return nominated
    if is_one_node(fitting):
        return fitting
    return scoring.best(scoring.score(cluster, incoming, fitting), fitting).nodes
