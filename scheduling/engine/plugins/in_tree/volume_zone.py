from collections.abc import Iterator

from scheduling.engine.indexes.node_index import nodes_matching, nodes_with_label
from scheduling.engine.model.cluster import Cluster, NodeSet, Version, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, Rejection, outcome
from scheduling.engine.plugins.in_tree.claims import existing_claims

RULE = "VolumeZone"
# Each topology label, and the one that stands in for it on a node that lacks it.
ZONE_LABELS = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
}


class WrongZone(Reason, frozen=True):
    rule = RULE
    message = "node(s) had no available volume zone"
    advice = "Add or free a node in the volume's zone, or move the data to a new volume."

    claim: str
    requirement: Requirement

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"the volume of claim {self.claim} is in {self.requirement}")


class ZoneUnknowable(Reason, frozen=True):
    rule = RULE
    advice = "Restore the PersistentVolume, or recreate the claim."
    before_filters = True

    volume: str

    def scheduler_text(self, version: Version) -> str:
        return f'persistentvolume "{self.volume}" not found'

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"its PersistentVolume {self.volume} does not exist")


def check(cluster: Cluster, incoming: IncomingPod) -> Outcome:
    return outcome(_check(cluster, incoming)) if incoming.pod.claims else PASSES


def _check(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection]:
    for use, claim in existing_claims(cluster, incoming):
        if use.ephemeral or not claim.volume or "PersistentVolume" in cluster.facts.unknown:
            continue
        if not (volume := cluster.objects.volumes.get(claim.volume)):
            yield ZoneUnknowable(claim.volume), cluster.everywhere
            continue
        for key in ZONE_LABELS:
            zones = tuple(zone.strip() for zone in volume.labels[key].split("__")) if key in volume.labels else ("",)
            if all(zones):
                yield WrongZone(use.name, Requirement(key, "In", zones)), _outside(cluster, key, zones)


@derived()
def _outside(cluster: Cluster, key: str, zones: tuple[str, ...]) -> NodeSet:
    zoned = 0
    for label in ZONE_LABELS:
        zoned |= nodes_with_label(cluster, label)
    by_stand_in = nodes_matching(cluster, Requirement(ZONE_LABELS[key], "In", zones)) & ~nodes_with_label(cluster, key)
    return zoned & ~(nodes_matching(cluster, Requirement(key, "In", zones)) | by_stand_in)
