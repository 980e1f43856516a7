from collections import defaultdict
from collections.abc import Iterable, Iterator

from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.indexes.room import Ranking
from scheduling.engine.model.cluster import Cluster, derived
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

_TABLES = ("pods", "claims", "volumes", "storage_classes", "csi_nodes", "attachments")
_COUNTS_ATTACHMENTS = (1, 32)
_DRIVER_OF_PLUGIN = dict(MIGRATED_PLUGINS.values())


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
    arriving = [pod for pod in nominees(cluster, incoming) if pod.claims or cluster.shape_of(pod).disks]
    # The ranking is right but for nodes whose pods change, or that have one of these volumes already.
    to_recount = {*incoming.leaving, *(pod.nominated for pod in arriving)}
    for handle in handles:
        to_recount.update(_nodes_by_handle(cluster, driver).get(handle, ()))
    over = _slots(cluster, driver).below(len(handles)) & ~cluster.node_set(to_recount)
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
            provisioner = storage_class.provisioner
            yield _DRIVER_OF_PLUGIN.get(provisioner, provisioner), ObjectRef(pod.namespace, use.name).key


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


@derived(*_TABLES)
def _mounted_by_node(cluster: Cluster, driver: str) -> dict[str, set[str]]:
    return {node: _mounted(cluster, driver, cluster.pods_on(node)) for node in _limits(cluster, driver)}


@derived(*_TABLES)
def _nodes_by_handle(cluster: Cluster, driver: str) -> dict[str, list[str]]:
    by_handle = defaultdict(list)
    for node, handles in _mounted_by_node(cluster, driver).items():
        for handle in handles:
            by_handle[handle].append(node)
    return dict(by_handle)


@derived(*_TABLES)
def _slots(cluster: Cluster, driver: str) -> Ranking:
    mounted = _mounted_by_node(cluster, driver)
    attached = _attached(cluster, driver)
    limits = _limits(cluster, driver).items()
    return Ranking(cluster, {node: limit - len(mounted[node] | attached.get(node, set())) for node, limit in limits})
