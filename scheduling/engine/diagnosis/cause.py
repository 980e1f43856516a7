"""The one reason to act on, found among the nodes that the pod was meant for."""

from typing import Literal

from msgspec import Struct

from scheduling.engine.diagnosis.intent import guards, intended_nodes, is_selection
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.base import Evidence, Reason
from scheduling.engine.plugins.evaluation import Evaluation, Group, permanently_rejected
from scheduling.engine.wording import sentence

Horizon = Literal["not now", "no current node"]


class Blame(Struct, frozen=True):
    reason: Reason
    nodes: NodeSet


def blocker_count(reasons: tuple[Reason, ...]) -> int:
    return len({reason.blocker() for reason in reasons})


def nearest_first(evaluation: Evaluation, groups: list[Group], intended: NodeSet) -> list[Group]:
    cluster = evaluation.cluster
    guarded = guards(cluster, evaluation.incoming.shape.tolerations)
    # The node that a pod runs on, or one whose taint it tried to tolerate, is plainly where it was meant to be.
    home = cluster.bit.get(evaluation.incoming.pod.node, 0)

    def distance(group: Group) -> tuple[int, ...]:
        reasons, nodes = group
        blockers = blocker_count(reasons)
        is_passing = all(reason.is_temporary(cluster) for reason in reasons)
        if not nodes & intended:
            rank = 3
        elif (nodes & guarded.mistyped and blockers == 1) or (nodes & home and not is_passing):
            rank = 0
        else:
            rank = 1 if is_passing else 2
        return rank, blockers, not nodes & (guarded.hinted | home), -nodes.bit_count(), nodes

    return sorted(groups, key=distance)


def blame(evaluation: Evaluation, among: NodeSet | None = None) -> Blame | None:
    cluster = evaluation.cluster
    intended = intended_nodes(evaluation) if among is None else among
    groups = nearest_first(evaluation, evaluation.groups(intended), intended)
    if not groups:
        return None

    def weight(reason: Reason) -> tuple[bool, ...]:
        return not reason.before_filters, not is_selection(reason), reason.is_temporary(cluster)

    reason = min(groups[0][0], key=weight)
    return Blame(reason, sum(nodes for reasons, nodes in groups if reason in reasons))


def horizon(evaluation: Evaluation) -> Horizon:
    return "no current node" if permanently_rejected(evaluation) == evaluation.cluster.everywhere else "not now"


def state_cause(evaluation: Evaluation, blamed: Blame) -> Evidence:
    """The cause in one sentence."""
    cluster, reason = evaluation.cluster, blamed.reason
    evidence = reason.evidence(cluster, evaluation.incoming, blamed.nodes)
    return Evidence(sentence(reason.as_cause(cluster, blamed.nodes, evidence.text)), evidence.pods)
