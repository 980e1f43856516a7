from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.plugins.base import Evidence, Outcome, Reason, outcome
from scheduling.engine.plugins.plugin import Plugin


class NodeName(Plugin):
    name = "NodeName"
    title = "Tied to another node"
    word = "node name"
    meaning = "A pod with spec.nodeName can run only on that node."
    position = 20
    spec_fields = ("nodeName",)
    runs_in_kubelet = True
    runs_in_scheduler = False

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        others = cluster.everywhere & ~cluster.bit.get(incoming.node_name, NO_NODES)
        return outcome([(NamesAnotherNode(incoming.node_name), others)])


class NamesAnotherNode(Reason, frozen=True):
    rule = NodeName.name
    message = "node(s) didn't match the requested node name"
    advice = "Remove spec.nodeName, or name a node that exists."
    seeks = "selected nodes"

    node: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        how = "it is a static pod of" if incoming.pod.static else "nodeName is"
        gone = "" if self.node in cluster.bit else ", which does not exist"
        return Evidence(f"{how} {self.node}{gone}")

    def as_cause(self, cluster: Cluster, nodes: NodeSet, evidence: str) -> str:
        return evidence
