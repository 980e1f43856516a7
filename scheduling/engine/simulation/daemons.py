"""What the DaemonSet controller does when nodes come, or change."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.workloads.grouping import Workload, controller_of, workloads
from scheduling.engine.workloads.incoming import incoming_for_daemon_set, incoming_for_template
from scheduling.engine.workloads.mutations import expected_mutations
from scheduling.engine.workloads.replicas import nodes_wanting_a_daemon


class Daemon:
    """A DaemonSet as one cluster has it. It can be asked about another, whose nodes differ."""

    def __init__(self, cluster: Cluster, workload: Workload) -> None:
        self.workload = workload
        controller = controller_of(cluster, workload)
        self.is_template_known = bool(controller and controller.template)
        self._template: PodShape
        if controller and controller.template:
            incoming = incoming_for_template(cluster, controller)
            self._model = replace(incoming, shape=expected_mutations(cluster, controller).applied_to(incoming.shape))
            self._template = controller.template
        else:
            self._model = replace(incoming_for_daemon_set(cluster, workload), leaving={})
            self._template = self._model.shape

    def wanted_nodes(self, cluster: Cluster) -> NodeSet:
        return nodes_wanting_a_daemon(cluster, self._template)

    def pods_on(self, cluster: Cluster, node: str) -> list[Pod]:
        return [pod for pod in cluster.pods_on(node) if pod.shape in self.workload.shapes and not pod.finished]

    def pod_for(self, node: str) -> IncomingPod:
        return replace(self._model, pod=replace(self._model.pod, name=f"{self.workload.name}-{node}", pin=node))


@derived(
    *("pods", "controllers", "namespaces", "runtime_classes", "limit_ranges", "priority_classes"),
    *("webhooks", "mutating_policies", "policy_bindings"),
)
def daemons(cluster: Cluster) -> list[Daemon]:
    return [Daemon(cluster, workload) for workload in workloads(cluster).values() if workload.kind == "DaemonSet"]


def start_daemons(simulator: Simulator, pods: Iterable[IncomingPod]) -> None:
    """They come before any pod that waits. One that does not fit stays in the fork, unscheduled."""
    for placement in simulator.place_all(pods):
        if not placement.pod.node:
            simulator.fork.add_pod(placement.pod)
