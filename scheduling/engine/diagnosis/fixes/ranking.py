"""Gathers the fixes for a pod, best first."""

from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes import advice
from scheduling.engine.diagnosis.fixes.edit import Cost, Edit, Plan, cost_of, sacrifices
from scheduling.engine.diagnosis.fixes.planning import cheapest_plans, edits_for
from scheduling.engine.diagnosis.fixes.priority import raise_priority
from scheduling.engine.diagnosis.fixes.repeats import Said
from scheduling.engine.diagnosis.fixes.trial import Proposal, try_plan
from scheduling.engine.diagnosis.nearest import nearest_groups
from scheduling.engine.diagnosis.siblings import too_few_domains
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation, Group

_MOST_GROUPS = 3
_MOST_FIXES = 5
# From this cost on, a plan reaches beyond the pod's own problem.
_COSTLY = Cost.LOWER_REQUEST


class Tier(IntEnum):
    ROLLOUT = auto()  # nothing is wrong but the order in which pods are replaced
    SAFE = auto()  # checked, and small
    FOR_THE_CAUSE = auto()  # for the nearest group of nodes
    FOR_OTHER_NODES = auto()
    GIVES_UP = auto()  # it schedules, at the price of something that the pod or its cluster was meant to have


class Rank(NamedTuple):
    """Compared field by field, and less is better."""

    tier: Tier
    is_unchecked: bool = True
    is_only_words: bool = False
    group_position: int = 0
    cost: int = 0


class _Ranked(NamedTuple):
    rank: Rank
    proposal: Proposal


def find_fixes(evaluation: Evaluation, among: NodeSet | None = None) -> list[Proposal]:
    """Looks only at the nodes that the pod was meant for: other pools' taints are not there to be got round."""
    if evaluation.incoming.pod.finished:
        return []
    candidates: list[_Ranked] = []
    for position, group in enumerate(nearest_groups(evaluation, among)[:_MOST_GROUPS]):
        candidates += _fixes_for_group(evaluation, group, position)
    if fix := advice.make_way_for_rollout(evaluation):
        candidates.append(_Ranked(Rank(Tier.ROLLOUT), Proposal(fix)))
    candidates.sort(key=lambda candidate: candidate.rank)
    distinct: dict[tuple[str, ...], Proposal] = {}
    for _, proposal in candidates:
        distinct.setdefault(_identity(proposal.fix), proposal)
    return _without_repeats(list(distinct.values()))[:_MOST_FIXES]


def _without_repeats(proposals: list[Proposal]) -> list[Proposal]:
    said = Said()
    return [replace(proposal, fix=fix) for proposal in proposals if (fix := said.new_in(proposal.fix))]


def _fixes_for_group(evaluation: Evaluation, group: Group, position: int) -> Iterator[_Ranked]:
    reasons, nodes = group
    is_nearest = position == 0
    edits = {reason: edits_for(evaluation, reason, nodes) for reason in reasons}
    # Half a fix is worth giving only for the cause.
    if not (is_nearest or all(edits.values())):
        return
    yield from _tried_plans(evaluation, edits, nodes, position)
    if not is_nearest:
        return
    # Where one reason yields only to a sacrifice, the others can still be put right without one.
    harmless = {reason: [edit for edit in choice if not edit.gives_up] for reason, choice in edits.items()}
    if any(edits[reason] and not harmless[reason] for reason in reasons):
        yield from _tried_plans(evaluation, harmless, nodes, position)
    yield from _advice_for_the_cause(evaluation, group, _advice_on_the_rest(evaluation, edits, nodes))


def _tried_plans(
    evaluation: Evaluation, edits: dict[Reason, list[Edit]], nodes: NodeSet, group_position: int
) -> Iterator[_Ranked]:
    remaining = _advice_on_the_rest(evaluation, edits, nodes)
    choices = [choice for choice in edits.values() if choice]
    for plan in cheapest_plans(evaluation, choices, nodes):
        if proposal := try_plan(evaluation, plan, nodes, remaining):
            yield _Ranked(_rank_of_plan(proposal.fix, plan, group_position), proposal)


def _advice_on_the_rest(evaluation: Evaluation, edits: dict[Reason, list[Edit]], nodes: NodeSet) -> list[str]:
    return [advice.advice_for(evaluation, reason, nodes) for reason, choice in edits.items() if not choice]


def _rank_of_plan(fix: Fix, plan: Plan, group_position: int) -> Rank:
    cost = cost_of(plan)
    if sacrifices(plan):
        tier = Tier.GIVES_UP
    elif fix.checked and cost < _COSTLY:
        tier = Tier.SAFE
    elif group_position == 0:
        tier = Tier.FOR_THE_CAUSE
    else:
        tier = Tier.FOR_OTHER_NODES
    return Rank(tier, is_unchecked=not fix.checked, group_position=group_position, cost=cost)


def _advice_for_the_cause(evaluation: Evaluation, group: Group, remaining: list[str]) -> Iterator[_Ranked]:
    reasons, nodes = group
    words = Rank(Tier.FOR_THE_CAUSE, is_only_words=True)
    for reason in reasons:
        if shortage := too_few_domains(evaluation, reason):
            yield _Ranked(words, Proposal(advice.add_domains_or_scale_down(evaluation, shortage)))
            yield _Ranked(Rank(Tier.GIVES_UP), Proposal(advice.prefer_anti_affinity(shortage)))
            return
    if fix := raise_priority(evaluation, group):
        yield _Ranked(Rank(Tier.FOR_THE_CAUSE), Proposal(fix))
    for text in remaining + [advice.keeping_intent(evaluation, reason, nodes) for reason in reasons]:
        if text:
            yield _Ranked(words, Proposal(Fix(text)))


def _identity(fix: Fix) -> tuple[str, ...]:
    """Two fixes that do the same are one."""
    return (*fix.commands, fix.snippet or fix.text)
