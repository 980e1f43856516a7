"""A pod's volumes are detached once it has left."""

from msgspec.structs import replace

from scheduling.engine.model.fork import Fork
from scheduling.engine.plugins.in_tree.claims import claim_users, find_claim


def let_attachments_follow_pods(fork: Fork) -> None:
    """Takes away the attachments of mounted volumes. Those count by their pods, and so only while the pods stay."""
    if not fork.objects.attachments:
        return
    mounted = {
        (pod.node, claim.volume)
        for pods in claim_users(fork).values()
        for pod in pods
        for use in pod.claims
        if (claim := find_claim(fork, pod, use))
    }
    detached = {
        name: replace(attachment, node="")
        for name, attachment in fork.objects.attachments.items()
        if (attachment.node, attachment.volume) in mounted
    }
    fork.put("attachments", detached)
