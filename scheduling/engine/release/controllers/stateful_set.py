"""A StatefulSet makes its pods from the lowest ordinal up, and replaces them from the highest down."""

from collections import deque
from heapq import nlargest

from msgspec.structs import replace

from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.selectors import as_int64
from scheduling.engine.release.applied import Applied
from scheduling.engine.release.changes import honours_max_unavailable
from scheduling.engine.release.controllers.rollout import Rollout
from scheduling.engine.release.pod_set import PodSet
from scheduling.engine.release.stage import Stage

# With so many Pending, the later ordinals are taken to fare no better.
_MOST_WAITING = 200


class StatefulSetRollout(Rollout):
    def __init__(self, stage: Stage, workload: Applied, replicas: int) -> None:
        super().__init__(stage, workload, replicas)
        first = workload.scale.first_ordinal
        self._ordinals = range(first, first + replicas)
        self._slots: dict[int, PodSet] = {}
        self._condemned: list[PodSet] = []
        for pod in workload.current + workload.outdated:
            if _ordinal(pod) in self._ordinals:
                self._slots[_ordinal(pod)] = PodSet.of(stage, [pod])
            else:
                self._condemned.append(PodSet.of(stage, [pod]))
        self._outdated = {_ordinal(pod) for pod in workload.outdated if self._is_to_be_replaced(_ordinal(pod))}
        self._to_make = deque(self._ordinals)
        self._next_to_update = first + replicas - 1
        self._unplaced: list[PodSet] = []

    def sync(self) -> None:
        if self.workload.terminating:
            self.stage.finish_terminations()
        if not self._make_missing():
            return
        while self._condemned:
            self._condemned.pop().clear()
        if honours_max_unavailable(self.stage.ledger):
            self._update_several()
        else:
            self._update()

    def final_sets(self) -> list[PodSet]:
        return [slot for ordinal, slot in sorted(self._slots.items()) if ordinal not in self._outdated]

    def outdated_sets(self) -> list[PodSet]:
        return [self._slots[ordinal] for ordinal in sorted(self._outdated)]

    def _is_to_be_replaced(self, ordinal: int) -> bool:
        is_rolling = self.workload.controller.rollout != "OnDelete"
        return is_rolling and ordinal in self._ordinals and not self._is_below_partition(ordinal)

    def _is_below_partition(self, ordinal: int) -> bool:
        return ordinal - self._ordinals.start < self.workload.controller.partition

    def _make_missing(self) -> bool:
        """Whether it got to the end."""
        self._unplaced = [slot for slot in self._unplaced if slot.size and not slot.placed]
        most_waiting = 1 if self.workload.controller.in_order else _MOST_WAITING
        while len(self._unplaced) < most_waiting:
            if not self._to_make:
                return True
            ordinal = self._to_make[0]
            if ordinal not in self._slots:
                self._slots[ordinal] = self._new_slot(ordinal)
            slot = self._slots[ordinal]
            slot.resize(1)
            if slot.refusal:
                break
            if not slot.placed:
                self._unplaced.append(slot)
            self._to_make.popleft()
        return False

    def _update(self) -> None:
        while self._next_to_update in self._ordinals:
            ordinal = self._next_to_update
            if ordinal in self._outdated:
                self._delete(ordinal)
                if self.stage.may_be_overtaken():
                    return
            slot = self._slots[ordinal]
            slot.resize(1)
            if not slot.placed:
                return
            self._next_to_update -= 1

    def _update_several(self) -> None:
        """It deletes as many as maxUnavailable allows, and then makes them as it does any that are missing."""
        allowed = self.workload.scale.stateful_set_unavailable(self.replicas) - len(self._unplaced)
        for ordinal in nlargest(allowed, self._outdated):
            self._delete(ordinal)
            self._to_make.appendleft(ordinal)

    def _delete(self, ordinal: int) -> None:
        self._outdated.remove(ordinal)
        self._slots[ordinal].clear()
        self._slots[ordinal] = self._new_slot(ordinal)

    def _new_slot(self, ordinal: int) -> PodSet:
        name = f"{self.workload.controller.name}-{ordinal}"
        labels = (("apps.kubernetes.io/pod-index", str(ordinal)), ("statefulset.kubernetes.io/pod-name", name))
        model = self._model_for(ordinal)
        model = replace(model, pod=replace(model.pod, identity_labels=labels))
        return PodSet(self.stage, model, self.workload, name)

    def _model_for(self, ordinal: int) -> IncomingPod:
        """Below the partition, a pod is made from the earlier revision."""
        if not (self.workload.outdated and self._is_below_partition(ordinal)):
            return self.model
        digest = self.workload.outdated[0].shape
        return replace(
            self.model, pod=replace(self.model.pod, shape=digest), shape=self.stage.fork.objects.shapes[digest]
        )


def _ordinal(pod: Pod) -> int:
    """Below zero for a pod that has none."""
    ordinal = as_int64(pod.name.rpartition("-")[2])
    return -1 if ordinal is None else ordinal
