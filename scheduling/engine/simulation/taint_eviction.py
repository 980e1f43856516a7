"""The pods that the taint-eviction controller deletes after a change of taints."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.taints import NO_EXECUTE, Taint, Toleration, eviction_seconds, first_match


class TaintEviction(Struct, gc=False):
    pod: Pod
    seconds: int
    taint: Taint
    already_counting: bool = False


def taint_evictions(before: Cluster, after: Cluster, nodes: NodeSet) -> Iterator[TaintEviction]:
    """The pods that the taint-eviction controller deletes because of the change."""
    fates: dict[object, dict[str, tuple[int, Taint, bool] | None]] = defaultdict(dict)
    fate_of = cache(_fate)
    for node in after.nodes_in(nodes):
        earlier = before.objects.nodes[node.name].taints
        evicting = tuple(
            tuple(each for each in taints if each.effect == NO_EXECUTE) for taints in (earlier, node.taints)
        )
        by_shape = fates[evicting]
        for pod in after.pods_on(node.name) if evicting[1] else ():
            if pod.shape not in by_shape:
                by_shape[pod.shape] = fate_of(after.shape_of(pod).tolerations, *evicting)
            if (fate := by_shape[pod.shape]) and not pod.terminating:
                yield TaintEviction(pod, *fate)


def _fate(
    tolerations: tuple[Toleration, ...], earlier: tuple[Taint, ...], taints: tuple[Taint, ...]
) -> tuple[int, Taint, bool] | None:
    limits = [
        (limit, t) for t in taints if t not in earlier and (limit := eviction_seconds(tolerations, [t])) is not None
    ]
    if not limits:
        return None
    seconds, taint = min(limits)
    running = eviction_seconds(tolerations, earlier)
    if running is None:
        return seconds, taint, False
    # A countdown that is running keeps its deadline, unless a taint comes that the pod does not tolerate at all.
    untolerated = [each for _, each in limits if not first_match(tolerations, each)]
    return (0, untolerated[0], False) if untolerated else (running, taint, True)
