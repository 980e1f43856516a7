from collections.abc import Iterator

from msgspec.structs import replace

from scheduling.engine.indexes.devices.extended import classes_by_resource
from scheduling.engine.indexes.node_index import nodes_matching_any_term
from scheduling.engine.indexes.unreadable import flaws
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.devices import GROUP
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.plugins.base import PASSES, Doubt, Outcome, Reason, Rejection, Unchecked, outcome
from scheduling.engine.plugins.in_tree import device_holding
from scheduling.engine.plugins.in_tree import device_reasons as reasons
from scheduling.engine.plugins.in_tree.device_claims import (
    Needs,
    PodClaim,
    extended_claims,
    freed_claims,
    needs_of,
    pod_claims,
)
from scheduling.engine.plugins.in_tree.device_verdicts import Verdict, verdicts
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.plugins.scores import Scores, merged, normalized

_MOST_CONSUMERS = 256


class DynamicResources(Plugin):
    name = reasons.DYNAMIC_RESOURCES
    title = "Waiting for a device"
    word = "device"
    meaning = "The node must be able to give the pod the devices that it claims."
    position = 140
    reads = Reads.NODE_LABELS | Reads.ALLOCATABLE
    weight = 2
    runs_in_kubelet = True

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        if not _wants_devices(cluster, incoming):
            return PASSES
        freed = freed_claims(cluster, incoming)
        claims = pod_claims(cluster, incoming, freed)
        if obstacle := _before_any_node(cluster, incoming, claims):
            return obstacle
        return _on_each_node(cluster, incoming, claims, freed)

    @staticmethod
    def score(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> Scores:
        if not (incoming.shape.claims_devices and features.FIRST_AVAILABLE_IS_SCORED.is_on(cluster.version)):
            return {}
        freed = freed_claims(cluster, incoming)
        claims = pod_claims(cluster, incoming, freed)
        if _before_any_node(cluster, incoming, claims):
            return {}
        found = _verdicts(cluster, incoming, claims, freed)
        scores = merged((verdict.preference, nodes & fitting) for _, verdict, nodes in found)
        return normalized(scores) if any(scores) else {}

    @staticmethod
    def merit(cluster: Cluster) -> str:
        return "devices that its claim lists earlier"

    @staticmethod
    def reserve(fork: Fork, incoming: IncomingPod, node: str) -> None:
        if not _wants_devices(fork, incoming):
            return
        claims = pod_claims(fork, incoming, set())
        if not _before_any_node(fork, incoming, claims):
            claims += [each for each, nodes in extended_claims(fork, incoming) if each and nodes & fork.bit[node]]
            device_holding.take_devices(fork, incoming.pod, claims, node)

    @staticmethod
    def release(fork: Fork, pod: Pod) -> None:
        if fork.objects.resource_claims:
            device_holding.free_devices(fork, pod)


def _wants_devices(cluster: Cluster, incoming: IncomingPod) -> bool:
    if incoming.shape.claims_devices:
        return True
    return bool(cluster.objects.device_classes) and not classes_by_resource(cluster).keys().isdisjoint(
        incoming.shape.requests
    )


def _before_any_node(cluster: Cluster, incoming: IncomingPod, claims: list[PodClaim]) -> Outcome | None:
    if incoming.shape.claims_devices and not claims:
        return _unknown(cluster, "it has resource claims, which podfit did not read when this snapshot was taken")
    unknowns = [text for each in claims if (text := _unknown_about(cluster, each))]
    unusable = [reason for each in claims for reason in _unusable(cluster, incoming, each)]
    if unusable and not unknowns:
        return outcome([(unusable[0], cluster.everywhere)])
    return _unknown(cluster, unknowns[0]) if unknowns else None


def _unknown(cluster: Cluster, text: str) -> Outcome:
    return Outcome(doubts=(Doubt(text, cluster.everywhere, rule=DynamicResources.name),))


def _unread(cluster: Cluster, kind: str) -> str:
    why = cluster.facts.unknown.get(kind)
    return f"it depends on {kind} objects, and {why}" if why else ""


def _unknown_about(cluster: Cluster, each: PodClaim) -> str:
    if not each.claim:
        return _unread(cluster, each.source.kind)
    if each.claim.flaw:
        return f"{each.source} cannot be read: {each.claim.flaw.problem}"
    if each.claim.allocation:
        return ""
    for request in each.claim.spec.every_request:
        device_class = cluster.objects.device_classes.get(request.device_class)
        if not device_class and (text := _unread(cluster, "DeviceClass")):
            return text
        if device_class and device_class.flaw:
            return f"the device class {request.device_class} cannot be read: {device_class.flaw.problem}"
    return ""


def _unusable(cluster: Cluster, incoming: IncomingPod, each: PodClaim) -> Iterator[reasons.DeviceReason]:
    claim, source, pod = each.claim, each.source, incoming.pod
    if not claim:
        words = f'could not find ResourceClaim "{each.key}"'
        if source.kind == "ResourceClaimTemplate":
            words = f'pod "{pod.key}": ResourceClaim not created yet'
        yield reasons.ClaimUnusable(source, words, "does not exist", f"Create the {source.kind} in {pod.namespace}.")
    elif claim.terminating:
        words = f'resourceclaim "{source.name}" is being deleted'
        yield reasons.ClaimUnusable(source, words, "is being deleted", "Create the claim again once it is gone.")
    elif not claim.allocation:
        for request in claim.spec.every_request:
            if request.device_class not in cluster.objects.device_classes:
                yield reasons.NoSuchClass(source, request)
    elif len(claim.consumers) >= _MOST_CONSUMERS and pod.name not in claim.consumers:
        problem = f"already has {_MOST_CONSUMERS} consumers, which is the limit"
        yield reasons.ClaimFull(source, "resourceclaim in use", problem, "Spread the pods over several claims.")


def _on_each_node(cluster: Cluster, incoming: IncomingPod, claims: list[PodClaim], freed: set[str]) -> Outcome:
    rejections = list(_allocated_elsewhere(cluster, claims))
    obstacles: dict[Reason, NodeSet] = {}
    errors: list[Rejection] = []
    doubts: dict[str, NodeSet] = {}
    for needs, verdict, nodes in _verdicts(cluster, incoming, claims, freed):
        found = verdict.obstacles
        if error := verdict.error:
            particulars = (needs.sources[error.claim], error.text, error.is_temporary)
            found = (reasons.AllocationError(*particulars),)
            errors.append((reasons.CycleEnded(*particulars), nodes))
        for reason in found:
            obstacles[reason] = obstacles.get(reason, NO_NODES) | nodes
        if verdict.doubt:
            doubts[verdict.doubt] = doubts.get(verdict.doubt, NO_NODES) | nodes
    # The scheduler allocates before it says that a claim is allocated elsewhere.
    return replace(
        outcome([*obstacles.items(), *rejections, *_quotas_on_new_claims(cluster, incoming, claims)]),
        errors=tuple(errors),
        doubts=tuple(Doubt(text, nodes, rule=DynamicResources.name) for text, nodes in doubts.items()),
    )


def _quotas_on_new_claims(cluster: Cluster, incoming: IncomingPod, claims: list[PodClaim]) -> Iterator[Unchecked]:
    if any(each.key not in cluster.objects.resource_claims for each in claims):
        for quota in _device_quotas(cluster, incoming.pod.namespace):
            text = f"ResourceQuota {quota} limits claims or devices, and may refuse the claim that is made for it."
            yield Unchecked(DynamicResources.name, text)


@derived("quotas")
def _device_quotas(cluster: Cluster, namespace: str) -> list[str]:
    quotas = {ObjectRef.parse(key): quota for key, quota in cluster.objects.quotas.items()}
    return [
        each.name for each, quota in quotas.items() if each.namespace == namespace and GROUP in " ".join(quota.hard)
    ]


def _allocated_elsewhere(cluster: Cluster, claims: list[PodClaim]) -> Iterator[Rejection]:
    for each in claims:
        if each.claim and each.claim.allocation and (terms := each.claim.allocation.node_terms) is not None:
            yield reasons.AllocatedElsewhere(each.source), cluster.everywhere & ~nodes_matching_any_term(cluster, terms)


def _verdicts(
    cluster: Cluster, incoming: IncomingPod, claims: list[PodClaim], freed: set[str]
) -> Iterator[tuple[Needs, Verdict, NodeSet]]:
    unallocated = [each for each in claims if each.claim and not each.claim.allocation]
    for extended, among in extended_claims(cluster, incoming):
        needs = needs_of(cluster, [*unallocated, extended] if extended else unallocated)
        if not needs.sources:
            continue
        if incoming.node_name:
            yield needs, Verdict((reasons.NeverAllocated(needs.sources[0]),)), among
        elif unread := _unread(cluster, "ResourceSlice"):
            yield needs, Verdict(doubt=unread), among
        else:
            hidden = _hidden_obstacles(cluster)
            for verdict, nodes in verdicts(cluster, needs, freed).items():
                if nodes & among:
                    yield needs, Verdict(doubt=hidden) if hidden and not verdict.obstacles else verdict, nodes & among


def _hidden_obstacles(cluster: Cluster) -> str:
    """Why devices that look free may be held or tainted."""
    if flaws(cluster).keys() & {"resource_claims", "device_taint_rules"}:
        return "a ResourceClaim or a DeviceTaintRule cannot be read, so it is not known which devices are free"
    # Where the rules are off by default, a dump need not list them. Only a live cluster tells its version.
    may_have_rules = cluster.facts.version or features.DRA_DEVICE_TAINT_RULES.is_on(cluster.version)
    return _unread(cluster, "ResourceClaim") or (_unread(cluster, "DeviceTaintRule") if may_have_rules else "")
