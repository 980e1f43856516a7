"""A DaemonSet whose host port another workload holds. The cause names no node, so that its pods share it."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause
from scheduling.engine.diagnosis.roots.root import Root
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.node_ports import describe_taken, holders_by_port
from scheduling.engine.wording import sentence
from scheduling.engine.workloads.grouping import workload_key


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    if not (cause and cause.pods and incoming.pod.pin in cluster.bit):
        return None
    by_port = holders_by_port(cluster, incoming, cluster.bit[incoming.pod.pin])
    holders = [pod for pods in by_port.values() for pod in pods]
    if {pod.key for pod in holders} != set(cause.pods):
        return None
    key, *others = {workload_key(cluster, pod, cluster.shape_of(pod)) for pod in holders}
    holder = WorkloadRef.parse(key)
    if others or holder.kind == "Pod" or key == workload_key(cluster, incoming.pod, incoming.shape):
        return None
    taken = f"{describe_taken(list(by_port))} on its node"
    if incoming.shape.host_network:
        taken = f"the pod uses the host's network, where {taken}"
    text = sentence(f"{taken} by {holder.kind} {holder.namespace}/{holder.name}")
    anonymous = sentence(f"{taken} by a workload outside your namespaces")
    return Root(replace(cause, text=text, anonymous=anonymous, behind=key, pods=[], pod_count=0), fixes=list)
