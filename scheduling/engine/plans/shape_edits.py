"""The edits that tolerate, select and retarget make to a pod or a template."""

from msgspec.structs import replace

from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.selectors import NodeTerm, Requirement, from_labels
from scheduling.engine.model.taints import Taint, Toleration, first_match
from scheduling.engine.plans.edits import relabelled
from scheduling.engine.plans.steps import LabelChanges, Retarget


def tolerating(shape: PodShape, taints: list[Taint]) -> PodShape:
    """The first toleration that matches decides how long a pod stays, so one with a time limit gives way."""
    tolerations = list(shape.tolerations)
    for taint in taints:
        match = first_match(tolerations, taint)
        if match and match.toleration_seconds is not None:
            tolerations[tolerations.index(match)] = replace(match, toleration_seconds=None)
        elif not match:
            tolerations.append(Toleration.of(taint))
    return replace(shape, tolerations=tuple(tolerations))


def selecting(shape: PodShape, changes: LabelChanges) -> PodShape:
    """Whatever its node affinity asked of these labels goes too."""
    labels = relabelled({entry.key: entry.values[0] for entry in shape.node_selector}, changes)
    shape = replace(shape, node_selector=from_labels(labels))
    terms = tuple(_without(term, changes) for term in shape.node_terms or ())
    if terms == (shape.node_terms or ()):
        return shape
    # An empty term would match no node, where it is meant to match all.
    return replace(shape, node_terms=None if NodeTerm() in terms else terms)


def _without(term: NodeTerm, keys: LabelChanges) -> NodeTerm:
    return replace(term, match_expressions=tuple(each for each in term.match_expressions if each.key not in keys))


def retargeted(shape: PodShape, step: Retarget) -> PodShape:
    terms = shape.node_terms and tuple(
        replace(term, match_expressions=tuple(_renamed(each, step) for each in term.match_expressions))
        for term in shape.node_terms
    )
    named = Requirement(step.label, "In", (step.old,))
    if named not in shape.node_selector:
        return replace(shape, node_terms=terms)
    if not step.keep:
        selector = tuple(_renamed(each, step) for each in shape.node_selector)
        return replace(shape, node_selector=selector, node_terms=terms)
    # A nodeSelector can name only one value.
    either = _renamed(named, step)
    terms = tuple(replace(term, match_expressions=(*term.match_expressions, either)) for term in terms or [NodeTerm()])
    return replace(shape, node_selector=tuple(each for each in shape.node_selector if each != named), node_terms=terms)


def _renamed(requirement: Requirement, step: Retarget) -> Requirement:
    """What keeps a pod off the old nodes keeps it off both."""
    if requirement.key != step.label or step.old not in requirement.values:
        return requirement
    keeps = step.keep or requirement.operator == "NotIn"
    values = [value for value in requirement.values if keeps or value != step.old]
    return replace(requirement, values=tuple(dict.fromkeys([*values, step.new])))
