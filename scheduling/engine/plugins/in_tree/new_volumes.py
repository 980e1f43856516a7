"""What becomes of unbound claims in a simulation: each takes a volume that is on offer, or has one provisioned."""

from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster, unchanged
from scheduling.engine.model.fork import MANY_MOVES, Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import NodeTerm, from_labels
from scheduling.engine.model.storage import Claim, GuessedVolume, Volume
from scheduling.engine.plugins.in_tree.claims import claim_users, existing_claims, nodes_reaching
from scheduling.engine.plugins.in_tree.unbound_claims import volumes_for

_ZONE = "topology.kubernetes.io/zone"


def bind_waiting_claims(fork: Fork, incoming: IncomingPod, node: str) -> None:
    """As in the scheduler, the smallest claim chooses first, and takes the smallest volume that the node reaches."""
    waiting = {use.name: claim for use, claim in existing_claims(fork, incoming) if not claim.volume}
    for name in sorted(waiting, key=lambda name: waiting[name].size or 0):
        _bind(fork, ObjectRef(incoming.pod.namespace, name), waiting[name], node)


def bind_if_immediate(fork: Fork, reference: ObjectRef) -> None:
    """A new claim that waits for no pod is bound before the scheduler looks at one."""
    claim = fork.objects.claims[reference.key]
    storage_class = fork.objects.storage_classes.get(claim.storage_class)
    if not (claim.volume or (storage_class and storage_class.waits_for_pod)):
        _bind(fork, reference, claim, node="")


def _bind(fork: Fork, reference: ObjectRef, claim: Claim, node: str) -> None:
    key = reference.key
    found = _on_offer(fork, key, claim, node) or _provisioned(fork, key, claim, node)
    if not found:
        return
    name, volume = found
    claim = replace(claim, volume=name, bind_completed=True)
    volume = replace(volume, reserved_for=key, reserved_for_uid=claim.uid, available=False)
    if (reference.namespace, reference.name) in claim_users(fork):
        fork.put("claims", {key: claim})
        fork.put("volumes", {name: volume})
    else:
        fork.bind_unused_claim(key, claim, volume)


def _on_offer(cluster: Cluster, key: str, claim: Claim, node: str) -> tuple[str, Volume] | None:
    if claim.selected_node:
        return None
    for name, volume in volumes_for(cluster, key, claim):
        if not node or nodes_reaching(cluster, volume) & cluster.bit[node]:
            return name, volume
    return None


def _provisioned(cluster: Cluster, key: str, claim: Claim, node: str) -> tuple[str, Volume] | None:
    """It is taken to be tied to its first node by the same labels as the other volumes of its class."""
    storage_class = cluster.objects.storage_classes.get(claim.storage_class)
    if not (storage_class and storage_class.provisions):
        return None
    keys = _topology_keys(cluster).get(claim.storage_class)
    if node:
        terms = _terms_around(cluster, node, {_ZONE} if keys is None else keys)
        is_known = keys is not None
    else:
        terms = storage_class.topologies or None
        is_known = keys == set()
    kind = Volume if is_known else GuessedVolume
    volume = kind(
        node_terms=terms,
        storage_class=claim.storage_class,
        access_modes=claim.access_modes,
        size=claim.size or 0,
        driver=storage_class.driver,
        handle=key,
    )
    return f"new:{key}", volume


def _terms_around(cluster: Cluster, node: str, keys: set[str]) -> tuple[NodeTerm, ...] | None:
    labels = cluster.objects.nodes[node].labels
    selector = from_labels({key: labels[key] for key in keys if key in labels})
    return (NodeTerm(selector),) if selector else None


def _follow_nothing(fork: Fork, keys_by_class: dict[str, set[str]], move: Move) -> None:
    """A volume that a simulation provisions has no keys but those of its class."""


@kept_up(_follow_nothing, "volumes", most_moves=MANY_MOVES, copy=dict, with_nodes=unchanged)
def _topology_keys(cluster: Cluster) -> dict[str, set[str]]:
    """The labels by which each class's volumes are tied to nodes. A class that has no volume is left out."""
    keys_by_class: dict[str, set[str]] = {}
    for volume in cluster.objects.volumes.values():
        if volume.flaw or isinstance(volume, GuessedVolume):
            continue
        keys = keys_by_class.setdefault(volume.storage_class, set())
        for term in volume.node_terms or ():
            keys.update(requirement.key for requirement in term.match_expressions)
    return keys_by_class
