"""Which nodes a pod was meant for, going by what it selects, tolerates, requests and mounts."""

import re
from collections.abc import Iterator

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
from scheduling.engine.indexes.pools import is_most_of_pool, pool_by_node, pools, uniform_pools_in
from scheduling.engine.indexes.room import allocatable
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_subset
from scheduling.engine.model.resources import is_extended
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.engine.plugins.base import Reason, is_daemon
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

    system: NodeSet = NO_NODES
    other_teams: NodeSet = NO_NODES
    mistyped: NodeSet = NO_NODES  # the pod tried to tolerate the taint
    hinted: NodeSet = NO_NODES  # a toleration of the pod names a taint there, whether or not it matches


@derived("nodes", "node_pools")
def guards(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> Guards:
    system = other_teams = mistyped = hinted = NO_NODES
    for taint, nodes in repelling_taints(cluster, tolerations).items():
        if not is_lasting(cluster, taint):
            continue
        if catalogue_entry(cluster, taint).system:
            system |= nodes
        elif (miss := near_miss(cluster, tolerations, taint)) and miss.is_slip:
            mistyped |= nodes
        else:
            other_teams |= nodes & ~nodes_with_forgotten_taint(cluster, taint)
            if miss and not tolerated_taints(cluster, (miss.toleration,)):
                hinted |= nodes
    invited = nodes_with_any_taint(cluster, dedicated_taints(cluster, tolerations))
    ours = mistyped
    # Where one pool's taints are all tolerated, a pool with further ones is somebody else's.
    if is_subset(invited, other_teams):
        ours |= invited
    return Guards(system=system, other_teams=other_teams & ~ours, mistyped=mistyped, hinted=hinted | mistyped | invited)


@derived("nodes", "node_pools")
def dedicated_taints(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> list[Taint]:
    """The taints of dedicated pools that the pod tolerates by name."""
    by_name = tuple(toleration for toleration in tolerations if toleration.key)
    return [taint for taint in sorted(tolerated_taints(cluster, by_name)) if _dedicates_a_pool(cluster, taint)]


def _dedicates_a_pool(cluster: Cluster, taint: Taint) -> bool:
    entry = catalogue_entry(cluster, taint)
    return taint.blocks and is_lasting(cluster, taint) and not (entry.system or entry.shared)


@derived("nodes", "node_pools")
def nodes_with_forgotten_taint(cluster: Cluster, taint: Taint) -> NodeSet:
    """The nodes on which the taint looks forgotten: by its name, or because most of their pool lacks it."""
    carriers = nodes_by_taint(cluster)[taint]
    if catalogue_entry(cluster, taint).key:
        return NO_NODES
    if _SOUNDS_TEMPORARY.search(str(taint)):
        return carriers
    forgotten = NO_NODES
    for pool in uniform_pools_in(cluster, carriers):
        if not is_most_of_pool((pool & carriers).bit_count(), pool.bit_count()):
            forgotten |= pool & carriers
    return forgotten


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
        value = _nearest_value(cluster, key, requirement.values)
        if value is not None:
            return Requirement(key, "In", (value,))
    return None


def _nearest_value(cluster: Cluster, key: str, written: tuple[str, ...]) -> str | None:
    """A value of this label that was written, or else one that resembles what was."""
    values = sorted(nodes_by_label_value(cluster, key))
    for value in values:
        if value in written:
            return value
    resembles = _equal_but_for_case if key.endswith(_ENUMERATED_LABELS) else looks_like
    for value in values:
        if any(resembles(text, value) for text in written):
            return value
    return None


def _equal_but_for_case(one: str, other: str) -> bool:
    return one.lower() == other.lower()


def is_selection(reason: Reason) -> bool:
    return reason.seeks == "selected nodes"


def intended_nodes(evaluation: Evaluation) -> NodeSet:
    """Narrows the cluster by each sign of where the pod belongs, as long as some node remains."""
    return _narrowed(evaluation.cluster.everywhere, _signs_of_intent(evaluation))


def is_kept_for_others(evaluation: Evaluation, taint: Taint, nodes: NodeSet) -> bool:
    """Whether the taint dedicates these nodes to somebody, and nothing in the pod says that it is one of theirs."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    if is_daemon(incoming.shape) or taint.key in incoming.shape.requests or not _dedicates_a_pool(cluster, taint):
        return False
    guarded = guards(cluster, incoming.shape.tolerations)
    own_node = cluster.bit.get(incoming.pod.node, NO_NODES)
    if nodes & (guarded.hinted | own_node) or not nodes & guarded.other_teams:
        return False
    # Where all that the pod asks for has the taint, that is its place.
    asked_for = _narrowed(cluster.everywhere, _signs_in_the_pod(evaluation))
    return not is_subset(asked_for, nodes_by_taint(cluster)[taint])


def _narrowed(nodes: NodeSet, signs: Iterator[NodeSet]) -> NodeSet:
    for sign in signs:
        if narrowed := nodes & sign:
            nodes = narrowed
    return nodes


def _signs_of_intent(evaluation: Evaluation) -> Iterator[NodeSet]:
    """The nodes that each sign points to, strongest sign first."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    other_teams = guards(cluster, incoming.shape.tolerations).other_teams
    yield from _signs_in_the_pod(evaluation)
    yield (cluster.everywhere & ~other_teams) | _own_pool(cluster, incoming.pod.node)


def _signs_in_the_pod(evaluation: Evaluation) -> Iterator[NodeSet]:
    cluster = evaluation.cluster
    guarded = guards(cluster, evaluation.incoming.shape.tolerations)
    own_node = cluster.bit.get(evaluation.incoming.pod.node, NO_NODES)
    ordinary = (cluster.everywhere & ~guarded.system) | own_node

    yield cluster.bit.get(evaluation.incoming.pod.pin, NO_NODES)
    yield from _selected_nodes(evaluation)
    yield from nodes_with_its_devices(evaluation)
    # A volume on a system node makes that node the pod's; a zone with only system nodes left does not.
    yield cluster.everywhere & ~evaluation.rejected_for(lambda reason: reason.ties_to_one_host(cluster))
    yield ordinary & ~evaluation.rejected_for(lambda reason: reason.seeks == "its volumes")
    yield ordinary & ~evaluation.rejected_for(lambda reason: reason.seeks == "other pods")
    yield ordinary


def _selected_nodes(evaluation: Evaluation) -> Iterator[NodeSet]:
    """What its selectors match. Where that is nothing, what each requirement was probably meant to match."""
    cluster, shape = evaluation.cluster, evaluation.incoming.shape
    if selected := cluster.everywhere & ~evaluation.rejected_for(is_selection):
        yield selected
        return
    requirements = list(shape.node_selector)
    for term in shape.node_terms or ():
        requirements += term.match_expressions
    for requirement in requirements:
        yield nodes_matching(cluster, corrected_requirement(cluster, requirement) or requirement)


def nodes_with_its_devices(evaluation: Evaluation) -> Iterator[NodeSet]:
    cluster = evaluation.cluster
    yield cluster.everywhere & ~evaluation.rejected_for(lambda reason: reason.seeks == "any device")
    yield cluster.everywhere & ~evaluation.rejected_for(lambda reason: reason.seeks == "its devices")
    for resource in evaluation.incoming.shape.requests:
        if is_extended(resource):
            yield cluster.everywhere & ~allocatable(cluster, resource).below(1)


def _own_pool(cluster: Cluster, node: str) -> NodeSet:
    """The pool of the node that a pod runs on, or that node alone where the pool's nodes are not alike."""
    pool = pool_by_node(cluster).get(node)
    if pool and pool.is_uniform:
        return pools(cluster)[pool.name]
    return cluster.bit.get(node, NO_NODES)
