"""Tries a plan by running the engine on the edited pod and cluster, and writes it up as a fix."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.admission.defaults import admit
from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.fixes.edit import Plan, live_template, sacrifices
from scheduling.engine.diagnosis.fixes.patches import patch_owner
from scheduling.engine.indexes.pools import describe_nodes, pools, pools_in
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet, union
from scheduling.engine.model.objects import Node, PodShape, PodTerm, Spread
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.wording import listing, sentence

_MOST_EDITS_NAMED = 9


class Proposal(Struct, frozen=True):
    fix: Fix
    names_the_pod: bool = False  # so it does not serve the owner's other pods
    # What a checked fix changes, for those who try it further.
    shape: PodShape | None = None
    nodes: list[Node] = []
    gives_up: bool = False


def try_plan(evaluation: Evaluation, plan: Plan, nodes: NodeSet, remaining: list[str]) -> Proposal | None:
    """`remaining` is the advice for the blockers that the plan leaves. None where the plan should do, and does not."""
    cluster = evaluation.cluster
    shape = edited_shape(evaluation.incoming.shape, plan)
    targets = commands.nameable(cluster, nodes)
    nodes_after = _edited_nodes(cluster, plan, targets)
    opened = _opened_nodes(evaluation, plan, shape, nodes_after)
    if not (opened or remaining):
        return None
    is_checked = not remaining and not any(edit.by_hand for edit in plan)
    if _undoes_its_own_patch(evaluation, plan):
        is_checked = False
    patch = patch_owner(cluster, evaluation.incoming, shape)
    notes = _distinct(edit.note for edit in plan if edit.note)
    if is_checked:
        notes += _notes_on_other_pools(cluster, opened, nodes)
    elif opened:
        notes.append(f"That should open {describe_nodes(cluster, opened)}.")
    fix = Fix(
        text=describe_plan(plan, remaining),
        commands=_other_commands(plan) + _node_commands(cluster, plan, targets) + patch.commands,
        opens=cluster.names_in(opened) if is_checked else [],
        checked=is_checked,
        snippet=patch.snippet or "".join(_distinct(edit.snippet for edit in plan)),
        notes=notes + patch.notes,
    )
    names_the_pod = patch.names_the_pod or any(edit.names_the_pod for edit in plan)
    return Proposal(fix, names_the_pod, shape, nodes_after, gives_up=bool(sacrifices(plan)))


def edited_shape(shape: PodShape, plan: Plan) -> PodShape:
    for edit in plan:
        if edit.edit_shape:
            shape = edit.edit_shape(shape)
    return shape


def _edited_nodes(cluster: Cluster, plan: Plan, targets: NodeSet) -> list[Node]:
    node_edits = [edit.edit_node for edit in plan if edit.edit_node]
    nodes = cluster.nodes_in(targets) if node_edits else []
    for edit_node in node_edits:
        nodes = [edit_node(node) for node in nodes]
    return nodes


def _opened_nodes(evaluation: Evaluation, plan: Plan, shape: PodShape, nodes_after: list[Node]) -> NodeSet:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    edited_cluster = cluster.with_nodes(nodes_after) if nodes_after else cluster
    for edit in plan:
        if edit.edit_cluster:
            edited_cluster = edit.edit_cluster(edited_cluster)
    after = evaluate(edited_cluster, replace(incoming, shape=shape))
    opened = after.fits & ~evaluation.fits
    if shape != incoming.shape and (template := live_template(cluster, incoming)):
        # The patch goes to the template, which may have come to ask for more since this pod was made from it.
        opened &= evaluate(edited_cluster, _successor(cluster, incoming, template, plan)).fits
    return opened


def _successor(cluster: Cluster, incoming: IncomingPod, template: PodShape, plan: Plan) -> IncomingPod:
    """The pod that the patched template would make in this one's place."""
    own = incoming.shape
    like_a_pod = replace(
        template,
        owner=own.owner,
        labels=own.labels | template.labels,
        priority=own.priority,
        spread=_with_label_keys(template.spread, own.spread),
        anti_affinity=_with_label_keys(template.anti_affinity, own.anti_affinity),
    )
    return replace(incoming, shape=admit(cluster, edited_shape(like_a_pod, plan), daemon=is_daemon(own)))


def _with_label_keys[Keyed: (Spread, PodTerm)](
    written: tuple[Keyed, ...], of_the_pod: tuple[Keyed, ...]
) -> tuple[Keyed, ...]:
    """A template lacks the labels that its controller adds, so its matchLabelKeys show only in the pod's selectors."""
    terms = []
    for term in written:
        for own in of_the_pod:
            if own.topology_key == term.topology_key and set(term.selector or ()) < set(own.selector or ()):
                terms.append(replace(term, selector=own.selector))
                break
        else:
            terms.append(term)
    return tuple(terms)


def describe_plan(plan: Plan, remaining: list[str]) -> str:
    text = listing(_distinct(edit.text for edit in plan), _MOST_EDITS_NAMED)
    if lost := sacrifices(plan):
        text += f", which gives up {listing(lost, _MOST_EDITS_NAMED)}"
    if remaining:
        text += "; that alone is not enough"
    return " ".join([sentence(text), *_distinct(remaining)])


def _undoes_its_own_patch(evaluation: Evaluation, plan: Plan) -> bool:
    """A Job's change goes to its pods, and an edit of their claims may replace those."""
    owner = evaluation.incoming.shape.owner
    is_job = owner is not None and owner.kind == "Job"
    return is_job and any(edit.edit_shape for edit in plan) and any(edit.snippet and edit.commands for edit in plan)


def _other_commands(plan: Plan) -> list[str]:
    return _distinct(command for edit in plan for command in edit.commands)


def _node_commands(cluster: Cluster, plan: Plan, targets: NodeSet) -> list[str]:
    return _distinct(commands.on_nodes(cluster, targets, *edit.node_command) for edit in plan if edit.node_command)


def _notes_on_other_pools(cluster: Cluster, opened: NodeSet, intended: NodeSet) -> list[str]:
    intended_pools = union(pools(cluster)[name] for name in pools_in(cluster, intended))
    if beyond := opened & ~intended_pools:
        return [f"This opens more than the intended pool: also {describe_nodes(cluster, beyond)}."]
    return []


def _distinct(texts: Iterable[str]) -> list[str]:
    """One act can lift several reasons, as an uncordon does a cordon and its taint."""
    return list(dict.fromkeys(texts))
