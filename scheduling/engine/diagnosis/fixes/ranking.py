"""Fixes, best first. Each is the same engine run on an edited pod or an edited cluster."""

from itertools import islice, product

from msgspec.structs import replace

from scheduling.engine.admission.defaults import admit
from scheduling.engine.diagnosis import cause
from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.fixes.edits import Edit, advice_for, edits_for, steering
from scheduling.engine.diagnosis.intent import intended_nodes
from scheduling.engine.indexes.owners import template_of
from scheduling.engine.indexes.pools import describe_nodes, pools, pools_in
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import PodShape
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.in_tree.node_affinity import NodeAffinity
from scheduling.engine.plugins.in_tree.node_resources_fit import NodeResourcesFit
from scheduling.engine.simulation.provisioning import admitting_pools
from scheduling.engine.wording import listing, sentence
from scheduling.engine.workloads.rollouts import held_by_other_revisions

_MOST_GROUPS = 3
_MOST_PLANS_FOR_A_GROUP = 2
_MOST_FIXES = 5
# From this cost on a change gives something up, as lowering a request does.
_COSTLY = 5
_SAFE, _PROVISIONING, _FOR_THE_CAUSE, _OTHER = range(4)

Plan = tuple[Edit, ...]


def find_fixes(evaluation: Evaluation, among: NodeSet | None = None) -> list[Fix]:
    """Looks only at the nodes that the pod was meant for: other pools' taints are not there to be got round."""
    intended = intended_nodes(evaluation) if among is None else among
    groups = cause.nearest_first(evaluation, evaluation.groups(intended), intended)
    ranked: list[tuple[tuple[int, ...], Fix]] = []
    for rank, (reasons, nodes) in enumerate(groups[:_MOST_GROUPS]):
        options = {reason: edits_for(evaluation, reason, nodes) for reason in reasons}
        remaining = [advice_for(evaluation.cluster, reason) for reason in reasons if not options[reason]]
        if remaining and rank:
            continue
        tier = _OTHER if rank else _FOR_THE_CAUSE
        for plan in _plans(evaluation, [edits for edits in options.values() if edits], nodes):
            if fix := _try(evaluation, plan, nodes, remaining):
                is_safe = fix.checked and _cost(plan) < _COSTLY
                ranked.append(((_SAFE if is_safe else tier, not fix.checked, rank, _cost(plan)), fix))
        if rank == 0:
            advice = [*remaining, *(reason.advice for reason in reasons)]
            ranked += [((tier, True, _MOST_GROUPS), Fix(text)) for text in advice if text]
            ranked += [((_PROVISIONING,), fix) for fix in _wait_for_a_node(evaluation, reasons)]
    ranked += [((_SAFE, True), fix) for fix in _make_way(evaluation)]
    ranked.sort(key=lambda item: item[0])
    return list({(*fix.commands, fix.snippet or fix.text): fix for _, fix in ranked}.values())[:_MOST_FIXES]


def _make_way(evaluation: Evaluation) -> list[Fix]:
    if not (held := held_by_other_revisions(evaluation)):
        return []
    patch = commands.allow_unavailable(evaluation.cluster, evaluation.incoming, held[0])
    text = "The Deployment's old pods are in the way: let its rollout remove one before it starts a new one."
    notes = [f"That should open {describe_nodes(evaluation.cluster, held[1])}.", *patch.notes]
    return [Fix(text, patch.commands, snippet=patch.snippet, notes=notes)]


def _wait_for_a_node(evaluation: Evaluation, reasons: tuple[Reason, ...]) -> list[Fix]:
    """Where a pool is scaled to zero, the pod's selector or request is right as it is."""
    lacks_a_node = all(reason.wants_another_node for reason in reasons)
    if not (lacks_a_node and (able := admitting_pools(evaluation.cluster, evaluation.incoming))):
        return []
    which = listing(able, conjunction="or")
    return [Fix(f"Wait for Karpenter to provision a node in {which}; if none comes, look at its limits and Events.")]


def _plans(evaluation: Evaluation, options: list[list[Edit]], nodes: NodeSet) -> list[Plan]:
    """One change for each blocker, so that several blockers get one combined fix."""
    plans = sorted(islice(product(*options), 64), key=_cost)[:_MOST_PLANS_FOR_A_GROUP] if options else []
    steered = [(*plan, edit) for plan in plans if (edit := steering(evaluation, plan, nodes))]
    return plans + steered[:1]


def _cost(plan: Plan) -> int:
    return sum({edit.text: edit.cost for edit in plan}.values())


def _edited(shape: PodShape, plan: Plan) -> PodShape:
    for edit in plan:
        shape = edit.edit_shape(shape) if edit.edit_shape else shape
    return shape


def _try(evaluation: Evaluation, plan: Plan, nodes: NodeSet, remaining: list[str]) -> Fix | None:
    """`remaining` is the advice for the blockers that the plan leaves."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    shape, targets = _edited(incoming.shape, plan), commands.nameable(cluster, nodes)
    edits = [edit.edit_node for edit in plan if edit.edit_node]
    edited = cluster.nodes_in(targets) if edits else []
    for edit in edits:
        edited = [edit(node) for node in edited]
    after = evaluate(cluster.with_nodes(edited) if edits else cluster, replace(incoming, shape=shape))
    opens = after.fits & ~evaluation.fits
    if shape != incoming.shape and incoming.applied and (template := template_of(cluster, incoming.shape)):
        # The patch goes to the template, which may have come to ask for more since this pod was made from it.
        successor = replace(incoming, shape=admit(cluster, _edited(template, plan), daemon=False))
        opens &= evaluate(cluster, successor, (NodeAffinity, NodeResourcesFit)).fits
    if not (opens or remaining):
        return None
    # One act can lift several reasons, as an uncordon does a cordon and its taint.
    text = sentence(listing(dict.fromkeys(edit.text for edit in plan), 9))
    notes = list(dict.fromkeys(edit.note for edit in plan if edit.note))
    node_commands = dict.fromkeys(edit.node_command for edit in plan if edit.node_command)
    on_nodes = [commands.on_nodes(cluster, targets, *words) for words in node_commands]
    patch = commands.patch(cluster, incoming, shape)
    if remaining:
        text = " ".join([text, "That alone is not enough.", *dict.fromkeys(remaining)])
    if remaining or any(edit.by_hand for edit in plan):
        notes += [f"That should open {describe_nodes(cluster, opens)}."] if opens else []
        return Fix(text, on_nodes + patch.commands, snippet=patch.snippet, notes=notes + patch.notes)
    if beyond := opens & ~sum(pools(cluster)[name] for name in pools_in(cluster, nodes)):
        notes.append(f"This opens more than the intended pool: also {describe_nodes(cluster, beyond)}.")
    return Fix(text, on_nodes + patch.commands, cluster.names_in(opens), True, patch.snippet, notes + patch.notes)
