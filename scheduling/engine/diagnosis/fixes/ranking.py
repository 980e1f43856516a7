"""Gathers the fixes for a pod, best first."""

from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes import advice
from scheduling.engine.diagnosis.fixes.edit import Cost, cost_of
from scheduling.engine.diagnosis.fixes.planning import cheapest_plans, edits_for
from scheduling.engine.diagnosis.fixes.trial import Proposal, try_plan
from scheduling.engine.diagnosis.nearest import nearest_groups
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation, Group

_MOST_GROUPS = 3
_MOST_FIXES = 5
# From this cost on, a plan gives something up.
_COSTLY = Cost.LOWER_REQUEST


class Tier(IntEnum):
    SAFE = auto()  # it gives nothing up
    PROVISIONING = auto()
    FOR_THE_CAUSE = auto()  # for the nearest group of nodes
    FOR_OTHER_NODES = auto()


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
    candidates: list[_Ranked] = []
    for position, group in enumerate(nearest_groups(evaluation, among)[:_MOST_GROUPS]):
        candidates += _fixes_for_group(evaluation, group, position)
    if fix := advice.make_way_for_rollout(evaluation):
        candidates.append(_Ranked(Rank(Tier.SAFE), Proposal(fix)))
    candidates.sort(key=lambda candidate: candidate.rank)
    distinct = {_identity(proposal.fix): proposal for _, proposal in candidates}
    return list(distinct.values())[:_MOST_FIXES]


def _fixes_for_group(evaluation: Evaluation, group: Group, position: int) -> Iterator[_Ranked]:
    reasons, nodes = group
    is_nearest = position == 0
    edits = {reason: edits_for(evaluation, reason, nodes) for reason in reasons}
    remaining = [advice.advice_for(evaluation.cluster, reason) for reason in reasons if not edits[reason]]
    # Half a fix is worth giving only for the cause.
    if remaining and not is_nearest:
        return
    choices = [choice for choice in edits.values() if choice]
    for plan in cheapest_plans(evaluation, choices, nodes):
        if proposal := try_plan(evaluation, plan, nodes, remaining):
            yield _Ranked(_rank_of_plan(proposal.fix, cost_of(plan), position), proposal)
    if is_nearest:
        yield from _advice_for_the_cause(evaluation, reasons, remaining)


def _rank_of_plan(fix: Fix, cost: int, group_position: int) -> Rank:
    if fix.checked and cost < _COSTLY:
        tier = Tier.SAFE
    elif group_position == 0:
        tier = Tier.FOR_THE_CAUSE
    else:
        tier = Tier.FOR_OTHER_NODES
    return Rank(tier, is_unchecked=not fix.checked, group_position=group_position, cost=cost)


def _advice_for_the_cause(
    evaluation: Evaluation, reasons: tuple[Reason, ...], remaining: list[str]
) -> Iterator[_Ranked]:
    for text in remaining + [reason.advice for reason in reasons]:
        if text:
            yield _Ranked(Rank(Tier.FOR_THE_CAUSE, is_only_words=True), Proposal(Fix(text)))
    if fix := advice.wait_for_a_node(evaluation, reasons):
        yield _Ranked(Rank(Tier.PROVISIONING), Proposal(fix))


def _identity(fix: Fix) -> tuple[str, ...]:
    """Two fixes that do the same are one."""
    return (*fix.commands, fix.snippet or fix.text)
