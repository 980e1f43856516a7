"""taint, label, cordon and uncordon."""

from collections.abc import Sequence

from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.pools import PROVIDER_LABELS, describe_nodes, nodes_are, pool_by_node
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node
from scheduling.engine.model.taints import CORDON, NO_EXECUTE, Taint
from scheduling.engine.plans.edits import TaintChanges, check_labels, label_words, names, relabelled
from scheduling.engine.plans.fit_effects import note_coverage, note_layout_effects, note_taint_effects
from scheduling.engine.plans.guards import naming, note_findings, note_let_in
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plans.steps import Cordon, OnNodes, SetLabels, SetTaints, Uncordon
from scheduling.engine.plans.targets import address, target_nodes
from scheduling.engine.simulation.daemons import daemons, start_daemons
from scheduling.engine.simulation.drain import cordoned
from scheduling.engine.simulation.node_failure import evict_in_turn, force_delete, hold_volumes
from scheduling.engine.simulation.taint_eviction import taint_evictions
from scheduling.engine.wording import listing

_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"


def set_taints(scene: Scene, step: SetTaints) -> None:
    before = scene.before
    nodes = target_nodes(before, step)
    if not step.taints:
        raise InputError("Give a taint to add, such as dedicated=gpu:NoSchedule, or one to remove, as dedicated-.")
    changes = TaintChanges.parse(step.taints)
    scene.preview.summary = f"Taint {describe_nodes(before, nodes)}: {' '.join(step.taints)}"
    _write_taint_commands(scene, step, nodes, changes)

    edited = [changes.applied_to(node) for node in before.nodes_in(nodes)]
    opens = any(set(before.objects.nodes[node.name].taints) - set(node.taints) for node in edited)
    after, changed = _put(scene, edited)
    if not changed:
        scene.preview.changes_nothing = _already_on(before, changes.added, nodes)
        return
    note_taint_effects(scene, after, changed, opens=opens)
    note_coverage(scene, after)
    note_let_in(scene, after)
    note_findings(scene, after, naming(before, changes.added + changes.removed))
    _note_if_pool_is_managed(scene, step, nodes, "taints")

    evicts = any(taint.effect == NO_EXECUTE for taint in changes.added)
    if opens:
        _follow_with_daemons(scene, after)
    if evicts:
        _evict(scene, after, changed)
    elif opens:
        scene.settle()


def _write_taint_commands(scene: Scene, step: SetTaints, nodes: NodeSet, changes: TaintChanges) -> None:
    """kubectl fails on a node that lacks a taint which it is to remove."""
    cluster = scene.before

    def run(where: NodeSet, *words: str) -> None:
        scene.command(kubectl(cluster, "taint", "nodes", *address(cluster, step, where), *words))

    for taint in changes.added:
        if carriers := cluster.node_set(node.name for node in cluster.nodes_in(nodes) if taint in node.taints):
            scene.note(f"{_already_on(cluster, [taint], carriers)}.")
    if changes.added:
        run(nodes, *map(str, changes.added), "--overwrite")
    for named in changes.removed:
        carriers = cluster.node_set(node.name for node in cluster.nodes_in(nodes) if _has(node, named))
        if not carriers:
            raise InputError(f"None of those nodes has a taint {str(named).removesuffix(':')} to remove.")
        run(carriers, f"{named.key}:{named.effect}-" if named.effect else f"{named.key}-")


def _already_on(cluster: Cluster, taints: Sequence[Taint], nodes: NodeSet) -> str:
    verb = "is" if len(taints) == 1 else "are"
    return f"{listing(map(str, taints))} {verb} already on {describe_nodes(cluster, nodes)}"


def _has(node: Node, named: Taint) -> bool:
    return any(names(named, taint) for taint in node.taints)


def _evict(scene: Scene, after: Cluster, nodes: NodeSet) -> None:
    evictions = list(taint_evictions(scene.before, after, nodes))
    if evictions:
        scene.note("A NoExecute taint deletes pods outright: it ignores PodDisruptionBudgets.")
    for each in evictions:
        scene.evicted(each.pod, each.seconds, "at most: a countdown is running" if each.already_counting else "")
    shut_down = {node.name for node in after.nodes_in(nodes) if not node.ready and _has(node, Taint(_OUT_OF_SERVICE))}
    forced = [each.pod for each in evictions if each.pod.node in shut_down]
    forced += [pod for name in sorted(shut_down) for pod in after.pods_on(name) if pod.terminating]
    force_delete(scene.fork, scene.resettler, forced)
    others = [each for each in evictions if each.pod.node not in shut_down]
    evict_in_turn(scene.fork, scene.resettler, others)
    scene.take_settled()
    scene.stuck |= hold_volumes(scene.fork, [each.pod for each in others])


