"""The one reason to act on, found among the nodes that the pod was meant for."""

from typing import Literal

from msgspec import Struct

from scheduling.engine.diagnosis.document import Cause, pod_names
from scheduling.engine.diagnosis.intent import is_selection
from scheduling.engine.diagnosis.nearest import nearest_groups
from scheduling.engine.diagnosis.siblings import TooFewDomains, stalled_rollout, too_few_domains
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.node_sets import NodeSet, union
from scheduling.engine.plugins.base import Evidence, Reason
from scheduling.engine.plugins.evaluation import Evaluation, permanently_rejected
from scheduling.engine.plugins.in_tree import scheduling_gates
from scheduling.engine.plugins.in_tree.node_name import NodeName
from scheduling.engine.plugins.in_tree.scheduling_gates import SchedulingGates
from scheduling.engine.wording import count, sentence

Horizon = Literal["not now", "no current node"]


class Blame(Struct, frozen=True):
    reason: Reason
    nodes: NodeSet


def find_cause(evaluation: Evaluation, among: NodeSet | None = None) -> Cause | None:
    if not evaluation.cluster.names:
        return Cause(rule=NodeName.name, text="The cluster has no nodes.", horizon="no current node")
    rollout = stalled_rollout(evaluation)
    if rollout:
        _, among = rollout
    blamed = blame(evaluation, among)
    if not blamed:
        return None
    evidence = _state_stalled_rollout(evaluation, blamed) if rollout else state_cause(evaluation, blamed)
    pods, pod_count = pod_names(evidence.pods)
    taint, device_taint = blamed.reason.untolerated_taint, blamed.reason.untolerated_device_taint
    return Cause(
        rule=blamed.reason.rule,
        text=evidence.text,
        pods=pods,
        pod_count=pod_count,
        horizon="" if evaluation.fits else horizon(evaluation),
        taint=str(taint) if taint else None,
        device_taint=str(device_taint) if device_taint else None,
    )


def gate_cause(gates: tuple[str, ...]) -> Cause:
    """It comes before any other, since the gate's owner may yet give the pod tolerations or a selector."""
    return Cause(rule=SchedulingGates.name, text=scheduling_gates.describe_gates(gates), horizon="not now")


def blame(evaluation: Evaluation, among: NodeSet | None = None) -> Blame | None:
    """The leading reason of the nearest group, with every node that it rejects in any group."""
    groups = nearest_groups(evaluation, among)
    if not groups:
        return None
    nearest_reasons, _ = groups[0]
    reason = _leading_reason(evaluation, nearest_reasons)
    return Blame(reason, union(nodes for reasons, nodes in groups if reason in reasons))


def _leading_reason(evaluation: Evaluation, reasons: tuple[Reason, ...]) -> Reason:
    """What stops the pod before any node is tried leads, then what it selects, then what will not pass by itself."""

    def precedence(reason: Reason) -> tuple[bool, bool, bool]:
        return reason.before_filters, is_selection(reason), not reason.is_temporary(evaluation.cluster)

    return max(reasons, key=precedence)


def horizon(evaluation: Evaluation) -> Horizon:
    return "no current node" if permanently_rejected(evaluation) == evaluation.cluster.everywhere else "not now"


def state_cause(evaluation: Evaluation, blamed: Blame) -> Evidence:
    """The cause in one sentence."""
    if shortage := too_few_domains(evaluation, blamed.reason):
        return _state_too_few_domains(evaluation, shortage)
    clause = blamed.reason.cause(evaluation.cluster, evaluation.incoming, blamed.nodes)
    return Evidence(sentence(clause.text), clause.pods)


def _state_stalled_rollout(evaluation: Evaluation, blamed: Blame) -> Evidence:
    clause = blamed.reason.cause(evaluation.cluster, evaluation.incoming, blamed.nodes)
    return Evidence(f"The rollout is stalled, as its own old pods are in the way: {clause.text}.", clause.pods)


def _state_too_few_domains(evaluation: Evaluation, shortage: TooFewDomains) -> Evidence:
    rule = f"Its anti-affinity allows one replica in each {shortage.domain}"
    figures = f"it needs {count(shortage.needed, shortage.domain)} and can use only {shortage.available:,}"
    where = describe_nodes(evaluation.cluster, shortage.nodes)
    return Evidence(f"{rule}, so {figures}: its other replicas already hold {where}.", shortage.replicas)
