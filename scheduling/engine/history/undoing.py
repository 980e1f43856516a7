"""Takes a recorded change back, to see whether a blocked pod would then fit, and writes that up as a fix."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis, Fix
from scheduling.engine.diagnosis.fixes.edit import Cost, Edit, describe_targets
from scheduling.engine.diagnosis.fixes.taints import uncordon
from scheduling.engine.diagnosis.fixes.trial import try_plan
from scheduling.engine.history.steering import SteeringChange
from scheduling.engine.indexes.node_index import catalogue_entry, cordoned_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.in_tree.taint_toleration import tolerated_taints
from scheduling.engine.wording import listing
from scheduling.engine.workloads.grouping import find_workload
from scheduling.engine.workloads.incoming import incoming_for_pod
from scheduling.engine.workloads.judging import judge

_PUT_IT_IN_THE_POOL = "If the nodes get their labels from a pool or an agent, change it there too."


class Undo(Struct, frozen=True):
    """Taking the change back would give the pod a node."""

    fix: Fix | None = None  # None where that is not to be advised, or is among the usual fixes
    is_best: bool = False


def evaluation_behind(cluster: Cluster, diagnosis: Diagnosis) -> Evaluation | None:
    if pod := cluster.objects.pods.get(diagnosis.pod):
        return evaluate(cluster, incoming_for_pod(cluster, pod))
    reference = WorkloadRef.parse(diagnosis.workload)
    workload = find_workload(cluster, reference.kind, reference.namespace, reference.name)
    cases = judge(cluster, workload) if workload else []
    return next((case.evaluation for case in cases if not case.evaluation.incoming.pod.shape), None)


def undo_template(evaluation: Evaluation, change: SteeringChange, revision: str) -> Undo | None:
    """`revision` is in words, such as "revision 7"."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    opened = evaluate(cluster, replace(incoming, shape=change.undone(incoming.shape))).fits
    if not opened:
        return None
    if _restores_an_unwise_toleration(evaluation, change):
        return Undo()
    only_drops = _only_drops_tolerations(change)
    if only_drops:
        dropped = [str(each.toleration) for each in change.tolerations]
        text = f"tolerate {listing(dropped)} again, as it did before {revision}"
    else:
        text = f"undo the change by which {revision} {listing(change.clauses)}"
    if not _can_be_patched_back(change):
        return Undo(Fix(f"In its template, {text}.", notes=[f"That should open {describe_targets(cluster, opened)}."]))
    edit = Edit(text, Cost.CORRECT_A_SLIP, change.undone, note="The rest of that revision stays.")
    proposal = try_plan(evaluation, (edit,), opened, [])
    return Undo(proposal.fix if proposal else None, is_best=only_drops)


def _only_drops_tolerations(change: SteeringChange) -> bool:
    """Any other change was made for something, which another fix may keep."""
    has_same_rules = replace(change.before, tolerations=()) == replace(change.after, tolerations=())
    return has_same_rules and all(each.change == "removed" for each in change.tolerations)


def _can_be_patched_back(change: SteeringChange) -> bool:
    """A snapshot does not hold rules about other pods as they were written."""
    old, new = change.before, change.after
    return (old.affinity, old.anti_affinity, old.spread) == (new.affinity, new.anti_affinity, new.spread)


def _restores_an_unwise_toleration(evaluation: Evaluation, change: SteeringChange) -> bool:
    """No application is told to tolerate everything, or a taint that marks a node's trouble."""
    if is_daemon(evaluation.incoming.shape):
        return False
    cluster = evaluation.cluster
    restored = tuple(each for each in change.before.tolerations if each not in change.after.tolerations)
    entries = [catalogue_entry(cluster, taint) for taint in tolerated_taints(cluster, restored)]
    return any(not each.key for each in restored) or any(entry.transient or not entry.tolerable for entry in entries)


def undo_label(
    evaluation: Evaluation, names: Iterable[str], label: str, value: str | None, previous: str | None
) -> Undo | None:
    """On those of the named nodes that are still as the change left them."""
    cluster = evaluation.cluster
    nodes = cluster.objects.nodes
    changed = cluster.node_set(name for name in names if name in nodes and nodes[name].labels.get(label) == value)
    if not changed:
        return None

    def relabelled(node: Node) -> Node:
        labels = {key: text for key, text in node.labels.items() if key != label}
        return replace(node, labels=labels if previous is None else labels | {label: previous})

    targets = describe_targets(cluster, changed)
    command: tuple[str, ...]
    if previous is None:
        text, command = f"take the label {label}={value} off {targets} again", ("label", f"{label}-")
    else:
        text = f"put the label {label}={previous} back on {targets}"
        command = ("label", f"{label}={previous}", "--overwrite")
    edit = Edit(text, Cost.CORRECT_A_SLIP, edit_node=relabelled, node_command=command, note=_PUT_IT_IN_THE_POOL)
    proposal = try_plan(evaluation, (edit,), changed, [])
    return Undo(proposal.fix, is_best=True) if proposal else None


def undo_cordon(evaluation: Evaluation, names: Iterable[str]) -> Undo | None:
    cluster = evaluation.cluster
    nodes: NodeSet = cluster.node_set(name for name in names if name in cluster.bit) & cordoned_nodes(cluster)
    return Undo() if nodes and try_plan(evaluation, (uncordon(cluster, nodes),), nodes, []) else None


def with_undo(diagnosis: Diagnosis, undo: Undo) -> list[Fix]:
    """Its fixes, with the undo in its place among them."""
    if not (fix := undo.fix):
        return diagnosis.fixes
    others = [other for other in diagnosis.fixes if not (other.commands and other.commands == fix.commands)]
    if diagnosis.cause and diagnosis.cause.behind:
        # Another workload is at fault, and would only do it again.
        return [*others, fix]
    has_a_rival = bool(others) and others[0].checked and others[0] is diagnosis.fixes[0]
    if fix.checked and (undo.is_best or not has_a_rival):
        return [fix, *others]
    return [*others[:1], fix, *others[1:]]
