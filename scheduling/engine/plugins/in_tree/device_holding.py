"""How a simulated pod takes devices, and gives them back."""

from msgspec.structs import replace

from scheduling.engine.indexes.devices.allocator import Pick, allocate
from scheduling.engine.indexes.devices.inventory import Inventory, inventory_of, layouts
from scheduling.engine.indexes.devices.usage import put_claim, usage
from scheduling.engine.indexes.node_index import NAME_FIELD
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.devices import AllocatedDevice, Allocation, Reach
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.selectors import NodeTerm, Requirement
from scheduling.engine.plugins.in_tree.device_claims import PodClaim, needs_of


def take_devices(fork: Fork, pod: Pod, claims: list[PodClaim], node: str) -> None:
    """Where podfit cannot tell which devices it would get, it takes none. Its placement is then unchecked."""
    unallocated = [each for each in claims if each.claim and not each.claim.allocation]
    needs = needs_of(fork, unallocated)
    inventory = inventory_of(fork, node)
    picks = allocate(needs.demand, layouts(fork, needs.blanked)[inventory], usage(fork).taken[inventory]).picks
    if picks is None:
        return
    allocations = {
        each.key: _allocation(fork, inventory, [pick for pick in picks if pick.claim == position])
        for position, each in enumerate(unallocated)
    }
    for each in claims:
        if claim := each.claim:
            consumers = tuple(dict.fromkeys([*claim.consumers, pod.name]))
            allocation = claim.allocation or allocations[each.key]
            put_claim(fork, each.key, replace(claim, allocation=allocation, consumers=consumers))


def free_devices(fork: Fork, pod: Pod) -> None:
    """A claim's devices go back with its last consumer, and a claim that was made for the pod goes with it."""
    current = usage(fork)
    for key in sorted({*current.reserved.get(pod.key, ()), *current.made.get(pod.key, ())}):
        claim = fork.objects.resource_claims[key]
        others = tuple(name for name in claim.consumers if name != pod.name)
        allocation = claim.allocation if others else None
        is_gone = claim.terminating or claim.owner == pod.name
        put_claim(fork, key, replace(claim, allocation=allocation, consumers=others, terminating=is_gone))


def _allocation(cluster: Cluster, inventory: Inventory, picks: list[Pick]) -> Allocation:
    copies_tolerations = features.ALLOCATION_KEEPS_TOLERATIONS.is_on(cluster.version)
    offers = [inventory.offers[pick.position] for pick in picks]
    devices = [
        AllocatedDevice(offer.id, pick.request.admin_access, pick.request.tolerations if copies_tolerations else ())
        for pick, offer in zip(picks, offers, strict=True)
    ]
    return Allocation(tuple(devices), _reaching_all([offer.reach for offer in offers]))


def _reaching_all(reaches: list[Reach]) -> tuple[NodeTerm, ...] | None:
    for reach in reaches:
        if reach.node:
            return (NodeTerm(match_fields=(Requirement(NAME_FIELD, "In", (reach.node,)),)),)
    # The API server lets a slice have only one term.
    terms = [term for reach in reaches for term in reach.terms or ()]
    expressions = dict.fromkeys(each for term in terms for each in term.match_expressions)
    fields = dict.fromkeys(each for term in terms for each in term.match_fields)
    return (NodeTerm(tuple(expressions), tuple(fields)),) if terms else None
