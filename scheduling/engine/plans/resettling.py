"""Where the replacements of evicted pods land."""

from msgspec import Struct, field
from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.plans.results import PodMove, PodNote
from scheduling.engine.simulation.outlook import Outlook
from scheduling.engine.simulation.simulator import Placement, Simulator
from scheduling.engine.workloads.incoming import incoming_for_pod

# A DaemonSet's pod has no other node to go to.
_NOT_MOVING = ("Node", "DaemonSet")


class Resettled(Struct):
    moves: list[PodMove] = []
    unplaced: list[str] = []
    preempting: list[str] = []
    preempted: list[PodMove] = []
    unchecked: list[PodNote] = []
    outlook: Outlook = field(default_factory=Outlook)


def resettle(cluster: Cluster, gone: list[Pod], displaced: list[Pod]) -> Resettled:
    """All that are `gone` leave at once. The replacements queue behind the pods that wait already."""
    simulator = Simulator(cluster)
    simulator.remove(gone)
    replacements = [incoming_for_pod(cluster, pod) for pod in displaced]
    everyone = simulator.place_all([*simulator.waiting(), *replacements], preempts=True)
    keys = {pod.key for pod in displaced}
    placements = [placement for placement in everyone if placement.pod.key in keys]
    resettled = Resettled(outlook=simulator.outlook(placements))
    later = _follow_victims(simulator, cluster, placements)
    resettled.preempted = [later[key] for key in sorted(later.keys() - keys)]
    for placement in sorted(placements, key=lambda placement: placement.pod.key):
        # A victim's replacement may in turn have preempted it.
        if move := later.get(placement.pod.key):
            placement = placement._replace(pod=replace(placement.pod, node=move.to))
        _add(resettled, cluster, placement)
    return resettled


def _add(resettled: Resettled, cluster: Cluster, placement: Placement) -> None:
    key = placement.pod.key
    if not placement.pod.node:
        resettled.unplaced.append(key)
        return
    resettled.moves.append(PodMove(key, cluster.objects.pods[key].node, placement.pod.node))
    resettled.unchecked += [PodNote(key, entry.text) for entry in placement.unchecked]
    if placement.victims:
        resettled.preempting.append(key)


def _follow_victims(simulator: Simulator, cluster: Cluster, placements: list[Placement]) -> dict[str, PodMove]:
    """Their replacements may preempt in turn, but only lower priorities, so it ends."""
    moves: dict[str, PodMove] = {}
    while victims := [pod for placement in placements for pod in placement.victims if not pod.terminating]:
        for victim in victims:
            moves.setdefault(victim.key, PodMove(victim.key, victim.node, to="")).to = ""
        originals = [cluster.objects.pods[victim.key] for victim in victims]
        replacements = [incoming_for_pod(cluster, pod) for pod in originals if _is_replaced(cluster, pod)]
        placements = simulator.place_all(replacements, preempts=True)
        for placement in placements:
            moves[placement.pod.key].to = placement.pod.node
    return moves


def _is_replaced(cluster: Cluster, pod: Pod) -> bool:
    owner = cluster.shape_of(pod).owner
    return owner is not None and owner.kind not in _NOT_MOVING
