"""Writes the plan that keeps a pool for some workloads, in an order that strands nobody."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.node_index import nodes_matching_all
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet, is_subset
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.selectors import Requirement, describe, from_labels
from scheduling.engine.model.taints import NO_EXECUTE, NO_SCHEDULE, Taint, eviction_seconds, first_match, parse_taint
from scheduling.engine.plans.live_templates import REVISION_LABELS, named_workload
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.pool_labels import pool_labels
from scheduling.engine.plans.results import Remark
from scheduling.engine.plans.runbook import Runbook, rehearsed, trouble_with, within_budgets
from scheduling.engine.plans.scene import Progress, Setting, no_progress
from scheduling.engine.plans.shape_edits import selecting
from scheduling.engine.plans.steps import Drain, Select, SetLabels, SetTaints, Step, Tolerate
from scheduling.engine.plans.targets import pool_nodes
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.simulation.daemons import daemons
from scheduling.engine.workloads.grouping import Workload, pods_of, workloads
from scheduling.engine.workloads.incoming import shapes_of

# So much of the pool is cordoned at once, while the others are moved off.
_BATCHES = 10


def dedicate_pool(
    cluster: Cluster, pool: str, taint: str, staying: Sequence[str], *, progress: Progress = no_progress, now: float = 0
) -> Runbook:
    """`staying` are the keys of the workloads that the pool is for."""
    if not staying:
        raise InputError("Say who the pool is for: give at least one workload, as Kind/namespace/name.")
    setting = Setting(cluster, progress=progress, now=now)
    job = _Dedication(cluster, pool, parse_taint(taint), [named_workload(cluster, key) for key in staying])
    plan = Plan((*job.tolerations, *job.steering, *job.clearing))
    notes = []
    if job.steering and (trouble := trouble_with(setting, plan)).hangs:
        later = Plan((*job.tolerations, *job.clearing, *job.steering))
        if trouble_with(setting, later) < trouble:
            plan = later
            notes.append("The selectors come last, since the pool has no room for its own until the others have left.")
    return rehearsed(setting, plan, f"Dedicate pool {pool} with {job.taint}", job.remarks, notes)


class _Dedication:
    def __init__(self, cluster: Cluster, pool: str, taint: Taint, staying: list[Workload]) -> None:
        if not taint.blocks:
            raise InputError("PreferNoSchedule keeps nobody out: end the taint in :NoSchedule or :NoExecute.")
        self._cluster, self._pool, self.taint = cluster, pool, taint
        self._nodes = pool_nodes(cluster, pool)
        self._staying = list(dict.fromkeys(staying))
        # NoExecute would evict the others past their budgets, so it waits until they have gone.
        self._first_taint = replace(taint, effect=NO_SCHEDULE)
        self._own_labels = pool_labels(cluster, cluster.first_in(self._nodes))
        self.remarks: list[Remark] = []

        leaving, kept = self._sort_the_others()
        self.tolerations = self._tolerations()
        self.steering = self._steering()
        self.clearing = [*self._release(leaving), *self._clearing(leaving, self._staying + kept)]

    def _sort_the_others(self) -> tuple[list[Workload], list[Workload]]:
        """Those that must leave the pool, and those that the taint will not keep out."""
        cluster = self._cluster
        here = {pod.shape for name in cluster.names_in(self._nodes) for pod in cluster.pods_on(name)}
        own = {digest for each in self._staying if each.kind != "Pod" for digest in each.shapes}
        leaving, kept = [], []
        for workload in workloads(cluster).values():
            is_own = workload in self._staying or not own.isdisjoint(workload.shapes)
            if is_own or workload.kind in ("DaemonSet", "Node"):
                continue
            is_here = not here.isdisjoint(workload.shapes) and self._runs_on(workload, self._nodes)
            if not (is_here or self._is_confined(shapes_of(cluster, workload))):
                continue
            if self._tolerates(workload):
                kept.append(workload)
                clause = f"{workload.kind} {workload.subject} tolerates the taint already, and so stays too"
                self.remarks.append(Remark(clause, workload.namespace))
            else:
                leaving.append(workload)
        return leaving, kept

    def _tolerations(self) -> list[Step]:
        cluster = self._cluster
        following = [each.workload for each in daemons(cluster) if each.wanted_nodes(cluster) & self._nodes]
        keys = dict.fromkeys(each.key for each in following + self._staying if not self._tolerates(each))
        taints = tuple(dict.fromkeys(map(str, (self._first_taint, self.taint))))
        return [*within_budgets(cluster, Tolerate(taints=taints), keys)]

    def _steering(self) -> list[Step]:
        """A toleration permits, and does not attract."""
        keys = [each.key for each in self._staying if self._needs_steering(each)]
        if not keys:
            return []
        label = dict(list(self._own_labels.items())[:1])
        steps: list[Step] = []
        if not label or nodes_matching_all(self._cluster, from_labels(label)) != self._nodes:
            label = {self.taint.key: self.taint.value or "true"}
            steps.append(SetLabels(pool=self._pool, labels={**label}))
        return [*steps, *within_budgets(self._cluster, Select(labels={**label}), keys)]

    def _needs_steering(self, workload: Workload) -> bool:
        if workload.kind in ("DaemonSet", "Node") or self._is_confined(shapes_of(self._cluster, workload)):
            return False
        # A new selector would end these, where they need only stay.
        return workload.kind not in ("Pod", "Job") or self._runs_on(workload, self._cluster.everywhere & ~self._nodes)

    def _release(self, leaving: list[Workload]) -> list[Step]:
        """Those that select the pool by name stop doing so. Any other reason that they have is not podfit's to drop."""
        step = Select(labels=dict.fromkeys(self._own_labels))
        keys = []
        for workload in leaving:
            shapes = shapes_of(self._cluster, workload)
            if self._is_confined([selecting(shape, step.labels) for shape in shapes]):
                clause = f"{workload.kind} {workload.subject} selects only this pool, so it must stay or change"
                self.remarks.append(Remark(clause, workload.namespace))
            elif self._is_confined(shapes):
                keys.append(workload.key)
        return [*within_budgets(self._cluster, step, keys)]

    def _clearing(self, leaving: list[Workload], staying: list[Workload]) -> list[Step]:
        steps: list[Step] = [SetTaints(pool=self._pool, taints=(str(self._first_taint),))]
        if leaving:
            selector = _sparing(self._shapes(staying), self._shapes(leaving))
            at_a_time = max(1, self._nodes.bit_count() // _BATCHES)
            steps.append(Drain(pool=self._pool, at_a_time=at_a_time, pod_selector=selector, uncordon=True))
        if self.taint.effect == NO_EXECUTE:
            steps.append(SetTaints(pool=self._pool, taints=(str(self.taint), f"{self.taint.key}:{NO_SCHEDULE}-")))
        return steps

    def _tolerates(self, workload: Workload) -> bool:
        return all(
            first_match(shape.tolerations, self._first_taint)
            and eviction_seconds(shape.tolerations, [self.taint]) is None
            for shape in shapes_of(self._cluster, workload)
        )

    def _is_confined(self, shapes: list[PodShape]) -> bool:
        selections = (nodes_selected_by(self._cluster, IncomingPod(Pod("", ""), shape)) for shape in shapes)
        return any(selected and is_subset(selected, self._nodes) for selected in selections)

    def _runs_on(self, workload: Workload, nodes: NodeSet) -> bool:
        return any(self._cluster.bit.get(pod.node, 0) & nodes for pod in pods_of(self._cluster, workload))

    def _shapes(self, among: Iterable[Workload]) -> list[PodShape]:
        return [shape for workload in among for shape in shapes_of(self._cluster, workload)]


def _sparing(staying: list[PodShape], leaving: list[PodShape]) -> str:
    """A pod selector that takes all that leave, and spares each of the others that a lasting label tells apart."""
    taken = {label for shape in leaving for label in shape.labels.items()}
    spared: dict[str, set[str]] = defaultdict(set)
    for shape in staying:
        own = [(key, value) for key, value in shape.labels.items() if key not in REVISION_LABELS]
        if telling := [label for label in own if label not in taken]:
            key, value = min(telling, key=lambda label: (label[0] not in spared, len(label[0]), label))
            spared[key].add(value)
    return describe(tuple(Requirement(key, "NotIn", tuple(sorted(values))) for key, values in sorted(spared.items())))
