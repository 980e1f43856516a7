"""A change that someone is thinking of making."""

from collections.abc import Sequence
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.node_index import nodes_matching_all
from scheduling.engine.indexes.pools import pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node
from scheduling.engine.model.selectors import parse_selector
from scheduling.engine.model.taints import CORDON, Taint, parse_taint
from scheduling.engine.wording import listing

Action = Literal["taint", "cordon", "uncordon", "drain", "tolerate"]
ACTIONS: tuple[Action, ...] = get_args(Action)


class Scenario(Struct, frozen=True):
    action: Action
    nodes: tuple[str, ...] = ()
    selector: str = ""
    pool: str = ""
    taints: tuple[str, ...] = ()  # as kubectl takes them: key=value:Effect adds or changes, key- removes
    workload: str = ""  # Kind/namespace/name, for "tolerate"


def target_nodes(cluster: Cluster, scenario: Scenario) -> NodeSet:
    """The nodes that meet every one of the names, the selector and the pool that are given."""
    if not (scenario.nodes or scenario.selector or scenario.pool):
        raise InputError("Say which nodes: give names, a label selector or a pool.")
    if missing := [name for name in scenario.nodes if name not in cluster.bit]:
        raise InputError(f"There is no node {listing(missing, conjunction='or')}: check the name.")
    if scenario.pool and scenario.pool not in pools(cluster):
        raise InputError(f"There is no pool {scenario.pool}: the pools are {listing(pools(cluster), 10)}.")
    nodes = nodes_matching_all(cluster, parse_selector(scenario.selector))
    if scenario.pool:
        nodes &= pools(cluster)[scenario.pool]
    if scenario.nodes:
        nodes &= cluster.node_set(scenario.nodes)
    if not nodes:
        raise InputError("No node matches: check the selector.")
    return nodes


def edited_nodes(cluster: Cluster, scenario: Scenario, nodes: NodeSet) -> list[Node]:
    targets = cluster.nodes_in(nodes)
    if scenario.action == "taint":
        return _with_taints(targets, scenario.taints)
    if scenario.action == "uncordon":
        return [replace(_retainted(node, removed=[CORDON]), unschedulable=False) for node in targets]
    return [replace(_retainted(node, added=[CORDON]), unschedulable=True) for node in targets]


def _with_taints(nodes: list[Node], arguments: tuple[str, ...]) -> list[Node]:
    if not arguments:
        raise InputError("Give a taint to add, such as dedicated=gpu:NoSchedule, or one to remove, as dedicated-.")
    added = [parse_taint(text) for text in arguments if not text.endswith("-")]
    removed = [parse_taint(text.removesuffix("-"), needs_effect=False) for text in arguments if text.endswith("-")]
    for named in removed:
        if not any(_is_same(named, taint) for node in nodes for taint in node.taints):
            raise InputError(f"None of those nodes has a taint {str(named).removesuffix(':')} to remove.")
    return [_retainted(node, added=added, removed=removed) for node in nodes]


def _is_same(named: Taint, taint: Taint) -> bool:
    return named.key == taint.key and named.effect in ("", taint.effect)


def _retainted(node: Node, *, added: Sequence[Taint] = (), removed: Sequence[Taint] = ()) -> Node:
    replaced = (*added, *removed)
    kept = [taint for taint in node.taints if not any(_is_same(named, taint) for named in replaced)]
    return replace(node, taints=(*added, *kept))
