"""Each node's points for its load, in a NumPy array by the position of its bit. Import it late."""

from math import inf
from typing import Any

import numpy as np

from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.plugins.scores import Scores

_SPARE_LEVELS = 2


class Totals:
    """Even a small step in NumPy is slow, so totals that serve several replicas keep their best nodes as sets too."""

    def __init__(self, points: Any) -> None:
        self._points = points
        self._cells = memoryview(points)
        self._is_reused = False
        self._best: Scores = {}  # every node that has at least `_least_of_best`; a set may be empty
        self._least_of_best: float = inf
        self.ceiling = _highest(points)  # no node has more

    def rescore(self, position: int, points: int) -> None:
        self._is_reused = True
        bit, before = 1 << position, self._cells[position]
        self._cells[position] = points
        self.ceiling = max(self.ceiling, points)
        if before >= self._least_of_best:
            self._best[before] ^= bit
        if points >= self._least_of_best:
            self._best[points] = self._best.get(points, NO_NODES) | bit

    def best_among(self, nodes: NodeSet, at_least: int) -> tuple[int, NodeSet] | None:
        """The most points that any of these nodes has, and which have them. None where that is too few."""
        for points in sorted(self._best, reverse=True):
            if points < at_least:
                return None
            if inside := self._best[points] & nodes:
                return points, inside
        if at_least >= self._least_of_best:
            return None
        points = _highest(self._points * self._mask(nodes))
        if self._is_reused:
            self._least_of_best = max(points, at_least) - _SPARE_LEVELS
            self._best = self._by_points(self._points >= self._least_of_best)
        return (points, self._nodes_with(points) & nodes) if points >= at_least else None

    def among(self, nodes: NodeSet) -> Scores:
        return {points: members & nodes for points, members in self._by_points(self._mask(nodes)).items()}

    def _by_points(self, mask: Any) -> Scores:
        """All nodes that have as many points as one of the chosen."""
        levels = np.bincount(self._points[mask]).nonzero()[0]
        return {points: self._nodes_with(points) for points in levels.tolist()}

    def _nodes_with(self, points: int) -> NodeSet:
        return int.from_bytes(np.packbits(self._points == points, bitorder="little").tobytes(), "little")

    def _mask(self, nodes: NodeSet) -> Any:
        count = len(self._points)
        packed = np.frombuffer(nodes.to_bytes((count + 7) // 8, "little"), np.uint8)
        return np.unpackbits(packed, count=count, bitorder="little").view(bool)


def _highest(points: Any) -> int:
    highest: int = points.item(points.argmax())  # several times quicker than `max`
    return highest
