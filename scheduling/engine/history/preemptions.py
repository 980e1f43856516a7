"""Who took whose place. The scheduler marks each victim, and nominates the preemptor to the victim's node."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import PREEMPTED, Event
from scheduling.engine.model.delta import Delta
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.workloads.grouping import workload_key


class Party(Struct):
    pod: Pod
    workload: str
    priority: int
    step: int  # the position of the delta that showed it


class PreemptionFinder:
    """It takes each delta apart, since a victim can be marked and gone between two snapshots."""

    def __init__(self, before: Cluster, after: Cluster, deltas: list[Delta]) -> None:
        self._before = before
        self._after = after
        self._deltas = deltas
        self._shapes: ChainMap[str, PodShape] = ChainMap(after.objects.shapes, before.objects.shapes)

    def victims(self) -> list[Party]:
        found: dict[tuple[str, int], Party] = {}
        for step, pod in self._pods():
            if pod.preempted and pod.node and not self._was_preempted(pod):
                found.setdefault((pod.key, pod.created), self._party(pod, step))
        for step, delta in enumerate(self._deltas):
            for event in delta.put.events.values():
                if victim := self._victim_told_of(event):
                    found.setdefault((victim.key, victim.created), self._party(victim, step))
        return list(found.values())

    def _victim_told_of(self, event: Event) -> Pod | None:
        old = self._before.objects.pods.get(event.subject) if event.reason == PREEMPTED else None
        if not (old and old.node) or old.created > event.at or self._was_preempted(old):
            return None
        now = self._after.objects.pods.get(old.key)
        return old if now is None or now.created != old.created else None

    def _was_preempted(self, pod: Pod) -> bool:
        old = self._before.objects.pods.get(pod.key)
        # An earlier podfit did not read the mark, but it did see the pod terminate.
        return old is not None and old.created == pod.created and (old.preempted or old.terminating)

    def claimants(self) -> dict[str, list[Party]]:
        """By node, the pods that were nominated to it, and then those that were seen only once bound to it."""
        nominated: dict[str, list[Party]] = defaultdict(list)
        bound: dict[str, list[Party]] = defaultdict(list)
        for pod in self._before.pods_on(""):
            if pod.nominated:
                nominated[pod.nominated].append(self._party(pod, -1))
        for step, pod in self._pods():
            old = self._before.objects.pods.get(pod.key)
            if pod.nominated:
                nominated[pod.nominated].append(self._party(pod, step))
            elif pod.node and not (old and old.node and old.created == pod.created):
                bound[pod.node].append(self._party(pod, step))
        return {node: nominated[node] + bound[node] for node in {*nominated, *bound}}

    def _pods(self) -> Iterator[tuple[int, Pod]]:
        return ((step, pod) for step, delta in enumerate(self._deltas) for pod in delta.put.pods.values())

    def _party(self, pod: Pod, step: int) -> Party:
        shape = self._shapes.get(pod.shape) or self._deltas[step].put.shapes[pod.shape]
        cluster = self._before if pod.shape in self._before.objects.shapes else self._after
        return Party(pod, workload_key(cluster, pod, shape), shape.priority, step)


def preemptor_among(claimants: list[Party], priority: int | None, step: int) -> Party | None:
    """For a victim of this priority, marked at this step. Where the priority is unknown, only a nominee will do."""
    if priority is None:
        return next((each for each in claimants if each.pod.nominated), None)
    higher = [each for each in claimants if each.priority > priority]
    if nominees := [each for each in higher if each.pod.nominated]:
        return min(nominees, key=lambda each: (abs(each.step - step), -each.priority))
    return max((each for each in higher if each.step >= step), key=lambda each: each.priority, default=None)
