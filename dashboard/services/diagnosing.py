"""A stored cluster's diagnoses, with what the history adds."""

from dashboard.services import subjects
from dashboard.services.scoped_cluster import Viewpoint
from scheduling.engine.diagnosis.document import Diagnosis, for_viewer
from scheduling.engine.model.objects import Pod
from scheduling.engine.workloads.grouping import Workload, find_workload
from scheduling.store.history.descriptions import with_history


def find_exactly(v: Viewpoint, kind: str, subject: str) -> Pod | Workload | None:
    namespace, _, name = subject.partition("/")
    if not v.scope.sees(namespace):
        return None
    return v.cluster.objects.pods.get(subject) if kind == "Pod" else find_workload(v.cluster, kind, namespace, name)


def full_diagnoses(v: Viewpoint, subject: Pod | Workload) -> list[Diagnosis]:
    """Not yet narrowed to the viewer: for storing, or for passing through `narrowed`."""
    return [
        with_history(v.stored, v.cluster, each, v.taken_at) for each in subjects.diagnose(v.cluster, subject, v.now)
    ]


def narrowed(v: Viewpoint, diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    return [for_viewer(each, v.scope.sees) for each in diagnoses]
