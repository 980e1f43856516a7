"""Nodes in order of an amount, so that "which have less than x" is one bisection."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from copy import copy
from math import inf

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_subset

# More marks make a question quicker, and a change slower.
_MARKS = 128
_MOST_STEPS_PAST_A_MARK = 64


class Ranking:
    """Each amount that some node has is a step. At every few steps is a mark, which keeps the nodes below it."""

    def __init__(self, cluster: Cluster, amounts: dict[str, int]) -> None:
        by_amount: dict[int, NodeSet] = defaultdict(int)
        for name, amount in amounts.items():
            by_amount[amount] |= cluster.bit[name]
        self.amounts = amounts
        self._bit = cluster.bit
        self._nodes_at = dict(by_amount)
        self._steps = sorted(by_amount)
        self._marks: list[float] = [-inf]
        self._below_mark = [NO_NODES]
        spacing = min(1 + len(self._steps) // _MARKS, _MOST_STEPS_PAST_A_MARK)
        for step in self._steps[::spacing]:
            self._below_mark.append(self.below(step))
            self._marks.append(step)

    def below(self, amount: int) -> NodeSet:
        mark = bisect_right(self._marks, amount) - 1
        first, last = bisect_left(self._steps, self._marks[mark]), bisect_left(self._steps, amount)
        nodes = self._below_mark[mark]
        for step in self._steps[first:last]:
            nodes |= self._nodes_at[step]
        # Only changes open such a gap, so a ranking that threads share is left alone.
        if last - first > _MOST_STEPS_PAST_A_MARK:
            self._marks.insert(mark + 1, amount)
            self._below_mark.insert(mark + 1, nodes)
        return nodes

    def most_among(self, nodes: NodeSet) -> int:
        mark = bisect_left(self._below_mark, True, key=lambda below: is_subset(nodes, below))
        end = bisect_left(self._steps, self._marks[mark]) if mark < len(self._marks) else len(self._steps)
        for position in reversed(range(end)):
            if self._nodes_at[self._steps[position]] & nodes:
                return self._steps[position]
        return self._steps[0]

    def change(self, node: str, by: int) -> None:
        if not by:
            return
        before, bit = self.amounts[node], self._bit[node]
        if others := self._nodes_at.pop(before) ^ bit:
            self._nodes_at[before] = others
        else:
            del self._steps[bisect_left(self._steps, before)]
        self._enter(node, before + by)
        self._cross(bit, before, before + by)

    def copy(self) -> Ranking:
        ranking = copy(self)
        ranking.amounts = self.amounts.copy()
        ranking._nodes_at = self._nodes_at.copy()
        ranking._steps = self._steps.copy()
        ranking._marks = self._marks.copy()
        ranking._below_mark = self._below_mark.copy()
        return ranking

    def with_nodes(self, cluster: Cluster, amounts: dict[str, int]) -> Ranking:
        ranking = self.copy()
        ranking._bit = cluster.bit
        for node, amount in amounts.items():
            ranking._enter(node, amount)
            ranking._cross(cluster.bit[node], amount, inf)
        return ranking

    def _enter(self, node: str, amount: int) -> None:
        self.amounts[node] = amount
        if amount not in self._nodes_at:
            insort(self._steps, amount)
        self._nodes_at[amount] = self._nodes_at.get(amount, NO_NODES) | self._bit[node]

    def _cross(self, bit: NodeSet, one: float, other: float) -> None:
        """A node changes sides at just the marks between its two amounts."""
        below = self._below_mark
        for mark in range(bisect_right(self._marks, min(one, other)), bisect_right(self._marks, max(one, other))):
            below[mark] ^= bit
