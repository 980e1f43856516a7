"""The claims that are made along with a pod."""

from msgspec.structs import replace

from scheduling.engine.model.fork import Fork
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import ClaimUse
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.storage import Claim
from scheduling.engine.plugins.in_tree.claims import find_claim, is_made_anew
from scheduling.engine.plugins.in_tree.new_volumes import bind_if_immediate


def make_claims(fork: Fork, pods: list[IncomingPod]) -> None:
    """A replacement's ephemeral claim is like its predecessor's. Any other must have been put in the fork."""
    new_claims = []
    ephemeral = {}
    for incoming in pods:
        pod = incoming.pod
        for use in pod.claims:
            if is_made_anew(use, incoming) and (claim := find_claim(fork, pod, use)):
                reference = ObjectRef(pod.namespace, use.name)
                new_claims.append(reference)
                if use.ephemeral:
                    ephemeral[reference.key] = _unbound(claim, owner_uid=pod.uid)
    if ephemeral:
        fork.put("claims", ephemeral)
    for reference in new_claims:
        bind_if_immediate(fork, reference)


def uses_once_made(fork: Fork, incoming: IncomingPod) -> tuple[ClaimUse, ...]:
    """Only a claim of which nothing is known is still in the future."""
    uses = []
    for use in incoming.pod.claims:
        is_unknown = is_made_anew(use, incoming) and not find_claim(fork, incoming.pod, use)
        uses.append(replace(use, future=is_unknown))
    return tuple(uses)


def _unbound(claim: Claim, owner_uid: str) -> Claim:
    unbound = replace(claim, volume="", bind_completed=False, selected_node="", lost=False, terminating=False)
    # Under another UID it has no right to its predecessor's volume.
    return replace(unbound, uid="new", owner_uid=owner_uid)
