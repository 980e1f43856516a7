"""What the node-lifecycle and taint-eviction controllers do when nodes stop answering, with their default flags."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Condition, Node, Pod
from scheduling.engine.model.storage import ZONE_LABELS
from scheduling.engine.model.taints import NO_EXECUTE, NO_SCHEDULE, Taint
from scheduling.engine.plugins.in_tree.claims import claim_users
from scheduling.engine.simulation.allowance import is_healthy
from scheduling.engine.simulation.attaching import one_node_claims, parted_from_volumes
from scheduling.engine.simulation.drain_objections import is_unreachable
from scheduling.engine.simulation.resettler import Resettler
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.simulation.taint_eviction import TaintEviction, taint_evictions

UNREACHABLE = "node.kubernetes.io/unreachable"
_NOT_READY = "node.kubernetes.io/not-ready"
_EXCLUDED_LABEL = "node.kubernetes.io/exclude-disruption"
_UNHEALTHY_ZONE_THRESHOLD = 0.55
_FEWEST_FOR_UNHEALTHY_ZONE = 3
_LARGE_CLUSTER_THRESHOLD = 50
_SECONDS_A_NODE, _SECONDS_A_NODE_IN_UNHEALTHY_ZONE = 10, 100
# In `Pod.waiting`: a pod that would be ready, but for its own node or for another that holds its volume.
_NODE_LOST, _VOLUME_HELD = "NodeLost", "VolumeHeld"

_Zone = tuple[str, ...]


class Failure(Struct):
    evictions: list[TaintEviction]  # their seconds count from when their node is tainted
    stuck: dict[str, str]  # by pod, why it does not run again: a clause. The resettler's fates have the others.
    unevicted: list[str]  # the nodes on which the controller evicts nothing, since too many are down
    seconds_to_taint_all: int


def fail_nodes(before: Cluster, simulator: Simulator, resettler: Resettler, nodes: NodeSet) -> Failure:
    """`before` is what the simulator began with."""
    fork = simulator.fork
    names = before.names_in(nodes)
    pace = _seconds_a_node(before, set(names))
    zones = {name: _zone(before.objects.nodes[name]) for name in names}
    unevicted = [name for name in names if pace[zones[name]] is None]
    simulator.put_nodes(failed(before.objects.nodes[name], is_evicted=bool(pace[zones[name]])) for name in names)

    evictions = list(taint_evictions(before, fork, nodes))
    evicted = {eviction.pod.key for eviction in evictions}
    staying = [pod for name in names for pod in fork.pods_on(name) if pod.key not in evicted and is_healthy(pod)]
    stuck = {pod.key: _why_it_stays(pod, is_tainted=bool(pace[zones[pod.node]])) for pod in staying}
    _mark(fork, staying, _NODE_LOST)
    evict_in_turn(fork, resettler, evictions)
    _mark(fork, [pod for name in names for pod in fork.pods_on(name) if is_healthy(pod)], _NODE_LOST)
    stuck |= hold_volumes(fork, [eviction.pod for eviction in evictions])

    waits = [(failed - 1) * (pace[zone] or 0) for zone, failed in Counter(zones.values()).items()]
    return Failure(evictions, stuck, unevicted, max(waits, default=0))


def evict_in_turn(fork: Fork, resettler: Resettler, evictions: list[TaintEviction]) -> None:
    """Those with the fewest seconds go first, and their replacements have a node before the next go."""
    for _, wave in groupby(sorted(evictions, key=attrgetter("seconds")), key=attrgetter("seconds")):
        # Some may have been preempted meanwhile.
        pods = [each.pod for each in wave if fork.objects.pods.get(each.pod.key) is each.pod]
        resettler.delete([pod for pod in pods if not is_unreachable(fork.objects.nodes[pod.node])])
        resettler.delete([pod for pod in pods if is_unreachable(fork.objects.nodes[pod.node])], lingering=True)
        resettler.settle()
    if not evictions:
        resettler.settle()


def force_delete(fork: Fork, resettler: Resettler, pods: list[Pod]) -> None:
    """As the pod garbage collector does, on a node that is deleted or out of service. Their volumes come free."""
    resettler.delete([_recovered(pod) if pod.waiting == _NODE_LOST else pod for pod in pods])
    for pod in pods:
        for use in pod.claims:
            for user in list(claim_users(fork).get((pod.namespace, use.name), ())):
                if user.waiting == _VOLUME_HELD:
                    fork.add_pod(_recovered(user))


def hold_volumes(fork: Fork, deleted: Iterable[Pod]) -> dict[str, str]:
    """A pod that stays Terminating keeps its volumes attached, so its replacement cannot start. Returns why."""
    reasons = {}
    for pod in deleted:
        replacement = fork.objects.pods.get(pod.key) if pod.claims else None
        if not (replacement and is_healthy(replacement) and is_unreachable(fork.objects.nodes[pod.node])):
            continue
        if replacement.node != pod.node and (claim := next(one_node_claims(fork, pod), "")):
            reasons[pod.key] = f"the volume of claim {claim} stays attached to {pod.node}"
            _mark(fork, [replacement], _VOLUME_HELD)
    return reasons


def hold_shared_volumes(before: Cluster, fork: Fork, deleted: Iterable[Pod]) -> dict[str, str]:
    """Pods that shared a volume on one node may land on several, and only one of those gets it. Returns why."""
    replacements = (fork.objects.pods.get(pod.key) for pod in deleted if pod.claims)
    reasons = parted_from_volumes(before, fork, [pod for pod in replacements if pod and is_healthy(pod)])
    _mark(fork, [fork.objects.pods[key] for key in reasons], _VOLUME_HELD)
    return reasons


def _mark(fork: Fork, pods: list[Pod], waiting: str) -> None:
    for pod in pods:
        fork.add_pod(replace(pod, ready=False, waiting=waiting))


def _recovered(pod: Pod) -> Pod:
    return replace(pod, ready=None, waiting="")


def _why_it_stays(pod: Pod, *, is_tainted: bool) -> str:
    if is_tainted:
        return f"it tolerates {UNREACHABLE} for good, so it is never evicted from {pod.node}"
    return f"so many nodes are down that the node controller evicts nothing from {pod.node}"


def failed(node: Node, *, is_evicted: bool) -> Node:
    effects = (NO_SCHEDULE, NO_EXECUTE) if is_evicted else (NO_SCHEDULE,)
    added = [Taint(UNREACHABLE, "", effect) for effect in effects]
    kept = [taint for taint in node.taints if taint.key != _NOT_READY and taint not in added]
    return replace(node, taints=(*kept, *added), ready=False, problems=node.problems | {"Ready": Condition("Unknown")})


def _zone(node: Node) -> _Zone:
    """Its zone and region. An old label comes before the one that stands in for it."""
    return tuple(node.labels.get(old, node.labels.get(new, "")) for old, new in ZONE_LABELS.items() if old != new)


def _seconds_a_node(cluster: Cluster, failing: set[str]) -> dict[_Zone, int | None]:
    """How long the controller takes to taint each node of a zone NoExecute. None where it taints none."""
    sizes: Counter[_Zone] = Counter()
    down: Counter[_Zone] = Counter()
    for node in cluster.objects.nodes.values():
        is_counted = _EXCLUDED_LABEL not in node.labels
        sizes[_zone(node)] += is_counted
        down[_zone(node)] += is_counted and (node.name in failing or "Ready" in node.problems)
    if down.total() == sizes.total():
        return dict.fromkeys(sizes)  # it takes this for a fault of its own
    return {zone: _pace(down[zone], size) for zone, size in sizes.items()}


def _pace(down: int, size: int) -> int | None:
    """A zone that is wholly down is left at the usual pace. One that is mostly down is not."""
    if down == size or down < _FEWEST_FOR_UNHEALTHY_ZONE or down / size < _UNHEALTHY_ZONE_THRESHOLD:
        return _SECONDS_A_NODE
    return _SECONDS_A_NODE_IN_UNHEALTHY_ZONE if size > _LARGE_CLUSTER_THRESHOLD else None
