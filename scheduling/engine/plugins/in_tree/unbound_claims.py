"""The part of VolumeBinding for claims that wait for their first pod: match a volume, or provision one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from scheduling.engine.indexes.node_index import nodes_matching_all, nodes_matching_any_term
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import MANY_MOVES, Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import matches
from scheduling.engine.model.storage import Claim, StorageCapacity, Volume
from scheduling.engine.plugins.base import Evidence, Reason, Rejection, Unchecked, unknown_kind
from scheduling.engine.plugins.in_tree.claims import nodes_reaching

VOLUME_BINDING = "VolumeBinding"


class BindingReason(Reason, frozen=True):
    rule = VOLUME_BINDING
    seeks = "its volumes"


class NoVolumeToBind(BindingReason, frozen=True):
    message = "node(s) didn't find available persistent volumes to bind"
    advice = "Create a volume that matches the claim, or use a storage class that can provision one for these nodes."

    claim: str
    why: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"claim {self.claim} can get no volume here: {self.why}")


class NoStorageLeft(BindingReason, frozen=True):
    message = "node(s) did not have enough free storage"
    advice = "Add storage, or ask for a smaller volume."
    temporary = True

    claim: str
    size: int

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"claim {self.claim} needs {readable('storage', self.size)}, more than the storage here has")


class WaitingClaim(NamedTuple):
    name: str
    claim: Claim


def check_unbound(cluster: Cluster, namespace: str, claims: list[WaitingClaim]) -> Iterator[Rejection | Unchecked]:
    if unknown := unknown_kind(cluster, VOLUME_BINDING, "PersistentVolume"):
        yield unknown
        return
    # As in the scheduler, a node is charged only with the first claim that fails on it.
    open_nodes = cluster.everywhere
    to_provision = []
    for name, claim in claims:
        if claim.selected_node:
            chosen = cluster.bit.get(claim.selected_node, NO_NODES)
            yield NoVolumeToBind(name, f"it is being provisioned for node {claim.selected_node}"), open_nodes & ~chosen
            open_nodes &= chosen
            to_provision.append((name, claim, cluster.everywhere))
    taken: dict[str, NodeSet] = defaultdict(int)
    for name, claim in sorted(claims, key=lambda waiting: waiting.claim.size or 0):
        if not claim.selected_node:
            matches_found = matched_volumes(cluster, ObjectRef(namespace, name).key, claim, taken)
            unmatched = cluster.everywhere & ~union(nodes for _, nodes in matches_found)
            to_provision.append((name, claim, unmatched))
    for name, claim, unmatched in to_provision:
        for result in _provision(cluster, name, claim):
            if isinstance(result, Unchecked):
                yield result
                continue
            reason, nodes = result
            failing = nodes & unmatched & open_nodes
            open_nodes &= ~failing
            yield reason, failing


def _follow_nothing(fork: Fork, names: dict[str, list[str]], move: Move) -> None:
    """As a `@kept_up` answer, it outlives the bindings of a simulation."""


@kept_up(_follow_nothing, "volumes", "claims", most_moves=MANY_MOVES)
def _unclaimed_by_class(cluster: Cluster) -> dict[str, list[str]]:
    """Smallest first. Some may have been claimed since."""
    by_class = defaultdict(list)
    volumes, claims = cluster.objects.volumes, cluster.objects.claims
    for name in sorted(volumes, key=lambda name: (volumes[name].size, name)):
        volume = volumes[name]
        holder = claims.get(volume.reserved_for)
        if volume.available or (holder and not holder.bound):
            by_class[volume.storage_class].append(name)
    return dict(by_class)


def matched_volumes(
    cluster: Cluster, key: str, claim: Claim, taken: dict[str, NodeSet]
) -> Iterator[tuple[Volume, NodeSet]]:
    """Gives the claim the smallest suitable volume on each node, and notes in `taken` where each is used."""
    unmatched = cluster.everywhere
    for name, volume in volumes_for(cluster, key, claim):
        matched = unmatched & nodes_reaching(cluster, volume) & ~taken[name]
        taken[name] |= matched
        yield volume, matched
        unmatched &= ~matched
        if not unmatched:
            break


def volumes_for(cluster: Cluster, key: str, claim: Claim) -> list[tuple[str, Volume]]:
    """Smallest first. A volume that is reserved for the claim is the only one that it can get."""
    on_offer = []
    for name in _unclaimed_by_class(cluster).get(claim.storage_class, ()):
        volume = cluster.objects.volumes[name]
        if volume.reserved_for:
            is_for_this_claim = volume.reserved_for == key and volume.reserved_for_uid in ("", claim.uid)
            if is_for_this_claim and _can_hold(volume, claim):
                return [(name, volume)]
        elif _can_hold(volume, claim) and _is_on_offer(volume, claim):
            on_offer.append((name, volume))
    return on_offer


def _can_hold(volume: Volume, claim: Claim) -> bool:
    return (
        volume.size >= (claim.size or 0)
        and volume.block_mode == claim.block_mode
        and volume.attributes_class == claim.attributes_class
        and not volume.terminating
    )


def _is_on_offer(volume: Volume, claim: Claim) -> bool:
    return (
        volume.available
        and matches(claim.selector or (), volume.labels)
        and set(claim.access_modes) <= set(volume.access_modes)
    )


def _provision(cluster: Cluster, name: str, claim: Claim) -> Iterator[Rejection | Unchecked]:
    storage_class = cluster.objects.storage_classes[claim.storage_class]
    if not storage_class.provisions:
        yield NoVolumeToBind(name, f"none matches, and class {claim.storage_class} provisions none"), cluster.everywhere
        return
    if storage_class.topologies:
        outside = cluster.everywhere & ~nodes_matching_any_term(cluster, storage_class.topologies, labels_only=True)
        yield NoVolumeToBind(name, f"outside the allowedTopologies of class {claim.storage_class}"), outside
    if claim.size is None:
        return
    driver = cluster.objects.csi_drivers.get(storage_class.provisioner)
    if unknown := unknown_kind(cluster, VOLUME_BINDING, "CSIDriver"):
        yield unknown
    elif driver and driver.reports_capacity:
        yield _check_capacity(cluster, name, claim.storage_class, claim.size)


def _check_capacity(cluster: Cluster, name: str, storage_class: str, size: int) -> Rejection | Unchecked:
    if unknown := unknown_kind(cluster, VOLUME_BINDING, "CSIStorageCapacity"):
        return unknown
    return NoStorageLeft(name, size), cluster.everywhere & ~_with_storage(cluster, storage_class, size)


@derived("capacities")
def _with_storage(cluster: Cluster, storage_class: str, size: int) -> NodeSet:
    return union(nodes for _, nodes in storage_for(cluster, storage_class, size))


@derived("capacities")
def storage_for(cluster: Cluster, storage_class: str, size: int) -> list[tuple[StorageCapacity, NodeSet]]:
    """The storage that could hold such a volume, and the nodes that reach it."""
    found = []
    for capacity in cluster.objects.capacities.values():
        is_enough = capacity.largest_volume is not None and capacity.largest_volume >= size
        if capacity.storage_class == storage_class and capacity.nodes is not None and is_enough:
            found.append((capacity, nodes_matching_all(cluster, capacity.nodes)))
    return found
