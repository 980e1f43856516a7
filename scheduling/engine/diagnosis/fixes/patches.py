"""Aims a change of a pod at the object that has to be patched, and says what follows from that."""

import yaml
from msgspec import Struct

from scheduling.engine.diagnosis.fixes import commands, pod_spec
from scheduling.engine.diagnosis.fixes.edit import live_template
from scheduling.engine.diagnosis.fixes.follow_up import steps_after_patching
from scheduling.engine.diagnosis.fixes.pod_spec import Json
from scheduling.engine.diagnosis.siblings import waiting_pods
from scheduling.engine.indexes.owners import POD_SPEC_PATHS, controllers_of, find_controller, owner_chain
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.default_tolerations import is_added_by_kubernetes, is_default
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Owner, PodShape
from scheduling.engine.model.taints import Toleration

_SCALABLE_KINDS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")

ONE_POD_SHORT = "It then runs one pod short during each rollout."


class Patch(Struct):
    commands: list[str] = []
    snippet: str = ""
    notes: list[str] = []
    names_the_pod: bool = False


def patch_owner(cluster: Cluster, incoming: IncomingPod, after: PodShape) -> Patch:
    """The patch that gives the pod this shape, aimed at the workload that owns it."""
    before, pod = incoming.shape, incoming.pod
    if after == before:
        return Patch()
    chain = owner_chain(cluster, before)
    target = _outermost_with_a_template(chain) or Owner("Pod", pod.name)
    spec = pod_spec.spec_changes(before, after, _authored_tolerations(cluster, incoming, target))
    if pod.static:
        patch = Patch(notes=[f"Make this edit in the manifest on node {pod.node}."])
    elif not incoming.applied:
        patch = Patch(notes=["Make this edit in the manifest."])
    else:
        patch = _patch_live_object(cluster, incoming, after, target, spec)
        patch.notes += _ownership_notes(cluster, before, chain, target)
    if spec:
        patch.snippet = pod_spec.snippet(target.kind, spec, after)
    return patch


