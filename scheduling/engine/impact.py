"""What a change of taints does to the pods. What-ifs predict with it, and the history records with it."""

from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.cluster import Cluster, NodeSet
from scheduling.engine.evaluation import Evaluation, with_other_taints
from scheduling.engine.objects import Pod
from scheduling.engine.taints import Taint, Toleration, eviction_seconds, first_match
from scheduling.engine.workloads import Workload, judge, workloads


class Shift(Struct):
    """Some pods of a workload, for which the nodes that fit have changed."""

    workload: Workload
    pods: list[Pod]
    before: Evaluation
    after: Evaluation

    @property
    def lost(self) -> NodeSet:
        return self.before.fits & ~self.after.fits

    @property
    def gained(self) -> NodeSet:
        return self.after.fits & ~self.before.fits


class Doomed(Struct, gc=False):
    pod: Pod
    seconds: int
    taint: Taint
    already_counting: bool = False


def shifts(before: Cluster, after: Cluster) -> Iterator[Shift]:
    """The clusters must differ in taints and cordons only."""
    for workload in workloads(after).values():
        for judged in judge(after, workload):
            earlier = with_other_taints(judged.evaluation, before)
            if earlier.fits != judged.evaluation.fits:
                yield Shift(workload, judged.pods, earlier, judged.evaluation)


def doomed(before: Cluster, after: Cluster, nodes: NodeSet) -> Iterator[Doomed]:
    """The pods that the taint-eviction controller deletes because of the change."""
    fates: dict[object, tuple[int, Taint, bool] | None] = {}
    for node in after.nodes_in(nodes):
        earlier = before.objects.nodes[node.name].taints
        taints = repr((earlier, node.taints))
        for pod in after.pods_on(node.name):
            if (key := (pod.profile, taints)) not in fates:
                fates[key] = _fate(after.profile_of(pod).tolerations, earlier, node.taints)
            if (fate := fates[key]) and not pod.terminating:
                yield Doomed(pod, *fate)


def _fate(
    tolerations: tuple[Toleration, ...], earlier: tuple[Taint, ...], taints: tuple[Taint, ...]
) -> tuple[int, Taint, bool] | None:
    limits = [
        (limit, t) for t in taints if t not in earlier and (limit := eviction_seconds(tolerations, [t])) is not None
    ]
    if not limits:
        return None
    seconds, taint = min(limits)
    running = eviction_seconds(tolerations, earlier)
    if running is None:
        return seconds, taint, False
    # A countdown that is running keeps its deadline, unless a taint comes that the pod does not tolerate at all.
    untolerated = [each for _, each in limits if not first_match(tolerations, each)]
    return (0, untolerated[0], False) if untolerated else (running, taint, True)
