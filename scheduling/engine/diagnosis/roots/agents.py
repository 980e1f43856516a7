"""Finds the workload that gives a node a resource, a driver or a label. Nothing declares that, so it weighs signs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from scheduling.engine.diagnosis.roots.names import matches_any, only_watches, shared_words, telling_words
from scheduling.engine.diagnosis.roots.root import EVERY_TABLE
from scheduling.engine.indexes.node_index import nodes_with_label
from scheduling.engine.indexes.pools import PROVIDER_LABELS
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import NodeAgent
from scheduling.engine.model.known_agents import agents_labelling
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_subset
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.workloads.grouping import Workload, controller_of, pods_of, workloads
from scheduling.engine.workloads.incoming import incoming_for_daemon_set

_ROLE_IN_A_NAME: dict[NodeAgent, re.Pattern[str]] = {
    "device plugin": re.compile("device-?(plugin|manager)|(gpu|fpga|rdma|sriov)-(plugin|dp)|(?<!csi)(?<!cni)-plugin$"),
    "CSI driver": re.compile("csi"),
    "network plugin": re.compile("(^|-)cni(-|$)"),
}
_LABELS_NODES = re.compile("label|discover")


class Suspect(Struct, frozen=True):
    workload: Workload
    is_guess: bool = False


class _Signs(NamedTuple):
    """Compared field by field, and more is likelier."""

    has_role: bool
    shared_words: int
    wants_the_nodes: bool
    runs_where_it_is_had: bool
    minus_name_length: int  # its helpers' names are longer


@derived("pods", "controllers")
def daemon_sets(cluster: Cluster) -> list[Workload]:
    return [workload for workload in workloads(cluster).values() if workload.kind == "DaemonSet"]


@derived("pods", "controllers")
def workloads_named(cluster: Cluster, patterns: tuple[str, ...]) -> list[Workload]:
    named = [workload for workload in workloads(cluster).values() if matches_any(workload.name, patterns)]
    return [workload for workload in named if not only_watches(workload.name)]


@derived("pods", "controllers")
def pods_by_node(cluster: Cluster, daemon_set: Workload) -> dict[str, Pod]:
    """The newest pod on each node, or made for it."""
    oldest_first = sorted(pods_of(cluster, daemon_set), key=lambda pod: (pod.created, pod.name))
    return {pod.node or pod.pin: pod for pod in oldest_first}


def is_up(pod: Pod) -> bool:
    return bool(pod.node) and pod.phase == "Running" and pod.ready is not False and not pod.waiting


@derived("pods", "controllers")
def nodes_running(cluster: Cluster, daemon_set: Workload) -> NodeSet:
    return cluster.node_set(name for name, pod in pods_by_node(cluster, daemon_set).items() if is_up(pod))


@derived(*EVERY_TABLE)
def nodes_wanted_by(cluster: Cluster, daemon_set: Workload) -> NodeSet:
    return nodes_selected_by(cluster, incoming_for_daemon_set(cluster, daemon_set))


def has_role(cluster: Cluster, daemon_set: Workload, role: NodeAgent) -> bool:
    if only_watches(daemon_set.name):
        return False
    controller = controller_of(cluster, daemon_set)
    return bool(controller and controller.node_agent == role) or bool(_ROLE_IN_A_NAME[role].search(daemon_set.name))


def provider_of(
    cluster: Cluster, key: str, role: NodeAgent, *, having: NodeSet, lacking: NodeSet, rivals: Iterable[str] = ()
) -> Suspect | None:
    """The DaemonSet behind a resource or a driver. `rivals` are the cluster's other ones."""
    signs = {}
    for daemon_set in daemon_sets(cluster):
        shared = shared_words(key, daemon_set.name)
        is_a_rivals = any(shared_words(rival, daemon_set.name) > shared for rival in rivals)
        is_in_role = has_role(cluster, daemon_set, role)
        if is_a_rivals or only_watches(daemon_set.name) or not (shared or is_in_role):
            continue
        covers = bool(having) and is_subset(having, nodes_running(cluster, daemon_set))
        is_nameless = not telling_words(daemon_set.name)
        if (is_in_role and (shared or covers or is_nameless)) or (shared and covers):
            wants = bool(lacking & nodes_wanted_by(cluster, daemon_set))
            signs[daemon_set] = _Signs(is_in_role, shared, wants, covers, -len(daemon_set.name))
    if not signs:
        return None
    likeliest = max(signs, key=lambda daemon_set: signs[daemon_set])
    best = signs[likeliest]
    has_the_vendors_name = shared_words(key.partition("/")[0], likeliest.name) > 0
    return Suspect(likeliest, is_guess=not (best.has_role and (has_the_vendors_name or best.runs_where_it_is_had)))


def labeller_of(cluster: Cluster, key: str, lacking: NodeSet) -> Suspect | None:
    """The DaemonSet that gives nodes this label. A pool's label is its provider's to set."""
    if known := agents_labelling(key):
        daemon_set = daemon_set_named(cluster, known.on_each_node, lacking)
        return Suspect(daemon_set) if daemon_set else None
    domain, _, _ = key.rpartition("/")
    if key in PROVIDER_LABELS:
        return None
    labelled = nodes_with_label(cluster, key)
    signs = {}
    for daemon_set in daemon_sets(cluster):
        says_so = bool(_LABELS_NODES.search(daemon_set.name))
        shared = shared_words(key if says_so else domain, daemon_set.name)
        if only_watches(daemon_set.name) or not (says_so or shared) or _selects_by(cluster, daemon_set, key):
            continue
        coincides = nodes_running(cluster, daemon_set) == labelled
        if (shared and (says_so or coincides)) or (says_so and coincides and labelled != NO_NODES):
            signs[daemon_set] = (says_so, shared, coincides)
    if not signs:
        return None
    return Suspect(max(signs, key=lambda daemon_set: signs[daemon_set]), is_guess=True)


def any_labeller(cluster: Cluster) -> Suspect | None:
    """The only DaemonSet whose name says that it labels nodes."""
    labellers = [daemon_set for daemon_set in daemon_sets(cluster) if "label" in daemon_set.name]
    return Suspect(labellers[0], is_guess=True) if len(labellers) == 1 else None


def _selects_by(cluster: Cluster, daemon_set: Workload, key: str) -> bool:
    shape = incoming_for_daemon_set(cluster, daemon_set).shape
    return any(requirement.key == key for requirement in requirements_of(shape))


def requirements_of(shape: PodShape) -> list[Requirement]:
    requirements = list(shape.node_selector)
    for term in shape.node_terms or ():
        requirements += term.match_expressions
    return requirements


def daemon_set_named(cluster: Cluster, patterns: tuple[str, ...], nodes: NodeSet) -> Workload | None:
    """Of several, as for Linux and for Windows, one that wants these nodes."""
    named = [daemon_set for daemon_set in daemon_sets(cluster) if matches_any(daemon_set.name, patterns)]
    return max(named, key=lambda daemon_set: bool(nodes & nodes_wanted_by(cluster, daemon_set)), default=None)
