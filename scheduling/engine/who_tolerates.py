"""Who tolerates some taints, and whom they repel."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from itertools import chain, islice

from msgspec import Struct, field

from scheduling.engine.indexes.accelerators import asks_for_accelerator, nodes_with_accelerators, offered_accelerators
from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.taints import Taint, Toleration, first_match
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.wording import listing
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.incoming import newest_shape

_Member = tuple[Workload, PodShape]


class ListedWorkload(Struct):
    workload: Workload
    how: str  # the toleration that lets it in, or what is wrong with the nearest
    pods_here: int
    concern: str = ""  # why it probably should not be here


class WhoTolerates(Struct):
    """The lists hold the most notable; the counts are of all."""

    admitted: list[ListedWorkload]
    admitted_count: int
    repelled: list[ListedWorkload]
    repelled_count: int


class _Alike(Struct):
    """The workloads that have the same tolerations."""

    members: dict[str, _Member] = {}  # by key
    sizes: Counter[str] = field(default_factory=Counter)  # by namespace


@derived("pods", "controllers", "runtime_classes")
def by_tolerations(cluster: Cluster) -> dict[tuple[Toleration, ...], _Alike]:
    groups: dict[tuple[Toleration, ...], _Alike] = defaultdict(_Alike)
    for key, workload in workloads(cluster).items():
        if shape := newest_shape(cluster, workload):
            group = groups[shape.tolerations]
            group.members[key] = workload, shape
            group.sizes[workload.namespace] += 1
    return dict(groups)


@derived("pods", "controllers")
def workload_of_shape(cluster: Cluster) -> dict[str, str]:
    return {digest: key for key, each in workloads(cluster).items() if each.kind != "Pod" for digest in each.shapes}


@derived("pods", "controllers")
def _pods_here(cluster: Cluster, nodes: NodeSet) -> dict[str, list[Pod]]:
    """By workload."""
    keys, by_workload = workload_of_shape(cluster), defaultdict(list)
    for name in cluster.names_in(nodes):
        for pod in cluster.pods_on(name):
            if not pod.finished:
                by_workload[keys.get(pod.shape) or f"Pod/{pod.key}"].append(pod)
    return dict(by_workload)


def who_tolerates(
    cluster: Cluster, taints: list[Taint], nodes: NodeSet, may_see: Callable[[str], bool], most: int
) -> WhoTolerates:
    admitted: list[_Alike] = []
    repelled: list[_Alike] = []
    slipped: list[_Alike] = []
    keys = {"", *(taint.key for taint in taints)}
    for tolerations, group in by_tolerations(cluster).items():
        relevant = [each for each in tolerations if each.key in keys]
        is_admitted = all(first_match(relevant, taint) for taint in taints)
        (admitted if is_admitted else slipped if relevant else repelled).append(group)
    here, sees = _pods_here(cluster, nodes), cache(may_see)

    def notable(groups: list[_Alike]) -> tuple[list[ListedWorkload], int]:
        """Those with the most pods on the nodes lead, and then those of the first groups."""
        present = [
            (-len(here[key]), key, each.members[key]) for each in groups for key in here.keys() & each.members.keys()
        ]
        others = (member for each in groups for key, member in each.members.items() if key not in here)
        members = chain((member for *_, member in sorted(present)), others)
        visible = islice((member for member in members if sees(member[0].namespace)), most * 4)
        entries = [_listed(cluster, *member, taints, nodes, here.get(member[0].key, [])) for member in visible]
        total = sum(size for each in groups for namespace, size in each.sizes.items() if sees(namespace))
        return sorted(entries, key=lambda entry: (not entry.concern, -entry.pods_here))[:most], total

    return WhoTolerates(*notable(admitted), *notable(slipped + repelled))


def _listed(
    cluster: Cluster, workload: Workload, shape: PodShape, taints: list[Taint], nodes: NodeSet, pods_here: list[Pod]
) -> ListedWorkload:
    matches = [first_match(shape.tolerations, taint) for taint in taints]
    if not all(matches):
        how = _nearest_toleration(cluster, shape, taints)
        return ListedWorkload(workload, how, len(pods_here), _concern_about_repelled(cluster, pods_here, taints))
    how = f"tolerates {listing(dict.fromkeys(map(str, matches)))}"
    reachable = nodes & nodes_selected_by(cluster, IncomingPod(Pod(workload.namespace, workload.name), shape))
    if not reachable:
        return ListedWorkload(workload, f"{how}, but its selector sends it elsewhere", len(pods_here))
    if workload.kind == "DaemonSet":
        return ListedWorkload(workload, how, len(pods_here))
    if any(match and not match.key for match in matches):
        return ListedWorkload(workload, how, len(pods_here), "gets in by a blanket toleration")
    return ListedWorkload(workload, how, len(pods_here), _unused_accelerator(cluster, shape, reachable))


def _nearest_toleration(cluster: Cluster, shape: PodShape, taints: list[Taint]) -> str:
    for taint in taints:
        if not first_match(shape.tolerations, taint) and (miss := near_miss(cluster, shape.tolerations, taint)):
            return f"tolerates {miss.toleration}: {miss.difference}"
    return ""


def _concern_about_repelled(cluster: Cluster, pods_here: list[Pod], taints: list[Taint]) -> str:
    for digest in {pod.shape for pod in pods_here if not pod.static}:
        tolerations = cluster.objects.shapes[digest].tolerations
        if not all(first_match(tolerations, taint) for taint in taints):
            return "runs here without tolerating it"
    if any(not pod.static for pod in pods_here):
        return "its pods here tolerate it, but its newer ones do not"
    return ""


def _unused_accelerator(cluster: Cluster, shape: PodShape, nodes: NodeSet) -> str:
    accelerated = nodes & nodes_with_accelerators(cluster)
    if not accelerated or asks_for_accelerator(shape):
        return ""
    offered = offered_accelerators(cluster.first_in(accelerated))
    return f"requests no {offered[0] if len(offered) == 1 else 'accelerator'}"