def rolling_without_surge(owner: Owner) -> Json:
    strategy = "updateStrategy" if owner.kind == "DaemonSet" else "strategy"
    return {"spec": {strategy: {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}


def allow_unavailable(cluster: Cluster, incoming: IncomingPod, owner: Owner) -> Patch:
    return _change_strategy(cluster, incoming, owner, rolling_without_surge(owner), ONE_POD_SHORT)


def recreate_on_rollout(cluster: Cluster, incoming: IncomingPod, deployment: Owner) -> Patch:
    # The API server refuses Recreate beside a rollingUpdate.
    body = {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}}
    return _change_strategy(cluster, incoming, deployment, body, "It is then down for a moment during each rollout.")


def _change_strategy(cluster: Cluster, incoming: IncomingPod, owner: Owner, body: Json, cost: str) -> Patch:
    namespace = incoming.pod.namespace
    patch = Patch(snippet=yaml.safe_dump(body), notes=[cost])
    if incoming.applied:
        patch.commands.append(commands.patch(cluster, namespace, owner, body))
        controller = find_controller(cluster, namespace, owner)
        if controller and controller.rollout == "paused":
            patch.commands.append(commands.resume_rollout(cluster, namespace, owner.name))
        patch.notes += _ownership_notes(cluster, incoming.shape, owner_chain(cluster, incoming.shape), owner)
    return patch


def scale(cluster: Cluster, incoming: IncomingPod, owner: Owner, replicas: int) -> Patch:
    if not incoming.applied or owner.kind not in _SCALABLE_KINDS:
        return Patch()
    command = commands.scale(cluster, incoming.pod.namespace, owner, replicas)
    return Patch(commands=[command], notes=_ownership_notes(cluster, incoming.shape, [owner], owner))


def _outermost_with_a_template(chain: list[Owner]) -> Owner | None:
    return next((owner for owner in reversed(chain) if owner.kind in POD_SPEC_PATHS), None)


def _authored_tolerations(cluster: Cluster, incoming: IncomingPod, target: Owner) -> list[Toleration]:
    """The tolerations that the owner's template has, as against those that admission added."""
    if template := live_template(cluster, incoming):
        return list(template.tolerations)
    is_added = is_added_by_kubernetes if target.kind == "DaemonSet" else is_default
    return [toleration for toleration in incoming.shape.tolerations if not is_added(toleration)]


def _patch_live_object(cluster: Cluster, incoming: IncomingPod, after: PodShape, target: Owner, spec: Json) -> Patch:
    pod = incoming.pod
    renamed_keys = pod_spec.renamed_topology_keys(incoming.shape, after)
    if target.kind not in ("Pod", "Job"):
        return _patch_template(cluster, incoming, target, spec, renamed_keys)
    # A pod that exists can gain tolerations, and nothing else.
    can_patch_pod = bool(pod.shape) and spec.keys() == {"tolerations"} and not renamed_keys
    if target.kind == "Pod" and can_patch_pod:
        note = "A pod's tolerations can only be added to. Make the same edit where the pod comes from."
        return _add_tolerations_to_pods(cluster, incoming, after, note)
    if target.kind == "Job" and can_patch_pod and not pod.node:
        note = "This patches the pods that wait. A Job's template is fixed: recreate the Job for later pods."
        return _add_tolerations_to_pods(cluster, incoming, after, note)
    if target.kind == "Pod" and owner_chain(cluster, incoming.shape):
        return Patch()  # only its operator can make it anew
    spec, operations = pod_spec.split_off_twins(incoming.shape, spec)
    return Patch(
        commands=[commands.recreate(cluster, pod.namespace, target, spec, renamed_keys, operations)],
        notes=[f"This part of a {target.kind} cannot be changed, so the command deletes and recreates it."],
        names_the_pod=target.kind == "Pod",
    )


def _add_tolerations_to_pods(cluster: Cluster, incoming: IncomingPod, after: PodShape, note: str) -> Patch:
    """To this pod, and to its owner's others that wait and are like it."""
    pod, present = incoming.pod, incoming.shape.tolerations
    added = [toleration for toleration in after.tolerations if toleration not in present]
    body = pod_spec.within("Pod", pod_spec.tolerating([*present, *added]))
    names = [other.name for other in waiting_pods(cluster, incoming.shape) if other.shape == pod.shape]
    is_alone = pod.name not in names
    command = commands.patch_pods(cluster, pod.namespace, [pod.name] if is_alone else names, body)
    return Patch(commands=[command], notes=[note], names_the_pod=is_alone)


def _patch_template(
    cluster: Cluster, incoming: IncomingPod, target: Owner, spec: Json, renamed_keys: dict[str, str]
) -> Patch:
    namespace = incoming.pod.namespace
    edits = []
    if renamed_keys:
        edits.append(commands.rename_topology_keys(cluster, namespace, target, renamed_keys))
    spec, operations = pod_spec.split_off_twins(incoming.shape, spec)
    if operations:
        edits.append(commands.json_patch(cluster, namespace, target, operations))
    if spec:
        edits.append(commands.patch(cluster, namespace, target, pod_spec.within(target.kind, spec)))
    further_steps, note = steps_after_patching(cluster, incoming, target)
    return Patch(commands=edits + further_steps, notes=[note])


def _ownership_notes(cluster: Cluster, shape: PodShape, chain: list[Owner], target: Owner) -> list[str]:
    managers = [controller.managed_by for controller in controllers_of(cluster, shape) if controller.managed_by]
    if chain and chain[-1] != target:
        manager = f"An operator, through {chain[-1].kind} {chain[-1].name},"
    elif managers:
        manager = managers[-1]
    else:
        return []
    return [f"{manager} manages this workload: make the edit there, or it will be undone."]