def set_labels(scene: Scene, step: SetLabels) -> None:
    before = scene.before
    nodes = target_nodes(before, step)
    if not step.labels:
        raise InputError("Give a label to set, such as disk: ssd, or one to remove, as disk: null.")
    check_labels(step.labels)
    words = label_words(step.labels)
    scene.preview.summary = f"Label {describe_nodes(before, nodes)}: {' '.join(words)}"
    scene.command(kubectl(before, "label", "nodes", *address(before, step, nodes), *words, "--overwrite"))

    edited = [replace(node, labels=relabelled(node.labels, step.labels)) for node in before.nodes_in(nodes)]
    after, changed = _put(scene, edited)
    if not changed:
        scene.preview.changes_nothing = f"{nodes_are(before, nodes)} labelled so already"
        return
    note_layout_effects(scene, after, changed)
    note_coverage(scene, after)
    note_findings(scene, after)
    _note_if_pool_is_managed(scene, step, nodes, "labels")
    _follow_with_daemons(scene, after, removes=True)
    scene.settle()


def cordon(scene: Scene, step: Cordon) -> None:
    before = scene.before
    nodes = target_nodes(before, step)
    scene.preview.summary = f"Cordon {describe_nodes(before, nodes)}"
    scene.command(kubectl(before, "cordon", *address(before, step, nodes)))
    after, changed = _put(scene, [cordoned(node) for node in before.nodes_in(nodes)])
    if already := nodes & ~changed:
        scene.note(f"Already cordoned: {describe_nodes(before, already)}.")
    note_taint_effects(scene, after, changed, opens=False)


def uncordon(scene: Scene, step: Uncordon) -> None:
    before = scene.before
    nodes = target_nodes(before, step)
    scene.preview.summary = f"Uncordon {describe_nodes(before, nodes)}"
    scene.command(kubectl(before, "uncordon", *address(before, step, nodes)))
    after, changed = _put(scene, [uncordoned(node) for node in before.nodes_in(nodes)])
    if already := nodes & ~changed:
        scene.note(f"Not cordoned in the first place: {describe_nodes(before, already)}.")
    note_taint_effects(scene, after, changed, opens=True)
    scene.settle()


def uncordoned(node: Node) -> Node:
    return replace(TaintChanges(removed=(CORDON,)).applied_to(node), unschedulable=False)


def _put(scene: Scene, edited: list[Node]) -> tuple[Cluster, NodeSet]:
    """Returns the cluster with these nodes, before any pod has moved, and those of them that differ."""
    changed = [node for node in edited if node != scene.before.objects.nodes[node.name]]
    scene.simulator.put_nodes(changed)
    return scene.before.with_nodes(changed), scene.before.node_set(node.name for node in changed)


def _follow_with_daemons(scene: Scene, after: Cluster, *, removes: bool = False) -> None:
    """A DaemonSet takes its pod off a node that it no longer selects, though not off one that merely repels it."""
    new = []
    for daemon in daemons(scene.before):
        wanted_before, wanted = daemon.wanted_nodes(scene.before), daemon.wanted_nodes(after)
        for name in after.names_in(wanted_before & ~wanted) if removes else ():
            scene.simulator.remove(daemon.pods_on(after, name))
        gained = after.names_in(wanted & ~wanted_before)
        new += [daemon.pod_for(name) for name in gained if not daemon.pods_on(after, name)]
    start_daemons(scene.simulator, new)


def _note_if_pool_is_managed(scene: Scene, step: OnNodes, nodes: NodeSet, what: str) -> None:
    if step.pool and pool_by_node(scene.before)[scene.before.first_in(nodes).name].label in PROVIDER_LABELS:
        scene.by_hand(f"Change the {what} in the definition of pool {step.pool} too, or its later nodes will differ.")
