"""Who is left with no node by a change of nodes, and who gains one. No pod has moved yet."""

from collections.abc import Iterable
from typing import NamedTuple

from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.node_sets import NodeSet, is_subset
from scheduling.engine.model.objects import Pod
from scheduling.engine.plans.results import Affected
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.daemons import daemons
from scheduling.engine.simulation.fit_changes import affected_workloads
from scheduling.engine.wording import count
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.judging import Judged, judge


class _Places(NamedTuple):
    """Where some pods of a workload could go, were they replaced."""

    pods: list[Pod]
    fits: NodeSet
    reads_other_nodes: bool  # so a change of one node can open or close another


def note_taint_effects(scene: Scene, after: Cluster, changed: NodeSet, *, opens: bool) -> None:
    """`after` differs only in taints and cordons."""
    if not scene.setting.is_trial:
        _note(scene, after, changed, affected_workloads(scene.before, after), opens=opens, taints_only=True)


def note_layout_effects(scene: Scene, after: Cluster, changed: NodeSet) -> None:
    """Nodes have come, gone or been labelled. `changed` are those of them that there were before."""
    if not scene.setting.is_trial:
        _note(scene, after, changed, workloads(scene.before).values(), opens=True, taints_only=False)


def _note(
    scene: Scene, after: Cluster, changed: NodeSet, among: Iterable[Workload], *, opens: bool, taints_only: bool
) -> None:
    def may_change(places: _Places) -> bool:
        if places.reads_other_nodes:
            return True
        return is_subset(places.fits, changed) if places.fits else opens

    for workload in among:
        scene.tick()
        earlier = _places(scene.before, workload, taints_only)
        if any(map(may_change, earlier)):
            _compare(scene, workload, earlier, _judged(after, workload))
    scene.preview.stranded.sort(key=lambda entry: len(entry.pods), reverse=True)


@derived(*Objects.__struct_fields__)
def _places(cluster: Cluster, workload: Workload, taints_only: bool) -> list[_Places]:
    return [
        _Places(part.pods, part.evaluation.fits, _reads_other_nodes(part.evaluation, taints_only))
        for part in _judged(cluster, workload)
    ]


def _judged(cluster: Cluster, workload: Workload) -> list[Judged]:
    """What a DaemonSet's template fits is its coverage, which is told apart."""
    return judge(cluster, workload)[1:] if workload.kind == "DaemonSet" else judge(cluster, workload)


def _reads_other_nodes(evaluation: Evaluation, taints_only: bool) -> bool:
    shape = evaluation.incoming.shape
    if taints_only:
        return any(spread.honours_taints for spread in shape.spread)
    return bool(shape.spread or shape.affinity or shape.anti_affinity)


def _compare(scene: Scene, workload: Workload, earlier: list[_Places], later: list[Judged]) -> None:
    fits_before = {pod.key: places.fits for places in earlier for pod in places.pods}

    def before(part: Judged) -> NodeSet:
        return max(fits_before.get(pod.key, 0) for pod in part.pods) if part.pods else earlier[0].fits

    note_fit_changes(scene, workload, [(before(part), part) for part in later])


def note_fit_changes(scene: Scene, workload: Workload, parts: list[tuple[NodeSet, Judged]]) -> None:
    """Each part of the workload as it is judged afterwards, with the nodes that it fitted before."""
    if stranded := [(fitted, part) for fitted, part in parts if fitted and not part.evaluation.fits]:
        text = f"fits {count(stranded[0][0].bit_count(), 'node')} now, and would fit none"
        pods = _keys([part for _, part in stranded])
        scene.preview.stranded.append(Affected(workload.kind, workload.subject, text, pods))
    if unblocked := [part for fitted, part in parts if part.evaluation.fits and not fitted]:
        after = unblocked[0].evaluation
        text = f"would fit {describe_nodes(after.cluster, after.fits)}"
        nodes = after.cluster.names_in(after.fits)
        scene.preview.unblocked.append(Affected(workload.kind, workload.subject, text, _keys(unblocked), nodes))


def _keys(parts: list[Judged]) -> list[str]:
    return sorted(pod.key for part in parts for pod in part.pods)


def is_left_with_no_node(cluster: Cluster, workload: Workload) -> bool:
    return not all(part.evaluation.fits for part in _judged(cluster, workload))


def note_coverage(scene: Scene, after: Cluster) -> None:
    """The clusters have the same nodes."""
    for daemon in daemons(scene.before):
        wanted_before, wanted = daemon.wanted_nodes(scene.before), daemon.wanted_nodes(after)
        note_coverage_change(scene, after, daemon.workload, wanted_before, wanted)


def note_coverage_change(scene: Scene, cluster: Cluster, daemon_set: Workload, before: NodeSet, after: NodeSet) -> None:
    if lost := before & ~after:
        scene.preview.daemonset_gaps.append(gap(cluster, daemon_set, lost))
    if gained := after & ~before:
        text = f"would gain {describe_nodes(cluster, gained)}"
        scene.preview.unblocked.append(
            Affected(daemon_set.kind, daemon_set.subject, text, nodes=cluster.names_in(gained))
        )


def gap(cluster: Cluster, daemon_set: Workload, nodes: NodeSet) -> Affected:
    text = f"would get no new pod on {describe_nodes(cluster, nodes)}"
    return Affected(daemon_set.kind, daemon_set.subject, text, nodes=cluster.names_in(nodes))
