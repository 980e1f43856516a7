"""A node where the CSI driver of the pod's volume is not registered, because its DaemonSet is not at work there."""

from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause
from scheduling.engine.diagnosis.roots import csi_drivers
from scheduling.engine.diagnosis.roots.hitches import Hitch, hitch_on, root_of
from scheduling.engine.diagnosis.roots.root import EVERY_TABLE, Root, has_started, nodes_do, open_but_for
from scheduling.engine.indexes.csi_nodes import nodes_with_driver
from scheduling.engine.indexes.node_index import nodes_with_label
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.model.storage import Claim, Volume
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.claims import existing_claims
from scheduling.engine.plugins.in_tree.node_volume_limits import DriverNotInstalled
from scheduling.engine.plugins.in_tree.unbound_claims import VOLUME_BINDING


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    cluster, pod = evaluation.cluster, evaluation.incoming.pod
    if has_started(pod):
        return None
    for driver, nodes, user in _needs(evaluation):
        if not nodes or nodes & nodes_with_driver(cluster, driver):
            continue
        if hitch := _hitch(cluster, driver, nodes):
            lack = nodes_do(cluster, hitch.nodes, "lack", "lacks")
            symptom = f"{lack} the CSI driver {driver}, which {user} needs"
            cause = Cause(rule=VOLUME_BINDING, text="", horizon=hitch.horizon)
            return root_of(hitch, cause, symptom, "its node plugin", _headline(evaluation))
    return None


def _needs(evaluation: Evaluation) -> Iterator[tuple[str, NodeSet, str]]:
    """Each driver that the pod needs, on which nodes, and for what."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    for use, claim in existing_claims(cluster, incoming):
        if driver := _driver_of(cluster, claim):
            yield driver, _nodes_in_question(evaluation, claim), f"claim {use.name}"
    for driver in incoming.shape.inline_drivers:
        nodes = cluster.bit.get(incoming.pod.node, NO_NODES) if incoming.pod.node else evaluation.fits
        yield driver, nodes, "its inline volume"


def _driver_of(cluster: Cluster, claim: Claim) -> str:
    if volume := cluster.objects.volumes.get(claim.volume):
        return volume.driver
    storage_class = cluster.objects.storage_classes.get(claim.storage_class)
    provisioner = csi_drivers.provisioner_of(storage_class) if storage_class else ""
    return provisioner if csi_drivers.is_csi(cluster, provisioner) else ""


def _nodes_in_question(evaluation: Evaluation, claim: Claim) -> NodeSet:
    cluster, pod = evaluation.cluster, evaluation.incoming.pod
    if pod.node:
        return cluster.bit.get(pod.node, NO_NODES)
    if evaluation.fits:
        chosen = NO_NODES if claim.volume else cluster.bit.get(claim.selected_node, NO_NODES)
        return chosen or evaluation.fits
    if lacking := _refused_only_for(evaluation, DriverNotInstalled(_driver_of(cluster, claim))):
        return lacking
    if volume := cluster.objects.volumes.get(claim.volume):
        usable = open_but_for(evaluation, lambda reason: reason.seeks == "its volumes")
        return usable & _nodes_without_topology(cluster, volume)
    return NO_NODES


def _refused_only_for(evaluation: Evaluation, missing: DriverNotInstalled) -> NodeSet:
    lacking = evaluation.rejected_for(lambda reason: reason == missing)
    return lacking & open_but_for(evaluation, lambda reason: reason == missing)


def _nodes_without_topology(cluster: Cluster, volume: Volume) -> NodeSet:
    """The kubelet gives a node the driver's topology labels only once the driver has registered there."""
    keys = {requirement.key for term in volume.node_terms or () for requirement in term.match_expressions}
    own_keys = [key for key in keys if "kubernetes.io/" not in key]
    return union(cluster.everywhere & ~nodes_with_label(cluster, key) for key in own_keys)


@derived(*EVERY_TABLE)
def _hitch(cluster: Cluster, driver: str, nodes: NodeSet) -> Hitch | None:
    suspect = csi_drivers.node_plugin_of(cluster, driver, nodes)
    if not suspect:
        return None
    hitch = hitch_on(cluster, suspect, nodes)
    if hitch.nodes & csi_drivers.nodes_listing_drivers(cluster):
        return None if hitch.is_up and suspect.is_guess else hitch
    # With no CSINode to go by, only a plugin that plainly cannot run tells that the driver is missing.
    return replace(hitch, is_guess=True) if hitch.is_lasting and not suspect.is_guess else None


def _headline(evaluation: Evaluation) -> str:
    if node := evaluation.incoming.pod.node:
        return f"Placed on {node}, where its volume cannot be mounted."
    return "It passes the filters, but cannot have its volume where it fits." if evaluation.fits else ""
