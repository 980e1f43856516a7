"""The workloads that could not get back to strength if a zone failed, even once its dead pods had been cleared away."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.audit.ahead import zone_room
from scheduling.engine.audit.ahead.blind_spot import BlindSpot
from scheduling.engine.audit.finding import Finding, Severity, workload_finding
from scheduling.engine.diagnosis.drains.obstacle import Obstacle, find_obstacle
from scheduling.engine.indexes.node_index import nodes_by_label_value
from scheduling.engine.indexes.owners import owner_chain
from scheduling.engine.model.autoscaling import ZONE
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import by_node
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.taints import eviction_seconds
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.remedies import EditSpread
from scheduling.engine.simulation.node_failure import failed
from scheduling.engine.simulation.resettler import Resettler
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.grouping import Workload, pods_of, workload_key, workloads
from scheduling.engine.workloads.incoming import incoming_for_pod

# In a larger cluster, placing every pod would take minutes. Each workload is judged alone, and the room is added up.
_MOST_PODS_PLACED = 10_000
# Their pods belong to their nodes, or come to an end anyway.
_WITHOUT_STRENGTH = ("DaemonSet", "Job")


class _Loss(NamedTuple):
    pods: int
    zone: str
    obstacle: Obstacle

    def is_minority(self, size: int) -> bool:
        return 2 * self.pods < size

    def is_by_design(self, size: int) -> bool:
        """Replicas with a zonal volume each are spread over the zones so that most of them outlast one."""
        return _is_tied_by_volume(self.obstacle) and self.is_minority(size)


def zone_loss(cluster: Cluster, now: float) -> Iterator[Finding | BlindSpot]:
    zones = nodes_by_label_value(cluster, ZONE)
    if len(zones) < 2:
        return
    losses: dict[str, list[_Loss]] = defaultdict(list)
    for zone, nodes in sorted(zones.items()):
        after = cluster.with_nodes(failed(node, is_evicted=True) for node in cluster.nodes_in(nodes))
        evicted = _evicted(after, nodes)
        if len(cluster.objects.pods) <= _MOST_PODS_PLACED:
            unplaced = _left_by_simulation(after, evicted)
        else:
            judged = list(_judged_alone(after, evicted))
            unplaced = [(evaluation, pods) for evaluation, pods in judged if not evaluation.fits]
            yield from zone_room.shortages(after, zone, nodes, judged)
        for key, loss in _losses(cluster, zone, nodes, unplaced).items():
            losses[key].append(loss)
    for key, own in losses.items():
        workload = workloads(cluster)[key]
        size = sum(bool(pod.node) and not pod.terminating for pod in pods_of(cluster, workload))
        if not all(loss.is_by_design(size) for loss in own):
            yield _finding(workload, size, own)


def _evicted(after: Cluster, nodes: NodeSet) -> list[Pod]:
    """A pod that tolerates a dead node for good was told to stay there."""
    is_evicted: dict[str, bool] = {}  # by shape
    pods = []
    for node in after.nodes_in(nodes):
        for pod in after.pods_on(node.name):
            if pod.shape not in is_evicted:
                is_evicted[pod.shape] = eviction_seconds(after.shape_of(pod).tolerations, node.taints) is not None
            if is_evicted[pod.shape] and after.shape_of(pod).owner and not (pod.finished or pod.terminating):
                pods.append(pod)
    return pods


def _left_by_simulation(after: Cluster, evicted: list[Pod]) -> list[tuple[Evaluation, list[Pod]]]:
    simulator = Simulator(after)
    resettler = Resettler(simulator)
    resettler.delete(evicted)
    resettler.settle()
    end = simulator.fork
    by_shape = defaultdict(list)
    for fate in resettler.fates.values():
        if fate.end == "pending" and fate.pod.key in end.objects.pods:
            by_shape[fate.pod.shape].append(fate.pod)
    return [(evaluate(end, incoming_for_pod(end, end.objects.pods[pods[0].key])), pods) for pods in by_shape.values()]


def _judged_alone(after: Cluster, evicted: list[Pod]) -> Iterator[tuple[Evaluation, list[Pod]]]:
    by_shape = defaultdict(list)
    for pod in evicted:
        by_shape[pod.shape].append(pod)
    for pods in by_shape.values():
        incoming = incoming_for_pod(after, pods[0])
        yield evaluate(after, replace(incoming, leaving=by_node(pods))), pods


def _losses(
    cluster: Cluster, zone: str, nodes: NodeSet, unplaced: list[tuple[Evaluation, list[Pod]]]
) -> dict[str, _Loss]:
    losses: dict[str, _Loss] = {}
    for evaluation, pods in unplaced:
        shape = cluster.shape_of(pods[0])
        if any(owner.kind in _WITHOUT_STRENGTH for owner in owner_chain(cluster, shape)):
            continue
        # One that could not come back anyway is stranded.
        if not evaluate(cluster, incoming_for_pod(cluster, pods[0])).fits:
            continue
        if zone_room.gets_a_new_node(evaluation, zone):
            continue
        key = workload_key(cluster, pods[0], shape)
        earlier = losses.get(key) or _Loss(0, zone, find_obstacle(evaluation, closed=nodes))
        losses[key] = earlier._replace(pods=earlier.pods + len(pods))
    return losses


def _finding(workload: Workload, size: int, losses: list[_Loss]) -> Finding:
    worst = max(losses, key=lambda loss: loss.pods)
    why, remedy = _why_and_remedy(worst.obstacle)
    lost = "its only pod" if size == 1 else f"{worst.pods:,} of its {count(size, 'pod')}"
    text = f"If zone {worst.zone} failed, {lost} could not come back. {why}"
    if others := [loss.zone for loss in losses if loss is not worst]:
        text += f" It would also fall short without zone {listing(others, conjunction='or')}."
    severity: Severity = "low" if worst.is_minority(size) else "medium"
    return workload_finding(workload, "zone-loss", severity, text, remedy, particulars=[loss.zone for loss in losses])


def _is_tied_by_volume(obstacle: Obstacle) -> bool:
    return bool(obstacle.volume_place) and not obstacle.homes


def _why_and_remedy(obstacle: Obstacle) -> tuple[str, str]:
    if _is_tied_by_volume(obstacle):
        remedy = "Make sure that replicas in other zones can serve alone, or use a volume that spans zones."
        return f"Its volume is in {obstacle.volume_place} only.", remedy
    if not obstacle.homes:
        return "All the nodes that it is meant for are there.", "Give it nodes in another zone."
    if obstacle.reason and obstacle.reason.used_up_resource:
        return obstacle.cause, "Keep room to spare in the other zones, unless an autoscaler would add it in time."
    if obstacle.reason and isinstance(obstacle.reason.remedy(), EditSpread):
        return obstacle.cause, "Loosen the spread: with nodeTaintsPolicy: Honor, a dead zone stops counting."
    return obstacle.cause, "Rehearse the failure of that zone to see what it lacks elsewhere."
