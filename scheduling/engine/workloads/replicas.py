"""How many pods a workload wants, and how many it has."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.admission.defaults import admit
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.plugins.evaluation import evaluate_taints
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.workloads.grouping import Workload, controller_of, pods_of


class Headcount(Struct, frozen=True):
    wanted: int | None  # None where the snapshot does not say
    pods: list[Pod]  # those that count towards it

    @property
    def missing(self) -> int:
        return max(0, (self.wanted or 0) - len(self.pods))


def headcount(cluster: Cluster, workload: Workload) -> Headcount:
    pods = [pod for pod in pods_of(cluster, workload) if not pod.terminating]
    controller = controller_of(cluster, workload)
    if not controller or not shows_pods_of(cluster, workload.namespace):
        return Headcount(None, pods)
    if controller.kind == "CronJob":
        return Headcount(_wanted_by_jobs(cluster, controller), pods)
    if controller.daemon_status and controller.template:
        return _count_daemons(cluster, controller.template, pods)
    return Headcount(controller.replicas, pods)


def is_ready(pod: Pod) -> bool:
    return pod.phase == "Running" and pod.ready is not False


def shows_pods_of(cluster: Cluster, namespace: str) -> bool:
    """A partial dump has the pods of only some namespaces."""
    return not cluster.facts.partial_pods or namespace in shapes_by_namespace(cluster)


def _wanted_by_jobs(cluster: Cluster, cron_job: Controller) -> int | None:
    jobs = owned_by(cluster, cron_job)
    if "Job" in cluster.facts.unknown or any(job.replicas is None for job in jobs):
        return None
    return sum(job.replicas or 0 for job in jobs)


def _count_daemons(cluster: Cluster, template: PodShape, pods: list[Pod]) -> Headcount:
    """As its controller counts: a pod that stayed on a node that now repels it is left out."""
    nodes = nodes_wanting_a_daemon(cluster, template)
    counted = []
    for pod in pods:
        node = cluster.bit.get(pod.node or pod.pin, NO_NODES)
        if not node or node & nodes:
            counted.append(pod)
    return Headcount(nodes.bit_count(), counted)


def nodes_wanting_a_daemon(cluster: Cluster, template: PodShape) -> NodeSet:
    # The controller chooses nodes before admission adds any selector.
    shape = replace(template, tolerations=admit(cluster, template, daemon=True).tolerations)
    incoming = IncomingPod(Pod(template.namespace, "", phase="Pending"), shape)
    nodes = nodes_selected_by(cluster, incoming) & evaluate_taints(cluster, incoming).fits
    return nodes & cluster.node_set([template.node_name]) if template.node_name else nodes


def owned_by(cluster: Cluster, controller: Controller) -> list[Controller]:
    """A Deployment's ReplicaSets, or a CronJob's Jobs."""
    return _by_owner(cluster, controller.kind).get((controller.namespace, controller.name), [])


@derived("controllers")
def _by_owner(cluster: Cluster, kind: str) -> dict[tuple[str, str], list[Controller]]:
    """By the namespace and name of their owners of this kind."""
    by_owner = defaultdict(list)
    for controller in cluster.objects.controllers.values():
        if controller.owner and controller.owner.kind == kind:
            by_owner[controller.namespace, controller.owner.name].append(controller)
    return dict(by_owner)
