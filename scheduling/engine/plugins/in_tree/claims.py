"""What the volume plugins share: a pod's claims, and who else uses them."""

from collections import defaultdict
from collections.abc import Iterator

from scheduling.engine.indexes.node_index import nodes_matching_any_term
from scheduling.engine.model.cluster import Cluster, unchanged
from scheduling.engine.model.fork import MANY_MOVES, Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import ClaimUse, Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.storage import Claim, Volume

_SHARED_MODES = {"ReadWriteMany", "ReadOnlyMany"}


def is_made_anew(use: ClaimUse, incoming: IncomingPod) -> bool:
    """A running pod's replacement does not inherit its ephemeral claims."""
    return use.future or (use.ephemeral and bool(incoming.pod.node))


def find_claim(cluster: Cluster, pod: Pod, use: ClaimUse) -> Claim | None:
    return cluster.objects.claims.get(ObjectRef(pod.namespace, use.name).key)


def existing_claims(cluster: Cluster, incoming: IncomingPod) -> Iterator[tuple[ClaimUse, Claim]]:
    for use in incoming.pod.claims:
        if not is_made_anew(use, incoming) and (claim := find_claim(cluster, incoming.pod, use)):
            yield use, claim


def is_for_one_node(cluster: Cluster, claim: Claim) -> bool:
    """Only a driver attaches a volume: nothing enforces the mode of a plain NFS share."""
    volume = cluster.objects.volumes.get(claim.volume)
    if not (volume and volume.driver):
        return False
    return _SHARED_MODES.isdisjoint(volume.access_modes or claim.access_modes)


def nodes_reaching(cluster: Cluster, volume: Volume) -> NodeSet:
    if volume.node_terms is None:
        return cluster.everywhere
    return nodes_matching_any_term(cluster, volume.node_terms, labels_only=True)


def _follow_users(fork: Fork, users: dict[tuple[str, str], list[Pod]], move: Move) -> None:
    pod = move.pod
    if pod.claims and fork.takes_a_place(pod):
        for use in pod.claims:
            move.apply_at(users, (pod.namespace, use.name))


@kept_up(_follow_users, most_moves=MANY_MOVES, copy=dict, with_nodes=unchanged)
def claim_users(cluster: Cluster) -> dict[tuple[str, str], list[Pod]]:
    """The placed pods that mount each (namespace, claim)."""
    users = defaultdict(list)
    for pod in cluster.objects.pods.values():
        if pod.claims and cluster.takes_a_place(pod):
            for use in pod.claims:
                users[pod.namespace, use.name].append(pod)
    return dict(users)
