"""Edits of a pod's nodeSelector and node affinity."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes.edit import Cost, Edit, Plan, ShapeEdit, authored_shape
from scheduling.engine.diagnosis.intent import corrected_requirement
from scheduling.engine.indexes.node_index import nodes_by_taint, nodes_matching
from scheduling.engine.indexes.pools import pool_by_node
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.selectors import NodeTerm, Requirement
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree import node_affinity


def edits_for_selector(evaluation: Evaluation, requirement: Requirement, nodes: NodeSet) -> Iterator[Edit]:
    if requirement not in authored_shape(evaluation).node_selector:
        return
    if right := _correction(evaluation.cluster, requirement, nodes):
        text = f"correct the nodeSelector {requirement} to {right}"
        yield Edit(text, Cost.CORRECT_A_SLIP, _selecting(drop=requirement, add=right))
    else:
        text = f"drop {requirement} from the nodeSelector"
        yield Edit(text, Cost.DROP_REQUIREMENT, _selecting(drop=requirement), gives_up=_meaning_of(requirement))


def edits_for_affinity(evaluation: Evaluation, terms: tuple[NodeTerm, ...], nodes: NodeSet) -> Iterator[Edit]:
    """One for each term that only a single requirement keeps from these nodes."""
    cluster = evaluation.cluster
    if terms != authored_shape(evaluation).node_terms:
        return
    for term in terms:
        unmet = [requirement for requirement in term.match_expressions if not _is_met(cluster, requirement, nodes)]
        if len(unmet) != 1 or term.match_fields:
            continue
        wrong = unmet[0]
        right = _correction(cluster, wrong, nodes)
        edit_shape = _rewriting_term(terms, term, wrong, right)
        if right:
            yield Edit(f"correct {wrong} to {right} in the node affinity", Cost.CORRECT_A_SLIP, edit_shape)
        else:
            text = f"drop {wrong} from the node affinity"
            yield Edit(text, Cost.DROP_REQUIREMENT, edit_shape, gives_up=_meaning_of(wrong))


def steering(evaluation: Evaluation, plan: Plan, nodes: NodeSet) -> Edit | None:
    """A toleration permits and does not attract: a selector that keeps the pod to the tainted nodes."""
    cluster, shape = evaluation.cluster, evaluation.incoming.shape
    taint = next((edit.tolerates for edit in plan if edit.tolerates), None)
    if taint is None or is_daemon(shape):
        return None
    untainted = cluster.everywhere & ~nodes_by_taint(cluster)[taint]
    if not untainted & node_affinity.nodes_selected_by(cluster, evaluation.incoming):
        return None
    node = cluster.first_in(nodes)
    pool_label = pool_by_node(cluster)[node.name].label
    selected_keys = {requirement.key for requirement in shape.node_selector}
    for key in (taint.key, pool_label):
        if key not in node.labels or key in selected_keys:
            continue
        requirement = Requirement(key, "In", (node.labels[key],))
        if not nodes_matching(cluster, requirement) & untainted:
            note = "A toleration only permits: the selector keeps the pod on these nodes."
            return Edit(f"select {requirement}", Cost.STEER, _selecting(add=requirement), note=note)
    return None


def _meaning_of(requirement: Requirement) -> str:
    if requirement.operator in ("NotIn", "DoesNotExist"):
        return f"keeping off the nodes that it avoids by {requirement.key}"
    return f"whatever it needs {requirement.key} for"


def _is_met(cluster: Cluster, requirement: Requirement, nodes: NodeSet) -> bool:
    return requirement.is_valid and bool(nodes_matching(cluster, requirement) & nodes)


def _correction(cluster: Cluster, requirement: Requirement, nodes: NodeSet) -> Requirement | None:
    right = corrected_requirement(cluster, requirement)
    return right if right and nodes_matching(cluster, right) & nodes else None


def _selecting(*, drop: Requirement | None = None, add: Requirement | None = None) -> ShapeEdit:
    def edit_shape(shape: PodShape) -> PodShape:
        selector = [requirement for requirement in shape.node_selector if requirement != drop]
        if add:
            selector.append(add)
        return replace(shape, node_selector=tuple(selector))

    return edit_shape


def _rewriting_term(
    terms: tuple[NodeTerm, ...], term: NodeTerm, wrong: Requirement, right: Requirement | None
) -> ShapeEdit:
    """Puts `right` in the place of `wrong`, or drops `wrong` where there is none."""
    if right:
        requirements = tuple(right if old == wrong else old for old in term.match_expressions)
    else:
        requirements = tuple(old for old in term.match_expressions if old != wrong)
    if not requirements:
        # A term that asks for nothing would admit every node, which is written as no affinity at all.
        return lambda shape: replace(shape, node_terms=None)
    rewritten = tuple(NodeTerm(requirements) if old == term else old for old in terms)
    return lambda shape: replace(shape, node_terms=rewritten)
