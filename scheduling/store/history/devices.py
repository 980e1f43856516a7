"""Works out what some steps add to the history of device taints, and then writes it."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from scheduling.engine.history import device_taints
from scheduling.engine.indexes.pools import pool_by_node
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, combined
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.device_taint_changes import device_fit_changes
from scheduling.engine.simulation.fit_changes import FitChange
from scheduling.models import DeviceTaintChange, Gap, StoredCluster
from scheduling.store.history import actions, consequences
from scheduling.store.snapshots.step import Step


class DeviceHistory:
    def __init__(self, stored: StoredCluster, before: Cluster, after: Cluster, steps: list[Step]) -> None:
        self._stored = stored
        self._after = after
        self._changes: list[DeviceTaintChange] = []
        self._fit_changes: list[FitChange] = []
        has_devices = before.objects.resource_slices or after.objects.resource_slices
        if stored.head and has_devices and device_taints.can_be_compared(before, after):
            self._follow(before, steps)
        if self._changes:
            self._fit_changes = list(device_fit_changes(device_taints.with_earlier_taints(before, after), after))

    def _follow(self, current: Cluster, steps: list[Step]) -> None:
        """A step at a time, so that a brief taint is kept. Those that change no taint are taken together."""
        relevant = [(step, delta) for step in steps if (delta := device_taints.device_part(step.delta))]
        pending: list[Delta] = []
        for step, delta in relevant:
            pending.append(delta)
            if step is relevant[-1][0] or device_taints.may_change_taints(current, delta):
                earlier, current = current, current.apply(combined(pending))
                pending = []
                self._changes += [self._row(each, step) for each in device_taints.differences(earlier, current)]

    def _row(self, difference: device_taints.DeviceTaintDifference, step: Step) -> DeviceTaintChange:
        pool = pool_by_node(self._after).get(difference.node)
        return DeviceTaintChange(
            cluster=self._stored,
            device="/".join(difference.device),
            node=difference.node,
            pool=pool.name if pool else "",
            change=difference.kind,
            taint=str(difference.taint.taint),
            previous=str(difference.previous or ""),
            rule=difference.taint.rule,
            at=step.at,
            after=self._unwatched_since(step),
        )

    def _unwatched_since(self, step: Step) -> datetime | None:
        last_seen = step.last_seen or self._stored.seen_at
        return min(last_seen, step.at) if last_seen and (step.lists_nodes or step.lists_devices) else None

    @property
    def fits(self) -> list[consequences.WorkloadFitChange]:
        return consequences.by_workload(self._fit_changes)

    def write(self, gaps: Iterable[Gap]) -> None:
        if not self._changes:
            return
        actions.file_changes(self._stored, self._after, self._changes, list(gaps))
        by_action = defaultdict(list)
        for change in self._changes:
            by_action[change.action].append(change)
        for action, changes in by_action.items():
            taints = {text for change in changes for text in (change.taint, change.previous)}
            moved = [
                fit
                for fit in self._fit_changes
                if taints & (_obstacles(fit.after, fit.lost) | _obstacles(fit.before, fit.gained))
            ]
            consequences.write_moved(self._stored, action, consequences.by_workload(moved), changes)


def _obstacles(evaluation: Evaluation, nodes: int) -> set[str]:
    """The device taints that keep the pod off any of these nodes."""
    return {str(reason.untolerated_device_taint) for reason, rejected in evaluation.rejections if rejected & nodes}
