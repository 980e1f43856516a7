"""How a workload stands before any node is tried: what it wants and has, and what keeps pods from being made."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.admission.refusals import predicted_refusal
from scheduling.engine.diagnosis.document import Replicas
from scheduling.engine.diagnosis.holds import Hold, hold_on_job
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.workloads.failed_creates import current_failure, has_failed_before
from scheduling.engine.workloads.grouping import Workload, controller_of, workload_of
from scheduling.engine.workloads.incoming import incoming_for_template
from scheduling.engine.workloads.replicas import headcount, is_ready, owned_by
from scheduling.engine.workloads.waits import reason_to_wait


class Standing(Struct):
    workload: Workload
    replicas: Replicas
    controller: Controller | None = None  # where it has a template; for a CronJob, its Job that is held
    refusal: Refusal | None = None  # of the pods that it lacks
    is_predicted: bool = False  # Kubernetes has not told of that refusal
    refused_at: int = 0
    hold: Hold | None = None
    wait: str = ""  # a clause: why its controller holds back the missing pods

    @property
    def is_blocked(self) -> bool:
        return self.refusal is not None or (self.hold is not None and self.hold.blocks)

    @property
    def has_held_job(self) -> bool:
        return self.hold is not None and self.controller is not None and self.controller.kind == "Job"

    @property
    def is_unexplained(self) -> bool:
        return self.replicas.missing > 0 and self.refusal is None and not (self.hold or self.wait)


def standing_of(cluster: Cluster, workload: Workload) -> Standing:
    counted = headcount(cluster, workload)
    pending = sum(pod.phase == "Pending" for pod in counted.pods)
    replicas = Replicas(counted.wanted, sum(map(is_ready, counted.pods)), pending, counted.missing)
    controller = controller_of(cluster, workload)
    if not (controller and controller.template):
        return Standing(workload, replicas)
    if held := _held(cluster, controller, has_pods=bool(counted.pods)):
        hold = hold_on_job(cluster, held, incoming_for_template(cluster, held))
        return Standing(workload, replicas, held, hold=hold)
    if failure := current_failure(cluster, controller, counted):
        return Standing(workload, replicas, controller, failure.refusal, refused_at=failure.at)
    if not counted.missing:
        return Standing(workload, replicas, controller)
    if wait := _left_to_others(controller) or reason_to_wait(cluster, controller, counted):
        return Standing(workload, replicas, controller, wait=wait)
    refusal = predicted_refusal(cluster, controller, counted.missing)
    return Standing(workload, replicas, controller, refusal, is_predicted=True)


def _held(cluster: Cluster, controller: Controller, *, has_pods: bool) -> Controller | None:
    if controller.kind != "CronJob":
        return controller if controller.suspended else None
    suspended_jobs = [job for job in owned_by(cluster, controller) if job.suspended and job.template]
    if suspended_jobs:
        return max(suspended_jobs, key=lambda job: (job.created, job.name))
    # The Jobs that a suspended CronJob has made go on.
    has_work = has_pods or any(job.replicas for job in owned_by(cluster, controller))
    return controller if controller.suspended and not has_work else None


def _left_to_others(controller: Controller) -> str:
    if not controller.run_by:
        return ""
    return f"its managedBy leaves it to {controller.run_by}, which may run them in another cluster"


class NextRefusal(Struct, frozen=True):
    refusal: Refusal
    spares_replacements: bool  # a pod that goes frees the quota that the next one needs


def next_refusal(cluster: Cluster, controller: Controller) -> NextRefusal | None:
    """Of one more pod than it has."""
    refusal = predicted_refusal(cluster, controller)
    if refusal is None:
        return None
    has_pods = bool(workload_of(cluster, controller).shapes)
    return NextRefusal(refusal, spares_replacements=has_pods and refusal.is_just_full)


def refused_next(cluster: Cluster) -> Iterator[Controller]:
    """Those that lack no pod yet, and could not replace one or make their next."""
    told_of = {standing.workload.key for standing in short_workloads(cluster) if standing.is_blocked or standing.hold}
    for controller in _makers_of_pods(cluster):
        is_over = controller.kind == "Job" and controller.replicas == 0
        if is_over or not _is_guarded(cluster, controller) or controller.key in told_of:
            continue
        upcoming = next_refusal(cluster, controller)
        if upcoming and not upcoming.spares_replacements:
            yield controller


def _is_guarded(cluster: Cluster, controller: Controller) -> bool:
    """Whether anything that can change under a workload has a say in its pods. Admitting every template is slow."""
    template = controller.template
    names_a_class = bool(template and (template.priority_class or template.runtime_class))
    return names_a_class or controller.namespace in _guarded_namespaces(cluster)


@derived("namespaces", "quotas", "limit_ranges")
def _guarded_namespaces(cluster: Cluster) -> set[str]:
    objects = cluster.objects
    names = {ObjectRef.parse(key).namespace for key in (*objects.quotas, *objects.limit_ranges)}
    for name, namespace in objects.namespaces.items():
        if namespace.terminating or namespace.node_selector or namespace.toleration_whitelist:
            names.add(name)
    return names


def _makers_of_pods(cluster: Cluster) -> Iterator[Controller]:
    controllers = cluster.objects.controllers.values()
    return (controller for controller in controllers if controller.template and not controller.is_a_link)


@derived(*Objects.__struct_fields__)
def short_workloads(cluster: Cluster) -> list[Standing]:
    """Those that are refused, are held or lack pods, in order of namespace and name."""
    standings = []
    for controller in _makers_of_pods(cluster):
        workload = workload_of(cluster, controller)
        if _is_plainly_whole(cluster, controller, workload):
            continue
        standing = standing_of(cluster, workload)
        if standing.is_blocked or standing.hold or standing.replicas.missing:
            standings.append(standing)
    return sorted(standings, key=lambda standing: (standing.workload.subject, standing.workload.kind))


def _is_plainly_whole(cluster: Cluster, controller: Controller, workload: Workload) -> bool:
    """Spares nearly every workload a look at its pods."""
    if controller.kind in ("DaemonSet", "CronJob") or controller.suspended or has_failed_before(cluster, controller):
        return False
    inactive = _inactive_pods_by_shape(cluster)
    active = sum(len(cluster.pods_by_shape[digest]) - inactive[digest] for digest in workload.shapes)
    return active >= (controller.replicas or 0)


@derived("pods")
def _inactive_pods_by_shape(cluster: Cluster) -> Counter[str]:
    return Counter(pod.shape for pod in cluster.objects.pods.values() if pod.terminating or pod.finished)
