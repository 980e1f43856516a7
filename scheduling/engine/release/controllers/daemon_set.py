"""A DaemonSet has a pod for each node that it wants, and replaces them a few nodes at a time."""

from collections import defaultdict

from msgspec.structs import replace

from scheduling.engine.release.applied import Applied
from scheduling.engine.release.controllers.rollout import Rollout
from scheduling.engine.release.pod_set import PodSet
from scheduling.engine.release.stage import Stage


class DaemonSetRollout(Rollout):
    def __init__(self, stage: Stage, workload: Applied, replicas: int) -> None:
        super().__init__(stage, workload, replicas)
        self._limits = workload.scale.daemon_set_limits(replicas)
        self._nodes = stage.fork.names_in(workload.nodes)
        self._new: dict[str, PodSet] = {}  # by node
        self._old: dict[str, list[PodSet]] = defaultdict(list)
        self._under_way: list[str] = []  # the nodes whose new pod has no place yet
        self._to_update: list[str] = []  # the last goes first
        self._has_begun = False
        is_rolling = workload.controller.rollout != "OnDelete"
        kept = workload.current if is_rolling else workload.current + workload.outdated
        for pod in kept:
            self._new[pod.node or pod.pin] = PodSet.of(stage, [pod])
        if is_rolling:
            for pod in workload.outdated:
                self._old[pod.node or pod.pin].append(PodSet.of(stage, [pod]))

    def sync(self) -> None:
        if not self._has_begun:
            self._begin()
        for node in self._under_way:
            self._new[node].resize(1)
            if self._new[node].placed:
                self._remove_old(node)
        self._under_way = [node for node in self._under_way if not self._new[node].placed]
        while self._to_update and self._may_take_another_node():
            self._start(self._to_update.pop())

    def final_sets(self) -> list[PodSet]:
        return [self._new[node] for node in self._nodes if node in self._new]

    def outdated_sets(self) -> list[PodSet]:
        return [pod_set for pod_sets in self._old.values() for pod_set in pod_sets]

    def _begin(self) -> None:
        """A node that has no available pod gets a new one at once."""
        self._has_begun = True
        for node in sorted(self._old.keys() - set(self._nodes)):
            self._remove_old(node)
        for node in self._nodes:
            if node in self._new:
                self._under_way.append(node)
            elif self._has_available_old_pod(node):
                self._to_update.append(node)
            else:
                self._start(node)
        self._to_update.reverse()
        if self.stage.dice:
            self.stage.dice.shuffle(self._to_update)

    def _has_available_old_pod(self, node: str) -> bool:
        pods = [pod for pod_set in self._old.get(node, []) for pod in pod_set.placed.values()]
        return any(pod.ready is not False for pod in pods)

    def _may_take_another_node(self) -> bool:
        if not self._limits.surge:
            return len(self._under_way) < self._limits.unavailable
        surging = [node for node in self._under_way if node in self._old]
        return len(surging) < self._limits.surge

    def _start(self, node: str) -> None:
        is_replacement = node in self._old and not self._limits.surge
        if is_replacement:
            self._remove_old(node)
        model = replace(self.model, pod=replace(self.model.pod, pin=node))
        self._new[node] = PodSet(self.stage, model, self.workload)
        self._under_way.append(node)
        if not (is_replacement and self.stage.may_be_overtaken()):
            self._new[node].resize(1)

    def _remove_old(self, node: str) -> None:
        for pod_set in self._old.pop(node, []):
            pod_set.clear()
