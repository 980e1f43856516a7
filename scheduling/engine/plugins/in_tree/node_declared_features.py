from collections.abc import Iterator

from scheduling.engine.indexes.declared_features import nodes_by_feature, nodes_not_saying
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, Rejection, Unchecked, outcome
from scheduling.engine.plugins.plugin import Plugin, Reads


class NodeDeclaredFeatures(Plugin):
    name = "NodeDeclaredFeatures"
    title = "Needs a feature that nodes lack"
    word = "feature"
    meaning = "The node's kubelet must declare each feature that the pod's spec needs."
    position = 145
    reads = Reads.NODE_LABELS
    runs_in_kubelet = True

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return outcome(_rejections(cluster, incoming)) if incoming.shape.required_features else PASSES


class FeatureNotDeclared(Reason, frozen=True):
    rule = NodeDeclaredFeatures.name
    message = "node(s) didn't match Pod's required features"

    feature: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        need = features.NODE_FEATURES[self.feature].needed_for
        return Evidence(f"the kubelet does not declare {self.feature}, which the pod needs for {need}")

    def advise(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> str:
        need = features.NODE_FEATURES[self.feature].needed_for
        return f"Upgrade these nodes, or turn on their kubelets' feature gate {self.feature}, or do without {need}."


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection | Unchecked]:
    declaring = nodes_by_feature(cluster)
    # The API server keeps a node's list only where the gate is on.
    if not (declaring or features.NODE_DECLARED_FEATURES.is_on(cluster.version)):
        return
    judged = cluster.everywhere & ~nodes_not_saying(cluster)
    if incoming.node_name:
        judged = union(declaring.values())  # a kubelet that declares nothing checks nothing either
    elif judged != cluster.everywhere:
        yield Unchecked(NodeDeclaredFeatures.name, "It needs a feature of its node, and not all nodes' are known.")
    for feature in incoming.shape.required_features:
        yield FeatureNotDeclared(feature), judged & ~declaring.get(feature, NO_NODES)
