"""Volumes that attach to one node at a time. The scheduler does not heed that, so a placed pod may never start."""

from collections.abc import Iterator

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.in_tree.claims import claim_users, find_claim, is_for_one_node


def one_node_claims(cluster: Cluster, pod: Pod) -> Iterator[str]:
    """Their names. With no VolumeAttachment at all to go by, every driver is taken to attach."""
    for use in pod.claims:
        claim = None if use.ephemeral else find_claim(cluster, pod, use)
        if not (claim and is_for_one_node(cluster, claim)):
            continue
        if not cluster.objects.attachments or claim.volume in _attached_volumes(cluster):
            yield use.name


def nodes_using(cluster: Cluster, namespace: str, claim: str) -> set[str]:
    users = claim_users(cluster).get((namespace, claim), ())
    return {user.node for user in users if user.phase == "Running" and not user.terminating}


@derived("attachments")
def _attached_volumes(cluster: Cluster) -> set[str]:
    return {attachment.volume for attachment in cluster.objects.attachments.values()}


def parted_from_volumes(before: Cluster, after: Cluster, moved: list[Pod]) -> dict[str, str]:
    """Why, by each of these pods that now shares such a volume with a pod on another node. The first keeps it."""
    keys = {pod.key for pod in moved}
    holders: dict[tuple[str, str], str] = {}
    reasons = {}
    for pod in moved:
        for name in one_node_claims(after, pod):
            claim = (pod.namespace, name)
            if len(nodes_using(before, *claim)) > 1:
                continue  # its driver evidently allows it
            staying = (user.node for user in claim_users(after).get(claim, ()) if user.key not in keys)
            holder = holders.setdefault(claim, next(staying, pod.node))
            if holder != pod.node:
                reasons[pod.key] = f"the volume of claim {name} attaches to one node at a time, and {holder} has it"
    return reasons
