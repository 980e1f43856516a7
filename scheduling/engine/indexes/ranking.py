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
        self._answers: dict[int, NodeSet] = {}  # since a node last moved, by the number of steps below
        self._misplaced: dict[str, int] = {}  # the changed nodes that are still at an earlier step, and which
        self._is_right_up_to: float = inf
        self._marks: list[float] = [-inf]
        self._below_mark = [NO_NODES]
        spacing = min(1 + len(self._steps) // _MARKS, _MOST_STEPS_PAST_A_MARK)
        for step in self._steps[::spacing]:
            self._below_mark.append(self.below(step))
            self._marks.append(step)

    def below(self, amount: int) -> NodeSet:
        if amount > self._is_right_up_to:
            self._move_misplaced()
        steps = bisect_left(self._steps, amount)
        if steps not in self._answers:
            self._answers[steps] = self._from_nearest_mark(amount, steps)
        return self._answers[steps]

    def most_among(self, nodes: NodeSet) -> int:
        self._move_misplaced()
        mark = bisect_left(self._below_mark, True, key=lambda below: is_subset(nodes, below))
        end = bisect_left(self._steps, self._marks[mark]) if mark < len(self._marks) else len(self._steps)
        for position in reversed(range(end)):
            if self._nodes_at[self._steps[position]] & nodes:
                return self._steps[position]
        return self._steps[0]

    def change(self, node: str, by: int) -> None:
        """Most nodes have more than any pod asks for, so a node is moved only once a question depends on it."""
        before = self.amounts[node]
        self.amounts[node] = before + by
        self._misplaced.setdefault(node, before)
        self._is_right_up_to = min(self._is_right_up_to, before, before + by)

    def copy(self) -> Ranking:
        self._move_misplaced()
        ranking = copy(self)
        ranking.amounts = self.amounts.copy()
        ranking._nodes_at = self._nodes_at.copy()
        ranking._steps = self._steps.copy()
        ranking._answers = {}
        ranking._misplaced = {}
        ranking._marks = self._marks.copy()
        ranking._below_mark = self._below_mark.copy()
        return ranking

    def with_nodes(self, cluster: Cluster, amounts: dict[str, int]) -> Ranking:
        ranking = self.copy()
        ranking._bit = cluster.bit
        ranking.amounts.update(amounts)
        for node, amount in amounts.items():
            ranking._enter(cluster.bit[node], amount)
            ranking._cross(cluster.bit[node], amount, inf)
        return ranking

    def _from_nearest_mark(self, amount: int, steps: int) -> NodeSet:
        mark = bisect_right(self._marks, amount) - 1
        past_the_mark = self._steps[bisect_left(self._steps, self._marks[mark]) : steps]
        nodes = self._below_mark[mark]
        for step in past_the_mark:
            nodes |= self._nodes_at[step]
        # Only changes open such a gap, so the marks of a ranking that threads share are left alone.
        if len(past_the_mark) > _MOST_STEPS_PAST_A_MARK:
            self._marks.insert(mark + 1, amount)
            self._below_mark.insert(mark + 1, nodes)
        return nodes

    def _move_misplaced(self) -> None:
        if not self._misplaced:
            return
        for node, before in self._misplaced.items():
            bit, after = self._bit[node], self.amounts[node]
            self._leave(bit, before)
            self._enter(bit, after)
            self._cross(bit, min(before, after), max(before, after))
        self._answers = {}
        self._misplaced = {}
        self._is_right_up_to = inf

    def _leave(self, bit: NodeSet, amount: int) -> None:
        if others := self._nodes_at.pop(amount) ^ bit:
            self._nodes_at[amount] = others
        else:
            del self._steps[bisect_left(self._steps, amount)]

    def _enter(self, bit: NodeSet, amount: int) -> None:
        if amount not in self._nodes_at:
            insort(self._steps, amount)
        self._nodes_at[amount] = self._nodes_at.get(amount, NO_NODES) | bit

    def _cross(self, bit: NodeSet, low: float, high: float) -> None:
        """A node changes sides at just the marks between its two amounts."""
        below = self._below_mark
        for mark in range(bisect_right(self._marks, low), bisect_right(self._marks, high)):
            below[mark] ^= bit
