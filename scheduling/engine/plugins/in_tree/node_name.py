from scheduling.engine.model.cluster import Cluster, NodeSet
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.base import Evidence, Outcome, Reason, outcome


class NamesAnotherNode(Reason, frozen=True):
    rule = "NodeName"
    message = "node(s) didn't match the requested node name"
    advice = "Remove spec.nodeName, or name a node that exists."

    node: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        how = "it is a static pod of" if incoming.pod.static else "nodeName is"
        return Evidence(f"{how} {self.node}{'' if self.node in cluster.bit else ', which does not exist'}")


def check(cluster: Cluster, incoming: IncomingPod) -> Outcome:
    others = cluster.everywhere & ~cluster.bit.get(incoming.node_name, 0)
    return outcome([(NamesAnotherNode(incoming.node_name), others)])
