"""The nodes that a step chooses, and how a command names them."""

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.node_index import nodes_matching_all
from scheduling.engine.indexes.pools import pool_by_node, pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.selectors import describe, from_labels, parse_selector
from scheduling.engine.plans.steps import OnNodes
from scheduling.engine.wording import listing


def target_nodes(cluster: Cluster, step: OnNodes) -> NodeSet:
    if not (step.nodes or step.selector.strip() or step.pool):
        raise InputError("Say which nodes: give names, a label selector or a pool.")
    if missing := [name for name in step.nodes if name not in cluster.bit]:
        raise InputError(f"There is no node {listing(missing, conjunction='or')}: check the name.")
    nodes = nodes_matching_all(cluster, parse_selector(step.selector))
    if step.pool:
        nodes &= pool_nodes(cluster, step.pool)
    if step.nodes:
        nodes &= cluster.node_set(step.nodes)
    if not nodes:
        raise InputError("No node matches: check the selector.")
    return nodes


def pool_nodes(cluster: Cluster, pool: str) -> NodeSet:
    if pool not in pools(cluster):
        choices = f"the pools are {listing(pools(cluster), 10)}" if pools(cluster) else "no node is left"
        raise InputError(f"There is no pool {pool[:100]}: {choices}.")
    return pools(cluster)[pool]


def address(cluster: Cluster, step: OnNodes, nodes: NodeSet) -> list[str]:
    """kubectl's words for exactly these nodes. A selector also finds nodes that come before the plan is run."""
    selector = parse_selector(step.selector)
    if step.pool and (label := pool_by_node(cluster)[cluster.first_in(nodes).name].label):
        selector += from_labels({label: step.pool})
    if selector and not step.nodes and nodes_matching_all(cluster, selector) == nodes:
        return [f"--selector={describe(selector)}"]
    return cluster.names_in(nodes)
