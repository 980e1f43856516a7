"""Which nodes have a CSI driver, and the workloads that it consists of."""

from scheduling.engine.diagnosis.roots.agents import Suspect, provider_of, workloads_named
from scheduling.engine.diagnosis.roots.names import shared_words
from scheduling.engine.diagnosis.roots.root import EVERY_TABLE
from scheduling.engine.indexes.csi_nodes import nodes_with_driver
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.storage import MIGRATED_PLUGINS, StorageClass
from scheduling.engine.workloads.grouping import Workload

_DRIVER_OF_PLUGIN = dict(MIGRATED_PLUGINS.values())
_PROVISIONER_NAMES = ("*csi*controller*", "*provisioner*")


def provisioner_of(storage_class: StorageClass) -> str:
    return _DRIVER_OF_PLUGIN.get(storage_class.provisioner, storage_class.provisioner)


@derived("csi_nodes")
def registered_drivers(cluster: Cluster) -> list[str]:
    return sorted({driver for node in cluster.objects.csi_nodes.values() for driver in node.drivers or ()})


def known_drivers(cluster: Cluster) -> set[str]:
    return {*cluster.objects.csi_drivers, *registered_drivers(cluster)}


def is_csi(cluster: Cluster, provisioner: str) -> bool:
    """Other provisioners need nothing on the nodes."""
    return provisioner in known_drivers(cluster) or "csi" in provisioner


@derived("csi_nodes")
def nodes_listing_drivers(cluster: Cluster) -> NodeSet:
    """Of the others it is not known which they have."""
    csi_nodes = cluster.objects.csi_nodes.items()
    return cluster.node_set(name for name, node in csi_nodes if node.drivers is not None and not node.flaw)


def is_on_no_node(cluster: Cluster, provisioner: str) -> bool:
    is_known = is_csi(cluster, provisioner) and bool(nodes_listing_drivers(cluster))
    return is_known and not nodes_with_driver(cluster, provisioner)


@derived(*EVERY_TABLE)
def node_plugin_of(cluster: Cluster, driver: str, lacking: NodeSet) -> Suspect | None:
    having = nodes_with_driver(cluster, driver)
    return provider_of(cluster, driver, "CSI driver", having=having, lacking=lacking, rivals=known_drivers(cluster))


@derived(*EVERY_TABLE)
def controller_plugin_of(cluster: Cluster, provisioner: str) -> Workload | None:
    """The workload that most likely makes the provisioner's volumes."""
    shared = {}
    for workload in workloads_named(cluster, _PROVISIONER_NAMES):
        words = shared_words(provisioner, workload.name)
        if words and all(shared_words(rival, workload.name) <= words for rival in known_drivers(cluster)):
            shared[workload] = words
    return max(shared, key=lambda workload: shared[workload], default=None)
