"""Which nodes carry a label or a taint, and what is known of those taints."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from scheduling.engine.model.catalogue import KnownTaint, look_up, start_up
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.model.objects import Node
from scheduling.engine.model.selectors import NodeTerm, Requirement, Selector
from scheduling.engine.model.taints import Taint

HOSTNAME = "kubernetes.io/hostname"
NAME_FIELD = "metadata.name"
_UNKNOWN_TAINT = KnownTaint("")
_FEW_VALUES = 16


def _by_value_with(cluster: Cluster, known: dict[str, NodeSet], nodes: Iterable[Node], key: str) -> dict[str, NodeSet]:
    by_value = dict(known)
    for node in nodes:
        if (value := node.labels.get(key)) is not None:
            by_value[value] = by_value.get(value, NO_NODES) | cluster.bit[node.name]
    return by_value


@derived(with_nodes=_by_value_with)
def nodes_by_label_value(cluster: Cluster, key: str) -> dict[str, NodeSet]:
    """The nodes under each value of a label."""
    return _by_value_with(cluster, {}, cluster.nodes_in(cluster.everywhere), key)


def _values_with(cluster: Cluster, known: dict[str, str], nodes: Iterable[Node], key: str) -> dict[str, str]:
    return known | {node.name: node.labels[key] for node in nodes if key in node.labels}


@derived(with_nodes=_values_with)
def label_values(cluster: Cluster, key: str) -> dict[str, str]:
    """A label's value on each node that has it."""
    return _values_with(cluster, {}, cluster.objects.nodes.values(), key)


@derived()
def nodes_with_label(cluster: Cluster, key: str) -> NodeSet:
    return union(nodes_by_label_value(cluster, key).values())


@derived()
def nodes_matching(cluster: Cluster, requirement: Requirement) -> NodeSet:
    by_value = nodes_by_label_value(cluster, requirement.key)
    if requirement.operator == "In":
        return union(by_value.get(value, NO_NODES) for value in set(requirement.values))
    matching = union(nodes for value, nodes in by_value.items() if requirement.accepts(value))
    if requirement.accepts(None):
        matching |= cluster.everywhere & ~nodes_with_label(cluster, requirement.key)
    return matching


def nodes_matching_all(cluster: Cluster, selector: Selector) -> NodeSet:
    nodes = cluster.everywhere
    for requirement in selector:
        nodes &= nodes_matching(cluster, requirement)
    return nodes


@derived()
def nodes_matching_any_term(cluster: Cluster, terms: tuple[NodeTerm, ...], labels_only: bool = False) -> NodeSet:
    """An empty or unparsable term matches no node. The terms of volumes are tried on labels only."""
    nodes = NO_NODES
    for term in filter(_is_usable, terms):
        matched = nodes_matching_all(cluster, term.match_expressions)
        if not labels_only:
            for field in term.match_fields:
                matched &= _nodes_matching_field(cluster, field)
        nodes |= matched
    return nodes


def _is_usable(term: NodeTerm) -> bool:
    is_empty = not (term.match_expressions or term.match_fields)
    return not is_empty and all(requirement.is_valid for requirement in term.match_expressions)


def _nodes_matching_field(cluster: Cluster, field: Requirement) -> NodeSet:
    if len(field.values) != 1 or field.operator not in ("In", "NotIn"):
        return NO_NODES
    named = cluster.node_set(field.values) if field.key == NAME_FIELD else NO_NODES
    return named if field.operator == "In" else cluster.everywhere & ~named


def _by_taint_with(cluster: Cluster, known: dict[Taint, NodeSet], nodes: Collection[Node]) -> dict[Taint, NodeSet]:
    others = cluster.everywhere ^ cluster.node_set(node.name for node in nodes) if known else NO_NODES
    by_taint = {taint: staying for taint, tainted in known.items() if (staying := tainted & others)}
    for node in nodes:
        for taint in node.taints:
            by_taint[taint] = by_taint.get(taint, NO_NODES) | cluster.bit[node.name]
    return dict(sorted(by_taint.items()))


@derived("nodes", with_nodes=_by_taint_with)
def nodes_by_taint(cluster: Cluster) -> dict[Taint, NodeSet]:
    return _by_taint_with(cluster, {}, cluster.objects.nodes.values())


def nodes_with_any_taint(cluster: Cluster, taints: Iterable[Taint]) -> NodeSet:
    by_taint = nodes_by_taint(cluster)
    return union(by_taint[taint] for taint in taints)


@derived("nodes")
def taints_by_key(cluster: Cluster) -> dict[str, list[Taint]]:
    by_key = defaultdict(list)
    for taint in nodes_by_taint(cluster):
        by_key[taint.key].append(taint)
    return dict(by_key)


@derived("nodes")
def cordoned_nodes(cluster: Cluster) -> NodeSet:
    return cluster.node_set(name for name, node in cluster.objects.nodes.items() if node.unschedulable)


@derived("node_pools")
def catalogue_entry(cluster: Cluster, taint: Taint) -> KnownTaint:
    """The catalogue's entry; a taint that it lacks counts as deliberate and lasting, and has no key."""
    if entry := look_up(taint, cluster.policy.known_taints):
        return entry
    if any(taint in pool.startup_taints for pool in cluster.objects.node_pools.values()):
        return start_up(taint.key, "its start-up agent")
    return _UNKNOWN_TAINT


@derived("nodes", "node_pools")
def transiently_tainted(cluster: Cluster) -> NodeSet:
    """By a taint that blocks."""
    return nodes_with_any_taint(
        cluster,
        [taint for taint in nodes_by_taint(cluster) if taint.blocks and catalogue_entry(cluster, taint).transient],
    )


def is_lasting(cluster: Cluster, taint: Taint) -> bool:
    """Whether the taint says what a node is for, rather than what state it is in."""
    entry = catalogue_entry(cluster, taint)
    return not entry.transient and (entry.tolerable or entry.virtual)


@derived()
def label_keys(cluster: Cluster) -> list[str]:
    return sorted({key for node in cluster.objects.nodes.values() for key in node.labels})


@derived()
def values_among(cluster: Cluster, key: str, nodes: NodeSet) -> list[str]:
    """The values that a label has on these nodes, found from whichever side is the shorter."""
    by_value = nodes_by_label_value(cluster, key)
    if len(by_value) > nodes.bit_count():
        by_node = label_values(cluster, key)
        return sorted({by_node[name] for name in cluster.names_in(nodes) if name in by_node})
    return sorted(value for value, members in by_value.items() if members & nodes)


def value_count_among(cluster: Cluster, key: str, nodes: NodeSet) -> int:
    """A simulation asks about ever new sets of nodes, so an answer that is quick to find is not kept."""
    by_value = nodes_by_label_value(cluster, key)
    if len(by_value) > _FEW_VALUES:
        return len(values_among(cluster, key, nodes))
    return len([members for members in by_value.values() if members & nodes])
