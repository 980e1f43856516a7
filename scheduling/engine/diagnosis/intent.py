"""Which nodes a pod was meant for, going by what it selects, tolerates, requests and mounts."""

import re

from msgspec import Struct

from scheduling.engine.indexes.near_miss import key_difference, looks_like, near_miss
from scheduling.engine.indexes.node_index import (
    catalogue_entry,
    is_lasting,
    label_keys,
    nodes_by_label_value,
    nodes_by_taint,
    nodes_matching,
    nodes_with_any_taint,
)
from scheduling.engine.indexes.pools import pool_by_node, pools, uniform_pools_in
from scheduling.engine.indexes.room import allocatable
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.resources import is_extended
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.taint_toleration import (
    repelling_taints,
    tolerated_taints,
)

_SOUNDS_TEMPORARY = re.compile(
    r"(?<![a-z])(maint(?!ainer)|drain|temp(?![lo])|temporar|tmp|debug|quarantine|upgrad|repair|broken|investigat)",
    re.IGNORECASE,
)
# Values such as arm64 and amd64, or m5.large and m5.xlarge, look alike and are both real.
_ENUMERATED_LABELS = ("arch", "instance-type", "instance-family", "instance-size", "zone", "region")


class Guards(Struct, frozen=True):
    """Nodes by what their lasting taints mean for a pod."""

    system: NodeSet = 0
    other_teams: NodeSet = 0
    mistyped: NodeSet = 0  # the pod tried to tolerate the taint
    hinted: NodeSet = 0  # a toleration of the pod names a taint there, whether or not it matches


@derived("nodes", "node_pools")
def guards(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> Guards:
    system = other_teams = mistyped = hinted = 0
    for taint, nodes in repelling_taints(cluster, tolerations).items():
        if not is_lasting(cluster, taint):
            continue
        if catalogue_entry(cluster, taint).system:
            system |= nodes
        elif (miss := near_miss(cluster, tolerations, taint)) and miss.is_slip:
            mistyped |= nodes
        else:
            other_teams |= nodes & ~nodes_with_forgotten_taint(cluster, taint)
            hinted |= nodes if miss and not tolerated_taints(cluster, (miss.toleration,)) else 0
    invited = nodes_with_any_taint(cluster, dedicated_taints(cluster, tolerations))
    # Where one pool's taints are all tolerated, a pool with further ones is somebody else's.
    ours = mistyped | (0 if invited & ~other_teams else invited)
    return Guards(system, other_teams & ~ours, mistyped, hinted | mistyped | invited)


@derived("nodes", "node_pools")
def dedicated_taints(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> list[Taint]:
    """The taints of dedicated pools that the pod tolerates by name."""
    return [
        taint
        for taint in sorted(tolerated_taints(cluster, tuple(each for each in tolerations if each.key)))
        if taint.blocks
        and is_lasting(cluster, taint)
        and not ((entry := catalogue_entry(cluster, taint)).system or entry.shared)
    ]


@derived("nodes", "node_pools")
def nodes_with_forgotten_taint(cluster: Cluster, taint: Taint) -> NodeSet:
    """The nodes on which the taint looks forgotten: by its name, or because most of their pool lacks it."""
    carriers = nodes_by_taint(cluster)[taint]
    if catalogue_entry(cluster, taint).key:
        return 0
    if _SOUNDS_TEMPORARY.search(str(taint)):
        return carriers
    alike = uniform_pools_in(cluster, carriers)
    return carriers & sum(members for members in alike if (members & carriers).bit_count() * 2 < members.bit_count())


def corrected_requirement(cluster: Cluster, requirement: Requirement) -> Requirement | None:
    """What a requirement that no node meets was probably meant to say."""
    if requirement.operator not in ("In", "Exists") or nodes_matching(cluster, requirement):
        return None
    keys = [requirement.key]
    if not nodes_by_label_value(cluster, requirement.key):
        keys = [key for key in label_keys(cluster) if key_difference(requirement.key, key)]
    for key in keys:
        if requirement.operator == "Exists":
            return Requirement(key, "Exists")
        values = sorted(nodes_by_label_value(cluster, key))
        for test in (str.__eq__, _equal_but_for_case if key.endswith(_ENUMERATED_LABELS) else looks_like):
            if similar := [value for value in values if any(test(written, value) for written in requirement.values)]:
                return Requirement(key, "In", (similar[0],))
    return None


def _equal_but_for_case(one: str, other: str) -> bool:
    return one.lower() == other.lower()


def is_selection(reason: Reason) -> bool:
    return reason.seeks == "selected nodes"


def intended_nodes(evaluation: Evaluation) -> NodeSet:
    """Narrows the cluster by each sign of where the pod belongs, as long as some node remains."""
    cluster, shape = evaluation.cluster, evaluation.incoming.shape
    guarded, home = guards(cluster, shape.tolerations), cluster.bit.get(evaluation.incoming.pod.node, 0)
    unwanted = evaluation.rejected_for(is_selection)
    signs = [~unwanted]
    if unwanted == cluster.everywhere:
        written = [*shape.node_selector, *(r for term in shape.node_terms or () for r in term.match_expressions)]
        signs += [nodes_matching(cluster, corrected_requirement(cluster, each) or each) for each in written]
    signs += [~allocatable(cluster, resource).below(1) for resource in shape.requests if is_extended(resource)]
    # A volume on a system node makes that node the pod's; a zone with only system nodes left does not.
    signs.append(~evaluation.rejected_for(lambda reason: reason.ties_to_one_host(cluster)))
    out_of_reach = evaluation.rejected_for(lambda reason: reason.seeks == "its volumes")
    lonely = evaluation.rejected_for(lambda reason: reason.seeks == "other pods")
    ordinary = ~guarded.system | home
    own_pool = pool_by_node(cluster).get(evaluation.incoming.pod.node)
    own = pools(cluster)[own_pool.name] if own_pool and own_pool.is_uniform else home
    signs += [~out_of_reach & ordinary, ~lonely & ordinary, ordinary, ~guarded.other_teams | own]
    intended = cluster.everywhere
    for sign in signs:
        intended = intended & sign or intended
    return intended
