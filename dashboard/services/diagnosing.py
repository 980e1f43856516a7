"""A stored cluster's diagnoses, with what the history adds."""

from dashboard.services import subjects
from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine.diagnosis.document import Diagnosis, for_viewer
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.workloads.grouping import Workload, find_workload
from scheduling.store.history.descriptions import Hindsight


def find_exactly(scoped: ScopedCluster, kind: str, subject: str) -> Pod | Workload | None:
    reference = WorkloadRef.of(kind, subject)
    if not scoped.scope.sees(reference.namespace):
        return None
    if reference.is_pod:
        return scoped.cluster.objects.pods.get(subject)
    return find_workload(scoped.cluster, kind, reference.namespace, reference.name)


def full_diagnoses(scoped: ScopedCluster, subject: Pod | Workload) -> list[Diagnosis]:
    """Not yet narrowed to the viewer: for storing, or for passing through `narrowed`."""
    return with_hindsight(scoped, subjects.diagnose(scoped.cluster, subject, scoped.now))


def with_hindsight(scoped: ScopedCluster, diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    hindsight = Hindsight(scoped.stored, scoped.cluster, scoped.taken_at)
    return [hindsight.added_to(diagnosis) for diagnosis in diagnoses]


def narrowed(scoped: ScopedCluster, diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    return [for_viewer(diagnosis, scoped.scope.sees) for diagnosis in diagnoses]
