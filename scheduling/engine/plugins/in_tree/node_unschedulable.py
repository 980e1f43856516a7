from scheduling.engine.indexes.node_index import cordoned_nodes
from scheduling.engine.model.cluster import Cluster, NodeSet, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.taints import CORDON, Toleration, first_match
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, outcome


class Cordoned(Reason, frozen=True):
    rule = "NodeUnschedulable"
    message = "node(s) were unschedulable"
    temporary = True

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence("cordoned")


def check(cluster: Cluster, incoming: IncomingPod) -> Outcome:
    return _check(cluster, incoming.shape.tolerations)


@derived("nodes")
def _check(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> Outcome:
    return PASSES if first_match(tolerations, CORDON) else outcome([(Cordoned(), cordoned_nodes(cluster))])
