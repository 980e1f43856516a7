"""From the reasons of a group of nodes to the plans that could lift them."""

from itertools import islice, product

from scheduling.engine.diagnosis.fixes import device_taints, requests, selectors, spread, taints
from scheduling.engine.diagnosis.fixes.edit import Cost, Edit, Plan, cost_of, sacrifices
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.remedies import (
    CorrectTopologyKey,
    EditNodeAffinity,
    EditNodeSelector,
    EditSpread,
    LowerRequest,
    TolerateOrRemove,
    TolerateOrRemoveDeviceTaint,
    Uncordon,
)

_MOST_COMBINATIONS = 64
_MOST_PLANS = 2


def edits_for(evaluation: Evaluation, reason: Reason, nodes: NodeSet) -> list[Edit]:
    """Any one of them would lift the reason."""
    match reason.remedy():
        case Uncordon():
            return [taints.uncordon(evaluation.cluster, nodes)]
        case TolerateOrRemove(taint):
            return list(taints.edits_for_taint(evaluation, taint, nodes))
        case TolerateOrRemoveDeviceTaint():
            return list(device_taints.edits_for_device_taint(evaluation, reason, nodes))
        case EditNodeSelector(requirement):
            return list(selectors.edits_for_selector(evaluation, requirement, nodes))
        case EditNodeAffinity(terms):
            return list(selectors.edits_for_affinity(evaluation, terms, nodes))
        case LowerRequest(resource):
            return list(requests.edits_for_request(evaluation, resource, nodes))
        case EditSpread(constraint):
            return list(spread.edits_for_skew(evaluation, constraint, nodes))
        case CorrectTopologyKey(key):
            return list(spread.edits_for_topology_key(evaluation, key, nodes))
    return []


def cheapest_plans(evaluation: Evaluation, choices: list[list[Edit]], nodes: NodeSet) -> list[Plan]:
    """Each plan takes one edit from each choice. The first that can be steered is also given with its selector."""
    if not choices:
        return []
    combinations = islice(product(*choices), _MOST_COMBINATIONS)
    best, *others = sorted(combinations, key=lambda plan: (bool(sacrifices(plan)), cost_of(plan)))
    plans = [best, *filter(_treats_taints_alike, others)][:_MOST_PLANS]
    for plan in plans:
        if selector := selectors.steering(evaluation, plan, nodes):
            return [*plans, (*plan, selector)]
    return plans


def _treats_taints_alike(plan: Plan) -> bool:
    """To tolerate one taint and remove another is no alternative to doing either to both."""
    tolerates = any(edit.tolerates for edit in plan)
    removes = any(edit.cost in (Cost.REMOVE_TAINT, Cost.REDEFINE_POOL) for edit in plan)
    return not (tolerates and removes)
