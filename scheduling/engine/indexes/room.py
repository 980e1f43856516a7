"""How much of each resource every node has left."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from operator import or_

from scheduling.engine.indexes.nominations import nominated_pods, nominees_from
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import Fork, Move, kept_up
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_subset
from scheduling.engine.model.objects import Pod, Resources


class Ranking:
    """Nodes in order of an amount, so that "which have less than x" is one bisection."""

    def __init__(self, cluster: Cluster, amounts: dict[str, int]) -> None:
        by_amount: dict[int, NodeSet] = defaultdict(int)
        for name, amount in amounts.items():
            by_amount[amount] |= cluster.bit[name]
        self.amounts = amounts
        self._bit = cluster.bit
        self._steps = sorted(by_amount)
        # For each step the nodes that have less than it, and at the end all of them.
        self._below = list(accumulate((by_amount[step] for step in self._steps), or_, initial=NO_NODES))

    def below(self, amount: int) -> NodeSet:
        return self._below[bisect_left(self._steps, amount)]

    def change(self, node: str, by: int) -> None:
        before = self.amounts[node]
        after = self.amounts[node] = before + by
        position = bisect_left(self._steps, after)
        if position == len(self._steps) or self._steps[position] != after:
            self._steps.insert(position, after)
            self._below.insert(position, self._below[position])
        low, high = (before, after) if by > 0 else (after, before)
        below, bit = self._below, self._bit[node]
        # The node has changed sides at just the steps that it crossed.
        for crossed in range(bisect_right(self._steps, low), bisect_right(self._steps, high)):
            below[crossed] ^= bit

    def most_among(self, nodes: NodeSet) -> int:
        first_above_all = bisect_left(self._below, True, key=lambda below: is_subset(nodes, below))
        return self._steps[max(0, first_above_all - 1)]


@derived()
def allocatable(cluster: Cluster, resource: str) -> Ranking:
    return Ranking(cluster, {name: node.allocatable.get(resource, 0) for name, node in cluster.objects.nodes.items()})


def reserved_by(cluster: Cluster, nominees: Iterable[Pod]) -> dict[str, Resources]:
    by_node = defaultdict(list)
    for pod in nominees:
        by_node[pod.nominated].append(pod)
    return {node: cluster.held_by(pods) for node, pods in by_node.items()}


def _follow_free(fork: Fork, ranking: Ranking, move: Move, resource: str, nominees_of_priority: int | None) -> None:
    pod = move.pod
    is_counted_nominee = nominees_of_priority is not None and fork.shape_of(pod).priority >= nominees_of_priority
    node = pod.node or (pod.nominated if is_counted_nominee else "")
    if node in ranking.amounts:
        ranking.change(node, -move.step * move.held.get(resource, 0))


@kept_up(_follow_free)
def free(cluster: Cluster, resource: str, nominees_of_priority: int | None) -> Ranking:
    """What is left beside the bound pods, and beside nominated pods of at least that priority."""
    amounts = dict(allocatable(cluster, resource).amounts)
    holdings = [cluster.used]
    if nominees_of_priority is not None:
        holdings.append(reserved_by(cluster, nominees_from(cluster, nominees_of_priority)))
    for holding in holdings:
        for node, held in holding.items():
            if node in amounts:
                amounts[node] -= held.get(resource, 0)
    return Ranking(cluster, amounts)


def lowest_nominee_from(cluster: Cluster, priority: int) -> int | None:
    return _lowest_nominee_from(cluster, priority) if nominated_pods(cluster) else None


@derived("pods")
def _lowest_nominee_from(cluster: Cluster, priority: int) -> int | None:
    return min((cluster.shape_of(pod).priority for pod in nominees_from(cluster, priority)), default=None)
