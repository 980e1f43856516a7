"""Where an object that could not be read leaves an incoming pod's fit open. Everywhere else it is judged as usual."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.indexes.unreadable import flaws
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, union
from scheduling.engine.model.objects import ClaimUse, Pod
from scheduling.engine.model.records import Flaw
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.storage import Claim
from scheduling.engine.plugins.base import UNREADABLE, Doubt, Evidence, Outcome, Reason, Unchecked, outcome
from scheduling.engine.plugins.in_tree.claims import claim_users, existing_claims
from scheduling.engine.plugins.plugin import Reads
from scheduling.engine.plugins.registry import BY_NAME, names_reading
from scheduling.engine.wording import sentence

RULE = UNREADABLE

_EVERY_RULE = frozenset(BY_NAME)
_TOPOLOGY_RULES = names_reading(Reads.OTHER_PODS_LABELS)
_VOLUME_RULES = names_reading(Reads.VOLUMES)
_WHAT_A_POD_HOLDS = (
    *(f"spec.{name}" for name in ("containers", "initContainers", "resources", "overhead", "hostNetwork", "volumes")),
    *(f"status.{name}" for name in ("containerStatuses", "initContainerStatuses")),
)


class Unjudged(Reason, frozen=True):
    """No rule refuses these nodes, and yet they do not count as fitting."""

    rule = RULE
    message = ""  # the scheduler has no such doubt
    temporary = True
    crowding = True

    text: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"unknown: {self.text}")


class Weighed(Struct, frozen=True):
    """The plugins' outcomes once the doubts are taken into account."""

    outcomes: list[Outcome]
    unjudged: NodeSet = NO_NODES
    is_in_doubt: bool = False


def weigh_doubts(cluster: Cluster, incoming: IncomingPod, outcomes: list[Outcome], *, taints_only: bool) -> Weighed:
    """Doubtful nodes are set aside where another surely fits. Where only they may fit, the verdict is unknown."""
    doubts = [doubt for result in outcomes for doubt in result.doubts]
    if flaws(cluster):
        doubts += [doubt for doubt in _doubts(cluster, incoming) if doubt.bears_on_taints or not taints_only]
    trusted = [_without_distrusted(result, doubts) for result in outcomes]
    may_fit = cluster.everywhere & ~union(result.rejected for result in trusted)
    doubts = [doubt for doubt in doubts if doubt.nodes & may_fit]
    if not doubts:
        return Weighed(trusted)
    surely_fits = may_fit & ~union(doubt.nodes for doubt in doubts)
    if surely_fits:
        set_aside = outcome((Unjudged(doubt.text), doubt.nodes & may_fit) for doubt in doubts)
        return Weighed([*trusted, set_aside], unjudged=set_aside.rejected)
    unknown = outcome(Unchecked(doubt.rule, sentence(doubt.text)) for doubt in doubts)
    return Weighed([*trusted, unknown], is_in_doubt=True)


def _without_distrusted(result: Outcome, doubts: list[Doubt]) -> Outcome:
    if not result.rejections:
        return result
    rejections = []
    for reason, nodes in result.rejections:
        for doubt in doubts:
            if reason.rule in doubt.distrusted:
                nodes &= ~doubt.nodes
        rejections.append((reason, nodes))
    return outcome([*rejections, *result.unchecked])


def _doubts(cluster: Cluster, incoming: IncomingPod) -> Iterator[Doubt]:
    shape = incoming.shape
    if shape.flaw:
        yield Doubt(f"it cannot be read: {shape.flaw.problem}", cluster.everywhere, _EVERY_RULE, bears_on_taints=True)
        return
    # A pod that exists has had its class applied already.
    runtime_flaw = None if incoming.pod.shape else _flaw(cluster, "runtime_classes", shape.runtime_class)
    if runtime_flaw:
        text = _cannot_be_read(f"its RuntimeClass {shape.runtime_class}", runtime_flaw)
        yield Doubt(text, cluster.everywhere, _EVERY_RULE, bears_on_taints=True)
    yield from _about_nodes(cluster)
    yield from _about_neighbours(cluster)
    if shape.affinity or shape.anti_affinity or shape.spread:
        yield from _about_topology(cluster)
    if incoming.pod.claims:
        yield from _about_claims(cluster, incoming)
    if incoming.pod.claims or shape.disks:
        yield from _about_attached_volumes(cluster)


def _flaw(cluster: Cluster, table: str, key: str) -> Flaw | None:
    return flaws(cluster).get(table, {}).get(key)


def _cannot_be_read(what: str, flaw: Flaw) -> str:
    return f"{what} cannot be read: {flaw.problem}"


@derived("nodes")
def _about_nodes(cluster: Cluster) -> list[Doubt]:
    """Nodes with the same flaw share a doubt, so that a whole pool of them costs no more than one."""
    by_flaw: dict[Flaw, NodeSet] = defaultdict(int)
    for name, flaw in flaws(cluster).get("nodes", {}).items():
        by_flaw[flaw] |= cluster.bit[name]
    return [_about_flawed_nodes(cluster, flaw, nodes) for flaw, nodes in by_flaw.items()]


