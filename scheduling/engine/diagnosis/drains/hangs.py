"""Why a drain hangs, budget by budget, with the ways out that were seen to work."""

from itertools import islice

from msgspec import Struct

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.drains.impasse import impasses
from scheduling.engine.diagnosis.drains.sentences import why_held
from scheduling.engine.diagnosis.drains.ways_out import ways_out
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.simulation.drain import Drain

# Each way out is a simulation of its own.
_MOST_WITH_WAYS_OUT = 10


class Hang(Struct):
    """All that it names is a node, or in the budget's namespace."""

    budget: str
    nodes: list[str]
    pods: list[str]
    text: str
    ways_out: list[Fix]  # best first


def explain_hangs(end: Cluster, drain: Drain, most_ways: int = 3) -> list[Hang]:
    """`end` is the cluster as the drain left it."""
    hangs: list[Hang] = []
    for impasse in impasses(end, drain):
        fixes = list(islice(ways_out(impasse), most_ways)) if len(hangs) < _MOST_WITH_WAYS_OUT else []
        hangs.append(Hang(impasse.key, impasse.nodes, [pod.key for pod in impasse.held], why_held(impasse), fixes))
    return hangs
