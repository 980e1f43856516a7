"""Fixes that are no edit of the pod or its nodes, and so cannot be checked."""

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes.patches import allow_unavailable, scale
from scheduling.engine.diagnosis.fixes.taints import catalogue_advice
from scheduling.engine.diagnosis.intent import is_kept_for_others
from scheduling.engine.diagnosis.siblings import TooFewDomains, stalled_rollout
from scheduling.engine.indexes.node_index import HOSTNAME
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.plugins.base import Reason, is_daemon
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.taint_toleration import guards_the_only_nodes
from scheduling.engine.wording import count, listing

_ADD_UNTAINTED_NODES = "Add nodes without a taint: nothing in the pod says which of the tainted ones it belongs on."


def advice_for(evaluation: Evaluation, reason: Reason, nodes: NodeSet) -> str:
    """What is left to say where no edit lifts the reason."""
    cluster = evaluation.cluster
    if taint := reason.untolerated_taint:
        if is_kept_for_others(evaluation, taint, nodes):
            return _ADD_UNTAINTED_NODES
        return catalogue_advice(cluster, taint) or f"Ask whoever set {taint.key} to take it off."
    return reason.advise(cluster, evaluation.incoming, nodes)


def keeping_intent(evaluation: Evaluation, reason: Reason, nodes: NodeSet) -> str:
    """What would help, beside any edit, and leave the pod as its author meant it."""
    taint = reason.untolerated_taint
    if not taint:
        return reason.advise(evaluation.cluster, evaluation.incoming, nodes)
    if guards_the_only_nodes(evaluation.cluster, taint) and not is_daemon(evaluation.incoming.shape):
        return "Join a worker node, and keep the control plane to itself."
    if is_kept_for_others(evaluation, taint, nodes):
        return _ADD_UNTAINTED_NODES
    return ""


def make_way_for_rollout(evaluation: Evaluation) -> Fix | None:
    held = stalled_rollout(evaluation)
    if not held:
        return None
    owner, nodes = held
    patch = allow_unavailable(evaluation.cluster, evaluation.incoming, owner)
    text = "Change the strategy to maxSurge 0 and maxUnavailable 1, so that an old pod leaves before a new one starts."
    notes = [f"That should open {describe_nodes(evaluation.cluster, nodes)}.", *patch.notes]
    return Fix(text, patch.commands, snippet=patch.snippet, notes=notes)


def add_domains_or_scale_down(evaluation: Evaluation, shortage: TooFewDomains) -> Fix:
    missing = shortage.needed - shortage.available
    what = count(missing, "more node")
    if shortage.topology_key != HOSTNAME:
        what = f"a node in {count(missing, f'more {shortage.domain}')}"
    if asked_for := _labels_asked_for(evaluation.incoming.shape):
        what += f" {asked_for}"
    patch = scale(evaluation.cluster, evaluation.incoming, shortage.owner, shortage.available)
    text = f"Add {what}, or run {count(shortage.available, 'replica')}, and keep the affinity as it is."
    notes = ["The command is for running fewer, which needs no new node."] if patch.commands else []
    return Fix(text, patch.commands, notes=notes + patch.notes)


def prefer_anti_affinity(shortage: TooFewDomains) -> Fix:
    loss = f"the guarantee that losing one {shortage.domain} costs only one replica"
    return Fix(f"Make the anti-affinity preferred instead of required, which gives up {loss}.")


def _labels_asked_for(shape: PodShape) -> str:
    terms = shape.node_terms or ()
    if len(terms) > 1:
        return "that its node affinity allows"
    requirements = list(shape.node_selector)
    for term in terms:
        requirements += term.match_expressions
    return listing(map(_having, requirements), most=len(requirements))


def _having(requirement: Requirement) -> str:
    if requirement.operator == "DoesNotExist":
        return f"without the label {requirement.key}"
    return f"with {requirement}"
