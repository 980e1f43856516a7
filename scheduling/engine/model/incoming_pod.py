"""What the rules judge: a pod that is looking for a node."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from scheduling.engine.model.objects import Pod, PodShape

Leaving = Mapping[str, list[Pod]]


class IncomingPod(Struct, frozen=True, gc=False):
    pod: Pod
    shape: PodShape
    leaving: Leaving = {}  # by node, the pods to judge as gone: a running pod makes way for its replacement
    node_name: str = ""  # set where the scheduler is bypassed
    applied: bool = True  # False for a manifest, which no command can patch
    is_preempting: bool = False  # the scheduler is trying whom to evict

    @property
    def labels(self) -> Mapping[str, str]:
        return labels_of(self.pod, self.shape)

    def is_leaving(self, pod: Pod) -> bool:
        return pod.node in self.leaving and pod in self.leaving[pod.node]

    def staying(self, pods: Iterable[Pod]) -> list[Pod]:
        return [pod for pod in pods if not self.is_leaving(pod)]


def labels_of(pod: Pod, shape: PodShape) -> Mapping[str, str]:
    return shape.labels | dict(pod.identity_labels) if pod.identity_labels else shape.labels


def by_node(pods: Iterable[Pod]) -> Leaving:
    grouped = defaultdict(list)
    for pod in pods:
        if pod.node and not pod.finished:
            grouped[pod.node].append(pod)
    return dict(grouped)
