"""Writes the plan that moves everything from a pool to a new one, of the fewest nodes that will do."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from math import ceil

from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.pools import CONTROL_PLANE, pools
from scheduling.engine.model.autoscaling import ZONE
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node, PodShape
from scheduling.engine.plans.actions.adding import sizes_of
from scheduling.engine.plans.edits import check_labels
from scheduling.engine.plans.live_templates import makers_of
from scheduling.engine.plans.plan import MOST_NEW_NODES, Plan
from scheduling.engine.plans.pool_labels import renaming
from scheduling.engine.plans.results import Remark
from scheduling.engine.plans.runbook import Runbook, Trouble, rehearsed, trouble_with, within_budgets
from scheduling.engine.plans.scene import Progress, Setting, no_progress
from scheduling.engine.plans.shape_edits import retargeted, selecting
from scheduling.engine.plans.steps import AddNodes, Drain, LabelChanges, RemoveNodes, Retarget, Select, Step
from scheduling.engine.plans.targets import pool_nodes
from scheduling.engine.plugins.in_tree.claims import find_claim, nodes_reaching
from scheduling.engine.simulation.drain_objections import pods_to_evict
from scheduling.engine.simulation.new_nodes import typical_nodes
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.incoming import shapes_of

_MOST_NODES_LISTED = 100
_GROWTH_TRIED = (1, 2, 4)  # times the room that the old pool has


def replace_pool(
    cluster: Cluster,
    pool: str,
    new_pool: str,
    *,
    cpu: str = "",
    memory: str = "",
    at_a_time: int = 1,
    progress: Progress = no_progress,
    now: float = 0,
) -> Runbook:
    nodes = pool_nodes(cluster, pool)
    if pool == CONTROL_PLANE:
        raise InputError("podfit writes no plan for replacing the control plane.")
    if not new_pool or new_pool in pools(cluster):
        raise InputError("Give the new pool a name that no pool has yet.")
    if at_a_time < 1:
        raise InputError("Drain at least one node at a time.")
    patterns = typical_nodes(cluster, nodes)
    new_labels = renaming(cluster, patterns[0], new_pool)
    check_labels(new_labels)
    selectors = _Selectors(cluster, patterns[0], new_labels)
    adding = AddNodes(like=pool, pool=new_pool, cpu=cpu, memory=memory)
    leaving = (_drain(cluster, pool, nodes, at_a_time), RemoveNodes(pool=pool))

    def plan_with(number: int) -> Plan:
        return Plan((*selectors.before_adding, replace(adding, count=number), *selectors.after_adding, *leaving))

    setting = Setting(cluster, progress=progress, now=now)
    trouble = cache(lambda number: trouble_with(setting, plan_with(number)))
    number, why = _fewest(trouble, len(patterns), _as_much_room(cluster, nodes, patterns[0], adding))
    notes = [why, *_volume_notes(cluster, nodes)]
    if leaving[0].nodes:
        notes.append("The nodes with the largest pods are drained first, while the new nodes are emptiest.")
    summary = f"Replace pool {pool} with {count(number, 'node')} of pool {new_pool}"
    return rehearsed(setting, plan_with(number), summary, selectors.remarks, notes)


def _fewest(trouble: Callable[[int], Trouble], zones: int, as_much: int) -> tuple[int, str]:
    """The fewest nodes that do as well as many more would, and a sentence that says so."""
    tried = []
    for growth in _GROWTH_TRIED:
        tried.append(min(max(zones, as_much * growth), MOST_NEW_NODES))
        if not any(trouble(tried[-1])):
            break
    ample = min(tried, key=trouble)
    if trouble(ample).hangs:
        return tried[0], f"More nodes do not get this plan through, so it has {tried[0]:,}, for the old pool's room."
    number = zones + bisect_left(range(zones, ample), True, key=lambda fewer: trouble(fewer) <= trouble(ample))
    if trouble(ample).pods:
        return number, f"More nodes than {number:,} would not help the pods that are in trouble."
    if number > zones:
        return number, f"It takes {count(number, 'new node')}: with {number - 1:,}, some pods would find no room."
    return number, f"It takes {count(number, 'new node')}{', one for each zone of the old pool' if zones > 1 else ''}."


def _as_much_room(cluster: Cluster, nodes: NodeSet, pattern: Node, adding: AddNodes) -> int:
    """How many new nodes have the old pool's room."""
    size = pattern.allocatable | sizes_of(adding)
    numbers = []
    for resource in ("cpu", "memory"):
        total = sum(node.allocatable.get(resource, 0) for node in cluster.nodes_in(nodes))
        numbers.append(ceil(total / size[resource]) if size.get(resource) else 1)
    return max(numbers)


