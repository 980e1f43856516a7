from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.base import PASSES, Outcome, Unchecked
from scheduling.engine.plugins.plugin import Plugin


class GangScheduling(Plugin):
    name = "GangScheduling"
    title = "Waiting for its pod group"
    word = "pod group"
    meaning = "The pods of a group are placed all together, or not at all."
    position = 150

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        if not incoming.shape.in_pod_group:
            return PASSES
        text = "It belongs to a pod group, which is placed all or not at all."
        return Outcome(unchecked=(Unchecked(GangScheduling.name, text),))
