"""What Kubernetes says of the pods that a controller could not make, and whether that still holds."""

from collections import defaultdict

from msgspec import Struct

from scheduling.engine.indexes.owners import find_controller
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller, Event
from scheduling.engine.model.objects import Owner
from scheduling.engine.model.references import ObjectRef, WorkloadRef
from scheduling.engine.workloads.grouping import pods_made_by, workload_of
from scheduling.engine.workloads.replicas import Headcount, headcount, owned_by

_USUAL_OWNER = {"ReplicaSet": "Deployment", "Job": "CronJob"}


class FailedCreate(Struct, frozen=True):
    refusal: Refusal
    at: int = 0  # when it last failed, where that is known


def current_failure(cluster: Cluster, controller: Controller, counted: Headcount) -> FailedCreate | None:
    if controller.is_unobserved or controller.replicas == 0:
        return None
    if controller.kind == "Deployment":
        is_well = bool(counted.pods) and not (counted.missing or has_failed_before(cluster, controller))
        return None if is_well else _of_deployment(cluster, controller)
    if controller.kind == "CronJob":
        return _of_cron_job(cluster, controller)
    # An Event comes first: a condition keeps the message of the first failure.
    event = _own_event(cluster, controller)
    if event and _is_making_pods(controller, counted) and _is_last_word(cluster, event, controller):
        return _told_by(event)
    return FailedCreate(controller.refusal) if controller.refusal else None


def has_failed_before(cluster: Cluster, controller: Controller) -> bool:
    """A quick test that nearly every controller fails, and then it has no current failure."""
    return controller.refusal is not None or controller.key in _events(cluster)


def _is_making_pods(controller: Controller, counted: Headcount) -> bool:
    if counted.wanted is None:
        return not counted.pods
    is_surging = controller.daemon_status == "updating" and not controller.rollout
    return counted.missing > 0 or is_surging


def _is_last_word(cluster: Cluster, event: Event, controller: Controller) -> bool:
    """A pod that was made since shows that the refusal is over, or was of another template."""
    pods = pods_made_by(cluster, controller.namespace, Owner(controller.kind, controller.name))
    return _is_after(event, [controller.created, *(pod.created for pod in pods)])


def _is_after(event: Event, times: list[int]) -> bool:
    return not event.at or event.at >= max(times)


def _of_deployment(cluster: Cluster, deployment: Controller) -> FailedCreate | None:
    """Only its newest ReplicaSet counts: the others have a template that it has left behind."""
    events = _events(cluster).get(deployment.key, {})
    replica_sets = owned_by(cluster, deployment)
    if not replica_sets:
        for creator, event in events.items():
            if _lacks_pods(cluster, deployment, creator) and _is_last_word(cluster, event, deployment):
                return _told_by(event)
        return FailedCreate(deployment.refusal) if deployment.refusal else None

    newest = max(replica_sets, key=_newness)
    creator = Owner(newest.kind, newest.name)
    latest = events.get(creator)
    if latest and _lacks_pods(cluster, deployment, creator) and _is_last_word(cluster, latest, newest):
        return _told_by(latest)
    if newest.refusal:
        return FailedCreate(newest.refusal)
    # A Deployment takes its condition from an older ReplicaSet where the newest has none.
    an_older_one_failed = any(other != creator for other in events) or any(other.refusal for other in replica_sets)
    if an_older_one_failed and not latest and pods_made_by(cluster, deployment.namespace, creator):
        return None
    return FailedCreate(deployment.refusal) if deployment.refusal else None


def _newness(replica_set: Controller) -> tuple[int, int, str]:
    number = int(replica_set.revision) if replica_set.revision.isdecimal() else 0
    return number, replica_set.created, replica_set.name


def _lacks_pods(cluster: Cluster, deployment: Controller, replica_set: Owner) -> bool:
    pods = pods_made_by(cluster, deployment.namespace, replica_set)
    active = [pod for pod in pods if not (pod.finished or pod.terminating)]
    return len(active) < (deployment.replicas or 1)


def _of_cron_job(cluster: Cluster, cron_job: Controller) -> FailedCreate | None:
    """Its newest Job's pods may be refused, or the Job itself."""
    jobs = owned_by(cluster, cron_job)
    for job in sorted(jobs, key=lambda job: job.created, reverse=True):
        if not job.suspended and has_failed_before(cluster, job):
            counted = headcount(cluster, workload_of(cluster, job))
            if failure := current_failure(cluster, job, counted):
                return failure
    if cron_job.suspended:
        return None
    for creator, event in _events(cluster).get(cron_job.key, {}).items():
        if creator.kind == "Job" and "Job" not in cluster.facts.unknown:
            continue  # that Job has been looked at, or is gone
        is_after_every_job = _is_after(event, [cron_job.created, *(job.created for job in jobs)])
        if is_after_every_job and _is_last_word(cluster, event, cron_job):
            return _told_by(event)
    return None


def _told_by(event: Event) -> FailedCreate:
    return FailedCreate(event.refusal or Refusal(), event.at)


def _own_event(cluster: Cluster, controller: Controller) -> Event | None:
    return _events(cluster).get(controller.key, {}).get(Owner(controller.kind, controller.name))


@derived("events", "controllers")
def _events(cluster: Cluster) -> dict[str, dict[Owner, Event]]:
    """The last failure of each creator, newest first, under its own key and under its owner's."""
    by_key: dict[str, dict[Owner, Event]] = defaultdict(dict)
    failures = [event for event in cluster.objects.events.values() if event.refusal is not None]
    for event in sorted(failures, key=lambda event: event.at, reverse=True):
        subject = ObjectRef.parse(event.subject)
        creator = Owner(event.kind, subject.name)
        for holder in filter(None, (creator, _owner_of(cluster, subject.namespace, creator))):
            by_key[WorkloadRef(holder.kind, subject.namespace, holder.name).key].setdefault(creator, event)
    return dict(by_key)


def _owner_of(cluster: Cluster, namespace: str, creator: Owner) -> Owner | None:
    """Dumps often lack ReplicaSets and Jobs, but each is named after its owner."""
    if controller := find_controller(cluster, namespace, creator):
        return controller.owner if controller.is_a_link else None
    if kind := _USUAL_OWNER.get(creator.kind):
        return Owner(kind, creator.name.rpartition("-")[0])
    return None
