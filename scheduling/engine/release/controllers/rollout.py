"""What the controllers have in common."""

from collections import defaultdict

from scheduling.engine.model.objects import Pod
from scheduling.engine.release.applied import Applied
from scheduling.engine.release.pod_set import PodSet
from scheduling.engine.release.stage import Stage


class Rollout:
    """One workload on its way from its live pods to those that the manifest asks for."""

    def __init__(self, stage: Stage, workload: Applied, replicas: int) -> None:
        self.stage = stage
        self.workload = workload
        self.replicas = replicas
        [self.model] = stage.simulator.queue([workload.incoming])
        stage.terminating += workload.terminating

    def sync(self) -> None:
        """Makes and deletes what pods it can, as things stand."""
        raise NotImplementedError

    def final_sets(self) -> list[PodSet]:
        """Those whose pods it is to end with."""
        raise NotImplementedError

    def outdated_sets(self) -> list[PodSet]:
        """Those that it has yet to replace."""
        raise NotImplementedError

    @property
    def outdated_pods(self) -> int:
        return sum(pod_set.size for pod_set in self.outdated_sets())

    @property
    def placed(self) -> int:
        return sum(len(pod_set.placed) for pod_set in self.final_sets())


def sets_by_shape(stage: Stage, pods: list[Pod]) -> list[PodSet]:
    """The oldest first."""
    by_shape = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: pod.created):
        by_shape[pod.shape].append(pod)
    return [PodSet.of(stage, alike) for alike in by_shape.values()]
