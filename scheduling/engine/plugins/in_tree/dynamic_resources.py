from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.base import PASSES, Outcome, Unchecked
from scheduling.engine.plugins.plugin import Plugin


class DynamicResources(Plugin):
    name = "DynamicResources"
    title = "Waiting for a device"
    meaning = "The node must be able to give the pod the devices that it claims."
    position = 140

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        if not incoming.shape.claims_devices:
            return PASSES
        text = "It has resource claims, which podfit does not evaluate."
        return Outcome(unchecked=(Unchecked(DynamicResources.name, text),))
