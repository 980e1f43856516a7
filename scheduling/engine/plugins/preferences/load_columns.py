"""All nodes' loads in NumPy's arrays, each node at the position of its bit. Import it late."""

from copy import copy
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from msgspec.structs import astuple

from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.preferences.load import ON_NUMBERS, Arithmetic, Load, LoadScores, Size
from scheduling.engine.plugins.scores import Scores

# Floats, since NumPy divides them many times faster.
_ON_COLUMNS = Arithmetic(np.minimum, np.maximum, np.trunc, lambda dividend, divisor: np.floor(dividend / divisor))
# Below this size, a percentage of a node comes out the same in floats as in whole numbers.
_LARGEST_EXACT = 2**46
_MOST_RESCORED = 8

# One node's load, without and with what is assumed of containers that request nothing.
LoadPair = tuple[Load, Load]


class Totals:
    """Every node's points."""

    def __init__(self, points: Any) -> None:
        self._points = points

    def highest(self) -> int:
        return _highest(self._points)

    def highest_among(self, nodes: NodeSet) -> int:
        return _highest(self._points * self._mask(nodes))

    def nodes_with(self, points: int) -> NodeSet:
        return int.from_bytes(np.packbits(self._points == points, bitorder="little").tobytes(), "little")

    def among(self, nodes: NodeSet) -> Scores:
        levels = np.bincount(self._points[self._mask(nodes)]).nonzero()[0]
        return {points: self.nodes_with(points) & nodes for points in levels.tolist()}

    def _mask(self, nodes: NodeSet) -> Any:
        count = len(self._points)
        packed = np.frombuffer(nodes.to_bytes((count + 7) // 8, "little"), np.uint8)
        return np.unpackbits(packed, count=count, bitorder="little").view(bool)


class LoadColumns:
    _last: tuple[LoadScores, Any]  # what was asked last, and each node's points for it
    _changed: dict[int, LoadPair]  # since then, by position

    def __init__(self, loads: list[LoadPair]) -> None:
        self._sizes: Any = np.empty((len(Size.__struct_fields__), 0))
        self._used: Any = np.empty((4, 0))
        self._inexact: dict[int, LoadPair] = {}
        self.extend(loads)

    def extend(self, loads: list[LoadPair]) -> None:
        for position, pair in enumerate(loads, self._used.shape[1]):
            if max(pair[0].size.cpu, pair[0].size.memory) >= _LARGEST_EXACT:
                self._inexact[position] = pair
        self._sizes = _with_columns(self._sizes, [astuple(plain.size) for plain, _ in loads])
        self._used = _with_columns(self._used, [_used(pair) for pair in loads])
        self._start_afresh()

    def copy(self) -> LoadColumns:
        columns = copy(self)
        columns._used = self._used.copy()
        columns._inexact = self._inexact.copy()
        columns._start_afresh()
        return columns

    def update(self, position: int, pair: LoadPair) -> None:
        self._used[:, position] = _used(pair)
        self._changed[position] = pair
        if position in self._inexact:
            self._inexact[position] = pair

    def totals(self, scores: LoadScores) -> Totals:
        """They hold until the next `update`. Replicas ask alike, so the last answer is kept."""
        asked, points = self._last
        if asked == scores and len(self._changed) <= _MOST_RESCORED:
            singly = self._changed
        else:
            points = _total(_ON_COLUMNS, scores, self._loads).astype(np.int16)
            singly = self._inexact
        for position, pair in singly.items():
            points[position] = _total(ON_NUMBERS, scores, pair)
        self._last = scores, points
        self._changed = {}
        return Totals(points)

    def _start_afresh(self) -> None:
        size = Size(*self._sizes)
        self._loads = Load(size, *self._used[:2]), Load(size, *self._used[2:])
        self._last = [], None
        self._changed = {}


def _highest(points: Any) -> int:
    highest: int = points.item(points.argmax())  # several times quicker than `max`
    return highest


def _total(math: Arithmetic, scores: LoadScores, pair: LoadPair) -> Any:
    parts = []
    for weight, score in scores:
        points = score.of(math, pair[score.non_zero])
        parts.append(points if weight == 1 else weight * points)
    return reduce(add, parts)


def _used(pair: LoadPair) -> tuple[int, int, int, int]:
    plain, non_zero = pair
    return plain.cpu_used, plain.memory_used, non_zero.cpu_used, non_zero.memory_used


def _with_columns(table: Any, columns: list[Any]) -> Any:
    return np.ascontiguousarray(np.hstack([table, np.array(columns, dtype=float).T]))
