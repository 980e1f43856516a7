"""A node that should offer a GPU or another extended resource, and does not."""

from scheduling.engine.diagnosis.document import Cause
from scheduling.engine.diagnosis.intent import dedicated_taints
from scheduling.engine.diagnosis.roots.agents import provider_of
from scheduling.engine.diagnosis.roots.hitches import Hitch, hitch_on, root_of
from scheduling.engine.diagnosis.roots.names import shared_words
from scheduling.engine.diagnosis.roots.root import EVERY_TABLE, Root, nodes_do, open_but_for
from scheduling.engine.indexes.accelerators import is_accelerator, nodes_offering_accelerators, nodes_with_accelerators
from scheduling.engine.indexes.node_index import nodes_by_label_value, nodes_by_taint, nodes_with_any_taint
from scheduling.engine.indexes.pools import pools, uniform_pools_in
from scheduling.engine.indexes.room import allocatable
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet, union
from scheduling.engine.model.resources import is_extended
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.node_resources_fit import NodeResourcesFit
from scheduling.engine.plugins.remedies import LowerRequest

_INSTANCE_TYPE = "node.kubernetes.io/instance-type"


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    if evaluation.fits or not cause:
        return None
    for resource in filter(is_extended, evaluation.incoming.shape.requests):
        if root := _root(evaluation, resource):
            return root
    return None


def _root(evaluation: Evaluation, resource: str) -> Root | None:
    cluster = evaluation.cluster
    usable = open_but_for(evaluation, lambda reason: reason.remedy() == LowerRequest(resource))
    lacking = usable & _nodes_without(cluster, resource)
    marked = lacking & _nodes_made_for(cluster, resource)
    suspected = marked
    if not marked and not usable & _nodes_with(cluster, resource):
        suspected = lacking & _invited_nodes(evaluation)
    hitch = _hitch(cluster, resource, suspected) if suspected else None
    if not hitch and lacking and not _nodes_with(cluster, resource) and not _nodes_made_for(cluster, resource):
        hitch = _failing_plugin(cluster, resource, lacking)
    # A plugin that runs and finds nothing on a node with no sign of the hardware is right.
    if not hitch or (hitch.is_up and not marked):
        return None
    symptom = f"{nodes_do(cluster, hitch.nodes, 'offer', 'offers')} no {resource}"
    if not marked:
        symptom = f"podfit cannot tell whether the hardware is there, but {symptom}"
    cause = Cause(rule=NodeResourcesFit.name, text="", horizon="no current node" if hitch.is_lasting else "not now")
    return root_of(hitch, cause, symptom, "its device plugin")


def _nodes_with(cluster: Cluster, resource: str) -> NodeSet:
    return cluster.everywhere & ~allocatable(cluster, resource).below(1)


@derived()
def _nodes_without(cluster: Cluster, resource: str) -> NodeSet:
    """A node that offers another accelerator has a plugin that works, and other hardware."""
    without = allocatable(cluster, resource).below(1)
    return without & ~nodes_offering_accelerators(cluster) if is_accelerator(resource) else without


@derived("nodes")
def _nodes_made_for(cluster: Cluster, resource: str) -> NodeSet:
    """Those with a sign of the hardware: they are like nodes that have it, once had it, or are named after it."""
    having = _nodes_with(cluster, resource)
    _, _, device = resource.partition("/")
    signs = uniform_pools_in(cluster, having)
    signs += [nodes for nodes in nodes_by_label_value(cluster, _INSTANCE_TYPE).values() if nodes & having]
    signs += [nodes for taint, nodes in nodes_by_taint(cluster).items() if shared_words(device, str(taint).lower())]
    signs += [nodes for name, nodes in pools(cluster).items() if shared_words(device, name)]
    for name, node in cluster.objects.nodes.items():
        if resource in node.allocatable or device in name:
            signs.append(cluster.bit[name])
    if is_accelerator(resource):
        signs.append(nodes_with_accelerators(cluster))
    return union(signs)


def _invited_nodes(evaluation: Evaluation) -> NodeSet:
    cluster = evaluation.cluster
    return nodes_with_any_taint(cluster, dedicated_taints(cluster, evaluation.incoming.shape.tolerations))


def _failing_plugin(cluster: Cluster, resource: str, nodes: NodeSet) -> Hitch | None:
    """Where no node stands out, only a plugin that has a pod there tells that the node is meant."""
    hitch = _hitch(cluster, resource, nodes)
    return hitch if hitch and hitch.pod and not hitch.labels_for else None


@derived(*EVERY_TABLE)
def _hitch(cluster: Cluster, resource: str, nodes: NodeSet) -> Hitch | None:
    having = _nodes_with(cluster, resource)
    suspect = provider_of(cluster, resource, "device plugin", having=having, lacking=nodes, rivals=_devices(cluster))
    return hitch_on(cluster, suspect, nodes) if suspect else None


@derived()
def _devices(cluster: Cluster) -> list[str]:
    resources = {resource for node in cluster.objects.nodes.values() for resource in node.allocatable}
    return sorted(filter(is_extended, resources))
