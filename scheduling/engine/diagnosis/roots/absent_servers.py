"""A webhook or a scheduler that does not answer, because the workload that serves it is down."""

from scheduling.engine.diagnosis.document import Cause
from scheduling.engine.diagnosis.headlines import foreign_scheduler
from scheduling.engine.diagnosis.roots.hitches import central_hitch, root_of
from scheduling.engine.diagnosis.roots.root import Root
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import matches
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.scheduler_name import SchedulerName
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.incoming import shapes_of

_SERVERS = ("Deployment", "StatefulSet", "DaemonSet")


def webhook_server_down(cluster: Cluster, refusal: Refusal, cause: Cause) -> Root | None:
    if not refusal.service:
        return None
    symptom = f"the API server cannot reach the webhook {refusal.name}"
    return _root(cluster, _behind_service(cluster, refusal.service), cause, symptom)


def find_scheduler_down(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    pod = evaluation.incoming.pod
    is_unnoticed = bool(pod.shape) and pod.unscheduled and not pod.refusal
    if cause or not is_unnoticed or not (name := foreign_scheduler(evaluation)):
        return None
    servers = _named_like_scheduler(evaluation.cluster, name)
    unexplained = Cause(rule=SchedulerName.name, text="")
    return _root(evaluation.cluster, servers, unexplained, f"the scheduler {name} is not at work")


def _root(cluster: Cluster, servers: list[Workload], cause: Cause, symptom: str) -> Root | None:
    """None where any of them is up."""
    hitches = [central_hitch(cluster, server, cluster.everywhere) for server in servers]
    if not hitches or any(hitch.is_up for hitch in hitches):
        return None
    return root_of(hitches[0], cause, symptom, "its server")


@derived("pods", "controllers", "services")
def _behind_service(cluster: Cluster, key: str) -> list[Workload]:
    """Where the Service was not read, a workload of its name stands for it."""
    wanted = ObjectRef.parse(key)
    service = cluster.objects.services.get(key)
    nearby = [each for each in _servers(cluster) if each.namespace == wanted.namespace]
    if not (service and service.selector):
        return [each for each in nearby if each.name == wanted.name]
    return [
        each for each in nearby if any(matches(service.selector, shape.labels) for shape in shapes_of(cluster, each))
    ]


@derived("pods", "controllers")
def _named_like_scheduler(cluster: Cluster, name: str) -> list[Workload]:
    return [each for each in _servers(cluster) if name in each.name and "scheduler" in each.name]


def _servers(cluster: Cluster) -> list[Workload]:
    return [workload for workload in workloads(cluster).values() if workload.kind in _SERVERS]
