"""The first line of a diagnosis."""

from scheduling.engine.diagnosis.document import (
    State,
)
from scheduling.engine.model.node_sets import NodeSet, is_one_node
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.wording import count, sentence


def of_placement(evaluation: Evaluation, gaps: NodeSet) -> str:
    """`gaps` are the nodes that a DaemonSet wants and a taint keeps it off."""
    headline = sentence(_what_fits(evaluation))
    if gaps:
        return f"{headline} A taint keeps it off {count(gaps.bit_count(), 'node')} that it wants."
    return headline


def of_gated_pod(evaluation: Evaluation) -> str:
    return f"Gated. Once it is released, {_what_fits(evaluation)}."


def of_disputed_pod(evaluation: Evaluation) -> str:
    return f"The scheduler refuses it, although by podfit's rules {_what_fits(evaluation)}."


def of_placed_pod(evaluation: Evaluation, state: State) -> str:
    where = _where_it_is(evaluation.incoming.pod, state)
    if not evaluation.fits:
        return f"{where} It could not come back: no node fits."
    return f"{where} For a replacement, {_what_fits(evaluation)}."


def _where_it_is(pod: Pod, state: State) -> str:
    if state == "starting":
        why = f" ({pod.waiting})" if pod.waiting else ""
        return f"Placed on {pod.node} and waiting on the kubelet{why}, not on scheduling."
    if state == "finished":
        return f"{pod.phase} on {pod.node}."
    return f"Runs on {pod.node}."


def _what_fits(evaluation: Evaluation) -> str:
    if evaluation.is_in_doubt:
        return "no node is known to fit, because something cannot be read"
    if not evaluation.fits:
        return "no node fits"
    verb = "fits" if is_one_node(evaluation.fits) else "fit"
    return f"{evaluation.fits.bit_count():,} of {count(len(evaluation.cluster.names), 'node')} {verb}"
