"""Workloads whose pods are interchangeable."""

from collections import Counter

from scheduling.engine.release.applied import Applied
from scheduling.engine.release.controllers.rollout import Rollout, sets_by_shape
from scheduling.engine.release.pod_set import PodSet
from scheduling.engine.release.stage import Stage


class Recreate(Rollout):
    """All the old pods go before any new one is made. So it is for a Job or a bare pod, too."""

    def __init__(self, stage: Stage, workload: Applied, replicas: int) -> None:
        super().__init__(stage, workload, replicas)
        self.old = sets_by_shape(stage, workload.outdated)
        self.new = PodSet(stage, self.model, workload)
        self.new.adopt(workload.current)

    def sync(self) -> None:
        while self.old:
            self.old.pop().clear()
            if self.stage.may_be_overtaken():
                return
        self.new.resize(self.replicas)

    def final_sets(self) -> list[PodSet]:
        return [self.new]

    def outdated_sets(self) -> list[PodSet]:
        return self.old


class RollingUpdate(Recreate):
    """A Deployment's."""

    def __init__(self, stage: Stage, workload: Applied, replicas: int) -> None:
        super().__init__(stage, workload, replicas)
        self._limits = workload.scale.deployment_limits(replicas)
        self._has_begun = bool(workload.current)
        self._switches_at_once = workload.scale.switches_at_once

    def sync(self) -> None:
        # The controller acts on a new number of replicas first, by scaling the old ReplicaSet.
        if not self._has_begun and len(self.old) == 1:
            self.old[0].resize(self.replicas)
        self._has_begun = True
        self._scale_up()
        self._scale_down()

    def _scale_up(self) -> None:
        allowed = self.replicas + self._limits.surge - self._old_size()
        self.new.resize(min(self.replicas, max(self.new.size, allowed)))

    def _scale_down(self) -> None:
        if self._switches_at_once and len(self.new.placed) < self.replicas:
            return
        least_available = self.replicas - self._limits.unavailable
        surplus = self._old_size() - max(0, least_available - len(self.new.placed))
        neighbours = Counter(pod.node for pod_set in (*self.old, self.new) for pod in pod_set.placed.values())
        # Those that lack pods are cut first.
        for pod_set in sorted(self.old, key=lambda pod_set: len(pod_set.placed) - pod_set.size):
            cut = max(0, min(surplus, pod_set.size))
            pod_set.resize(pod_set.size - cut, neighbours)
            surplus -= cut

    def _old_size(self) -> int:
        return sum(pod_set.size for pod_set in self.old)
