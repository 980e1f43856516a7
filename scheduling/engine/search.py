"""Finding things by part of their name. Every word typed must occur."""

from collections.abc import Callable, Iterable
from itertools import islice

from msgspec import Struct

from scheduling.engine.indexes.node_index import nodes_by_taint
from scheduling.engine.indexes.pools import pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.workloads.grouping import Workload, workload_key, workloads

_MOST_WORDS = 6


class Matches(Struct):
    pods: list[Pod]
    workloads: list[Workload]
    nodes: list[str]
    pools: list[str]
    taints: list[str]


def containing(names: Iterable[str], text: str) -> Iterable[str]:
    """Pod, workload and node names have no capitals, so only the text is folded."""
    for word in sorted(text.lower().split()[:_MOST_WORDS], key=len, reverse=True):
        names = [name for name in names if word in name]
    return names


def _containing_in_any_case(names: Iterable[str], text: str) -> list[str]:
    words = text.lower().split()[:_MOST_WORDS]
    return [name for name in names if all(word in name.lower() for word in words)]


def search(cluster: Cluster, text: str, may_see: Callable[[str], bool], most: int) -> Matches:
    known = cluster.objects.pods
    waiting = sorted(containing(cluster.pods_by_node.get("", ()), text))
    keys = (key for group in (waiting, containing(known, text)) for key in group if may_see(known[key].namespace))
    owners = (workloads(cluster)[key] for key in _named_workloads(cluster, text) if not key.startswith("Pod/"))
    return Matches(
        [known[key] for key in dict.fromkeys(islice(keys, most * 2))][:most],
        list(islice((each for each in owners if may_see(each.namespace)), most)),
        list(islice(containing(cluster.names, text), most)),
        _containing_in_any_case(pools(cluster), text)[:most],
        _containing_in_any_case(map(str, nodes_by_taint(cluster)), text)[:most],
    )


def _named_workloads(cluster: Cluster, text: str) -> Iterable[str]:
    return containing(workloads(cluster), text)


def workloads_matching(cluster: Cluster, text: str) -> set[str]:
    """Those whose own name matches, or one of whose pods' does."""
    found, shapes = set(_named_workloads(cluster, text)), set()
    for key in containing(cluster.objects.pods, text):
        pod = cluster.objects.pods[key]
        if pod.shape not in shapes:
            shape = cluster.shape_of(pod)
            found.add(workload_key(cluster, pod, shape))
            shapes.update([pod.shape] if shape.owner else [])
    return found
