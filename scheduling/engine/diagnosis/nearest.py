"""Orders the nodes that reject a pod by how near it comes to running there."""

from enum import IntEnum, auto
from typing import NamedTuple

from scheduling.engine.diagnosis.intent import guards, intended_nodes
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation, Group


class _Tier(IntEnum):
    PLAINLY_INTENDED = auto()  # the pod runs there, or only a mistyped toleration keeps it out
    BLOCKED_FOR_NOW = auto()
    BLOCKED = auto()
    NOT_INTENDED = auto()


class _Distance(NamedTuple):
    """Compared field by field, and less is nearer."""

    tier: _Tier
    blockers: int
    lacks_a_hint: bool
    minus_node_count: int
    nodes: NodeSet  # breaks ties


def blocker_count(reasons: tuple[Reason, ...]) -> int:
    return len({reason.blocker() for reason in reasons})


def nearest_first(evaluation: Evaluation, groups: list[Group], intended: NodeSet) -> list[Group]:
    cluster = evaluation.cluster
    guarded = guards(cluster, evaluation.incoming.shape.tolerations)
    own_node = cluster.bit.get(evaluation.incoming.pod.node, NO_NODES)
    hinted = guarded.hinted | own_node

    def distance(group: Group) -> _Distance:
        reasons, nodes = group
        blockers = blocker_count(reasons)
        is_temporary = all(reason.is_temporary(cluster) for reason in reasons)
        if not nodes & intended:
            tier = _Tier.NOT_INTENDED
        elif (nodes & guarded.mistyped and blockers == 1) or (nodes & own_node and not is_temporary):
            tier = _Tier.PLAINLY_INTENDED
        elif is_temporary:
            tier = _Tier.BLOCKED_FOR_NOW
        else:
            tier = _Tier.BLOCKED
        return _Distance(tier, blockers, not nodes & hinted, -nodes.bit_count(), nodes)

    return sorted(groups, key=distance)


def nearest_groups(evaluation: Evaluation, among: NodeSet | None = None) -> list[Group]:
    """The rejected groups among these nodes, or else among those that the pod was meant for."""
    intended = intended_nodes(evaluation) if among is None else among
    return nearest_first(evaluation, evaluation.groups(intended), intended)
