from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from scheduling.engine.indexes.csi_nodes import nodes_with_driver, nodes_with_unread_drivers
from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.indexes.ranking import Ranking
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, Version, derived, unchanged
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

_VOLUME_TABLES = ("claims", "volumes", "storage_classes")


class NodeVolumeLimits(Plugin):
    name = "NodeVolumeLimits"
    title = "Held back by a volume"
    word = "volume limit"
    meaning = "The node must be able to attach the pod's volumes."
    position = 80
    spec_fields = ("volumes",)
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


class DriverNotInstalled(Reason, frozen=True):
    rule = NodeVolumeLimits.name
    advice = "Run the driver's node plugin on these nodes."
    seeks = "its volumes"

    driver: str

    def scheduler_text(self, version: Version) -> str:
        return f"{self.driver} CSI driver is not installed on the node"

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"the CSI driver {self.driver} is not installed, and it sets preventPodSchedulingIfMissing")


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection | Unchecked]:
    handles_by_driver: dict[str, set[str]] = defaultdict(set)
    uses = [use for use, _ in existing_claims(cluster, incoming)]
    for driver, handle in _volumes(cluster, incoming.pod, incoming.shape, uses):
        handles_by_driver[driver].add(handle)
    for driver in sorted(handles_by_driver):
        yield from _without_driver(cluster, driver)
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


def _without_driver(cluster: Cluster, driver: str) -> Iterator[Rejection | Unchecked]:
    found = cluster.objects.csi_drivers.get(driver)
    # The API server keeps the field only where the gate is on.
    is_required = found is not None and found.must_be_on_node
    if not (is_required or features.VOLUME_LIMIT_SCALING.is_on(cluster.version)) or "CSINode" in cluster.facts.unknown:
        return
    lacking = cluster.everywhere & ~nodes_with_driver(cluster, driver)
    if is_required:
        unread = nodes_with_unread_drivers(cluster)
        yield DriverNotInstalled(driver), lacking & ~unread
        if unread:
            yield Unchecked(NodeVolumeLimits.name, f"Not every node is known to have the CSI driver {driver}.")
    elif lacking and (unknown := unknown_kind(cluster, NodeVolumeLimits.name, "CSIDriver")):
        yield unknown


def _over_limit(cluster: Cluster, incoming: IncomingPod, driver: str, handles: set[str]) -> NodeSet:
    limits = _limits(cluster, driver)
    arriving = [pod for pod in nominees(cluster, incoming) if pod.claims or cluster.shape_of(pod).disks]
    # The ranking is right but for nodes whose pods change, or that have one of these volumes already.
    to_recount = {*incoming.leaving, *(pod.nominated for pod in arriving)}
    for handle in handles:
        to_recount.update(pod.node for pod in _mounts(cluster, driver).pods_by_handle.get(handle, ()))
    over = _free_slots(cluster, driver).below(len(handles)) & ~cluster.node_set(to_recount)
    for node in to_recount & limits.keys():
        pods = incoming.staying(cluster.pods_on(node)) + [pod for pod in arriving if pod.nominated == node]
        mounted = _mounted(cluster, driver, pods)
        # A leaving pod's volumes are detached in time, so their attachments are not left over.
        detaching = _mounted(cluster, driver, incoming.leaving.get(node, ()))
        leftover = _attached(cluster, driver).get(node, set()) - detaching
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


@derived("attachments", "volumes", with_nodes=unchanged)
def _attached(cluster: Cluster, driver: str) -> dict[str, set[str]]:
    if not features.VOLUME_LIMITS_COUNT_ATTACHMENTS.is_on(cluster.version):
        return {}
    by_node = defaultdict(set)
    for attachment in cluster.objects.attachments.values():
        volume = cluster.objects.volumes.get(attachment.volume)
        if attachment.driver == driver and volume and not volume.in_tree:
            by_node[attachment.node].add(volume.handle)
    return dict(by_node)


class _Mounts(Struct):
    """One driver's volumes, and the bound pods that mount them."""

    pods_by_handle: dict[str, list[Pod]] = {}
    handles_by_node: dict[str, frozenset[str]] = {}

    def copy(self) -> _Mounts:
        return _Mounts(dict(self.pods_by_handle), dict(self.handles_by_node))


def _follow_mounts(cluster: Cluster, mounts: _Mounts, move: Move, driver: str) -> None:
    node = move.pod.node
    for handle in _mounted(cluster, driver, [move.pod]) if node else ():
        move.apply_at(mounts.pods_by_handle, handle)
        is_mounted = move.step > 0 or any(pod.node == node for pod in mounts.pods_by_handle[handle])
        handles = mounts.handles_by_node.get(node, frozenset())
        mounts.handles_by_node[node] = handles | {handle} if is_mounted else handles - {handle}


@kept_up(_follow_mounts, *_VOLUME_TABLES, most_moves=MANY_MOVES, copy=_Mounts.copy, with_nodes=unchanged)
def _mounts(cluster: Cluster, driver: str) -> _Mounts:
    with_disks = {digest for digest, shape in cluster.objects.shapes.items() if shape.disks}
    pods_by_handle, handles_by_node = defaultdict(list), defaultdict(list)
    for pod in cluster.objects.pods.values():
        if (pod.claims or pod.shape in with_disks) and pod.node:
            for handle in _mounted(cluster, driver, [pod]):
                pods_by_handle[handle].append(pod)
                handles_by_node[pod.node].append(handle)
    return _Mounts(dict(pods_by_handle), {node: frozenset(handles) for node, handles in handles_by_node.items()})


def _slots_left(cluster: Cluster, driver: str, nodes: Iterable[str]) -> dict[str, int]:
    limits, attached = _limits(cluster, driver), _attached(cluster, driver)
    mounted = _mounts(cluster, driver).handles_by_node
    return {node: limits[node] - len({*mounted.get(node, ()), *attached.get(node, ())}) for node in nodes}


def _follow_slots(fork: Fork, slots: Ranking, move: Move, driver: str) -> None:
    """It counts the node as it is by now, which comes to the same once all moves have been followed."""
    node = move.pod.node
    if (move.pod.claims or fork.shape_of(move.pod).disks) and node in slots.amounts:
        slots.change(node, _slots_left(fork, driver, [node])[node] - slots.amounts[node])


@kept_up(_follow_slots, *_VOLUME_TABLES, "csi_nodes", "attachments", most_moves=MANY_MOVES, copy=Ranking.copy)
def _free_slots(cluster: Cluster, driver: str) -> Ranking:
    """On the nodes that limit this driver's volumes."""
    return Ranking(cluster, _slots_left(cluster, driver, _limits(cluster, driver)))
