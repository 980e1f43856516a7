"""VolumeBinding's score: the smaller the share of a node's storage that the pod's new volumes take, the better."""

from collections import defaultdict
from dataclasses import dataclass

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet, union
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.storage import Claim
from scheduling.engine.plugins.in_tree.unbound_claims import WaitingClaim, matched_volumes, storage_for
from scheduling.engine.plugins.scores import MAX_SCORE, Scores, merged


@dataclass
class _Use:
    requested: int = 0
    capacity: int = 0

    @property
    def score(self) -> int:
        if not self.capacity or self.requested > self.capacity:
            return 0
        return MAX_SCORE - MAX_SCORE * self.requested // self.capacity


_UsesByNode = dict[str, dict[str, _Use]]  # and then by storage class


def storage_scores(cluster: Cluster, namespace: str, claims: list[WaitingClaim], fitting: NodeSet) -> Scores:
    claims = sorted(claims, key=lambda waiting: waiting.claim.size or 0)
    # Where any claim finds a volume that exists, only such volumes count.
    uses = _of_new_volumes(cluster, claims, fitting) | _of_existing_volumes(cluster, namespace, claims, fitting)
    if not uses:
        return {}
    scores = merged((_mean_score(by_class), cluster.bit[node]) for node, by_class in uses.items())
    return merged([*scores.items(), (0, fitting & ~union(scores.values()))])


def _mean_score(by_class: dict[str, _Use]) -> int:
    mean = sum(use.score for use in by_class.values()) / len(by_class)
    return int(mean + 0.5)  # Go rounds a half up, and Python to the even number


def _of_existing_volumes(cluster: Cluster, namespace: str, claims: list[WaitingClaim], nodes: NodeSet) -> _UsesByNode:
    uses: _UsesByNode = defaultdict(dict)
    taken: dict[str, NodeSet] = defaultdict(int)
    for name, claim in claims:
        if claim.selected_node:
            continue
        for volume, matched in matched_volumes(cluster, ObjectRef(namespace, name).key, claim, taken):
            for node in cluster.names_in(matched & nodes):
                use = uses[node].setdefault(claim.storage_class, _Use())
                use.requested += claim.size or 0
                use.capacity += volume.size
    return uses


def _of_new_volumes(cluster: Cluster, claims: list[WaitingClaim], nodes: NodeSet) -> _UsesByNode:
    uses: _UsesByNode = defaultdict(dict)
    for _, claim in claims:
        for node, capacity in _capacity_for(cluster, claim, nodes).items():
            use = uses[node].setdefault(claim.storage_class, _Use())
            use.requested += claim.size or 0
            use.capacity = capacity
    return uses


def _capacity_for(cluster: Cluster, claim: Claim, nodes: NodeSet) -> dict[str, int]:
    """By node, where the driver reports it."""
    driver = cluster.objects.csi_drivers.get(cluster.objects.storage_classes[claim.storage_class].provisioner)
    if not (driver and driver.reports_capacity and claim.size):
        return {}
    by_node: dict[str, int] = {}
    for storage, reaching in storage_for(cluster, claim.storage_class, claim.size):
        for node in cluster.names_in(reaching & nodes):
            by_node.setdefault(node, storage.total or storage.largest_volume or 0)
    return by_node
