"""The claims that an incoming pod would bring to the scheduler, and what they ask of a node."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.indexes.devices.allocator import Demand
from scheduling.engine.indexes.devices.extended import classes_by_resource, nodes_handing_over
from scheduling.engine.indexes.devices.inventory import serial_attributes
from scheduling.engine.indexes.devices.likeness import may_read
from scheduling.engine.indexes.devices.usage import usage
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.devices import ClaimSpec, ClaimTemplate, DeviceClaimUse, DeviceRequest, ResourceClaim
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.references import ObjectRef


class Source(Struct, frozen=True):
    """Where a claim's requests are written."""

    kind: Literal["ResourceClaim", "ResourceClaimTemplate", "extended resources"]
    name: str = ""

    def __str__(self) -> str:
        if self.kind == "extended resources":
            return f"its request for {self.name}"
        return f"claim {self.name}" if self.kind == "ResourceClaim" else f"claim template {self.name}"


class PodClaim(Struct, frozen=True):
    source: Source
    key: str  # of the claim that exists, or that a simulation would make
    claim: ResourceClaim | None  # None where neither it nor its template is to be found


class Needs(Struct, frozen=True, cache_hash=True):
    """What is left to allocate."""

    sources: tuple[Source, ...]
    demand: Demand
    blanked: frozenset[str]  # the attributes that it cannot tell apart


def pod_claims(cluster: Cluster, incoming: IncomingPod, freed: set[str]) -> list[PodClaim]:
    """A claim that the pod names twice is there once."""
    claims = [_pod_claim(cluster, incoming, use, freed) for use in incoming.shape.device_claims]
    return list({each.key: each for each in claims}.values())


def freed_claims(cluster: Cluster, incoming: IncomingPod) -> set[str]:
    """Those that only leaving pods consume. The scheduler's preemption counts on no device coming free."""
    if incoming.is_preempting or not incoming.leaving:
        return set()
    reserved = usage(cluster).reserved
    leaving = {pod.key for pods in incoming.leaving.values() for pod in pods}
    freed = set()
    for key in {claim for pod in leaving for claim in reserved.get(pod, ())}:
        namespace = ObjectRef.parse(key).namespace
        if all(f"{namespace}/{name}" in leaving for name in cluster.objects.resource_claims[key].consumers):
            freed.add(key)
    return freed


def _pod_claim(cluster: Cluster, incoming: IncomingPod, use: DeviceClaimUse, freed: set[str]) -> PodClaim:
    if use.template:
        return _from_template(cluster, incoming, use)
    key = ObjectRef(incoming.pod.namespace, use.claim).key
    claim = cluster.objects.resource_claims.get(key)
    if claim and key in freed:
        claim = replace(claim, allocation=None, consumers=())
    return PodClaim(Source("ResourceClaim", use.claim), key, claim)


def _from_template(cluster: Cluster, incoming: IncomingPod, use: DeviceClaimUse) -> PodClaim:
    """A waiting pod keeps the claim that was made for it, whatever its template has become since."""
    pod, objects = incoming.pod, cluster.objects
    source = Source("ResourceClaimTemplate", use.template)
    made = {key: objects.resource_claims[key] for key in sorted(usage(cluster).made.get(pod.key, ()))}
    made = {key: claim for key, claim in made.items() if claim.entry == use.name}
    for key, claim in made.items():
        if pod.shape and not (pod.node or claim.terminating):
            return PodClaim(source, key, claim)
    new_key = f"{pod.key}:{use.name}"  # no real claim's name has a colon
    model: ClaimTemplate | ResourceClaim | None = objects.claim_templates.get(
        ObjectRef(pod.namespace, use.template).key
    )
    if not model and "ResourceClaimTemplate" in cluster.facts.unknown:
        model = next(iter(made.values()), None)
    if not model:
        return PodClaim(source, new_key, None)
    return PodClaim(source, new_key, ResourceClaim(model.spec, owner=pod.name, entry=use.name, flaw=model.flaw))


def extended_claims(cluster: Cluster, incoming: IncomingPod) -> list[tuple[PodClaim | None, NodeSet]]:
    """The claim that the scheduler would make on each set of nodes, for the resources that they do not count."""
    classes = classes_by_resource(cluster)
    # Beside a claim of the pod's own, 1.34 allocates such a resource even where a device plugin counts it.
    asks_twice = incoming.shape.claims_devices and not features.ZERO_ALLOCATABLE_GOES_TO_DRA.is_on(cluster.version)
    cells: list[tuple[tuple[DeviceRequest, ...], NodeSet]] = [((), cluster.everywhere)]
    for resource, amount in incoming.shape.requests.items():
        if resource in classes:
            request = DeviceRequest(resource, classes[resource], count=amount)
            lacking = cluster.everywhere if asks_twice else nodes_handing_over(cluster, resource)
            handed_over = [((*requests, request), nodes & lacking) for requests, nodes in cells]
            cells = handed_over + [(requests, nodes & ~lacking) for requests, nodes in cells]
            cells = [(requests, nodes) for requests, nodes in cells if nodes]
    return [(_extended_claim(incoming, requests) if requests else None, nodes) for requests, nodes in cells]


def _extended_claim(incoming: IncomingPod, requests: tuple[DeviceRequest, ...]) -> PodClaim:
    source = Source("extended resources", " and ".join(request.name for request in requests))
    claim = ResourceClaim(ClaimSpec(tuple((request,) for request in requests)), owner=incoming.pod.name)
    return PodClaim(source, f"{incoming.pod.key}:", claim)


def needs_of(cluster: Cluster, claims: list[PodClaim]) -> Needs:
    """Every class that they name must exist."""
    return _needs(cluster, tuple((each.source, each.claim.spec) for each in claims if each.claim))


@derived("device_classes", "resource_slices")
def _needs(cluster: Cluster, specs: tuple[tuple[Source, ClaimSpec], ...]) -> Needs:
    claims = tuple(_with_classes(cluster, spec) for _, spec in specs)
    selectors = [selector for spec in claims for request in spec.every_request for selector in request.selectors]
    constrained = {constraint.attribute for spec in claims for constraint in spec.constraints}
    unread = [name for name in serial_attributes(cluster) - constrained if not may_read(selectors, name)]
    return Needs(tuple(source for source, _ in specs), Demand(claims, _mixes_up_all(cluster)), frozenset(unread))


def _with_classes(cluster: Cluster, spec: ClaimSpec) -> ClaimSpec:
    def complete(alternatives: tuple[DeviceRequest, ...]) -> tuple[DeviceRequest, ...]:
        classes = cluster.objects.device_classes
        found = [
            replace(each, selectors=classes[each.device_class].selectors + each.selectors) for each in alternatives
        ]
        # Where the first two both ask for all devices, older allocators take the first's matches for the second's.
        if [each.count for each in found[:2]] == [None, None] and _mixes_up_all(cluster):
            found[1] = replace(found[1], selectors=found[0].selectors)
        return tuple(found)

    return replace(spec, requests=tuple(map(complete, spec.requests)))


def _mixes_up_all(cluster: Cluster) -> bool:
    return features.ALLOCATOR_MIXES_UP_ALL.is_on(cluster.version)
