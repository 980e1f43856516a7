"""What follows a preemption: whether the victims' replacements find a place, and the pods that wait beside it."""

from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.preemption import Candidate
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.workloads.incoming import incoming_for_pod


class Replacement(NamedTuple):
    node: str = ""  # none where it stays Pending
    evicts: int = 0  # how many pods it preempts in its turn
    is_unchecked: bool = False


def place_replacements(evaluation: Evaluation, candidate: Candidate) -> dict[str, Replacement]:
    """By the victim's key. A victim that nothing would replace is left out."""
    cluster = evaluation.cluster
    replaced = [pod for pod in candidate.victims if cluster.shape_of(pod).owner and not pod.terminating]
    if not replaced:
        return {}
    simulator = _without_leaving(evaluation)
    preemptor, *replacements = simulator.queue([evaluation.incoming, *(_successor(cluster, pod) for pod in replaced)])
    simulator.remove(candidate.victims)
    simulator.bind(preemptor, candidate.node)
    return {incoming.pod.key: _place(simulator, incoming) for incoming in replacements}


def how_many_run(evaluation: Evaluation, pods: list[Pod]) -> int:
    """Of these pods, which are like the incoming one: each needs room, or victims, of its own."""
    simulator = _without_leaving(evaluation)
    waiting = simulator.queue(replace(evaluation.incoming, pod=pod) for pod in pods)
    for placed, incoming in enumerate(waiting):
        if not _place(simulator, incoming).node:
            return placed
    return len(waiting)


def _without_leaving(evaluation: Evaluation) -> Simulator:
    simulator = Simulator(evaluation.cluster)
    for pods in evaluation.incoming.leaving.values():
        simulator.remove(pods)
    return simulator


def _successor(cluster: Cluster, victim: Pod) -> IncomingPod:
    incoming = incoming_for_pod(cluster, victim)
    if is_daemon(incoming.shape):
        return replace(incoming, pod=replace(incoming.pod, pin=victim.node))
    return incoming


def _place(simulator: Simulator, incoming: IncomingPod) -> Replacement:
    placement = simulator.place(incoming, preempts=True)
    return Replacement(placement.pod.node, len(placement.victims), bool(placement.unchecked))
