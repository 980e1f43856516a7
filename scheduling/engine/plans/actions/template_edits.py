"""tolerate, select and retarget."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.fixes.follow_up import RESTARTS
from scheduling.engine.diagnosis.fixes.patches import patch_owner
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller, Strategy
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import union
from scheduling.engine.model.objects import Owner, Pod, PodShape
from scheduling.engine.model.taints import Toleration, parse_taint
from scheduling.engine.plans.actions.rolling import roll
from scheduling.engine.plans.actions.waiting import wait_for
from scheduling.engine.plans.edits import check_labels, label_words
from scheduling.engine.plans.fit_effects import note_coverage_change, note_fit_changes
from scheduling.engine.plans.live_templates import makers_of, named_workload, scale_of, stand_in, with_new_template
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plans.shape_edits import retargeted, selecting, tolerating
from scheduling.engine.plans.steps import OnWorkloads, Retarget, Select, Tolerate
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.simulation.allowance import is_healthy
from scheduling.engine.simulation.fit_changes import FitChange
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.grouping import Workload, pods_of, workload_of
from scheduling.engine.workloads.incoming import incoming_for_template
from scheduling.engine.workloads.judging import Judged, judge
from scheduling.engine.workloads.replicas import nodes_wanting_a_daemon

Edit = Callable[[PodShape], PodShape]


def tolerate(scene: Scene, step: Tolerate) -> None:
    workloads = _workloads(scene, step)
    if not step.taints:
        raise InputError("Give the taint to tolerate, such as dedicated=gpu:NoSchedule.")
    taints = [parse_taint(text, needs_effect=False) for text in step.taints]
    scene.preview.summary = f"Let {_named(workloads)} tolerate {listing(str(Toleration.of(each)) for each in taints)}"
    _change(scene, step, workloads, partial(tolerating, taints=taints))


def select(scene: Scene, step: Select) -> None:
    workloads = _workloads(scene, step)
    if not step.labels:
        raise InputError("Give a label to select, such as pool: gpu, or one to stop selecting, as pool: null.")
    check_labels(step.labels)
    scene.preview.summary = f"Change the nodeSelector of {_named(workloads)}: {' '.join(label_words(step.labels))}"
    _change(scene, step, workloads, partial(selecting, changes=step.labels))


def retarget(scene: Scene, step: Retarget) -> None:
    workloads = _workloads(scene, step)
    if not (step.label and step.old and step.new):
        raise InputError("Give the label, and the values to go from and to.")
    check_labels({step.label: step.old})
    check_labels({step.label: step.new})
    instead = "as well as" if step.keep else "instead of"
    scene.preview.summary = f"Let {_named(workloads)} name {step.label}={step.new} {instead} {step.old}"
    _change(scene, step, workloads, partial(retargeted, step=step))


def _workloads(scene: Scene, step: OnWorkloads) -> list[Workload]:
    if not step.workloads:
        raise InputError("Say which workloads, each as Kind/namespace/name.")
    return [named_workload(scene.before, key) for key in dict.fromkeys(step.workloads)]


def _named(workloads: list[Workload]) -> str:
    return f"{workloads[0].kind} {workloads[0].subject}" if len(workloads) == 1 else count(len(workloads), "workload")


def _change(scene: Scene, step: OnWorkloads, workloads: list[Workload], edit: Edit) -> None:
    cluster = scene.before
    makers: dict[str, Controller] = {}
    bare_pods = []
    for workload in workloads:
        scene.tick()
        _note_fit(scene, workload, edit, says_gain=len(workloads) == 1 and isinstance(step, Tolerate))
        own = makers_of(cluster, workload)
        if workload.kind in ("Pod", "Node"):
            bare_pods += pods_of(cluster, workload)
        elif not own:
            own = [stand_in(cluster, workload)]
            clause = f"the template of {workload.kind} {workload.subject} was not read, so its rollout is a guess"
            scene.remark(clause, workload.namespace)
        makers |= {maker.key: maker for maker in own}

    changing = [_with_strategy(scene, step, maker) for maker in makers.values() if _is_changed(scene, maker, edit)]
    for maker in changing:
        _write_patch(scene, _speaking_for(cluster, maker), edit)
    for pod in bare_pods:
        _write_patch(scene, IncomingPod(pod, cluster.shape_of(pod)), edit)
    patched, remade = _sort_bare_pods(cluster, bare_pods, edit)
    cluster = _with_edited(_without_stuck_pods(cluster, changing), patched, edit)

    rollouts = [with_new_template(cluster, maker, edit(maker.template)) for maker in changing if maker.template]
    for rollout in rollouts:
        wait_for(scene, rollout.controller)
        if not all(is_healthy(pod) for pod in rollout.outdated if pod.node):
            named = rollout.reference
            clause = f"{named.kind} {named.subject} has unready pods, and its rollout ends only if the new get ready"
            scene.remark(clause, named.namespace)
    roll(scene, cluster, rollouts)
    if remade:
        _remake(scene, remade, edit)


def _is_changed(scene: Scene, maker: Controller, edit: Edit) -> bool:
    is_changed = maker.template is not None and edit(maker.template) != maker.template
    if not is_changed:
        scene.note(f"{maker.kind} {maker.namespace}/{maker.name} is like that already.")
    return is_changed


def _with_strategy(scene: Scene, step: OnWorkloads, maker: Controller) -> Controller:
    scale = scale_of(maker)
    if step.max_unavailable in (None, scale.max_unavailable) or maker.kind != "Deployment" or scale.recreates:
        return maker
    limits: dict[str, int | None] = {"maxUnavailable": step.max_unavailable}
    # The API server refuses a rollout that may neither add nor remove a pod.
    if not (step.max_unavailable or scale.deployment_limits(maker.replicas or 1).surge):
        limits["maxSurge"] = 1
    body = {"spec": {"strategy": {"rollingUpdate": limits}}}
    scene.command(commands.patch(scene.before, maker.namespace, Owner(maker.kind, maker.name), body), maker.namespace)
    scene.note("A maxUnavailable that the plan sets stays so afterwards.")
    return replace(maker, strategy=Strategy(step.max_unavailable, limits.get("maxSurge", scale.max_surge)))


def _speaking_for(cluster: Cluster, maker: Controller) -> IncomingPod:
    """The commands for a Job depend on its pods: those that only wait can be patched where they are."""
    pods = pods_of(cluster, workload_of(cluster, maker)) if maker.kind in ("Job", "CronJob") else []
    if pods:
        pod = max(pods, key=lambda pod: (bool(pod.node), pod.name))
        return IncomingPod(pod, cluster.shape_of(pod))
    return incoming_for_template(cluster, maker)


def _write_patch(scene: Scene, incoming: IncomingPod, edit: Edit) -> None:
    namespace = incoming.pod.namespace
    patch = patch_owner(scene.before, incoming, edit(incoming.shape))
    for note in patch.notes:
        if note != RESTARTS:
            scene.by_hand(f"{namespace}/{incoming.pod.name}: {note}", namespace)
    for command in patch.commands:
        scene.command(command, namespace)


def _without_stuck_pods(cluster: Cluster, makers: list[Controller]) -> Cluster:
    """The commands delete the waiting pods that no rollout would replace."""
    stuck = [
        pod.key
        for maker in makers
        if maker.kind in ("StatefulSet", "ReplicaSet", "ReplicationController") or maker.rollout == "OnDelete"
        for pod in pods_of(cluster, workload_of(cluster, maker))
        if pod.unscheduled
    ]
    return cluster.apply(Delta(gone={"pods": stuck})) if stuck else cluster


def _sort_bare_pods(cluster: Cluster, pods: list[Pod], edit: Edit) -> tuple[list[Pod], list[Pod]]:
    """Those that can be patched, since they only gain tolerations, and those that must be made anew."""
    patched: list[Pod] = []
    remade: list[Pod] = []
    for pod in pods:
        shape = cluster.shape_of(pod)
        is_patchable = pod.static or replace(edit(shape), tolerations=shape.tolerations) == shape
        (patched if is_patchable else remade).append(pod)
    return patched, remade


def _with_edited(cluster: Cluster, pods: list[Pod], edit: Edit) -> Cluster:
    put = Objects()
    for pod in pods:
        # The patch only adds tolerations, so an earlier one with a time limit still comes first.
        present = cluster.shape_of(pod)
        shape = edit(present)
        shape = replace(shape, tolerations=tuple(dict.fromkeys(present.tolerations + shape.tolerations)))
        put.shapes[shape.digest()] = shape
        put.pods[pod.key] = replace(pod, shape=shape.digest())
    return cluster.apply(Delta(put)) if pods else cluster


def _remake(scene: Scene, pods: list[Pod], edit: Edit) -> None:
    scene.simulator.remove(pod for pod in pods if pod.key in scene.fork.objects.pods)
    for incoming in scene.simulator.queue(IncomingPod(pod, edit(scene.before.shape_of(pod))) for pod in pods):
        scene.fork.add_pod(incoming.pod)
    scene.settle()


def _note_fit(scene: Scene, workload: Workload, edit: Edit, *, says_gain: bool) -> None:
    cluster = scene.before
    if scene.setting.is_trial:
        return
    changes = []
    for part in judge(cluster, workload):
        incoming = part.evaluation.incoming
        after = evaluate(cluster, replace(incoming, shape=edit(incoming.shape)))
        changes.append(FitChange(workload, part.pods, part.evaluation, after))
    if says_gain:
        gained = union(change.gained for change in changes)
        where = describe_nodes(cluster, gained) if gained else "no node"
        scene.note(f"{workload.kind} {workload.subject} would gain {where}.")
    if workload.kind == "DaemonSet":
        shape = changes.pop(0).before.incoming.shape
        wanted_before, wanted = (nodes_wanting_a_daemon(cluster, each) for each in (shape, edit(shape)))
        # The nodes that it leaves are those that it was told to.
        note_coverage_change(scene, cluster, workload, wanted_before, wanted | wanted_before)
    note_fit_changes(scene, workload, [(change.before.fits, Judged(change.after, change.pods)) for change in changes])
