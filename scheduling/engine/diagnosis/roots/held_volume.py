"""A placed pod whose ReadWriteOnce volume stays attached to another node, for a pod that runs there."""

from functools import partial

from scheduling.engine.diagnosis.document import Cause, Fix, pod_names
from scheduling.engine.diagnosis.fixes.patches import recreate_on_rollout
from scheduling.engine.diagnosis.roots.root import Root, has_started
from scheduling.engine.indexes.owners import find_controller, owner_chain
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import Owner, Pod
from scheduling.engine.model.storage import Claim
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.claims import claim_users, existing_claims, is_for_one_node
from scheduling.engine.plugins.in_tree.unbound_claims import VOLUME_BINDING

# What the kubelet says until the volumes are mounted. Any other word comes after that.
_BEFORE_MOUNTING = ("", "ContainerCreating", "PodInitializing")
_SECONDS_TO_MOUNT = 120


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    cluster, pod = evaluation.cluster, evaluation.incoming.pod
    if not pod.node or has_started(pod) or pod.waiting not in _BEFORE_MOUNTING:
        return None
    for use, claim in existing_claims(cluster, evaluation.incoming):
        users = claim_users(cluster).get((pod.namespace, use.name), [])
        holders = [user for user in users if has_started(user) and not user.terminating]
        if not holders or any(holder.node == pod.node for holder in holders):
            continue
        if is_for_one_node(cluster, claim) and _is_attached_elsewhere(cluster, claim, pod, now):
            return _root(evaluation, use.name, holders)
    return None


def _is_attached_elsewhere(cluster: Cluster, claim: Claim, pod: Pod, now: float) -> bool:
    if nodes := _attached_to(cluster).get(claim.volume):
        return pod.node not in nodes
    # Some drivers attach nothing. With no VolumeAttachment at all to go by, only a long wait tells.
    return not cluster.objects.attachments and now - pod.created > _SECONDS_TO_MOUNT


@derived("attachments")
def _attached_to(cluster: Cluster) -> dict[str, set[str]]:
    nodes: dict[str, set[str]] = {}
    for attachment in cluster.objects.attachments.values():
        nodes.setdefault(attachment.volume, set()).add(attachment.node)
    return nodes


def _root(evaluation: Evaluation, claim: str, holders: list[Pod]) -> Root:
    deployment = _rolling_deployment(evaluation, holders)
    held = f"The volume of claim {claim} attaches to one node at a time, and is held on node {holders[0].node}"
    by_whom = "by the old revision, which stays until this pod is ready" if deployment else "by another pod"
    pods, pod_count = pod_names(holders)
    cause = Cause(rule=VOLUME_BINDING, text=f"{held} {by_whom}.", pods=pods, pod_count=pod_count)
    headline = f"Placed on {evaluation.incoming.pod.node}, where its volume cannot be attached."
    return Root(cause, partial(_fixes, evaluation, deployment), keeps_other_fixes=False, headline=headline)


def _rolling_deployment(evaluation: Evaluation, holders: list[Pod]) -> Owner | None:
    """The pod's Deployment, if only its other ReplicaSets hold the volume."""
    cluster = evaluation.cluster
    own = owner_chain(cluster, evaluation.incoming.shape)
    if len(own) < 2 or own[1].kind != "Deployment":
        return None
    replica_set, deployment = own[:2]
    for holder in holders:
        chain = owner_chain(cluster, cluster.shape_of(holder))
        if deployment not in chain or replica_set in chain:
            return None
    return deployment


def _fixes(evaluation: Evaluation, deployment: Owner | None) -> list[Fix]:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    share = Fix("Give each pod a claim of its own, use a ReadWriteMany volume, or keep the pods on one node.")
    if not deployment:
        return [share]
    patch = recreate_on_rollout(cluster, incoming, deployment)
    text = "Change the strategy to Recreate, so that the old pod lets go of the volume before the new one starts."
    recreate = Fix(text, patch.commands, snippet=patch.snippet, notes=patch.notes)
    controller = find_controller(cluster, incoming.pod.namespace, deployment)
    has_several_replicas = controller is not None and (controller.replicas or 1) > 1
    return [share, recreate] if has_several_replicas else [recreate]
