"""What a change of taints does to the pods. What-ifs predict with it, and the history records with it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from scheduling.engine.evaluation import Evaluation, with_other_taints
from scheduling.engine.indexes.node_index import selected
from scheduling.engine.model.cluster import Cluster, NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.taints import NO_EXECUTE, Taint, Toleration, eviction_seconds, first_match
from scheduling.engine.rules.taint_toleration import untolerated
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


def concerned(before: Cluster, after: Cluster) -> Iterator[Workload]:
    """The workloads that a change of taints can matter to: they run on a changed node, or may want one."""
    changed = after.node_set(
        name for name, node in after.objects.nodes.items() if node is not before.objects.nodes[name]
    )
    present = {pod.profile for name in after.names_in(changed) for pod in after.pods_on(name)}

    def may_matter(digest: str) -> bool:
        profile = after.objects.profiles[digest]
        if digest in present or profile.spread:
            return True
        wanted = changed and changed & selected(after, profile.node_selector)
        return bool(wanted and wanted & ~always_repelled(profile.tolerations))

    @cache
    def always_repelled(tolerations: tuple[Toleration, ...]) -> NodeSet:
        return untolerated(before, tolerations, False).rejected & untolerated(after, tolerations, False).rejected

    for workload in workloads(after).values():
        if workload.kind == "DaemonSet" or not workload.profiles or any(map(may_matter, workload.profiles)):
            yield workload


def shifts(before: Cluster, after: Cluster) -> Iterator[Shift]:
    """The clusters must differ in taints and cordons only."""
    for workload in concerned(before, after):
        for judged in judge(after, workload):
            earlier = with_other_taints(judged.evaluation, before)
            if earlier.fits != judged.evaluation.fits:
                yield Shift(workload, judged.pods, earlier, judged.evaluation)


def doomed(before: Cluster, after: Cluster, nodes: NodeSet) -> Iterator[Doomed]:
    """The pods that the taint-eviction controller deletes because of the change."""
    fates: dict[object, dict[str, tuple[int, Taint, bool] | None]] = defaultdict(dict)
    fate_of = cache(_fate)
    for node in after.nodes_in(nodes):
        earlier = before.objects.nodes[node.name].taints
        evicting = tuple(
            tuple(each for each in taints if each.effect == NO_EXECUTE) for taints in (earlier, node.taints)
        )
        by_profile = fates[evicting]
        for pod in after.pods_on(node.name) if evicting[1] else ():
            if pod.profile not in by_profile:
                by_profile[pod.profile] = fate_of(after.profile_of(pod).tolerations, *evicting)
            if (fate := by_profile[pod.profile]) and not pod.terminating:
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
