"""fail and remove-nodes."""

from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta
from scheduling.engine.model.node_sets import NodeSet, is_subset
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.storage import ZONE_LABELS, Volume
from scheduling.engine.plans.fit_effects import note_layout_effects, note_taint_effects
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plans.steps import Fail, RemoveNodes
from scheduling.engine.plans.targets import address, target_nodes
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.in_tree.claims import nodes_reaching
from scheduling.engine.simulation.drain_objections import objections
from scheduling.engine.simulation.node_failure import UNREACHABLE, Failure, fail_nodes, force_delete
from scheduling.engine.wording import count, duration


def fail(scene: Scene, step: Fail) -> None:
    before = scene.before
    nodes = target_nodes(before, step)
    scene.preview.summary = f"Fail {describe_nodes(before, nodes)}"
    scene.by_hand(f"Nothing to run: this step supposes that the kubelet stops on {describe_nodes(before, nodes)}.")
    scene.heeds_budgets = True
    scene.changed_nodes = before.names_in(nodes)

    failure = fail_nodes(before, scene.simulator, scene.resettler, nodes)
    scene.take_settled()
    for eviction in failure.evictions:
        scene.evicted(eviction.pod, eviction.seconds)
    pods = before.objects.pods
    scene.stuck |= {key: why for key, why in failure.stuck.items() if not _goes_with_its_node(before, pods[key])}
    _note_timing(scene, failure, nodes)
    failed = [scene.fork.objects.nodes[name] for name in scene.changed_nodes]
    note_taint_effects(scene, before.with_nodes(failed), nodes, opens=False)


def _note_timing(scene: Scene, failure: Failure, nodes: NodeSet) -> None:
    if failure.unevicted:
        where = describe_nodes(scene.before, scene.before.node_set(failure.unevicted))
        scene.note(f"With so many down, the node controller evicts nothing from {where}, save perhaps one node.")
    if len(failure.unevicted) < nodes.bit_count():
        scene.note(f"Each pod's seconds count from the taint {UNREACHABLE}, which comes after about a minute.")
    if failure.seconds_to_taint_all:
        scene.note(f"Nodes are tainted in turn, the last {duration(failure.seconds_to_taint_all)} after the first.")
    if any(fate.end == "stuck" for fate in scene.fates.values()) or scene.stuck:
        scene.note("Deleting a dead node frees its pods and volumes: add remove-nodes to rehearse that.")


def remove_nodes(scene: Scene, step: RemoveNodes) -> None:
    before = scene.before
    nodes = target_nodes(before, step)
    names = scene.changed_nodes = before.names_in(nodes)
    scene.preview.summary = f"Remove {describe_nodes(before, nodes)}"
    scene.by_hand(f"Shut down {describe_nodes(before, nodes)} first: a kubelet that restarts registers its node again.")
    scene.command(kubectl(before, "delete", "nodes", *address(before, step, nodes), "--ignore-not-found"))

    pods = [pod for name in names for pod in before.pods_on(name)]
    cut_short = [pod for pod in pods if not (pod.finished or pod.terminating or _goes_with_its_node(before, pod))]
    for pod in cut_short:
        scene.evicted(pod, note="it goes with its node")
    if cut_short:
        scene.remark("the pods that still run there would end at once, whatever their budgets")
    for objection in (each for pod in cut_short for each in objections(before, pod)):
        if objection.flag == "--delete-emptydir-data":
            scene.remark(f"pod {objection.pod} would lose {objection.lost}", ObjectRef.parse(objection.pod).namespace)
    _remark_on_lost_volumes(scene, nodes)
    note_layout_effects(scene, before.apply(Delta(gone={"nodes": names})), nodes)

    never_started = [pod for pod in before.pods_on("") if before.bit.get(pod.pin, 0) & nodes]
    scene.simulator.remove([*never_started, *(pod for pod in pods if _goes_with_its_node(before, pod))])
    force_delete(scene.fork, scene.resettler, [pod for pod in pods if not _goes_with_its_node(before, pod)])
    scene.simulator.remove_nodes(names)
    scene.settle()


def _goes_with_its_node(cluster: Cluster, pod: Pod) -> bool:
    return pod.static or is_daemon(cluster.shape_of(pod))


def _remark_on_lost_volumes(scene: Scene, nodes: NodeSet) -> None:
    cluster = scene.before
    by_namespace: dict[str, list[str]] = {}
    for key, claim in cluster.objects.claims.items():
        volume = cluster.objects.volumes.get(claim.volume)
        reach = nodes_reaching(cluster, volume) if volume and _is_local(volume) else 0
        if reach and is_subset(reach, nodes):
            by_namespace.setdefault(ObjectRef.parse(key).namespace, []).append(key)
    for namespace, keys in by_namespace.items():
        others = f" and {count(len(keys) - 1, 'other')}" if len(keys) > 1 else ""
        scene.remark(f"the data of claim {keys[0]}{others} goes with the nodes, since no other reaches it", namespace)


def _is_local(volume: Volume) -> bool:
    """A zone's disk outlives the zone's nodes."""
    keys = [requirement.key for term in volume.node_terms or () for requirement in term.match_expressions]
    return any(key not in ZONE_LABELS and not key.endswith(("/zone", "/region")) for key in keys)
