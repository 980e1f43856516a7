"""What became of a pod that is gone, going or superseded, for its page and for a copied link."""

from typing import Literal

from msgspec import Struct

from dashboard.services import presenting
from dashboard.services.diagnosing import full_diagnoses, narrowed
from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine.diagnosis.document import Diagnosis, Fix
from scheduling.engine.diagnosis.revisions import move_to_newest, revision_of
from scheduling.engine.model.objects import Owner, Pod
from scheduling.engine.model.references import ObjectRef, WorkloadRef
from scheduling.engine.workloads import successors

Fate = Literal["gone", "terminating", "superseded"]
_MOST_LISTED = 10


class Successor(Struct):
    key: str
    standing: str  # such as "Ready on node-1"
    is_well: bool


class Succession(Struct):
    fate: Fate
    workload: WorkloadRef | None
    listed: list[Successor] = []  # the ones in trouble first
    pod_count: int = 0
    well_count: int = 0
    diagnosis: Diagnosis | None = None  # of the first that is listed
    changes: list[str] = []  # what the newest revision has changed
    next_step: Fix | None = None  # where the pod is in its own replacement's way

    @property
    def tone(self) -> str:
        diagnosis = self.diagnosis
        if not diagnosis:
            return "caution"
        if diagnosis.verdict == "blocked" and not diagnosis.node:
            return "blocked"
        is_sound = diagnosis.verdict == "fits" or diagnosis.state == "finished"
        standing = presenting.standing(diagnosis)
        is_short = standing is not None and standing.is_short
        return "fits" if is_sound and not is_short and self.well_count == self.pod_count else "caution"


def of_gone_pod(scoped: ScopedCluster, pod: ObjectRef, node: str) -> Succession | None:
    """None where no workload that the viewer sees names its pods so. `node` is where it was, if that is known."""
    if not scoped.scope.sees(pod.namespace):
        return None
    owner = successors.owner_by_name(scoped.cluster, pod)
    if not owner:
        return None
    pods = successors.current_pods(scoped.cluster, pod.namespace, owner, node)
    return _succession(scoped, "gone", _reference(owner, pod.namespace), pods)


def of_present_pod(scoped: ScopedCluster, pod: Pod) -> Succession | None:
    """None where its own diagnosis is still the answer."""
    cluster = scoped.cluster
    if not (pod.terminating or successors.is_superseded(cluster, pod)):
        return None
    fate: Fate = "terminating" if pod.terminating else "superseded"
    owner = successors.replacing_owner(cluster, pod)
    if not owner:
        return None if pod.static else Succession(fate, workload=None)
    pods = successors.successors_of(cluster, pod, owner)
    succession = _succession(scoped, fate, _reference(owner, pod.namespace), pods)
    if revision := revision_of(cluster, pod):
        succession.changes = revision.differences
    if fate == "superseded" and not pods:
        succession.next_step = move_to_newest(cluster, pod)
        if not succession.next_step:
            return None
    return succession


def _reference(owner: Owner, namespace: str) -> WorkloadRef:
    return WorkloadRef(owner.kind, namespace, owner.name)


def _succession(scoped: ScopedCluster, fate: Fate, workload: WorkloadRef, pods: list[Pod]) -> Succession:
    if not pods:
        return Succession(fate, workload)
    [diagnosis] = narrowed(scoped, full_diagnoses(scoped, pods[0]))
    return Succession(
        fate,
        workload,
        listed=[Successor(pod.key, standing_of(pod), successors.is_well(pod)) for pod in pods[:_MOST_LISTED]],
        pod_count=len(pods),
        well_count=sum(map(successors.is_well, pods)),
        diagnosis=diagnosis,
    )


def standing_of(pod: Pod) -> str:
    """Words that follow "it is"."""
    why = f" ({pod.waiting})" if pod.waiting else ""
    if not pod.node:
        return pod.phase
    if pod.finished:
        return f"finished on {pod.node} ({pod.phase})"
    if pod.phase == "Pending":
        return f"starting on {pod.node}{why}"
    if not successors.is_well(pod):
        return f"on {pod.node}, and not Ready{why}"
    return f"Ready on {pod.node}" if pod.ready else f"running on {pod.node}"
