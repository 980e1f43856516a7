"""What decides a pod's node that podfit cannot evaluate."""

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.base import PASSES, Outcome, Unchecked, outcome

_DEFAULT_SCHEDULERS = ("", "default-scheduler", "gke.io/optimize-utilization-scheduler")


def check(cluster: Cluster, incoming: IncomingPod) -> Outcome:
    shape, unchecked = incoming.shape, []
    if shape.scheduler not in _DEFAULT_SCHEDULERS and shape.scheduler not in cluster.policy.scheduler_names:
        text = f"It is placed by the scheduler {shape.scheduler}, whose rules may differ from the default one's."
        unchecked.append(Unchecked("SchedulerName", text))
    if shape.claims_devices:
        unchecked.append(Unchecked("DynamicResources", "It has resource claims, which podfit does not evaluate."))
    if shape.in_pod_group:
        unchecked.append(Unchecked("GangScheduling", "It belongs to a pod group, which is placed all or not at all."))
    return outcome(unchecked) if unchecked else PASSES
