"""The one reason to act on, found among the nodes that the pod was meant for."""

from typing import Literal

from msgspec import Struct

from scheduling.engine.cluster import Cluster, NodeSet, derived
from scheduling.engine.evaluation import Evaluation, Group, will_pass
from scheduling.engine.near_miss import key_difference, looks_like, near_miss
from scheduling.engine.node_index import domains, is_lasting, known, label_keys, meeting
from scheduling.engine.pools import describe_nodes
from scheduling.engine.resources import is_extended
from scheduling.engine.room import allocatable
from scheduling.engine.rules import node_affinity, volume_binding, volume_zone
from scheduling.engine.rules.base import Evidence, Reason
from scheduling.engine.rules.node_name import NamesAnotherNode
from scheduling.engine.rules.node_resources_fit import Shortage
from scheduling.engine.rules.node_unschedulable import Cordoned
from scheduling.engine.rules.taint_toleration import Untolerated, untolerated
from scheduling.engine.selectors import Requirement
from scheduling.engine.taints import CORDON, Toleration
from scheduling.engine.wording import sentence

Horizon = Literal["not now", "no current node"]


class Blame(Struct, frozen=True):
    reason: Reason
    nodes: NodeSet


class _Guards(Struct, frozen=True):
    """Nodes by the kind of lasting taint that keeps a pod off them."""

    system: NodeSet = 0
    other_teams: NodeSet = 0
    mistyped: NodeSet = 0  # the pod tried to tolerate the taint


@derived("nodes", "node_pools")
def _guards(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> _Guards:
    system = other_teams = mistyped = 0
    for reason, nodes in untolerated(cluster, tolerations, False).rejections:
        assert isinstance(reason, Untolerated)
        if not is_lasting(cluster, reason.taint):
            continue
        if known(cluster, reason.taint).system:
            system |= nodes
        elif (miss := near_miss(cluster, tolerations, reason.taint)) and miss.is_slip:
            mistyped |= nodes
        else:
            other_teams |= nodes
    return _Guards(system, other_teams, mistyped)


def corrected(cluster: Cluster, requirement: Requirement) -> Requirement | None:
    """What a requirement that no node meets was probably meant to say."""
    if requirement.operator != "In" or meeting(cluster, requirement):
        return None
    keys = [requirement.key]
    if not domains(cluster, requirement.key):
        keys = [key for key in label_keys(cluster) if key_difference(requirement.key, key)]
    for key in keys:
        values = sorted(domains(cluster, key))
        for test in (str.__eq__, looks_like):
            if similar := [value for value in values if any(test(written, value) for written in requirement.values)]:
                return Requirement(key, "In", (similar[0],))
    return None


def _is_selection(reason: Reason) -> bool:
    return reason.rule in (node_affinity.RULE, NamesAnotherNode.rule)


def meant_nodes(evaluation: Evaluation) -> NodeSet:
    """Narrows the cluster by each sign of where the pod belongs, as long as some node remains."""
    cluster, profile = evaluation.cluster, evaluation.candidate.profile
    guards = _guards(cluster, profile.tolerations)
    unwanted = with_volumes = 0
    for outcome in evaluation.outcomes:
        rule = outcome.rejections[0][0] if outcome.rejections else None
        if rule and _is_selection(rule):
            unwanted |= outcome.rejected
        elif rule and rule.rule in (volume_binding.RULE, volume_zone.RULE):
            with_volumes |= outcome.rejected
    signs = [~unwanted]
    if unwanted == cluster.everywhere:
        written = [*profile.node_selector, *(r for term in profile.node_terms or () for r in term.match_expressions)]
        signs += [meeting(cluster, corrected(cluster, each) or each) for each in written]
    signs += [~allocatable(cluster, resource).below(1) for resource in profile.requests if is_extended(resource)]
    # A volume on one tainted node makes that node the pod's; a zone with only system nodes left does not.
    signs += [~with_volumes & ~guards.system, ~guards.system, ~guards.other_teams]
    meant = cluster.everywhere
    for sign in signs:
        meant = meant & sign or meant
    return meant


def blocker_count(reasons: tuple[Reason, ...]) -> int:
    """A cordon and its taint are one blocker, as are two effects of one taint and all of a node's shortages."""

    def topic(reason: Reason) -> object:
        if isinstance(reason, Untolerated):
            return reason.taint.key
        if isinstance(reason, Shortage):
            return type(reason)
        return CORDON.key if isinstance(reason, Cordoned) else reason

    return len(set(map(topic, reasons)))


def nearest_first(evaluation: Evaluation, groups: list[Group], meant: NodeSet) -> list[Group]:
    cluster = evaluation.cluster
    mistyped = _guards(cluster, evaluation.candidate.profile.tolerations).mistyped

    def distance(group: Group) -> tuple[object, ...]:
        reasons, nodes = group
        blockers = blocker_count(reasons)
        if not nodes & meant:
            return 3, blockers, -nodes.bit_count(), nodes
        if nodes & mistyped and blockers == 1:
            return 0, blockers, -nodes.bit_count(), nodes
        return 1 if all(will_pass(cluster, reason) for reason in reasons) else 2, blockers, -nodes.bit_count(), nodes

    return sorted(groups, key=distance)


def blame(evaluation: Evaluation, among: NodeSet | None = None) -> Blame | None:
    cluster = evaluation.cluster
    meant = meant_nodes(evaluation) if among is None else among
    groups = nearest_first(evaluation, evaluation.groups(meant), meant)
    if not groups:
        return None

    def weight(reason: Reason) -> tuple[bool, ...]:
        return not reason.before_filters, not _is_selection(reason), will_pass(cluster, reason)

    reason = min(groups[0][0], key=weight)
    return Blame(reason, sum(nodes for reasons, nodes in groups if reason in reasons))


def horizon(evaluation: Evaluation) -> Horizon:
    cluster = evaluation.cluster
    for_good = evaluation.rejected_for(lambda reason: not will_pass(cluster, reason))
    return "no current node" if for_good == cluster.everywhere else "not now"


def state_cause(evaluation: Evaluation, blamed: Blame) -> Evidence:
    """The cause in one sentence."""
    cluster, reason = evaluation.cluster, blamed.reason
    evidence = reason.evidence(cluster, evaluation.candidate, blamed.nodes)
    where = describe_nodes(cluster, blamed.nodes)
    if reason.before_filters or isinstance(reason, NamesAnotherNode | node_affinity.NotNamed):
        clause = evidence.text
    elif isinstance(reason, Untolerated | Cordoned):
        clause = f"{where} {'is' if where.startswith(('node ', 'pool ')) else 'are'} {evidence.text}"
    elif _is_selection(reason):
        clause = f"no node has the labels that it asks for: on {where}, {evidence.text}"
    else:
        clause = f"on {where}, {'the pod ' if evidence.text.startswith('needs') else ''}{evidence.text}"
    return Evidence(sentence(clause), evidence.pods)
