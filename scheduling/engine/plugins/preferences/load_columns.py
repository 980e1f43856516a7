"""All nodes' loads in NumPy's arrays, each node at the position of its bit. Import it late."""

from copy import copy
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from msgspec.structs import astuple

from scheduling.engine.plugins.preferences.load import ON_NUMBERS, Arithmetic, Load, LoadScores, Size
from scheduling.engine.plugins.preferences.totals import Totals

# Floats, since NumPy divides them many times faster.
_ON_COLUMNS = Arithmetic(np.minimum, np.maximum, np.trunc, lambda dividend, divisor: np.floor(dividend / divisor))
# Below this size, a percentage of a node comes out the same in floats as in whole numbers.
_LARGEST_EXACT = 2**46
_MOST_RESCORED = 8

# One node's load, without and with what is assumed of containers that request nothing.
LoadPair = tuple[Load, Load]


class LoadColumns:
    def __init__(self, loads: list[LoadPair]) -> None:
        self._sizes: Any = np.empty((len(Size.__struct_fields__), 0))
        self._used: Any = np.empty((4, 0))
        self._inexact: dict[int, LoadPair] = {}  # by position, as are the next two
        self._unwritten: dict[int, LoadPair] = {}  # to the columns
        self._unscored: dict[int, LoadPair] = {}  # in the last answer
        self._last: tuple[LoadScores, Totals] | None = None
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
        columns._unwritten = self._unwritten.copy()
        columns._start_afresh()
        return columns

    def update(self, position: int, pair: LoadPair) -> None:
        self._unwritten[position] = self._unscored[position] = pair
        if position in self._inexact:
            self._inexact[position] = pair

    def totals(self, scores: LoadScores) -> Totals:
        """They hold until the next `update`. Replicas ask alike, so the last answer is kept."""
        last = self._last
        if last and last[0] == scores and len(self._unscored) <= _MOST_RESCORED:
            totals = last[1]
            for position, pair in self._unscored.items():
                totals.rescore(position, _total(ON_NUMBERS, scores, pair))
        else:
            totals = self._score_all(scores)
            self._last = scores, totals
        self._unscored.clear()
        return totals

    def _score_all(self, scores: LoadScores) -> Totals:
        for position, pair in self._unwritten.items():
            self._used[:, position] = _used(pair)
        self._unwritten.clear()
        points = _total(_ON_COLUMNS, scores, self._loads).astype(np.int16)
        for position, pair in self._inexact.items():
            points[position] = _total(ON_NUMBERS, scores, pair)
        return Totals(points)

    def _start_afresh(self) -> None:
        size = Size(*self._sizes)
        self._loads = Load(size, *self._used[:2]), Load(size, *self._used[2:])
        self._last = None
        self._unscored = {}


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