def _drain(cluster: Cluster, pool: str, nodes: NodeSet, at_a_time: int) -> Drain:
    def largest_pod(name: str) -> tuple[int, int]:
        requests = [cluster.shape_of(pod).requests for pod in pods_to_evict(cluster, [name])]
        return max(((each.get("cpu", 0), each.get("memory", 0)) for each in requests), default=(0, 0))

    names = cluster.names_in(nodes)
    order = sorted(names, key=largest_pod, reverse=True) if len(names) <= _MOST_NODES_LISTED else names
    return Drain(pool=pool, nodes=() if order == names else tuple(order), at_a_time=at_a_time)


def _volume_notes(cluster: Cluster, nodes: NodeSet) -> list[str]:
    by_zone: Counter[str] = Counter()
    for pod in pods_to_evict(cluster, cluster.names_in(nodes)):
        claims = (find_claim(cluster, pod, use) for use in pod.claims if not use.ephemeral)
        volumes = (cluster.objects.volumes.get(claim.volume) for claim in claims if claim)
        if any(volume and nodes_reaching(cluster, volume) != cluster.everywhere for volume in volumes):
            by_zone[cluster.objects.nodes[pod.node].labels.get(ZONE, "")] += 1
    places = [f"{count(pods, 'pod')} in {zone}" for zone, pods in sorted(by_zone.items()) if zone]
    return [f"Volumes keep {listing(places, len(places))}, so the new pool needs room there."] if places else []


class _Selectors:
    """What names the old pool, and the steps that have it name the new one."""

    def __init__(self, cluster: Cluster, pattern: Node, new_labels: LabelChanges) -> None:
        self._cluster = cluster
        self.before_adding: list[Step] = []
        self.after_adding: list[Step] = []
        self.remarks: list[Remark] = []
        for key, value in new_labels.items():
            if value is None:
                self._change_role(key, new_labels)
            elif key in pattern.labels:
                self._retarget(Retarget(label=key, old=pattern.labels[key], new=value))

    def _retarget(self, step: Retarget) -> None:
        """A DaemonSet runs on both pools meanwhile, and what shuns the old pool shuns the new one from the start."""
        early, late = [], []
        for workload in self._changed_by(partial(retargeted, step=step)):
            shapes = self._authored(workload)
            only_shuns = all(retargeted(shape, step) == retargeted(shape, replace(step, keep=True)) for shape in shapes)
            if workload.kind == "DaemonSet" or only_shuns:
                early.append(workload.key)
            else:
                late.append(workload.key)
        self.before_adding += within_budgets(self._cluster, replace(step, keep=True), early)
        self.after_adding += within_budgets(self._cluster, step, late)
        for workload in workloads(self._cluster).values():
            terms = [term for shape in self._authored(workload) for term in shape.prefers_nodes]
            preferred = [requirement for term in terms for requirement in term.match_expressions]
            if any(each.key == step.label and step.old in each.values for each in preferred):
                self._remark(workload, "has a preference that names the old pool, which is left to you to change")

    def _change_role(self, key: str, new_labels: LabelChanges) -> None:
        def drop_role(shape: PodShape) -> PodShape:
            return selecting(shape, {key: None})

        keys = [workload.key for workload in self._changed_by(drop_role)]
        self.after_adding += within_budgets(self._cluster, Select(labels=new_labels), keys)

    def _changed_by(self, edit: Callable[[PodShape], PodShape]) -> list[Workload]:
        changed = []
        for workload in workloads(self._cluster).values():
            if workload.kind == "Node":
                continue
            if any(edit(shape) != shape for shape in self._authored(workload)):
                changed.append(workload)
            elif any(edit(shape) != shape for shape in shapes_of(self._cluster, workload)):
                self._remark(workload, "names the old pool in its pods but not in its template, as admission may do")
        return changed

    def _authored(self, workload: Workload) -> list[PodShape]:
        templates = [maker.template for maker in makers_of(self._cluster, workload) if maker.template]
        return templates or shapes_of(self._cluster, workload)

    def _remark(self, workload: Workload, predicate: str) -> None:
        self.remarks.append(Remark(f"{workload.kind} {workload.subject} {predicate}", workload.namespace))
