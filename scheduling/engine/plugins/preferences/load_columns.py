"""All nodes' loads in NumPy's arrays, for a simulation that meets many sizes of request. Import it late."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec.structs import astuple

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plugins.preferences.load import Arithmetic, Formula, Load
from scheduling.engine.plugins.scores import Scores

_ON_COLUMNS = Arithmetic(np.minimum, np.maximum, lambda column: column.astype(np.int64))
# Up to here an amount is exact as a float, and a hundred times it fits in 64 bits.
_LARGEST_EXACT = 2**52


class LoadColumns:
    def __init__(self, cluster: Cluster) -> None:
        self._position = {name: position for position, name in enumerate(cluster.names)}
        self._columns: Any = np.zeros((len(Load.__struct_fields__), len(cluster.names)), dtype=np.int64)
        self._is_exact = True

    def update(self, loads: Mapping[str, Load]) -> None:
        for node, load in loads.items():
            amounts = astuple(load)
            if max(map(abs, amounts)) > _LARGEST_EXACT:
                self._is_exact = False
            else:
                self._columns[:, self._position[node]] = amounts

    def scores(self, formula: Formula, cpu: int, memory: int) -> Scores | None:
        """Of every node, highest first. None where some amount is too large for the arrays."""
        if not self._is_exact or max(abs(cpu), abs(memory)) > _LARGEST_EXACT:
            return None
        by_node = np.asarray(formula(_ON_COLUMNS, Load(*self._columns), cpu, memory), dtype=np.int16)
        levels = np.arange(by_node.max(), by_node.min() - 1, -1, dtype=np.int16)
        members = np.packbits(by_node == levels[:, np.newaxis], axis=1, bitorder="little")
        sets = [int.from_bytes(row.tobytes(), "little") for row in members]
        return {score: nodes for score, nodes in zip(levels.tolist(), sets, strict=True) if nodes}
