"""The first line of a diagnosis."""

from scheduling.engine.diagnosis.document import Replicas, State
from scheduling.engine.diagnosis.holds import Hold
from scheduling.engine.indexes.growable import GrowablePool
from scheduling.engine.model.node_sets import NodeSet, is_one_node
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.scheduler_name import SchedulerName
from scheduling.engine.simulation.preemption import Candidate
from scheduling.engine.wording import count, sentence


def of_placement(evaluation: Evaluation, gaps: NodeSet) -> str:
    """`gaps` are the nodes that a DaemonSet wants and a taint keeps it off."""
    headline = sentence(_what_fits(evaluation))
    if scheduler := foreign_scheduler(evaluation):
        headline = f"It is left to the scheduler {scheduler}. {headline}"
    if gaps:
        return f"{headline} A taint keeps it off {count(gaps.bit_count(), 'node')} that it wants."
    return headline


def foreign_scheduler(evaluation: Evaluation) -> str:
    """The one that the pod names, where podfit does not know its rules."""
    outcome = SchedulerName.filter(evaluation.cluster, evaluation.incoming)
    return evaluation.incoming.shape.scheduler if outcome.unchecked else ""


def of_refused(replicas: Replicas, refused: str, *, is_predicted: bool) -> str:
    """`refused` is what the controller could not make, such as a pod or its claim."""
    refuses = "would refuse" if is_predicted else "refuses"
    refusal = f"the API server {refuses} its new {refused}s"
    has_all_pods = bool(replicas.wanted) and not replicas.missing
    if has_all_pods:
        return f"Its rollout is stalled: {refusal}."
    if replicas.missing:
        return f"It lacks {count(replicas.missing, 'pod')}: {refusal}."
    return sentence(refusal)


def of_refused_next_pod(node: str) -> str:
    if node:
        return f"Runs on {node}. It could not come back: the API server would refuse its replacement."
    return "The API server would refuse its next pod."


def of_held(state: str, evaluation: Evaluation, hold: Hold) -> str:
    """`state` is Suspended or Gated."""
    held = f"{state}, and held by {hold.holder}" if hold.holder else state
    if hold.blocks:
        return f"{held}, which cannot admit it."
    return f"{held}. Once it is released, {_what_fits(evaluation)}."


def of_gated_pod(evaluation: Evaluation) -> str:
    return f"Gated. Once it is released, {_what_fits(evaluation)}."


def of_disputed_pod(evaluation: Evaluation) -> str:
    if scheduler := foreign_scheduler(evaluation):
        return f"The scheduler {scheduler} refuses it, although {_what_fits(evaluation)}."
    return f"The scheduler refuses it, although by podfit's rules {_what_fits(evaluation)}."


def of_placed_pod(evaluation: Evaluation, state: State) -> str:
    where = _where_it_is(evaluation.incoming.pod, state)
    if state == "finished":
        return f"{where} For another like it, {_what_fits(evaluation)}."
    if scheduler := foreign_scheduler(evaluation):
        return f"{where} A replacement is left to the scheduler {scheduler}: {_what_fits(evaluation)}."
    if not evaluation.fits:
        return f"{where} It could not come back: no node fits."
    return f"{where} For a replacement, {_what_fits(evaluation)}."


def of_preemptor(evaluation: Evaluation, state: State, candidate: Candidate, *, is_unsure: bool) -> str:
    pod = evaluation.incoming.pod
    victims = f"{count(len(candidate.victims), 'pod')} of lower priority"
    will = "may" if is_unsure else "will"
    if candidate.is_under_way:
        return f"It {will} run on {candidate.node}, where the scheduler is evicting {victims} for it."
    where = f"on {candidate.node}"
    if candidate.tied_nodes or candidate.is_sampled:
        where = f"on a node such as {candidate.node}"
    if pod.node:
        would = "might" if is_unsure else "would"
        outlook = f"No node fits a replacement, which {would} run by evicting {victims} {where}."
        return f"{_where_it_is(pod, state)} {outlook}"
    return f"No node fits as it is, but it {will} run by evicting {victims} {where}."


def of_scale_up(evaluation: Evaluation, state: State, pool: GrowablePool) -> str:
    can_add = f"{pool.autoscaler} can add one in pool {pool.name}"
    if evaluation.incoming.pod.node:
        return f"{_where_it_is(evaluation.incoming.pod, state)} No node fits a replacement, but {can_add}."
    return f"No node fits yet, but {can_add}."


def of_too_many_preemptors(running: int, waiting: int) -> str:
    return f"No node fits as it is. Only {running:,} of the {waiting:,} pods like it will run by evicting others."


def _where_it_is(pod: Pod, state: State) -> str:
    if state == "starting":
        why = f" ({pod.waiting})" if pod.waiting else ""
        return f"Placed on {pod.node} and waiting on the kubelet{why}, not on scheduling."
    if state == "finished":
        return f"{pod.phase} on {pod.node}."
    return f"Runs on {pod.node}."


def _what_fits(evaluation: Evaluation) -> str:
    if foreign_scheduler(evaluation):
        return f"by the default scheduler's rules {_how_many_fit(evaluation)}"
    return _how_many_fit(evaluation)


def _how_many_fit(evaluation: Evaluation) -> str:
    if evaluation.is_in_doubt:
        return "no node is known to fit, because something cannot be read or checked"
    if not evaluation.fits:
        return "no node fits"
    verb = "fits" if is_one_node(evaluation.fits) else "fit"
    return f"{evaluation.fits.bit_count():,} of {count(len(evaluation.cluster.names), 'node')} {verb}"
