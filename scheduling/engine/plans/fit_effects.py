"""Who is left with no node by a change of nodes, and who gains one. No pod has moved yet."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from scheduling.engine.indexes.node_index import nodes_matching_all
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.indexes.unreadable import flaws
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet, is_subset
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.selectors import Selector
from scheduling.engine.model.taints import Toleration
from scheduling.engine.plans.growing import gets_a_new_node
from scheduling.engine.plans.results import Affected
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.plugins.in_tree.node_affinity import NodeAffinity
from scheduling.engine.plugins.in_tree.node_unschedulable import NodeUnschedulable
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration, repelling_nodes
from scheduling.engine.simulation.daemons import daemons
from scheduling.engine.wording import count
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.judging import Judged, judge
from scheduling.engine.workloads.replacements import next_shape

_Wishes = tuple[Selector, tuple[Toleration, ...]]
_ANY_NODE: _Wishes = ((), (Toleration(operator="Exists"),))
_SHUTTING_OUT = (NodeUnschedulable, TaintToleration, NodeAffinity)


class _Places(NamedTuple):
    """Where some pods of a workload could go, were they replaced."""

    pods: list[Pod]
    incoming: IncomingPod
    fits: NodeSet


def note_taint_effects(scene: Scene, after: Cluster, changed: NodeSet, *, opens: bool) -> None:
    """`after` differs only in taints and cordons."""
    if scene.setting.is_trial:
        return
    before = scene.before
    for (selector, tolerations), alike in _by_wishes(before).items():
        wanted = changed & nodes_matching_all(before, selector)
        if wanted and not all(is_subset(wanted, repelling_nodes(each, tolerations)) for each in (before, after)):
            _judge(scene, alike)
    unchanged = before.everywhere ^ changed
    for key, earlier in _known_places(before).copy().items():  # another thread may be adding to it
        for _, incoming, fits in earlier:
            may_change = not fits & unchanged if fits else opens
            if may_change or (incoming.shape.spread and any(each.honours_taints for each in incoming.shape.spread)):
                _compare(scene, after, workloads(before)[key], earlier)
                break
    _sort(scene)


def note_layout_effects(scene: Scene, after: Cluster, changed: NodeSet) -> None:
    """Nodes have come, gone or been labelled. `changed` are those of them that there were before."""
    if scene.setting.is_trial:
        return

    def may_change(places: _Places) -> bool:
        shape = places.incoming.shape
        return is_subset(places.fits, changed) or bool(shape.spread or shape.affinity or shape.anti_affinity)

    known = _known_places(scene.before)
    _judge(scene, workloads(scene.before))
    for key, workload in workloads(scene.before).items():
        if any(map(may_change, known[key])) and not _goes_with_its_node(known[key], after):
            _compare(scene, after, workload, known[key])
    _sort(scene)


def _goes_with_its_node(places: list[_Places], after: Cluster) -> bool:
    return any(pod.static and pod.node not in after.bit for each in places for pod in each.pods)


@derived(*Objects.__struct_fields__)
def _by_wishes(cluster: Cluster) -> dict[_Wishes, list[str]]:
    """Workloads, by the nodeSelector and tolerations of their next pods, which rule out most nodes for most."""
    by_wishes = defaultdict(list)
    for key, workload in workloads(cluster).items():
        shapes = [cluster.objects.shapes[digest] for digest in workload.shapes]
        shapes += [next_shape(cluster, digest) for digest in workload.shapes]
        for wishes in set(map(_wishes, shapes)) or [_ANY_NODE]:
            by_wishes[wishes].append(key)
    return by_wishes


def _wishes(shape: PodShape) -> _Wishes:
    counts_every_node = not all(spread.honours_affinity for spread in shape.spread)
    return () if counts_every_node else shape.node_selector, shape.tolerations


@derived(*Objects.__struct_fields__)
def _known_places(cluster: Cluster) -> dict[str, list[_Places]]:
    """By workload. It fills as steps need it, and then only those with no node to spare are judged again."""
    return {}


def _judge(scene: Scene, keys: Iterable[str]) -> None:
    known = _known_places(scene.before)
    for key in keys:
        if key in known:
            continue
        scene.tick()
        parts = _judged(scene.before, workloads(scene.before)[key])
        known[key] = [_Places(part.pods, part.evaluation.incoming, part.evaluation.fits) for part in parts]


def _sort(scene: Scene) -> None:
    scene.preview.stranded.sort(key=lambda entry: (-len(entry.pods), entry.subject, entry.kind))


def _judged(cluster: Cluster, workload: Workload) -> list[Judged]:
    """What a DaemonSet's template fits is its coverage, which is told apart."""
    return judge(cluster, workload)[1:] if workload.kind == "DaemonSet" else judge(cluster, workload)


def _compare(scene: Scene, after: Cluster, workload: Workload, earlier: list[_Places]) -> None:
    scene.tick()
    later = _shut_out(after, earlier) or _judged(after, workload)
    fits_before = {pod.key: places.fits for places in earlier for pod in places.pods}

    def before(part: Judged) -> NodeSet:
        return max(fits_before.get(pod.key, 0) for pod in part.pods) if part.pods else earlier[0].fits

    note_fit_changes(scene, workload, [(before(part), part) for part in later])


def _shut_out(after: Cluster, earlier: list[_Places]) -> list[Judged]:
    """Where selectors and taints alone leave a workload no node, the other plugins need not be asked."""
    parts = [Judged(evaluate(after, places.incoming, _SHUTTING_OUT), places.pods) for places in earlier]
    is_certain = not any(part.evaluation.fits or part.evaluation.incoming.node_name for part in parts)
    return parts if is_certain and not flaws(after) else []


def note_fit_changes(scene: Scene, workload: Workload, parts: list[tuple[NodeSet, Judged]]) -> None:
    """Each part of the workload as it is judged afterwards, with the nodes that it fitted before."""
    shut_out = [(fitted, part) for fitted, part in parts if fitted and not part.evaluation.fits]
    if stranded := [(fitted, part) for fitted, part in shut_out if not gets_a_new_node(part.evaluation)]:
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
