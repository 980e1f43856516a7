"""Fixes, best first. Each is the same engine run on an edited pod or an edited cluster."""

from itertools import islice, product

from msgspec.structs import replace

from scheduling.engine import cause
from scheduling.engine.cluster import NodeSet
from scheduling.engine.diagnosis import Fix
from scheduling.engine.evaluation import Evaluation, Group, evaluate
from scheduling.engine.fixes import commands
from scheduling.engine.fixes.changes import Change, advice_for, changes_for, steering
from scheduling.engine.intent import meant_nodes
from scheduling.engine.pools import describe_nodes, pools, pools_in
from scheduling.engine.wording import listing, sentence

_MOST_GROUPS = 3
_MOST_PLANS_FOR_A_GROUP = 2
_MOST_FIXES = 5

Plan = tuple[Change, ...]


def find_fixes(evaluation: Evaluation, among: NodeSet | None = None) -> list[Fix]:
    """Looks only at the nodes that the pod was meant for: other pools' taints are not there to be got round."""
    meant = meant_nodes(evaluation) if among is None else among
    groups = cause.nearest_first(evaluation, evaluation.groups(meant), meant)
    ranked: list[tuple[tuple[int, ...], Fix]] = []
    for rank, (reasons, nodes) in enumerate(groups[:_MOST_GROUPS]):
        for plan in _plans(evaluation, (reasons, nodes)):
            is_too_far = rank > 0 and any(change.untried for change in plan)
            if not is_too_far and (fix := _try(evaluation, plan, nodes)):
                ranked.append(((rank, _cost(plan)), fix))
        ranked += [((rank, 1000), Fix(reason.advice)) for reason in reasons if reason.advice and rank == 0]
    ranked.sort(key=lambda item: (not item[1].checked, item[0]))
    return list({(*fix.commands, fix.snippet or fix.text): fix for _, fix in ranked}.values())[:_MOST_FIXES]


def _plans(evaluation: Evaluation, group: Group) -> list[Plan]:
    """One change for each blocker of the group, so that several blockers get one combined fix."""
    reasons, nodes = group
    options = [changes_for(evaluation, reason, nodes) for reason in reasons]
    if not any(options):
        return []
    options = [
        changes or [advice_for(reason)][: bool(reason.advice)] for reason, changes in zip(reasons, options, strict=True)
    ]
    plans = sorted(islice(product(*options), 64), key=_cost)[:_MOST_PLANS_FOR_A_GROUP]
    steered = [(*plan, change) for plan in plans if (change := steering(evaluation, plan, nodes))]
    return plans + steered[:1]


def _cost(plan: Plan) -> int:
    return sum({change.text: change.cost for change in plan}.values())


def _try(evaluation: Evaluation, plan: Plan, nodes: NodeSet) -> Fix | None:
    cluster, candidate = evaluation.cluster, evaluation.candidate
    profile, targets = candidate.profile, commands.nameable(cluster, nodes)
    for change in plan:
        profile = change.edit_profile(profile) if change.edit_profile else profile
    edits = [change.edit_node for change in plan if change.edit_node]
    edited = cluster.nodes_in(targets) if edits else []
    for edit in edits:
        edited = [edit(node) for node in edited]
    after = evaluate(cluster.with_nodes(edited) if edits else cluster, replace(candidate, profile=profile))
    opens = after.fits & ~evaluation.fits
    untried = dict.fromkeys(sentence(change.text) for change in plan if change.untried)
    if not (opens or untried):
        return None
    # One act can lift several reasons, as an uncordon does a cordon and its taint.
    text = sentence(listing(dict.fromkeys(change.text for change in plan if not change.untried), 9))
    notes = list(dict.fromkeys(change.note for change in plan if change.note))
    node_commands = dict.fromkeys(change.node_command for change in plan if change.node_command)
    on_nodes = [commands.on_nodes(cluster, targets, *words) for words in node_commands]
    patch = commands.patch(cluster, candidate, profile)
    if any(change.by_hand for change in plan):
        if untried:
            text = " ".join([text, "That alone is not enough.", *untried])
        else:
            notes.append(f"That should open {describe_nodes(cluster, opens)}.")
        return Fix(text, on_nodes + patch.commands, snippet=patch.snippet, notes=notes + patch.notes)
    if beyond := opens & ~sum(pools(cluster)[name] for name in pools_in(cluster, nodes)):
        notes.append(f"This opens more than the intended pool: also {describe_nodes(cluster, beyond)}.")
    return Fix(text, on_nodes + patch.commands, cluster.names_in(opens), True, patch.snippet, notes + patch.notes)
