"""A change that someone is thinking of making."""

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
    nodes = nodes_matching_all(cluster, parse_selector(scenario.selector)) & pools(cluster).get(scenario.pool, -1)
    if scenario.nodes:
        nodes &= cluster.node_set(scenario.nodes)
    if not nodes:
        raise InputError("No node matches: check the selector.")
    return nodes


def edited_nodes(cluster: Cluster, scenario: Scenario, nodes: NodeSet) -> list[Node]:
    targets = cluster.nodes_in(nodes)
    if scenario.action == "taint":
        if not scenario.taints:
            raise InputError("Give a taint to add, such as dedicated=gpu:NoSchedule, or one to remove, as dedicated-.")
        added = [parse_taint(text) for text in scenario.taints if not text.endswith("-")]
        removed = [parse_taint(text[:-1], needs_effect=False) for text in scenario.taints if text.endswith("-")]
        for taint in removed:
            if not any(_is_same(taint, each) for node in targets for each in node.taints):
                raise InputError(f"None of those nodes has a taint {str(taint).removesuffix(':')} to remove.")
        return [_retainted(node, added, removed) for node in targets]
    is_cordon = scenario.action != "uncordon"
    added, removed = ([CORDON], []) if is_cordon else ([], [CORDON])
    return [replace(_retainted(node, added, removed), unschedulable=is_cordon) for node in targets]


def _is_same(named: Taint, taint: Taint) -> bool:
    return named.key == taint.key and named.effect in ("", taint.effect)


def _retainted(node: Node, added: list[Taint], removed: list[Taint]) -> Node:
    kept = [taint for taint in node.taints if not any(_is_same(named, taint) for named in (*added, *removed))]
    return replace(node, taints=(*added, *kept))
