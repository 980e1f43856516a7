"""Sets of nodes, as an integer's bits: bit i stands for the node `cluster.names[i]`.

`a & b` is the nodes in both, `a | b` those in either, and `a & ~b` those of a that are not in b.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

NodeSet = int
NO_NODES: NodeSet = 0


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, NO_NODES)


def is_subset(nodes: NodeSet, of: NodeSet) -> bool:
    return nodes & of == nodes


def is_one_node(nodes: NodeSet) -> bool:
    return nodes.bit_count() == 1
