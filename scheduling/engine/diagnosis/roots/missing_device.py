"""A node that should offer a GPU or another extended resource, and does not."""

import re

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.diagnosis.intent import dedicated_taints
from scheduling.engine.diagnosis.roots.agents import Suspect, daemon_sets, nodes_wanted_by, provider_of
from scheduling.engine.diagnosis.roots.elsewhere import with_other_nodes
from scheduling.engine.diagnosis.roots.hitches import Hitch, hitch_on, root_of
from scheduling.engine.diagnosis.roots.names import shared_words
from scheduling.engine.diagnosis.roots.root import EVERY_TABLE, Root, nodes_do, open_but_for
from scheduling.engine.indexes.accelerators import is_accelerator, nodes_offering_accelerators, nodes_with_accelerators
from scheduling.engine.indexes.node_index import label_keys, nodes_by_label_value, nodes_by_taint, nodes_with_any_taint
from scheduling.engine.indexes.pools import pools, uniform_pools_in
from scheduling.engine.indexes.room import allocatable
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NodeSet, union
from scheduling.engine.model.resources import is_extended
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.node_resources_fit import NodeResourcesFit
from scheduling.engine.plugins.remedies import LowerRequest
from scheduling.engine.wording import sentence
from scheduling.engine.workloads.grouping import Workload

_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_NO = ("false", "no", "none", "0")
_INSTALLS = re.compile("driver|toolkit|install")
_PLUGIN = "its device plugin"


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
    offering = usable & _nodes_with(cluster, resource)
    if marked := lacking & _nodes_made_for(cluster, resource):
        root = _of_marked_nodes(evaluation, resource, marked)
        return with_other_nodes(root, evaluation, offering) if root else None
    if offering:
        return None
    hitch = _hitch_without_a_sign(evaluation, resource, lacking)
    # A plugin that runs, and finds nothing on a node with no sign of the hardware, is right.
    if not hitch or hitch.is_up:
        return None
    return _blaming(replace(hitch, is_guess=True), _offer_none(cluster, hitch.nodes, resource), _PLUGIN)


def _of_marked_nodes(evaluation: Evaluation, resource: str, nodes: NodeSet) -> Root | None:
    cluster = evaluation.cluster
    hitch = _hitch(cluster, resource, nodes)
    if not hitch:
        return _with_no_plugin(evaluation, resource, nodes)
    is_placed = bool(hitch.pod and hitch.pod.node)
    if is_placed and (of_driver := _driver_hitch(cluster, resource, hitch.agent, hitch.nodes)):
        return _blaming(of_driver, _offer_none(cluster, of_driver.nodes, resource), "what installs its driver")
    return _blaming(hitch, _offer_none(cluster, hitch.nodes, resource), _PLUGIN)


def _with_no_plugin(evaluation: Evaluation, resource: str, nodes: NodeSet) -> Root | None:
    cluster = evaluation.cluster
    if _nodes_with(cluster, resource):
        return None
    symptom = _offer_none(cluster, nodes, resource)
    text = sentence(f"{symptom}, despite signs of such hardware, and podfit finds no device plugin for it")
    cause = Cause(rule=NodeResourcesFit.name, text=text, horizon="no current node")
    fix = Fix(f"Check that {resource} is the hardware's name, and install its driver and device plugin.")
    return Root(cause, lambda: [fix], keeps_other_fixes=False)


def _hitch_without_a_sign(evaluation: Evaluation, resource: str, lacking: NodeSet) -> Hitch | None:
    """The pod's own tolerations may tell which nodes are meant. Failing that, a plugin that has a pod there does."""
    cluster = evaluation.cluster
    dedicated = dedicated_taints(cluster, evaluation.incoming.shape.tolerations)
    if invited := lacking & nodes_with_any_taint(cluster, dedicated):
        return _hitch(cluster, resource, invited)
    if not lacking or _nodes_with(cluster, resource) or _nodes_made_for(cluster, resource):
        return None
    hitch = _hitch(cluster, resource, lacking)
    return hitch if hitch and hitch.pod and not hitch.labels_for else None


def _offer_none(cluster: Cluster, nodes: NodeSet, resource: str) -> str:
    return f"{nodes_do(cluster, nodes, 'offer', 'offers')} no {resource}"


def _blaming(hitch: Hitch, symptom: str, role: str) -> Root:
    cause = Cause(rule=NodeResourcesFit.name, text="", horizon=hitch.horizon)
    return root_of(hitch, cause, symptom, role)


def _nodes_with(cluster: Cluster, resource: str) -> NodeSet:
    return cluster.everywhere & ~allocatable(cluster, resource).below(1)


@derived()
def _nodes_without(cluster: Cluster, resource: str) -> NodeSet:
    """A node that offers another accelerator has a plugin that works, and other hardware."""
    without = allocatable(cluster, resource).below(1)
    return without & ~nodes_offering_accelerators(cluster) if is_accelerator(resource) else without


@derived("nodes", "resource_slices")
def _nodes_made_for(cluster: Cluster, resource: str) -> NodeSet:
    """Those with a sign of the hardware: they are like nodes that have it, once had it, or are named after it."""
    having = _nodes_with(cluster, resource)
    _, _, device = resource.partition("/")
    signs = uniform_pools_in(cluster, having)
    signs += [nodes for nodes in nodes_by_label_value(cluster, _INSTANCE_TYPE).values() if nodes & having]
    signs += [nodes for taint, nodes in nodes_by_taint(cluster).items() if shared_words(device, str(taint).lower())]
    signs += [nodes for name, nodes in pools(cluster).items() if shared_words(device, name)]
    for key in label_keys(cluster):
        if shared_words(device, key.lower()):
            signs += [nodes for value, nodes in nodes_by_label_value(cluster, key).items() if value not in _NO]
    for name, node in cluster.objects.nodes.items():
        if resource in node.allocatable or device in name.split("-"):
            signs.append(cluster.bit[name])
    if is_accelerator(resource):
        signs.append(nodes_with_accelerators(cluster))
    return union(signs)


@derived(*EVERY_TABLE)
def _driver_hitch(cluster: Cluster, resource: str, plugin: Workload, nodes: NodeSet) -> Hitch | None:
    """A plugin that has its pod can still lack the vendor's driver or runtime, which other DaemonSets install."""
    vendor, _, _ = resource.partition("/")
    for daemon_set in daemon_sets(cluster):
        is_installer = _INSTALLS.search(daemon_set.name) and shared_words(vendor, daemon_set.name)
        if daemon_set != plugin and is_installer and nodes & nodes_wanted_by(cluster, daemon_set):
            hitch = hitch_on(cluster, Suspect(daemon_set, is_guess=True), nodes)
            if hitch.is_lasting:
                return hitch
    return None


@derived(*EVERY_TABLE)
def _hitch(cluster: Cluster, resource: str, nodes: NodeSet) -> Hitch | None:
    having = _nodes_with(cluster, resource)
    suspect = provider_of(cluster, resource, "device plugin", having=having, lacking=nodes, rivals=_devices(cluster))
    return hitch_on(cluster, suspect, nodes) if suspect else None


@derived()
def _devices(cluster: Cluster) -> list[str]:
    resources = {resource for node in cluster.objects.nodes.values() for resource in node.allocatable}
    return sorted(filter(is_extended, resources))
