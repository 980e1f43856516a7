from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.indexes.room import Ranking
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import MANY_MOVES, Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import ClaimUse, Pod, PodShape
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.storage import MIGRATED_PLUGINS
from scheduling.engine.plugins.base import (
    PASSES,
    Evidence,
    Outcome,
    Reason,
    Rejection,
    Unchecked,
    outcome,
    unknown_kind,
)
from scheduling.engine.plugins.in_tree.claims import existing_claims, find_claim
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.wording import count

_TABLES = ("claims", "volumes", "storage_classes", "csi_nodes", "attachments")
_COUNTS_ATTACHMENTS = (1, 32)


class NodeVolumeLimits(Plugin):
    name = "NodeVolumeLimits"
    title = "Held back by a volume"
    meaning = "The node must be able to attach the pod's volumes."
    position = 80
    reads = Reads.VOLUMES | Reads.OTHER_PODS | Reads.NODE_LABELS

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return outcome(_rejections(cluster, incoming)) if incoming.pod.claims or incoming.shape.disks else PASSES


class TooManyVolumes(Reason, frozen=True):
    rule = NodeVolumeLimits.name
    message = "node(s) exceed max volume count"
    advice = "Add nodes, or use a machine type that can attach more volumes."
    crowding = True

    driver: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        limit = max(_limits(cluster, self.driver)[name] for name in cluster.names_in(nodes))
        return Evidence(f"its volumes would exceed the limit of {count(limit, 'volume')} for {self.driver}")


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection | Unchecked]:
    handles_by_driver: dict[str, set[str]] = defaultdict(set)
    uses = [use for use, _ in existing_claims(cluster, incoming)]
    for driver, handle in _volumes(cluster, incoming.pod, incoming.shape, uses):
        handles_by_driver[driver].add(handle)
    for driver, handles in sorted(handles_by_driver.items()):
        if _limits(cluster, driver):
            yield TooManyVolumes(driver), _over_limit(cluster, incoming, driver, handles)
    if not handles_by_driver:
        return
    kinds = ["CSINode"]
    if any(_limits(cluster, driver) for driver in handles_by_driver):
        kinds.append("VolumeAttachment")
    if unknown := unknown_kind(cluster, NodeVolumeLimits.name, *kinds):
        yield unknown


def _over_limit(cluster: Cluster, incoming: IncomingPod, driver: str, handles: set[str]) -> NodeSet:
    limits = _limits(cluster, driver)
    mounts = _mounts(cluster, driver)
    arriving = [pod for pod in nominees(cluster, incoming) if pod.claims or cluster.shape_of(pod).disks]
    # The ranking is right but for nodes whose pods change, or that have one of these volumes already.
    to_recount = {*incoming.leaving, *(pod.nominated for pod in arriving)}
    for handle in handles:
        to_recount.update(mounts.nodes_by_handle.get(handle, ()))
    over = mounts.slots.below(len(handles)) & ~cluster.node_set(to_recount)
    for node in to_recount & limits.keys():
        pods = incoming.staying(cluster.pods_on(node)) + [pod for pod in arriving if pod.nominated == node]
        mounted = _mounted(cluster, driver, pods)
        # A leaving pod's volumes are detached in time, so their attachments are not left over.
        detaching = _mounted(cluster, driver, incoming.leaving.get(node, ()))
        leftover = mounts.attached.get(node, set()) - detaching
        new = handles - mounted
        if new and len(mounted | leftover) + len(new) > limits[node]:
            over |= cluster.bit[node]
    return over


def _volumes(cluster: Cluster, pod: Pod, shape: PodShape, uses: Iterable[ClaimUse]) -> Iterator[tuple[str, str]]:
    """The driver and handle of each volume that counts against a limit."""
    for disk in shape.disks:
        if disk.kind in MIGRATED_PLUGINS:
            _, driver = MIGRATED_PLUGINS[disk.kind]
            yield driver, disk.identity
    for use in uses:
        if not (claim := find_claim(cluster, pod, use)):
            continue
        if volume := cluster.objects.volumes.get(claim.volume):
            if volume.driver:
                yield volume.driver, volume.handle
        elif storage_class := cluster.objects.storage_classes.get(claim.storage_class):
            yield storage_class.driver, ObjectRef(pod.namespace, use.name).key


def _mounted(cluster: Cluster, driver: str, pods: Iterable[Pod]) -> set[str]:
    shapes = cluster.objects.shapes
    return {
        handle
        for pod in pods
        if (pod.claims or shapes[pod.shape].disks) and not pod.finished
        for its_driver, handle in _volumes(cluster, pod, shapes[pod.shape], pod.claims)
        if its_driver == driver
    }


@derived("csi_nodes")
def _limits(cluster: Cluster, driver: str) -> dict[str, int]:
    csi_nodes = cluster.objects.csi_nodes.items()
    return {
        name: csi_node.limits[driver]
        for name, csi_node in csi_nodes
        if driver in csi_node.limits and name in cluster.bit
    }


@derived("attachments", "volumes")
def _attached(cluster: Cluster, driver: str) -> dict[str, set[str]]:
    if cluster.version < _COUNTS_ATTACHMENTS:
        return {}
    by_node = defaultdict(set)
    for attachment in cluster.objects.attachments.values():
        volume = cluster.objects.volumes.get(attachment.volume)
        if attachment.driver == driver and volume and not volume.in_tree:
            by_node[attachment.node].add(volume.handle)
    return dict(by_node)


class _Mounts:
    """One driver's volumes, on the nodes that limit them."""

    def __init__(self, cluster: Cluster, driver: str) -> None:
        limits = _limits(cluster, driver)
        self.attached = _attached(cluster, driver)
        self.nodes_by_handle: dict[str, Counter[str]] = {}  # with how many pods mount it there
        left = {node: limit - len(self.attached.get(node, ())) for node, limit in limits.items()}
        with_disks = {digest for digest, shape in cluster.objects.shapes.items() if shape.disks}
        for pod in cluster.objects.pods.values():
            if (pod.claims or pod.shape in with_disks) and pod.node in limits:
                left[pod.node] -= self.count(pod.node, _mounted(cluster, driver, [pod]), 1)
        self.slots = Ranking(cluster, left)

    def count(self, node: str, handles: set[str], step: int) -> int:
        """Counts one pod's volumes in or out, and returns by how many the node's slots in use have changed."""
        change = 0
        for handle in handles:
            users = self.nodes_by_handle.setdefault(handle, Counter())
            was_mounted = node in users
            users[node] += step
            if not users[node]:
                del users[node]
            if was_mounted != (node in users) and handle not in self.attached.get(node, ()):
                change += step
        return change


def _follow_mounts(fork: Fork, mounts: _Mounts, move: Move, driver: str) -> None:
    node = move.pod.node
    if node in mounts.slots.amounts and (handles := _mounted(fork, driver, [move.pod])):
        mounts.slots.change(node, -mounts.count(node, handles, move.step))


@kept_up(_follow_mounts, *_TABLES, most_moves=MANY_MOVES)
def _mounts(cluster: Cluster, driver: str) -> _Mounts:
    return _Mounts(cluster, driver)
