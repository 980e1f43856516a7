"""Who tolerates some taints, and whom they repel."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

from msgspec import Struct, field

from scheduling.engine.indexes.accelerators import asks_for_accelerator, nodes_with_accelerators, offered_accelerators
from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.taints import Taint, Toleration, first_match
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.wording import listing
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.incoming import newest_shape

# So many times more workloads are looked at than are listed, to find those that give concern.
_LOOKED_AT_PER_LISTED = 4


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


class _Member(Struct, gc=False):
    workload: Workload
    shape: PodShape  # its newest


class _Alike(Struct):
    """The workloads that have the same tolerations."""

    members: dict[str, _Member] = {}  # by key
    sizes: Counter[str] = field(default_factory=Counter)  # by namespace


@derived(
    "pods",
    "controllers",
    "runtime_classes",
    "namespaces",
    "limit_ranges",
    "priority_classes",
    "webhooks",
    "mutating_policies",
)
def by_tolerations(cluster: Cluster) -> dict[tuple[Toleration, ...], _Alike]:
    groups: dict[tuple[Toleration, ...], _Alike] = defaultdict(_Alike)
    for key, workload in workloads(cluster).items():
        if shape := newest_shape(cluster, workload):
            group = groups[shape.tolerations]
            group.members[key] = _Member(workload, shape)
            group.sizes[workload.namespace] += 1
    return dict(groups)


@derived("pods", "controllers")
def workload_of_shape(cluster: Cluster) -> dict[str, str]:
    keys = {}
    for key, workload in workloads(cluster).items():
        if workload.kind != "Pod":
            for digest in workload.shapes:
                keys[digest] = key
    return keys


@derived("pods", "controllers")
def _pods_here(cluster: Cluster, nodes: NodeSet) -> dict[str, list[Pod]]:
    """By workload."""
    keys = workload_of_shape(cluster)
    by_workload = defaultdict(list)
    for name in cluster.names_in(nodes):
        for pod in cluster.pods_on(name):
            if not pod.finished:
                key = keys.get(pod.shape) or WorkloadRef("Pod", pod.namespace, pod.name).key
                by_workload[key].append(pod)
    return dict(by_workload)


def who_tolerates(
    cluster: Cluster, taints: list[Taint], nodes: NodeSet, may_see: Callable[[str], bool], most: int
) -> WhoTolerates:
    admitted, repelled = _admitted_and_repelled(cluster, taints)
    pods_here = _pods_here(cluster, nodes)
    may_see = cache(may_see)

    def most_notable(groups: list[_Alike]) -> list[ListedWorkload]:
        visible = (member for member in _most_present_first(groups, pods_here) if may_see(member.workload.namespace))
        entries = [
            _listed(cluster, member, taints, nodes, pods_here.get(member.workload.key, []))
            for member in islice(visible, most * _LOOKED_AT_PER_LISTED)
        ]
        entries.sort(key=lambda entry: (not entry.concern, -entry.pods_here))
        return entries[:most]

    return WhoTolerates(
        admitted=most_notable(admitted),
        admitted_count=_visible_count(admitted, may_see),
        repelled=most_notable(repelled),
        repelled_count=_visible_count(repelled, may_see),
    )


def _admitted_and_repelled(cluster: Cluster, taints: list[Taint]) -> tuple[list[_Alike], list[_Alike]]:
    """Among the repelled, those that tried to tolerate one of the taints lead."""
    admitted = []
    tried = []
    did_not_try = []
    keys = {"", *(taint.key for taint in taints)}  # a toleration with no key is for any
    for tolerations, group in by_tolerations(cluster).items():
        relevant = [toleration for toleration in tolerations if toleration.key in keys]
        if all(first_match(relevant, taint) for taint in taints):
            admitted.append(group)
        elif relevant:
            tried.append(group)
        else:
            did_not_try.append(group)
    return admitted, tried + did_not_try


def _most_present_first(groups: list[_Alike], pods_here: dict[str, list[Pod]]) -> Iterator[_Member]:
    """Those with the most pods on the nodes lead, and then those of the first groups."""
    present = {}
    for group in groups:
        for key in pods_here.keys() & group.members.keys():
            present[key] = group.members[key]
    for key in sorted(present, key=lambda key: (-len(pods_here[key]), key)):
        yield present[key]
    for group in groups:
        yield from (member for key, member in group.members.items() if key not in present)


def _visible_count(groups: list[_Alike], may_see: Callable[[str], bool]) -> int:
    return sum(size for group in groups for namespace, size in group.sizes.items() if may_see(namespace))


def _listed(
    cluster: Cluster, member: _Member, taints: list[Taint], nodes: NodeSet, pods_here: list[Pod]
) -> ListedWorkload:
    workload, shape = member.workload, member.shape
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
