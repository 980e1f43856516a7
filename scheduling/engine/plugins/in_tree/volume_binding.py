from collections.abc import Iterator

from scheduling.engine.indexes.node_index import HOSTNAME
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, Version
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import ClaimUse
from scheduling.engine.model.selectors import values_allowed
from scheduling.engine.model.storage import Claim, GuessedVolume
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Rejection, Unchecked, outcome, unknown_kind
from scheduling.engine.plugins.in_tree import new_volumes, unbound_claims
from scheduling.engine.plugins.in_tree.claims import existing_claims, find_claim, is_made_anew, nodes_reaching
from scheduling.engine.plugins.in_tree.unbound_claims import VOLUME_BINDING, BindingReason, WaitingClaim
from scheduling.engine.plugins.in_tree.volume_scores import storage_scores
from scheduling.engine.plugins.plugin import Plugin, Reads, every_reason
from scheduling.engine.plugins.scores import Scores
from scheduling.engine.wording import listing


class VolumeBinding(Plugin):
    name = VOLUME_BINDING
    title = "Held back by a volume"
    word = "volume"
    meaning = "The pod's claims must have, or be able to get, volumes that the node can reach."
    position = 90
    spec_fields = ("volumes",)
    reads = Reads.VOLUMES | Reads.NODE_LABELS
    weight = 1

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return outcome(_rejections(cluster, incoming)) if incoming.pod.claims else PASSES

    @staticmethod
    def score(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> Scores:
        if not (incoming.pod.claims and features.STORAGE_CAPACITY_SCORING.is_on(cluster.version)):
            return {}
        waiting = [
            WaitingClaim(use.name, claim)
            for use, claim in existing_claims(cluster, incoming)
            if not claim.bound and not _why_unbound(cluster, use.name, claim)
        ]
        return storage_scores(cluster, incoming.pod.namespace, waiting, fitting)

    @staticmethod
    def merit(cluster: Cluster) -> str:
        return "more storage to spare for its new volumes"

    @staticmethod
    def reserve(fork: Fork, incoming: IncomingPod, node: str) -> None:
        if incoming.pod.claims:
            new_volumes.bind_waiting_claims(fork, incoming, node)

    @staticmethod
    def reported(cluster: Cluster, outcome: Outcome, nodes: NodeSet) -> list[Rejection]:
        return every_reason(outcome, nodes)


class ClaimUnusable(BindingReason, frozen=True):
    advice = "Restore or recreate the claim."
    before_filters = True

    scheduler_words: str
    text: str

    def scheduler_text(self, version: Version) -> str:
        return self.scheduler_words

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(self.text)


class ClaimUnbound(BindingReason, frozen=True):
    message = "pod has unbound immediate PersistentVolumeClaims"
    lasting_words = ("unbound immediate",)
    advice = "Find out why the claim has no volume: look at its Events, its storage class and the provisioner."
    before_filters = True
    temporary = True

    claim: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"claim {self.claim} is not bound to a volume yet")


class ClassMissing(ClaimUnbound, frozen=True):
    advice = "Create the storage class, or recreate the claim with one that exists."
    temporary = False

    storage_class: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"claim {self.claim} has no volume, and its storage class {self.storage_class} does not exist")


class VolumeElsewhere(BindingReason, frozen=True):
    lasting_words = ("volume node affinity", "persistentvolume's node affinity")
    advice = "Add or free a node where the volume is, or move the data to a new volume."

    claim: str
    volume: str

    def scheduler_text(self, version: Version) -> str:
        if features.MESSAGE_NAMES_VOLUME_AFFINITY.is_on(version):
            return "node(s) didn't match PersistentVolume's node affinity"
        return "node(s) had volume node affinity conflict"

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        where = listing(map(str, cluster.objects.volumes[self.volume].node_terms or ()), conjunction="or")
        return Evidence(f"the volume of claim {self.claim} can be reached only from {where}")

    def ties_to_one_host(self, cluster: Cluster) -> bool:
        terms = cluster.objects.volumes[self.volume].node_terms or ()
        return any(requirement.key == HOSTNAME for term in terms for requirement in term.match_expressions)


class NotTheVolumesHost(VolumeElsewhere, frozen=True):
    """From 1.27 to 1.31 the scheduler takes the host names in a volume's affinity for node names."""

    narrows = True


