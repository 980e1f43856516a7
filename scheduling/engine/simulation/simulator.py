"""The one simulator: the scheduler's plugins, run on a cluster that changes a pod at a time."""

from collections.abc import Hashable, Iterable
from random import Random

from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.incoming_pod import IncomingPod, Leaving
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_one_node, union
from scheduling.engine.model.objects import Node, Pod
from scheduling.engine.plugins import scoring
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.registry import RELEASING_PLUGINS, RESERVING_PLUGINS
from scheduling.engine.simulation.detaching import let_attachments_follow_pods
from scheduling.engine.simulation.new_claims import make_claims, uses_once_made
from scheduling.engine.simulation.outlook import Outlook, outlook
from scheduling.engine.simulation.placement import Placement
from scheduling.engine.simulation.preemption import find_preemption
from scheduling.engine.workloads.judging import scheduling_key

__all__ = ["Placement", "Simulator", "is_hopeless"]

# By default the scheduler stops filtering once it has found this many nodes, or a share that falls with their number.
_FEWEST_SAMPLED = 100
_MOST_PERCENT, _LEAST_PERCENT, _NODES_PER_PERCENT = 50, 5, 125
_NONE_LEAVING: Leaving = {}


class Simulator:
    """Deterministic: of nodes that tie, it takes the first by name."""

    def __init__(self, cluster: Cluster, dice: Random | None = None) -> None:
        """With `dice` it takes any of them, as the scheduler does."""
        self.fork = Fork(cluster)
        self._dice = dice
        self._attachments_follow_pods = False
        self._failures: dict[Hashable, tuple[int, Placement]] = {}  # with the fork's count of changes at the time

    def remove(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            if pod.claims and not self._attachments_follow_pods:
                let_attachments_follow_pods(self.fork)
                self._attachments_follow_pods = True
            for plugin in RELEASING_PLUGINS:
                plugin.release(self.fork, pod)
            self.fork.remove_pod(pod.key)

    def put_nodes(self, nodes: Iterable[Node]) -> None:
        """Adds them, or replaces those of their names. No pod is evicted."""
        self.fork.put_nodes(nodes)
        self._failures.clear()

    def remove_nodes(self, names: Iterable[str]) -> list[Pod]:
        """Returns the pods that were still on them, which go too. No earlier set of nodes holds afterwards."""
        gone = sorted(set(names))
        pods = [pod for name in gone for pod in self.fork.pods_on(name)]
        self.remove(pods)
        self.fork.remove_nodes(gone)
        self._failures.clear()
        return pods

    def waiting(self) -> list[IncomingPod]:
        """The pods that the scheduler is trying to place already, oldest first."""
        pods = sorted(self.fork.pods_on(""), key=lambda pod: (pod.created, pod.key))
        unscheduled = [IncomingPod(pod, self.fork.shape_of(pod)) for pod in pods if pod.unscheduled]
        return [incoming for incoming in unscheduled if not incoming.shape.gates]

    def queue(self, pods: Iterable[IncomingPod]) -> list[IncomingPod]:
        """Readies pods for `place`. Each needs a name of its own, and what it replaces must be removed."""
        pods = list(pods)
        known = self.fork.objects.shapes
        # Replicas share a shape, and a digest takes a while to work out.
        others = {id(each.shape): each.shape for each in pods if known.get(each.pod.shape) is not each.shape}
        digests = dict(zip(others, self.fork.add_shapes(others.values()), strict=True))
        make_claims(self.fork, pods)
        return [self._as_new(each, digests.get(id(each.shape), each.pod.shape)) for each in pods]

    def place(self, incoming: IncomingPod, *, preempts: bool = False) -> Placement:
        """One scheduling cycle. A pod that finds no node changes nothing."""
        likeness = (scheduling_key(incoming.pod), incoming.node_name, preempts)
        if failure := self._failures.get(likeness):
            changes, earlier = failure
            if earlier.is_hopeless or changes == self.fork.changes:
                return replace(earlier, pod=incoming.pod, incoming=incoming)
        placement = self._try(incoming, preempts=preempts)
        if not placement.pod.node:
            self._failures[likeness] = (self.fork.changes, placement)
        return placement

    def place_all(self, pods: Iterable[IncomingPod], *, preempts: bool = False) -> list[Placement]:
        """Those left over are tried again, since one pod can open a node to another."""
        queue = {incoming.pod.key: incoming for incoming in sorted(self.queue(pods), key=_turn)}
        placements: dict[str, Placement] = {}
        waiting = list(queue)
        while waiting:
            changes = self.fork.changes
            for key in waiting:
                _record(placements, self.place(queue[key], preempts=preempts))
            if changes == self.fork.changes:
                break
            waiting = [key for key, each in placements.items() if not (each.pod.node or each.is_hopeless)]
        return list(placements.values())

    def outlook(self, placements: Iterable[Placement]) -> Outlook:
        """Ask before anything else changes."""
        return outlook(self.fork, placements)

    def bind(self, incoming: IncomingPod, node: str) -> Pod:
        if not incoming.node_name:
            for plugin in RESERVING_PLUGINS:
                plugin.reserve(self.fork, incoming, node)
        pod = replace(incoming.pod, node=node, phase="Running", nominated="", refusal=None)
        self.fork.add_pod(pod)
        return pod

    def _try(self, incoming: IncomingPod, *, preempts: bool) -> Placement:
        if incoming.pod.nominated and incoming.pod.key not in self.fork.pods_by_node.get("", ()):
            incoming = replace(incoming, pod=replace(incoming.pod, nominated=""))  # no room is held for it
        evaluation = evaluate(self.fork, incoming)
        unchecked = tuple(evaluation.unchecked)
        if evaluation.fits:
            compared = _compared_nodes(evaluation)
            chosen = _best_nodes(evaluation, compared)
            pod = self.bind(incoming, self._one_of(chosen))
            is_sampled = compared.bit_count() > _sample_size(len(self.fork.names))
            return Placement(pod, incoming, is_tie=not is_one_node(chosen), is_sampled=is_sampled, unchecked=unchecked)
        if is_hopeless(evaluation):
            return Placement(incoming.pod, incoming, is_hopeless=True, unchecked=unchecked)
        may_preempt = preempts and not incoming.shape.gates
        candidate = find_preemption(evaluation) if may_preempt else None
        if not candidate:
            return Placement(incoming.pod, incoming, unchecked=unchecked)
        self.remove(candidate.victims)
        return Placement(
            self.bind(incoming, candidate.node),
            incoming,
            is_tie=bool(candidate.tied_nodes) or candidate.victims_may_differ,
            is_sampled=candidate.is_sampled,
            unchecked=unchecked,
            victims=tuple(candidate.victims),
        )

    def _one_of(self, nodes: NodeSet) -> str:
        return self._dice.choice(self.fork.names_in(nodes)) if self._dice else self.fork.first_in(nodes).name

    def _as_new(self, incoming: IncomingPod, digest: str) -> IncomingPod:
        pod = replace(incoming.pod, shape=digest, node="", phase="Pending", held=None, terminating=False, started=0)
        if pod.nominated and incoming.pod.node:
            pod = replace(pod, nominated="")
        if pod.claims:
            pod = replace(pod, claims=uses_once_made(self.fork, incoming))
        return replace(incoming, pod=pod, leaving=_NONE_LEAVING)


def is_hopeless(evaluation: Evaluation) -> bool:
    """Whether every node refuses the pod for a reason that no other pod's coming or going would change."""
    return union(outcome.rejected_regardless for outcome in evaluation.outcomes) == evaluation.cluster.everywhere


def _turn(incoming: IncomingPod) -> tuple[bool, bool, int]:
    """A pod with nodeName waits for no scheduler, and a gated one for its gate. Then higher priorities go first."""
    return not incoming.node_name, bool(incoming.shape.gates), -incoming.shape.priority


def _record(placements: dict[str, Placement], placement: Placement) -> None:
    """A victim that was placed in the same batch waits again."""
    key = placement.pod.key
    if (earlier := placements.get(key)) and earlier.victims:
        placement = replace(placement, victims=earlier.victims + placement.victims)
    if own_victims := [victim for victim in placement.victims if victim.key in placements]:
        for victim in own_victims:
            lost = placements[victim.key]
            placements[victim.key] = replace(lost, pod=lost.incoming.pod)
        placement = replace(placement, victims=tuple(pod for pod in placement.victims if pod not in own_victims))
    placements[key] = placement


def _sample_size(node_count: int) -> int:
    percent = max(_LEAST_PERCENT, _MOST_PERCENT - node_count // _NODES_PER_PERCENT)
    return max(_FEWEST_SAMPLED, node_count * percent // 100)


def _compared_nodes(evaluation: Evaluation) -> NodeSet:
    """The scheduler tries a nominated node before all others."""
    nominated = evaluation.fits & evaluation.cluster.bit.get(evaluation.incoming.pod.nominated, NO_NODES)
    return nominated or evaluation.fits


def _best_nodes(evaluation: Evaluation, among: NodeSet) -> NodeSet:
    if is_one_node(among):
        return among
    return scoring.best_nodes(evaluation.cluster, evaluation.incoming, among)
