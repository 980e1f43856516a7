from collections import defaultdict
from collections.abc import Iterator

from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, Version, unchanged
from scheduling.engine.model.fork import MANY_MOVES, Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Disk, Pod, PodShape
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, Rejection, outcome
from scheduling.engine.plugins.in_tree.claims import claim_users, existing_claims, find_claim
from scheduling.engine.plugins.plugin import Plugin, Reads

_EXCLUSIVE_KINDS = ("gcePersistentDisk", "awsElasticBlockStore", "iscsi", "rbd")


class VolumeRestrictions(Plugin):
    name = "VolumeRestrictions"
    title = "Held back by a volume"
    word = "volume"
    meaning = "The pod's claims must exist, and its exclusive volumes be free."
    position = 70
    spec_fields = ("volumes",)
    reads = Reads.OTHER_PODS

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return outcome(_rejections(cluster, incoming)) if incoming.pod.claims or incoming.shape.disks else PASSES


class ClaimMissing(Reason, frozen=True):
    rule = VolumeRestrictions.name
    advice = "Create the claim, or correct its name in the pod."
    before_filters = True

    claim: str

    def scheduler_text(self, version: Version) -> str:
        return f'persistentvolumeclaim "{self.claim}" not found'

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"its PersistentVolumeClaim {self.claim} does not exist")


class DiskInUse(Reason, frozen=True):
    rule = VolumeRestrictions.name
    message = "node(s) had no available disk"
    advice = "Stop the other pod that mounts the disk, or give each pod its own."
    crowding = True

    disk: Disk

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        users = [pod for pod in _disk_users(cluster, incoming, self.disk) if cluster.bit[_host_of(pod)] & nodes]
        return Evidence(f"its {self.disk.kind} disk is already mounted here", users)


class ClaimInUse(Reason, frozen=True):
    rule = VolumeRestrictions.name
    lasting_words = ("persistentvolumeclaim with",)
    advice = "Stop the other pod that uses the claim, or give each pod its own."
    crowding = True

    claim: str

    def scheduler_text(self, version: Version) -> str:
        if features.MESSAGE_SAYS_CLAIM_UNAVAILABLE.is_on(version):
            return (
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
                "already in-use by another pod"
            )
        return "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        text = f"claim {self.claim} is ReadWriteOncePod, and another pod uses it"
        return Evidence(text, _claim_users(cluster, incoming, self.claim))


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection]:
    if "PersistentVolumeClaim" not in cluster.facts.unknown:
        for use in incoming.pod.claims:
            if not (use.ephemeral or use.future or find_claim(cluster, incoming.pod, use)):
                yield ClaimMissing(use.name), cluster.everywhere
    for disk in incoming.shape.disks:
        yield DiskInUse(disk), cluster.node_set(_host_of(pod) for pod in _disk_users(cluster, incoming, disk))
    for use, claim in existing_claims(cluster, incoming):
        if "ReadWriteOncePod" in claim.access_modes and not use.ephemeral:
            users = _claim_users(cluster, incoming, use.name)
            if any(pod.node for pod in users):
                yield ClaimInUse(use.name), cluster.everywhere
            else:
                yield ClaimInUse(use.name), cluster.node_set(pod.nominated for pod in users)


def _host_of(pod: Pod) -> str:
    return pod.node or pod.nominated


def _claim_users(cluster: Cluster, incoming: IncomingPod, name: str) -> list[Pod]:
    namespace = incoming.pod.namespace
    pods = [*claim_users(cluster).get((namespace, name), ()), *nominees(cluster, incoming)]
    return incoming.staying(
        pod
        for pod in pods
        if pod.namespace == namespace and any(use.name == name and not use.ephemeral for use in pod.claims)
    )


def _conflict(one: Disk, other: Disk) -> bool:
    if one.kind not in _EXCLUSIVE_KINDS or (one.kind, one.identity) != (other.kind, other.identity):
        return False
    if one.kind == "rbd" and not set(one.monitors) & set(other.monitors):
        return False
    return one.kind == "awsElasticBlockStore" or not (one.read_only and other.read_only)


def _follow_disks(fork: Fork, by_identity: dict[str, list[Pod]], move: Move) -> None:
    if fork.takes_a_place(move.pod):
        for disk in fork.shape_of(move.pod).disks:
            move.apply_at(by_identity, disk.identity)


@kept_up(_follow_disks, most_moves=MANY_MOVES, copy=dict, with_nodes=unchanged)
def _pods_by_disk(cluster: Cluster) -> dict[str, list[Pod]]:
    by_identity: dict[str, list[Pod]] = defaultdict(list)
    for digest, shape in cluster.objects.shapes.items():
        for disk in shape.disks:
            pods = cluster.pods_by_shape[digest].values()
            by_identity[disk.identity] += [pod for pod in pods if cluster.takes_a_place(pod)]
    return dict(by_identity)


def _disk_users(cluster: Cluster, incoming: IncomingPod, disk: Disk) -> list[Pod]:
    pods = [*_pods_by_disk(cluster).get(disk.identity, ()), *nominees(cluster, incoming)]
    return incoming.staying(pod for pod in pods if _mounts_conflicting(cluster.shape_of(pod), disk))


def _mounts_conflicting(shape: PodShape, disk: Disk) -> bool:
    return any(_conflict(disk, other) for other in shape.disks)
