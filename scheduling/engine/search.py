"""Finding things by part of their name. Every word typed must occur."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from msgspec import Struct

from scheduling.engine.indexes.growable import growable_pools
from scheduling.engine.indexes.node_index import nodes_by_taint
from scheduling.engine.indexes.pools import pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.workloads.grouping import Workload, workload_key, workloads

_MOST_WORDS = 6


class Matches(Struct):
    pods: list[Pod] = []
    workloads: list[Workload] = []
    nodes: list[str] = []
    pools: list[str] = []
    taints: list[str] = []


def _words(text: str) -> list[str]:
    return text.lower().split()[:_MOST_WORDS]


def containing(names: Iterable[str], text: str) -> Iterable[str]:
    """Pod, workload and node names have no capitals, so only the text is folded."""
    # The longest word leaves the fewest names for the others.
    for word in sorted(_words(text), key=len, reverse=True):
        names = [name for name in names if word in name]
    return names


def _containing_in_any_case(names: Iterable[str], text: str) -> list[str]:
    words = _words(text)
    return [name for name in names if all(word in name.lower() for word in words)]


def search(cluster: Cluster, text: str, may_see: Callable[[str], bool], most: int) -> Matches:
    return Matches(
        pods=_first_pods(cluster, text, may_see, most),
        workloads=_first_workloads(cluster, text, may_see, most),
        nodes=_first_nodes(cluster, text, most),
        pools=_containing_in_any_case({**pools(cluster), **growable_pools(cluster)}, text)[:most],
        taints=_containing_in_any_case(map(str, nodes_by_taint(cluster)), text)[:most],
    )


def search_kind(cluster: Cluster, kind: str, text: str, may_see: Callable[[str], bool], most: int) -> Matches:
    """Where that kind has no match, as a ReplicaSet has none, the name may still lead to its pods or its owner."""
    if kind == "Node":
        matches = Matches(nodes=_first_nodes(cluster, text, most))
    elif kind == "Pod":
        matches = Matches(pods=_first_pods(cluster, text, may_see, most))
    else:
        matches = Matches(workloads=_first_workloads(cluster, text, may_see, most, kind))
    return search(cluster, text, may_see, most) if matches == Matches() else matches


def _first_nodes(cluster: Cluster, text: str, most: int) -> list[str]:
    return list(islice(containing(cluster.names, text), most))


def _first_pods(cluster: Cluster, text: str, may_see: Callable[[str], bool], most: int) -> list[Pod]:
    """Those without a node lead."""
    pods = cluster.objects.pods
    waiting = sorted(containing(cluster.pods_by_node.get("", ()), text))
    matches: dict[str, Pod] = {}
    for key in chain(waiting, containing(pods, text)):
        if len(matches) == most:
            break
        if may_see(pods[key].namespace):
            matches[key] = pods[key]
    return list(matches.values())


def _first_workloads(
    cluster: Cluster, text: str, may_see: Callable[[str], bool], most: int, kind: str = ""
) -> list[Workload]:
    """A pod with no owner is found among the pods."""
    matches = (workload for workload in _workloads_named(cluster, text) if kind in ("", workload.kind))
    visible = (workload for workload in matches if workload.kind != "Pod" and may_see(workload.namespace))
    return list(islice(visible, most))


def _workloads_named(cluster: Cluster, text: str) -> Iterator[Workload]:
    """A key starts with the kind, which is no part of the name."""
    by_key = workloads(cluster)
    words = _words(text)
    for key in containing(by_key, text):
        subject = key.partition("/")[2]
        if all(word in subject for word in words):
            yield by_key[key]


def workloads_matching(cluster: Cluster, text: str) -> set[str]:
    """Those whose own name matches, or one of whose pods' does."""
    keys = {workload.key for workload in _workloads_named(cluster, text)}
    seen_shapes = set()
    for pod_key in containing(cluster.objects.pods, text):
        pod = cluster.objects.pods[pod_key]
        if pod.shape in seen_shapes:
            continue
        shape = cluster.shape_of(pod)
        keys.add(workload_key(cluster, pod, shape))
        # Pods of one shape have one workload, unless they have no owner.
        if shape.owner:
            seen_shapes.add(pod.shape)
    return keys
