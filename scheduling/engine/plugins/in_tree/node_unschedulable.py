from collections.abc import Hashable

from scheduling.engine.indexes.node_index import cordoned_nodes
from scheduling.engine.indexes.pools import nodes_are
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.taints import CORDON, Toleration, first_match
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, outcome
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.plugins.remedies import Remedy, Uncordon


class NodeUnschedulable(Plugin):
    name = "NodeUnschedulable"
    title = "Waiting on a cordoned node"
    word = "cordon"
    meaning = "The node must not be cordoned."
    position = 10
    reads = Reads.TAINTS
    verifiable_words = "were unschedulable"

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return _rejections(cluster, incoming.shape.tolerations)


class Cordoned(Reason, frozen=True):
    rule = NodeUnschedulable.name
    message = "node(s) were unschedulable"
    temporary = True

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence("cordoned")

    def as_cause(self, cluster: Cluster, nodes: NodeSet, evidence: str) -> str:
        return f"{nodes_are(cluster, nodes)} {evidence}"

    def remedy(self) -> Remedy:
        return Uncordon()

    def blocker(self) -> Hashable:
        return CORDON.key


@derived("nodes")
def _rejections(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> Outcome:
    if first_match(tolerations, CORDON):
        return PASSES
    return outcome([(Cordoned(), cordoned_nodes(cluster))])
