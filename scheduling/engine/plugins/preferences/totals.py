"""Each node's points for its load, in a NumPy array by the position of its bit. Import it late."""

from typing import Any

import numpy as np

from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_subset
from scheduling.engine.plugins.scores import Scores

_SPARE_LEVELS = 2


class Totals:
    """Even a small step in NumPy is slow, so totals that serve several replicas keep their best nodes as sets too."""

    def __init__(self, points: Any) -> None:
        self._points = points
        self._cells = memoryview(points)
        self._is_reused = False
        self._contenders = NO_NODES
        self._best: Scores = {}  # every contender that has at least `_least_of_best`
        self._least_of_best = 0
        self.ceiling = 0  # no contender has more

    def admit(self, nodes: NodeSet) -> None:
        """Only contenders are ranked. Drained nodes have the most points of all, and would be in the way."""
        if not is_subset(nodes, self._contenders):
            self._contenders |= nodes
            self.ceiling = self._least_of_best = self._highest_among(self._contenders)
            self._best = {self.ceiling: self._nodes_with(self.ceiling) & self._contenders}

    def rescore(self, position: int, points: int) -> None:
        self._is_reused = True
        bit, before = 1 << position, self._cells[position]
        self._cells[position] = points
        if not bit & self._contenders:
            return
        if before >= self._least_of_best and (others := self._best.pop(before) ^ bit):
            self._best[before] = others
        if points >= self._least_of_best:
            self._best[points] = self._best.get(points, NO_NODES) | bit
        self.ceiling = max(self._best, default=self._least_of_best - 1)

    def best_among(self, nodes: NodeSet, at_least: int) -> tuple[int, NodeSet] | None:
        """The most points that any of these contenders has, and which have them. None where that is too few."""
        for points in sorted(self._best, reverse=True):
            if points < at_least:
                return None
            if inside := self._best[points] & nodes:
                return points, inside
        if at_least >= self._least_of_best:
            return None
        points = self._highest_among(nodes)
        if self._is_reused:
            self._keep_best_from(max(points, at_least) - _SPARE_LEVELS)
        return (points, self._nodes_with(points) & nodes) if points >= at_least else None

    def among(self, nodes: NodeSet) -> Scores:
        levels = np.bincount(self._points[self._mask(nodes)]).nonzero()[0]
        return {points: self._nodes_with(points) & nodes for points in levels.tolist()}

    def _keep_best_from(self, least: int) -> None:
        for points in range(least, self._least_of_best):
            if nodes := self._nodes_with(points) & self._contenders:
                self._best[points] = nodes
        self._least_of_best = least

    def _highest_among(self, nodes: NodeSet) -> int:
        points = self._points * self._mask(nodes)
        highest: int = points.item(points.argmax())  # several times quicker than `max`
        return highest

    def _nodes_with(self, points: int) -> NodeSet:
        return int.from_bytes(np.packbits(self._points == points, bitorder="little").tobytes(), "little")

    def _mask(self, nodes: NodeSet) -> Any:
        count = len(self._points)
        packed = np.frombuffer(nodes.to_bytes((count + 7) // 8, "little"), np.uint8)
        return np.unpackbits(packed, count=count, bitorder="little").view(bool)
