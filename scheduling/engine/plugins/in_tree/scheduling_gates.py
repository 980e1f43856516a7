from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.base import PASSES, Outcome, Unchecked
from scheduling.engine.plugins.plugin import Plugin
from scheduling.engine.wording import listing


class SchedulingGates(Plugin):
    name = "SchedulingGates"
    title = "Gated"
    word = "gate"
    meaning = "The scheduler does not look at a pod until its gates are removed."
    position = 0

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        """A gate rejects no node, but its owner may narrow the pod's selectors before lifting it."""
        if not incoming.shape.gates:
            return PASSES
        text = f"It is held by the scheduling gate {listing(incoming.shape.gates)}, whose owner may still change it."
        return Outcome(unchecked=(Unchecked(SchedulingGates.name, text),))


def describe_gates(gates: tuple[str, ...]) -> str:
    return f"The scheduling gate {listing(gates)} keeps the pod from the scheduler."
