"""A cluster of template nodes and the little else that a pod's fit on them rests on.

Adding a node to the real cluster would cost as much as that cluster is large.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.indexes.devices.inventory import shared_slices, slices_like
from scheduling.engine.indexes.node_index import nodes_by_label_value, nodes_by_taint, taints_by_key
from scheduling.engine.indexes.pod_index import placed_matches
from scheduling.engine.model.autoscaling import TemplateNode
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.storage import CsiNode
from scheduling.engine.plugins.in_tree.claims import claim_users, existing_claims
from scheduling.engine.plugins.in_tree.inter_pod_affinity import anti_affinity_holders, terms_avoiding
from scheduling.engine.plugins.in_tree.spread_counts import eligible_nodes, fully_labelled
from scheduling.engine.simulation.autoscaling.wishes import wide_terms
from scheduling.engine.simulation.daemons import daemons
from scheduling.engine.simulation.new_nodes import NewNode, static_pods

# They are small, or rarely gone through, and say nothing of particular nodes.
_SHARED_TABLES = (
    "namespaces",
    "node_pools",
    "last_nodes",
    "runtime_classes",
    "storage_classes",
    "csi_drivers",
    "capacities",
    "device_classes",
    "resource_claims",
    "claim_templates",
    "device_taint_rules",
)


Residents = Iterable[tuple[str, IncomingPod]]  # each with the name of its template


class Surroundings(NamedTuple):
    """Keys of the real objects that come along."""

    nodes: frozenset[str] = frozenset()
    pods: frozenset[str] = frozenset()
    claims: frozenset[str] = frozenset()


def miniature(
    cluster: Cluster, templates: list[TemplateNode], surroundings: Surroundings, residents: Residents = ()
) -> Cluster:
    real = cluster.objects
    objects = Objects(**{table: real.table(table) for table in _SHARED_TABLES})
    objects.nodes = {name: real.nodes[name] for name in surroundings.nodes} | {node.name: node for node in templates}
    objects.pods = {key: real.pods[key] for key in surroundings.pods}
    objects.shapes = {pod.shape: cluster.shape_of(pod) for pod in objects.pods.values()}
    objects.claims = {key: real.claims[key] for key in surroundings.claims}
    if any(not claim.bound for claim in objects.claims.values()):
        objects.volumes = real.volumes
    else:
        names = {claim.volume for claim in objects.claims.values()} & real.volumes.keys()
        objects.volumes = {name: real.volumes[name] for name in names}
    objects.csi_nodes = {node.name: with_every_driver(cluster) for node in templates}
    objects.resource_slices = dict(shared_slices(cluster))
    for template in templates:
        objects.resource_slices |= slices_like(cluster, template.like, template.name)
    for node, resident in residents:
        # Any key serves for its shape here, and a digest takes time.
        pod = replace(resident.pod, node=node, phase="Running", shape=resident.pod.key, claims=())
        objects.pods[pod.key] = pod
        objects.shapes[pod.shape] = resident.shape
    version = ".".join(map(str, cluster.version))
    return Cluster.of(objects, replace(cluster.facts, version=version, partial_pods=""), cluster.policy)


def with_every_driver(cluster: Cluster) -> CsiNode:
    """A CSI driver registers once its DaemonSet has started on the node."""
    return CsiNode(drivers=tuple(cluster.objects.csi_drivers))


def residents_of(cluster: Cluster, templates: list[TemplateNode]) -> Iterator[tuple[str, IncomingPod]]:
    """The pods that are on each node from the start."""
    for node in templates:
        if node.like:
            yield from ((node.name, pod) for pod in static_pods(cluster, NewNode(node, node.like)))
    bare = Cluster(cluster.policy).with_nodes(templates)
    for daemon in daemons(cluster):
        for name in bare.names_in(daemon.wanted_nodes(bare)):
            yield name, daemon.pod_for(name)


def own_surroundings(cluster: Cluster, incoming: IncomingPod) -> Surroundings:
    """Its claims and their other users, and a node for each taint that shows one of its tolerations to be no slip."""
    claims = [ObjectRef(incoming.pod.namespace, use.name) for use, _ in existing_claims(cluster, incoming)]
    users = [pod for claim in claims for pod in claim_users(cluster).get((claim.namespace, claim.name), ())]
    nodes = {pod.node for pod in users}
    nodes |= _a_node_for_each_taint(cluster, frozenset(each.key for each in incoming.shape.tolerations))
    pods = frozenset(pod.key for pod in users)
    return Surroundings(frozenset(nodes), pods, frozenset(claim.key for claim in claims))


@derived("nodes")
def _a_node_for_each_taint(cluster: Cluster, keys: frozenset[str]) -> set[str]:
    taints = [taint for key in keys for taint in taints_by_key(cluster).get(key, ())]
    return {cluster.first_in(nodes_by_taint(cluster)[taint]).name for taint in taints}


def has_neighbours(cluster: Cluster, incoming: IncomingPod) -> bool:
    return bool(incoming.shape.affinity or wide_terms(cluster, incoming))


def with_neighbours(cluster: Cluster, incoming: IncomingPod, own: Surroundings) -> Surroundings:
    """Also the pods that its affinity and spread count, those that avoid it, and a node of each domain."""
    wide = wide_terms(cluster, incoming)
    against = set(terms_avoiding(cluster, incoming)).intersection(wide)
    pods = [pod for term in against for pod in anti_affinity_holders(cluster, term)]
    for term in {*wide, *incoming.shape.affinity}:
        pods += placed_matches(cluster, term)
    nodes = {pod.node for pod in pods}
    for spread in incoming.shape.spread:
        if any(term.topology_key == spread.topology_key for term in wide):
            eligible = eligible_nodes(cluster, incoming, spread) & fully_labelled(cluster, incoming.shape.spread)
            nodes.update(_one_in_each_domain(cluster, spread.topology_key, eligible))
    return Surroundings(own.nodes | nodes, own.pods | {pod.key for pod in pods}, own.claims)


def _one_in_each_domain(cluster: Cluster, key: str, among: NodeSet) -> list[str]:
    domains = nodes_by_label_value(cluster, key).values()
    return [cluster.first_in(nodes & among).name for nodes in domains if nodes & among]
