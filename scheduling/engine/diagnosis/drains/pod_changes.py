"""The ways out that leave the budget as it is, and give it more ready pods."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from msgspec.structs import replace

from scheduling.engine.admission.refusals import predicted_refusal
from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.drains.change import Change
from scheduling.engine.diagnosis.drains.impasse import Impasse
from scheduling.engine.diagnosis.fixes.patches import scale
from scheduling.engine.diagnosis.fixes.trial import Proposal
from scheduling.engine.indexes.owners import find_controller
from scheduling.engine.model.autoscaling import ZONE
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.simulation import new_nodes
from scheduling.engine.simulation.allowance import is_healthy, scaled_owner
from scheduling.engine.simulation.new_nodes import copy_of, typical_nodes, unused_names
from scheduling.engine.simulation.remaking import successor
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.wording import count, listing

_MOST_REPLICAS_ADDED = 10


def place_the_pending(impasse: Impasse) -> Iterator[Change]:
    return (_as_change(impasse, proposal) for proposal in impasse.fixes_for_pending if not proposal.gives_up)


def ask_for_less(impasse: Impasse) -> Iterator[Change]:
    return (_as_change(impasse, proposal) for proposal in impasse.fixes_for_pending if proposal.gives_up)


def _as_change(impasse: Impasse, proposal: Proposal) -> Change:
    return Change(proposal.fix, partial(_apply, impasse.pending[0].shape, proposal))


def _apply(digest: str, proposal: Proposal, simulator: Simulator) -> None:
    """A patched template reaches all such pods, and not only the Pending ones."""
    assert proposal.shape
    fork = simulator.fork
    simulator.put_nodes(proposal.nodes)
    [patched] = fork.add_shapes([proposal.shape])
    if patched != digest:
        for pod in list(fork.pods_by_shape[digest].values()):
            fork.add_pod(replace(pod, shape=patched))


def add_nodes(impasse: Impasse) -> Iterator[Change]:
    """Like a node that is too full for the Pending pod or, failing that, like the one that it left."""
    end = impasse.end
    if not impasse.pending:
        return
    pod = impasse.pending[0]
    fate = impasse.fates.get(pod.key)
    left = end.node_set([fate.pod.node if fate else impasse.nodes[0]])
    to_place = len(impasse.pending) + len(impasse.held)
    for among in filter(None, (impasse.obstacle.homes & _only_too_full(impasse), left)):
        like = typical_nodes(end, among)[0]
        zone = f", in zone {like.labels[ZONE]}" if ZONE in like.labels else ""
        for number in sorted({1, min(2, to_place), to_place}):
            new = [copy_of(like, name) for name in islice(unused_names(end, like.name), number)]
            fix = Fix(f"Add {count(number, 'node')} like {like.name}{zone}.")
            yield Change(fix, partial(new_nodes.add_nodes, cluster=end, new=new))


def _only_too_full(impasse: Impasse) -> NodeSet:
    return impasse.end.everywhere & ~impasse.first_pending.rejected_even_empty


def scale_up(impasse: Impasse) -> Iterator[Change]:
    end, spec = impasse.end, impasse.spec
    pod = next(filter(is_healthy, impasse.held), None)
    # More pods do nothing for a limit on those that are down, and a new volume is no quick way out.
    if not (spec and pod) or spec.max_unavailable is not None or pod.claims or impasse.overlapping or impasse.pending:
        return
    owner = scaled_owner(end, pod.shape)
    controller = find_controller(end, pod.namespace, owner) if owner else None
    model = successor(end, pod)
    if not (owner and controller and controller.replicas and model):
        return
    for added in range(1, _MOST_REPLICAS_ADDED + 1):
        desired = spec.desired_healthy(impasse.allowance.expected + added)
        patch = scale(end, model, owner, replicas := controller.replicas + added)
        if patch.commands and impasse.allowance.healthy + added > desired:
            if predicted_refusal(end, controller, added):
                return
            text = f"Scale {owner.kind} {pod.namespace}/{owner.name} from {controller.replicas:,} to {replicas:,}."
            yield Change(Fix(text, patch.commands, notes=patch.notes), partial(_scale_up, controller, model, added))
            return


def _scale_up(controller: Controller, model: IncomingPod, added: int, simulator: Simulator) -> None:
    replicas = (controller.replicas or 0) + added
    simulator.fork.put("controllers", {controller.key: replace(controller, replicas=replicas)})
    names = [f"{controller.name}-{number}" for number in range(replicas - added, replicas)]
    new_pods = [replace(model, pod=replace(model.pod, name=name, identity_labels=())) for name in names]
    for incoming in simulator.queue(new_pods):
        simulator.fork.add_pod(incoming.pod)


def repair(impasse: Impasse) -> Iterator[Change]:
    """podfit cannot say how, but it can tell whether that would be enough."""
    if impasse.unready and not impasse.overlapping:
        names = listing((pod.name for pod in impasse.unready), most=2)
        text = f"Get {count(len(impasse.unready), 'pod')} ready first: {names}."
        yield Change(Fix(text), partial(_make_ready, impasse.unready))


def _make_ready(pods: list[Pod], simulator: Simulator) -> None:
    for pod in pods:
        simulator.fork.add_pod(replace(pod, phase="Running", ready=True))
