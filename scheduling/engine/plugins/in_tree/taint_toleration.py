from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.indexes.node_index import nodes_by_taint, taints_by_key
from scheduling.engine.model.cluster import Cluster, NodeSet, Version, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.taints import NO_EXECUTE, Taint, Toleration
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, outcome

RULE = "TaintToleration"


class Untolerated(Reason, frozen=True):
    rule = RULE
    message = "node(s) had untolerated taint(s)"

    taint: Taint

    def scheduler_text(self, version: Version) -> str:
        named = f"{{{self.taint.key}: {self.taint.value}}}"
        if version >= (1, 34, 2):
            return self.message
        if version >= (1, 24):
            return f"node(s) had untolerated taint {named}"
        if version >= (1, 18):
            return f"node(s) had taint {named}, that the pod didn't tolerate"
        return "node(s) had taints that the pod didn't tolerate"

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        if miss := near_miss(cluster, incoming.shape.tolerations, self.taint):
            return Evidence(f"tainted {self.taint}, and the pod tolerates {miss.toleration}: {miss.difference}")
        return Evidence(f"tainted {self.taint}, and no toleration matches")


def check(cluster: Cluster, incoming: IncomingPod) -> Outcome:
    if incoming.pod.static:
        return PASSES
    return untolerated(cluster, incoming.shape.tolerations, bool(incoming.node_name))


@derived("nodes")
def tolerated_taints(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> frozenset[Taint]:
    """The taints of this cluster that the tolerations match."""
    return frozenset(
        taint
        for toleration in tolerations
        for taint in (taints_by_key(cluster).get(toleration.key, ()) if toleration.key else nodes_by_taint(cluster))
        if toleration.tolerates(taint)
    )


@derived("nodes")
def untolerated(cluster: Cluster, tolerations: tuple[Toleration, ...], kubelet_only: bool) -> Outcome:
    return _rejecting_all_but(cluster, tolerated_taints(cluster, tolerations), kubelet_only)


@derived("nodes")
def _rejecting_all_but(cluster: Cluster, accepted: frozenset[Taint], kubelet_only: bool) -> Outcome:
    return outcome(
        (Untolerated(taint), nodes)
        for taint, nodes in nodes_by_taint(cluster).items()
        if (taint.effect == NO_EXECUTE if kubelet_only else taint.blocks) and taint not in accepted
    )
