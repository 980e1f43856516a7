"""About how much memory some states of one cluster take. `python -m benchmarks.memory` holds it against the truth."""

from collections.abc import Collection
from sys import getsizeof
from typing import NamedTuple

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Objects

# Walking the objects would take longer than loading them, so these are averages.
_BYTES_OF_A_POD = 550
_BYTES_OF_ANOTHER_OBJECT = 2600
_BYTES_OF_AN_ANSWER = 1500


class Held(NamedTuple):
    cluster: Cluster
    own_bytes: int  # of the objects that it does not share with the state that it was made from


def bytes_of_objects(objects: Objects) -> int:
    others = sum(len(table) for name, table in objects.tables() if name != "pods")
    return len(objects.pods) * _BYTES_OF_A_POD + others * _BYTES_OF_ANOTHER_OBJECT


def bytes_of_states(states: Collection[Held]) -> int:
    """What they share counts once."""
    if not states:
        return 0
    in_all = [bytes_of_objects(held.cluster.objects) for held in states]
    own = sorted(held.own_bytes for held in states)
    # The one that brought the most objects is among those of the largest.
    return max(in_all) + sum(own[:-1]) + _bytes_beside_objects([held.cluster for held in states])


def _bytes_beside_objects(clusters: Collection[Cluster]) -> int:
    """Their tables, indexes and cached answers."""
    tables: dict[int, int] = {}
    answer_counts: dict[int, int] = {}
    for cluster in clusters:
        indexes = (cluster.pods_by_shape, cluster.pods_by_node, cluster.used)
        for table in (*indexes, *dict(cluster.objects.tables()).values()):
            tables[id(table)] = getsizeof(table)
        for answers in cluster.cache.copy().values():  # another thread may be adding to it
            is_one_index = () in answers
            answer_counts[id(answers)] = len(cluster.names) // 4 if is_one_index else len(answers)
    return sum(tables.values()) + sum(answer_counts.values()) * _BYTES_OF_AN_ANSWER
