"""What waits in the cluster already, and may take room or quota before the manifest does."""

from collections import defaultdict
from typing import Literal

from scheduling.engine.admission.quotas import exceeded_quotas, quotas_in
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.release.applied import Applied, as_applied
from scheduling.engine.release.pod_set import PodSet
from scheduling.engine.release.stage import Stage
from scheduling.engine.simulation.preemption import find_preemption
from scheduling.engine.simulation.simulator import is_hopeless
from scheduling.engine.workloads.grouping import workload_of
from scheduling.engine.workloads.judging import scheduling_key
from scheduling.engine.workloads.replicas import headcount
from scheduling.engine.workloads.rollouts import Scale


def queue_waiting_pods(stage: Stage, workloads: list[Applied]) -> list[PodSet]:
    """Other workloads' Pending pods, which are ahead of the manifest's in the scheduler's queue."""
    own = {pod.key for workload in workloads for pod in workload.old_pods}
    alike = defaultdict(list)
    for incoming in stage.simulator.waiting():
        if incoming.pod.key not in own:
            alike[scheduling_key(incoming.pod)].append(incoming.pod)
    pod_sets = []
    for pods in alike.values():
        prospect = _prospect(stage.ledger, pods[0].key)
        if prospect != "hopeless":
            pod_sets.append(PodSet.of(stage, pods))
        if prospect == "stuck":
            pod_sets[-1].note_failure()
    return pod_sets


@derived(*Objects.__struct_fields__)
def _prospect(cluster: Cluster, key: str) -> Literal["hopeless", "stuck", "placed"]:
    """With no release. Trying every Pending pod again in every run would cost more than most releases do."""
    pod = cluster.objects.pods[key]
    evaluation = evaluate(cluster, IncomingPod(pod, cluster.shape_of(pod)))
    if is_hopeless(evaluation):
        return "hopeless"
    return "placed" if evaluation.fits or pod.nominated or find_preemption(evaluation) else "stuck"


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
