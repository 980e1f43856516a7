import re
from collections import defaultdict
from collections.abc import Hashable

from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.indexes.node_index import catalogue_entry, nodes_by_taint, nodes_with_any_taint, taints_by_key
from scheduling.engine.indexes.pools import CONTROL_PLANE, nodes_are, pools
from scheduling.engine.model import features
from scheduling.engine.model.catalogue import CONTROL_PLANE_KEYS
from scheduling.engine.model.cluster import Cluster, Version, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.taints import BLOCKING_EFFECTS, CORDON, NO_EXECUTE, PREFER_NO_SCHEDULE, Taint, Toleration
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, Rejection, outcome
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.plugins.remedies import Remedy, TolerateOrRemove
from scheduling.engine.plugins.scores import Scores, among, normalized, summed

_KUBELET_EFFECTS = (NO_EXECUTE,)
_NAMED_TAINT = re.compile(r"\{([^{}:]*): ?([^{}]*)\}")


class TaintToleration(Plugin):
    name = "TaintToleration"
    title = "Blocked by a taint"
    word = "taint"
    meaning = "The pod must tolerate each NoSchedule and NoExecute taint of the node."
    position = 30
    spec_fields = ("tolerations",)
    reads = Reads.TAINTS
    weight = 3
    runs_in_kubelet = True
    verifiable_words = "taint"

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        if incoming.pod.static:
            return PASSES
        effects = _KUBELET_EFFECTS if incoming.node_name else BLOCKING_EFFECTS
        return _outcome(cluster, incoming.shape.tolerations, effects)

    @staticmethod
    def score(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> Scores:
        return normalized(among(_by_avoided_taints(cluster, incoming.shape.tolerations), fitting), reverse=True)

    @staticmethod
    def merit(cluster: Cluster) -> str:
        return "fewer PreferNoSchedule taints that the pod does not tolerate"

    @staticmethod
    def reported(cluster: Cluster, outcome: Outcome, nodes: NodeSet) -> list[Rejection]:
        if features.MESSAGE_HIDES_TAINT.is_on(cluster.version):
            return Plugin.reported(cluster, outcome, nodes)
        # The message names the first in the node's own order.
        untolerated_taints = {reason.untolerated_taint for reason, _ in outcome.rejections}
        charged = defaultdict(list)
        for node in cluster.nodes_in(outcome.rejected & nodes):
            first = next(taint for taint in node.taints if taint in untolerated_taints)
            charged[first].append(node.name)
        return [(Untolerated(taint), cluster.node_set(names)) for taint, names in charged.items()]


class Untolerated(Reason, frozen=True):
    rule = TaintToleration.name
    message = "node(s) had untolerated taint(s)"

    taint: Taint

    def scheduler_text(self, version: Version) -> str:
        named = f"{{{self.taint.key}: {self.taint.value}}}"
        if features.MESSAGE_HIDES_TAINT.is_on(version):
            return self.message
        if features.MESSAGE_SAYS_UNTOLERATED.is_on(version):
            return f"node(s) had untolerated taint {named}"
        if features.MESSAGE_NAMES_TAINT.is_on(version):
            return f"node(s) had taint {named}, that the pod didn't tolerate"
        return "node(s) had taints that the pod didn't tolerate"

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        if miss := near_miss(cluster, incoming.shape.tolerations, self.taint):
            return Evidence(f"tainted {self.taint}, and the pod tolerates {miss.toleration}: {miss.difference}")
        return Evidence(f"tainted {self.taint}, and no toleration matches")

    def as_cause(self, cluster: Cluster, nodes: NodeSet, evidence: str) -> str:
        return f"{nodes_are(cluster, nodes)} {evidence}"

    def cause(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        cause = super().cause(cluster, incoming, nodes)
        has_tried = near_miss(cluster, incoming.shape.tolerations, self.taint) is not None
        if guards_the_only_nodes(cluster, self.taint) and not has_tried:
            return Evidence(f"the cluster has only a control plane, and no worker: {cause.text}")
        return cause

    def remedy(self) -> Remedy:
        return TolerateOrRemove(self.taint)

    def blocker(self) -> Hashable:
        """Two effects of one taint are one blocker, as are a cordon and its taint."""
        return self.taint.key

    @property
    def untolerated_taint(self) -> Taint:
        return self.taint

    def is_temporary(self, cluster: Cluster) -> bool:
        return self.taint == CORDON or catalogue_entry(cluster, self.taint).transient

    def is_named_by(self, text: str, version: Version) -> bool:
        if named := _NAMED_TAINT.search(text):
            return "taint" in text and named.groups() == (self.taint.key, self.taint.value)
        return "taint" in text


def guards_the_only_nodes(cluster: Cluster, taint: Taint) -> bool:
    """Whether the taint keeps pods off the control plane, in a cluster that has no other nodes."""
    if not catalogue_entry(cluster, taint).system:
        return False
    guards = [each for each in nodes_by_taint(cluster) if each.key in CONTROL_PLANE_KEYS]
    control_plane = pools(cluster).get(CONTROL_PLANE, NO_NODES) | nodes_with_any_taint(cluster, guards)
    return control_plane == cluster.everywhere


@derived("nodes")
def tolerated_taints(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> frozenset[Taint]:
    """The taints of this cluster that the tolerations match."""
    tolerated: set[Taint] = set()
    for toleration in tolerations:
        taints = taints_by_key(cluster).get(toleration.key, ()) if toleration.key else nodes_by_taint(cluster)
        tolerated.update(filter(toleration.tolerates, taints))
    return frozenset(tolerated)


def repelling_taints(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> dict[Taint, NodeSet]:
    """The taints for which the scheduler would keep such a pod off, and their nodes."""
    tolerated = tolerated_taints(cluster, tolerations)
    return {taint: nodes for taint, nodes in nodes_by_taint(cluster).items() if taint.blocks and taint not in tolerated}


def avoided_taints(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> dict[Taint, NodeSet]:
    """The PreferNoSchedule taints that count against their nodes for such a pod."""
    tolerated = tolerated_taints(cluster, tolerations)
    return {
        taint: nodes
        for taint, nodes in nodes_by_taint(cluster).items()
        if taint.effect == PREFER_NO_SCHEDULE and taint not in tolerated
    }


@derived("nodes")
def _by_avoided_taints(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> Scores:
    return summed(cluster.everywhere, [{1: nodes} for nodes in avoided_taints(cluster, tolerations).values()])


def repelling_nodes(cluster: Cluster, tolerations: tuple[Toleration, ...]) -> NodeSet:
    return _outcome(cluster, tolerations, BLOCKING_EFFECTS).rejected


@derived("nodes")
def _outcome(cluster: Cluster, tolerations: tuple[Toleration, ...], effects: tuple[str, ...]) -> Outcome:
    return _rejecting_all_but(cluster, tolerated_taints(cluster, tolerations), effects)


@derived("nodes")
def _rejecting_all_but(cluster: Cluster, tolerated: frozenset[Taint], effects: tuple[str, ...]) -> Outcome:
    return outcome(
        (Untolerated(taint), nodes)
        for taint, nodes in nodes_by_taint(cluster).items()
        if taint.effect in effects and taint not in tolerated
    )
