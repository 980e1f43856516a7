from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.base import PASSES, Outcome, Unchecked
from scheduling.engine.wording import listing

RULE = "SchedulingGates"


def holding(gates: tuple[str, ...]) -> str:
    return f"The scheduling gate {listing(gates)} keeps the pod from the scheduler."


def check(cluster: Cluster, incoming: IncomingPod) -> Outcome:
    """A gate rejects no node, but its owner may narrow the pod's selectors before lifting it."""
    if not incoming.shape.gates:
        return PASSES
    text = f"It is held by the scheduling gate {listing(incoming.shape.gates)}, whose owner may still change it."
    return Outcome(unchecked=(Unchecked(RULE, text),))
