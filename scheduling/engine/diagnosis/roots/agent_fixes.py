"""Fixes that change, or look at, another workload than the one that is diagnosed."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.diagnosis.fixes.patches import patch_owner
from scheduling.engine.diagnosis.fixes.ranking import find_fixes
from scheduling.engine.diagnosis.fixes.taints import useless_toleration
from scheduling.engine.indexes.node_index import is_lasting
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.wording import listing


def title(workload: WorkloadRef) -> str:
    return f"{workload.kind} {workload.subject}"


def tolerate(evaluation: Evaluation, agent: WorkloadRef, taints: Iterable[Taint], nodes: NodeSet) -> list[Fix]:
    """`evaluation` is the agent's own, and the fix is checked on it."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    tolerations = list(incoming.shape.tolerations)
    changes = []
    for taint in taints:
        mistaken = _mistaken_toleration(evaluation, taint)
        right = Toleration.of(taint)
        if (mistaken and mistaken.key == taint.key) or not is_lasting(cluster, taint):
            right = Toleration(taint.key, "Exists", effect=taint.effect)
        if mistaken in tolerations:
            tolerations.remove(mistaken)
        tolerations.append(right)
        changes.append(_describe_change(right, mistaken))
    after = replace(incoming.shape, tolerations=tuple(tolerations))
    opened = evaluate(cluster, replace(incoming, shape=after)).fits & nodes
    if opened:
        check = f"Checked on the {agent.kind}, whose pod then fits on {describe_nodes(cluster, opened)}."
        note = f"{check} podfit cannot see what it will then advertise or do there."
    else:
        note = f"That alone is not enough for its pod to fit: diagnose the {agent.kind}."
    patch = patch_owner(cluster, incoming, after)
    fix = Fix(
        text=f"Let {title(agent)} tolerate {listing(changes)}.",
        commands=patch.commands,
        opens=cluster.names_in(opened),
        checked=bool(opened),
        snippet=patch.snippet,
        notes=[note, *patch.notes],
        patches=agent.key,
    )
    return [fix]


def _describe_change(right: Toleration, mistaken: Toleration | None) -> str:
    wanted = f"{right.key} with operator Exists" if right.operator == "Exists" else str(right)
    return f"{wanted}, in place of {mistaken}" if mistaken else wanted


def _mistaken_toleration(evaluation: Evaluation, taint: Taint) -> Toleration | None:
    miss = useless_toleration(evaluation, taint)
    return miss.toleration if miss else None


def schedule(evaluation: Evaluation, agent: WorkloadRef) -> list[Fix]:
    """The best fix of the agent's own Pending pod."""
    for proposal in find_fixes(evaluation):
        fix = proposal.fix
        if not fix.patches:  # a fix can hide only one workload's name
            notes = [*fix.notes, f"This is about the {agent.kind}'s pod. podfit cannot see what that will then do."]
            return [replace(fix, text=f"For {title(agent)}: {fix.text}", notes=notes, patches=agent.key)]
    return inspect(evaluation.cluster, agent, evaluation.incoming.pod)


def inspect(cluster: Cluster, agent: WorkloadRef, pod: Pod | None) -> list[Fix]:
    namespace = ("-n", agent.namespace)
    if pod is None:
        describe = kubectl(cluster, *namespace, "describe", agent.kind.lower(), agent.name)
        return [Fix(f"Find out from its Events why {title(agent)} has no pod.", [describe], patches=agent.key)]
    looks = [kubectl(cluster, *namespace, "describe", "pod", pod.name)]
    if pod.phase != "Pending":
        looks.append(kubectl(cluster, *namespace, "logs", pod.name, "--all-containers"))
    return [Fix(f"Find out what is wrong in pod {pod.key}.", looks, patches=agent.key)]


def label(cluster: Cluster, agent: WorkloadRef, requirement: Requirement, nodes: NodeSet) -> list[Fix]:
    targets = commands.nameable(cluster, nodes)
    where = describe_nodes(cluster, targets)
    text = f"Give {where} the label that {title(agent)} selects, {requirement}, or widen its selector."
    if requirement.operator != "In":
        return [Fix(text, patches=agent.key)]
    command = commands.on_nodes(cluster, targets, "label", f"{requirement.key}={requirement.values[0]}", "--overwrite")
    return [Fix(text, [command], notes=["Set it on the pool too, so that new nodes get it."], patches=agent.key)]
