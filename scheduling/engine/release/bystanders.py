"""What waits in the cluster already, and takes whatever a rollout frees."""

from scheduling.engine.admission.quotas import exceeded_quotas, quotas_in
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod, Leaving, by_node
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.release.applied import Applied, as_applied
from scheduling.engine.workloads.grouping import workload_of
from scheduling.engine.workloads.replicas import headcount
from scheduling.engine.workloads.rollouts import Scale


def waiting_for_room(cluster: Cluster, workloads: list[Applied]) -> list[Pod]:
    """Other workloads' Pending pods that wait for the very room which the manifest's old pods hold."""
    own = [pod for workload in workloads for pod in workload.old_pods]
    if not (leaving := by_node(own)):
        return []
    own_keys = {pod.key for pod in own}
    is_rival: dict[object, bool] = {}
    rivals = []
    for pod in cluster.pods_on(""):
        if not pod.unscheduled or pod.nominated or pod.key in own_keys:
            continue
        likeness = (pod.shape, pod.claims, pod.pin)
        if likeness not in is_rival:
            is_rival[likeness] = _waits_for(cluster, pod, leaving)
        if is_rival[likeness]:
            rivals.append(pod)
    return rivals


def _waits_for(cluster: Cluster, pod: Pod, leaving: Leaving) -> bool:
    shape = cluster.shape_of(pod)
    if shape.gates:
        return False
    today = evaluate(cluster, IncomingPod(pod, shape))
    if today.fits or not cluster.node_set(leaving) & ~today.rejected_even_empty:
        return False
    return bool(evaluate(cluster, IncomingPod(pod, shape, leaving)).fits)


def waiting_for_quota(cluster: Cluster, workloads: list[Applied]) -> list[Applied]:
    """Other workloads whose controllers keep trying to make pods that a shared quota refuses."""
    rolling = {workload.controller.namespace for workload in workloads if workload.old_pods}
    namespaces = {namespace for namespace in rolling if quotas_in(cluster, namespace)}
    if not namespaces:
        return []
    own = {workload.controller.key for workload in workloads}
    waiting = []
    for key, controller in cluster.objects.controllers.items():
        if controller.namespace not in namespaces or key in own or controller.suspended or not controller.template:
            continue
        counted = headcount(cluster, workload_of(cluster, controller))
        if counted.missing and controller.kind != "CronJob":
            other = as_applied(cluster, controller, Scale(counted.wanted))
            if exceeded_quotas(cluster, other.incoming.shape, 1):
                waiting.append(other)
    return waiting