def _about_flawed_nodes(cluster: Cluster, flaw: Flaw, nodes: NodeSet) -> Doubt:
    lost = Reads.NOTHING
    if flaw.touches("metadata.labels"):
        lost |= Reads.NODE_LABELS
    if flaw.touches("status.allocatable", "status.capacity"):
        lost |= Reads.ALLOCATABLE
    what = f"node {cluster.first_in(nodes).name}"
    if others := nodes.bit_count() - 1:
        what += f" and {others:,} more"
    return Doubt(_cannot_be_read(what, flaw), nodes, names_reading(lost), bears_on_taints=True)


def _placed_flaws(cluster: Cluster) -> Iterator[tuple[Pod, Flaw]]:
    """The unreadable pods that have, or may have, a place on a node."""
    for key, flaw in flaws(cluster).get("pods", {}).items():
        pod = cluster.objects.pods[key]
        if not pod.finished and (pod.node or pod.nominated or flaw.touches("spec.nodeName")):
            yield pod, flaw


@derived("pods")
def _about_neighbours(cluster: Cluster) -> list[Doubt]:
    hosts = set()
    reaches_everywhere = False
    for pod, flaw in _placed_flaws(cluster):
        if flaw.touches(*_WHAT_A_POD_HOLDS):
            hosts.add(pod.node or pod.nominated)
        reaches_everywhere |= flaw.touches("spec.affinity.podAntiAffinity", "spec.nodeName")
    doubts = [Doubt("a pod on the node cannot be read, so the room there is not known", cluster.node_set(hosts))]
    if reaches_everywhere:
        doubts.append(Doubt("another pod's node or anti-affinity cannot be read", cluster.everywhere))
    return doubts


@derived("pods", "nodes", "namespaces")
def _about_topology(cluster: Cluster) -> list[Doubt]:
    """Affinity and spread count other pods by their labels, their namespace's and their node's."""
    relevant_flaws = [flaw for _, flaw in _placed_flaws(cluster)]
    relevant_flaws += flaws(cluster).get("namespaces", {}).values()
    relevant_flaws += flaws(cluster).get("nodes", {}).values()
    if not any(flaw.touches("metadata.labels") for flaw in relevant_flaws):
        return []
    text = "its affinity or spread goes by labels, and those of a pod, a node or a namespace cannot be read"
    return [Doubt(text, cluster.everywhere, _TOPOLOGY_RULES)]


def _about_claims(cluster: Cluster, incoming: IncomingPod) -> Iterator[Doubt]:
    for use, claim in existing_claims(cluster, incoming):
        if text := _unreadable_behind(cluster, use, claim):
            yield Doubt(text, cluster.everywhere, _VOLUME_RULES)


def _unreadable_behind(cluster: Cluster, use: ClaimUse, claim: Claim) -> str:
    """What the claim's volume depends on that cannot be read, if anything."""
    if claim.flaw:
        return _cannot_be_read(f"claim {use.name}", claim.flaw)
    if claim.volume:
        flaw = _flaw(cluster, "volumes", claim.volume)
        return _cannot_be_read(f"volume {claim.volume}", flaw) if flaw else ""
    if not (storage_class := cluster.objects.storage_classes.get(claim.storage_class)):
        return ""
    if storage_class.flaw:
        return _cannot_be_read(f"storage class {claim.storage_class}", storage_class.flaw)
    if flaw := _flaw(cluster, "csi_drivers", storage_class.provisioner):
        return _cannot_be_read(f"CSIDriver {storage_class.provisioner}", flaw)
    if not storage_class.waits_for_pod:
        return ""
    for table, what in (("volumes", "a volume"), ("capacities", "a CSIStorageCapacity")):
        for key, flaw in flaws(cluster).get(table, {}).items():
            may_suit = cluster.objects.table(table)[key].storage_class in ("", claim.storage_class)
            if may_suit:
                return _cannot_be_read(f"{what} that claim {use.name} might use", flaw)
    return ""


@derived("csi_nodes")
def _limited_nodes(cluster: Cluster) -> set[str]:
    return {name for name, csi_node in cluster.objects.csi_nodes.items() if csi_node.limits}


@derived("claims", "volumes")
def _doubtful_claims(cluster: Cluster) -> list[ObjectRef]:
    claims = cluster.objects.claims.items()
    return [ObjectRef.parse(key) for key, claim in claims if claim.flaw or _flaw(cluster, "volumes", claim.volume)]


@derived("pods", "claims", "volumes", "csi_nodes", "attachments")
def _about_attached_volumes(cluster: Cluster) -> list[Doubt]:
    flawed = flaws(cluster)
    objects = cluster.objects
    hosts = {objects.attachments[key].node for key in flawed.get("attachments", ())}
    if "claims" in flawed or "volumes" in flawed:
        for claim in _doubtful_claims(cluster):
            hosts.update(pod.node for pod in claim_users(cluster).get((claim.namespace, claim.name), ()))
    nodes = cluster.node_set((hosts & _limited_nodes(cluster)) | flawed.get("csi_nodes", {}).keys())
    return [Doubt("the node's limit on volumes, or a volume that counts against it, cannot be read", nodes)]
