"""How far the end of a simulation can be trusted."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod, by_node
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.simulation.placement import Placement

ONE_POSSIBLE_END = "This is one possible end: the scheduler's order and its choice among like nodes can change it."
TIGHT = "It is a tight fit: some pods have no place to spare."


class Outlook(Struct, frozen=True):
    nodes_may_differ: bool = False  # the scheduler breaks ties at random, and samples the nodes of a large cluster
    is_one_possible_end: bool = False  # that, or the pods' order, can change who is placed or preempted
    tight: list[Pod] = []  # one of each shape: no other node would take it, and its own no second one
    unchecked: list[Unchecked] = []  # of the pods that were placed

    @property
    def caveats(self) -> list[str]:
        sentences = []
        if self.tight:
            sentences.append(TIGHT)
        if self.is_one_possible_end:
            sentences.append(ONE_POSSIBLE_END)
        return sentences


def outlook(end: Cluster, placements: Iterable[Placement]) -> Outlook:
    contenders = [placement for placement in placements if not placement.is_hopeless]
    placed = [placement for placement in contenders if placement.pod.node]
    if not placed:
        return Outlook()
    nodes_may_differ = any(placement.is_tie or placement.is_sampled for placement in placed)
    short_shapes = {placement.pod.shape for placement in contenders if not placement.pod.node}
    last_of_shape = {placement.pod.shape: placement for placement in placed}
    placed_whole = [last for shape, last in last_of_shape.items() if shape not in short_shapes]
    tight = [last.pod for last in placed_whole if is_tight(end, last.pod, last.incoming)]
    is_contested = bool(short_shapes or tight) or any(placement.victims for placement in placed)
    order_matters = len(last_of_shape.keys() | short_shapes) > 1
    nodes_matter = nodes_may_differ and any(
        each.victims or shapes_what_follows(each.incoming.shape, has_claims=bool(each.pod.claims)) for each in placed
    )
    return Outlook(
        nodes_may_differ=nodes_may_differ,
        is_one_possible_end=is_contested and (order_matters or nodes_matter),
        tight=tight,
        unchecked=list(dict.fromkeys(entry for placement in placed for entry in placement.unchecked)),
    )


def is_tight(end: Cluster, pod: Pod, incoming: IncomingPod) -> bool:
    """Whether no other node would take this placed pod, and its own no second one."""
    if pod.pin or incoming.node_name:
        return False  # it was never meant to have a second place
    another = IncomingPod(replace(incoming.pod, nominated=""), incoming.shape)
    if evaluate(end, another).fits:
        return False
    in_its_stead = evaluate(end, replace(another, leaving=by_node([pod])))
    return not in_its_stead.fits & ~end.bit[pod.node]


def shapes_what_follows(shape: PodShape, *, has_claims: bool) -> bool:
    """Pods of one shape fill the same room in any order, unless where one lands bears on the others' nodes."""
    topology_keys = {term.topology_key for term in shape.anti_affinity}
    return bool(has_claims or shape.spread or shape.affinity or len(topology_keys) > 1)
