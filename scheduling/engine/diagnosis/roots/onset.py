"""When a taint came to a node."""

import re
from typing import NamedTuple

from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import Taint

_EPOCH_SECONDS = re.compile("[0-9]{9,10}")


class Onset(NamedTuple):
    time: float
    source: str  # how that is known


def onset_of(cluster: Cluster, node: Node, taint: Taint, seen_to_come: float = 0) -> Onset | None:
    """Goes by the best evidence that there is. `seen_to_come` is the history's."""
    entry = catalogue_entry(cluster, taint)
    if time_added := node.tainted_at.get(str(taint)):
        return Onset(time_added, "its timeAdded")
    if entry.timestamp_value and _EPOCH_SECONDS.fullmatch(taint.value) and int(taint.value):
        return Onset(int(taint.value), "its value")
    problem = node.problems.get(entry.condition)
    if problem and problem.since:
        return Onset(problem.since, f"the {entry.condition} condition")
    if seen_to_come:
        return Onset(seen_to_come, "the history")
    was_never_ready = entry.condition == "Ready" and not node.ready
    if node.created and (entry.from_start or was_never_ready):
        return Onset(node.created, "the node's age")
    return None
