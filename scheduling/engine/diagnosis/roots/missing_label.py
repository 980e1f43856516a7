"""A node that lacks a label which the pod selects, because the DaemonSet that sets it is not at work there."""

from scheduling.engine.diagnosis.document import Cause
from scheduling.engine.diagnosis.intent import is_selection
from scheduling.engine.diagnosis.roots.agents import labeller_of, requirements_of
from scheduling.engine.diagnosis.roots.hitches import Hitch, hitch_on, root_of
from scheduling.engine.diagnosis.roots.root import EVERY_TABLE, Root, nodes_do, open_but_for
from scheduling.engine.indexes.node_index import nodes_matching_all, nodes_with_label
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.resources import is_extended
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.remedies import LowerRequest


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    """Only where the selector is the cause: with labelled nodes that are full, nothing says the others should be."""
    if evaluation.fits or not cause or evaluation.incoming.pod.pin:
        return None
    if not any(is_selection(reason) and reason.rule == cause.rule for reason, _ in evaluation.rejections):
        return None
    cluster, shape = evaluation.cluster, evaluation.incoming.shape
    usable = open_but_for(evaluation, _may_come_with_the_label)
    for requirement in requirements_of(shape):
        if requirement.accepts(None):
            continue
        others = tuple(other for other in shape.node_selector if other.key != requirement.key)
        unlabelled = usable & nodes_matching_all(cluster, others) & ~nodes_with_label(cluster, requirement.key)
        hitch = _hitch(cluster, requirement.key, unlabelled) if unlabelled else None
        if hitch and not hitch.is_up:
            symptom = f"{nodes_do(cluster, hitch.nodes, 'lack', 'lacks')} the label {requirement.key}"
            return root_of(hitch, cause, symptom, "what sets it")
    return None


def _may_come_with_the_label(reason: Reason) -> bool:
    """Device plugins go by such labels too."""
    remedy = reason.remedy()
    return is_selection(reason) or (isinstance(remedy, LowerRequest) and is_extended(remedy.resource))


@derived(*EVERY_TABLE)
def _hitch(cluster: Cluster, key: str, nodes: NodeSet) -> Hitch | None:
    suspect = labeller_of(cluster, key, nodes)
    return hitch_on(cluster, suspect, nodes) if suspect else None
