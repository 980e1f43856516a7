"""The pods that the taint-eviction controller deletes after a change of taints."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node, Pod
from scheduling.engine.model.taints import NO_EXECUTE, Taint, Toleration, eviction_seconds, first_match

Taints = tuple[Taint, ...]


class TaintEviction(Struct, gc=False):
    pod: Pod
    seconds: int
    taint: Taint
    already_counting: bool = False


class _Deadline(NamedTuple):
    seconds: int
    taint: Taint
    already_counting: bool = False


def taint_evictions(before: Cluster, after: Cluster, nodes: NodeSet) -> Iterator[TaintEviction]:
    # Nodes with the same taints share their answers, by the pod's shape.
    deadlines: dict[tuple[Taints, Taints], dict[str, _Deadline | None]] = defaultdict(dict)
    deadline_for = cache(_deadline)
    for node in after.nodes_in(nodes):
        taints = _evicting_taints(node)
        if not taints:
            continue
        earlier = _evicting_taints(before.objects.nodes[node.name])
        by_shape = deadlines[earlier, taints]
        for pod in after.pods_on(node.name):
            if pod.shape not in by_shape:
                by_shape[pod.shape] = deadline_for(after.shape_of(pod).tolerations, earlier, taints)
            deadline = by_shape[pod.shape]
            if deadline and not pod.terminating:
                yield TaintEviction(pod, deadline.seconds, deadline.taint, deadline.already_counting)


def _evicting_taints(node: Node) -> Taints:
    return tuple(taint for taint in node.taints if taint.effect == NO_EXECUTE)


def _deadline(tolerations: tuple[Toleration, ...], earlier: Taints, taints: Taints) -> _Deadline | None:
    """When a pod has to go, now that its node's taints have changed. None where no new taint evicts it."""
    new_deadlines = []
    for taint in taints:
        seconds = eviction_seconds(tolerations, [taint])
        if seconds is not None and taint not in earlier:
            new_deadlines.append(_Deadline(seconds, taint))
    if not new_deadlines:
        return None
    soonest = min(new_deadlines)
    running_countdown = eviction_seconds(tolerations, earlier)
    if running_countdown is None:
        return soonest
    # A countdown that is running keeps its deadline, unless a taint comes that the pod does not tolerate at all.
    for deadline in new_deadlines:
        if not first_match(tolerations, deadline.taint):
            return _Deadline(0, deadline.taint)
    return _Deadline(running_countdown, soonest.taint, already_counting=True)
