from collections.abc import Iterator

from scheduling.engine.indexes.node_index import nodes_matching, nodes_with_label
from scheduling.engine.model.cluster import Cluster, Version, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet, union
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.model.storage import ZONE_LABELS, Volume
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, Rejection, outcome
from scheduling.engine.plugins.in_tree.claims import existing_claims
from scheduling.engine.plugins.plugin import Plugin, Reads


class VolumeZone(Plugin):
    name = "VolumeZone"
    title = "Held back by a volume"
    word = "volume"
    meaning = "The node must be in the zone of the pod's volumes."
    position = 100
    spec_fields = ("volumes",)
    reads = Reads.VOLUMES | Reads.NODE_LABELS

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return outcome(_rejections(cluster, incoming)) if incoming.pod.claims else PASSES


class WrongZone(Reason, frozen=True):
    rule = VolumeZone.name
    seeks = "its volumes"
    message = "node(s) had no available volume zone"
    advice = "Add or free a node in the volume's zone, or move the data to a new volume."

    claim: str
    requirement: Requirement

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"the volume of claim {self.claim} is in {self.requirement}")


class ZoneUnknowable(Reason, frozen=True):
    rule = VolumeZone.name
    seeks = "its volumes"
    advice = "Restore the PersistentVolume, or recreate the claim."
    before_filters = True

    volume: str

    def scheduler_text(self, version: Version) -> str:
        return f'persistentvolume "{self.volume}" not found'

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"its PersistentVolume {self.volume} does not exist")


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection]:
    for use, claim in existing_claims(cluster, incoming):
        if use.ephemeral or not claim.volume or "PersistentVolume" in cluster.facts.unknown:
            continue
        if not (volume := cluster.objects.volumes.get(claim.volume)):
            yield ZoneUnknowable(claim.volume), cluster.everywhere
            continue
        for requirement in zone_requirements(volume):
            yield WrongZone(use.name, requirement), nodes_outside(cluster, requirement)


def zone_requirements(volume: Volume) -> Iterator[Requirement]:
    for key in ZONE_LABELS:
        zones = tuple(zone.strip() for zone in volume.labels.get(key, "").split("__"))
        if all(zones):  # a label that is missing, or has an empty part, is passed over
            yield Requirement(key, "In", zones)


@derived()
def nodes_outside(cluster: Cluster, requirement: Requirement) -> NodeSet:
    key, zones = requirement.key, requirement.values
    zoned = union(nodes_with_label(cluster, label) for label in ZONE_LABELS)
    by_label = nodes_matching(cluster, requirement)
    by_stand_in = nodes_matching(cluster, Requirement(ZONE_LABELS[key], "In", zones)) & ~nodes_with_label(cluster, key)
    return zoned & ~(by_label | by_stand_in)
