"""Pods that have a node and cannot run there, although no filter objects."""

from collections.abc import Iterable, Iterator

from scheduling.engine.diagnosis.roots.finders import find_root
from scheduling.engine.diagnosis.roots.root import Root
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.workloads.incoming import incoming_for_pod

# An outage takes thousands of pods down at once, for reasons that no finder knows.
_MOST_TRIED_IN_VAIN = 20


def _are_down(pods: Iterable[Pod]) -> list[Pod]:
    down = [pod for pod in pods if pod.ready is False or pod.waiting or pod.phase == "Pending"]
    return [pod for pod in down if pod.node and not pod.terminating]


@derived("pods")
def down_by_shape(cluster: Cluster) -> dict[str, list[Pod]]:
    by_shape: dict[str, list[Pod]] = {}
    for pod in _are_down(cluster.objects.pods.values()):
        if not pod.finished:
            by_shape.setdefault(pod.shape, []).append(pod)
    return by_shape


def unable_to_run(cluster: Cluster, pods: list[Pod], now: float) -> Iterator[tuple[Evaluation, Root]]:
    tried_in_vain = 0
    for pod in sorted(_are_down(pods), key=lambda pod: (pod.phase != "Pending", pod.name)):
        evaluation = evaluate(cluster, incoming_for_pod(cluster, pod))
        root = find_root(evaluation, None, now)
        if root and root.headline:
            yield evaluation, root
            continue
        tried_in_vain += 1
        if tried_in_vain == _MOST_TRIED_IN_VAIN:
            return
