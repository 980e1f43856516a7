"""Why a drain hangs, budget by budget, with the ways out that were seen to work."""

from itertools import islice

from msgspec import Struct

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.drains.impasse import Impasse, impasses
from scheduling.engine.diagnosis.drains.sentences import why_held
from scheduling.engine.diagnosis.drains.ways_out import ways_out
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.simulation.drain import Drain

# Each way out is a simulation of its own, in which every Pending pod has another turn.
_MOST_WITH_WAYS_OUT = 10
_MANY_PENDING = 1000


class Hang(Struct):
    """All that it names is a node, or in the budget's namespace."""

    budget: str
    nodes: list[str]
    pods: list[str]
    text: str
    ways_out: list[Fix]  # best first
    awaits_autoscaler: bool = False  # it would go on once a pool has grown for its Pending pods


def explain_hangs(end: Cluster, drain: Drain, most_ways: int = 3) -> list[Hang]:
    """`end` is the cluster as the drain left it."""
    with_ways_out = _MOST_WITH_WAYS_OUT if len(end.pods_by_node.get("", ())) < _MANY_PENDING else 1
    hangs: list[Hang] = []
    for impasse in impasses(end, drain):
        fixes = list(islice(ways_out(impasse), most_ways)) if len(hangs) < with_ways_out else []
        pods = [pod.key for pod in impasse.held]
        hangs.append(Hang(impasse.key, impasse.nodes, pods, why_held(impasse), fixes, _awaits_autoscaler(impasse)))
    return hangs


def _awaits_autoscaler(impasse: Impasse) -> bool:
    allowance = impasse.allowance
    coming = sum(pod.ready is not False for pod in impasse.pending)
    would_allow = allowance.expected > 0 and allowance.healthy + coming > allowance.desired
    return would_allow and not impasse.overlapping and bool(impasse.growing_pool)