class VolumeMissing(BindingReason, frozen=True):
    message = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
    advice = "Restore the PersistentVolume, or recreate the claim."

    claim: str
    volume: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"claim {self.claim} is bound to volume {self.volume}, which does not exist")


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection | Unchecked]:
    if unknown := unknown_kind(cluster, VolumeBinding.name, "PersistentVolumeClaim"):
        yield unknown
        return
    yield from _unusable_claims(cluster, incoming)
    waiting = []
    for use, claim in existing_claims(cluster, incoming):
        if claim.bound:
            yield _check_bound(cluster, use.name, claim)
            if isinstance(cluster.objects.volumes.get(claim.volume), GuessedVolume):
                text = f"The volume of claim {use.name} is yet to be made, so which nodes will reach it is not known."
                yield Unchecked(VolumeBinding.name, text)
        elif problem := _why_unbound(cluster, use.name, claim):
            yield problem
        else:
            waiting.append(WaitingClaim(use.name, claim))
    if features.LOCAL_VOLUMES_NARROW_NODES.is_on(cluster.version):
        yield from _other_hosts(cluster, incoming)
    if waiting:
        yield from unbound_claims.check_unbound(cluster, incoming.pod.namespace, waiting)


def _unusable_claims(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection | Unchecked]:
    for use in incoming.pod.claims:
        if is_made_anew(use, incoming):
            text = f"Claim {use.name} is made along with the pod, so its volume is not known yet."
            yield Unchecked(VolumeBinding.name, text)
        elif problem := _problem(incoming, use, find_claim(cluster, incoming.pod, use)):
            yield problem, cluster.everywhere


def _problem(incoming: IncomingPod, use: ClaimUse, claim: Claim | None) -> ClaimUnusable | None:
    pod = incoming.pod
    quoted = f'persistentvolumeclaim "{use.name}"'
    if claim is None:
        # VolumeRestrictions reports an ordinary claim that is missing.
        words = f"waiting for ephemeral volume controller to create the {quoted}"
        return ClaimUnusable(words, f"its ephemeral claim {use.name} has not been created") if use.ephemeral else None
    if claim.lost:
        words = f'{quoted} bound to non-existent persistentvolume "{claim.volume}"'
        return ClaimUnusable(words, f"claim {use.name} has lost its volume {claim.volume}")
    if claim.terminating:
        return ClaimUnusable(f"{quoted} is being deleted", f"claim {use.name} is being deleted")
    if use.ephemeral and claim.owner_uid != pod.uid:
        words = f"PVC {pod.namespace}/{use.name} was not created for pod {pod.key} (pod is not owner)"
        return ClaimUnusable(words, f"claim {use.name} was made for another pod")
    return None


def _check_bound(cluster: Cluster, name: str, claim: Claim) -> Rejection | Unchecked:
    if volume := cluster.objects.volumes.get(claim.volume):
        return VolumeElsewhere(name, claim.volume), cluster.everywhere & ~nodes_reaching(cluster, volume)
    if unknown := unknown_kind(cluster, VolumeBinding.name, "PersistentVolume"):
        return unknown
    return VolumeMissing(name, claim.volume), cluster.everywhere


def _why_unbound(cluster: Cluster, name: str, claim: Claim) -> Rejection | Unchecked | None:
    """None where the claim only waits for its first pod."""
    storage_class = cluster.objects.storage_classes.get(claim.storage_class)
    if claim.volume:
        return ClaimUnbound(name), cluster.everywhere
    if claim.storage_class:
        if unknown := unknown_kind(cluster, VolumeBinding.name, "StorageClass"):
            return unknown
        if storage_class is None:
            return ClassMissing(name, claim.storage_class), cluster.everywhere
    if storage_class and storage_class.waits_for_pod:
        return None
    return ClaimUnbound(name), cluster.everywhere


def _other_hosts(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection]:
    for use, claim in existing_claims(cluster, incoming):
        volume = cluster.objects.volumes.get(claim.volume)
        if not (claim.bound and volume and volume.node_terms):
            continue
        hosts: set[str] = set()
        for term in volume.node_terms:
            hosts.update(values_allowed(term.match_expressions, HOSTNAME) or ())
        if hosts:
            yield NotTheVolumesHost(use.name, claim.volume), cluster.everywhere & ~cluster.node_set(hosts)
