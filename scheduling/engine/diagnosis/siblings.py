"""How a pod stands to the other pods of its workload: those that wait with it, and those in its way."""

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.indexes.node_index import HOSTNAME, values_among
from scheduling.engine.indexes.owners import find_controller
from scheduling.engine.indexes.pod_index import count_by_domain, covers_namespace, placed_matches
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod, by_node
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Owner, Pod, PodShape, PodTerm
from scheduling.engine.plugins.base import Reason, is_daemon
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.remedies import RunFewerReplicas
from scheduling.engine.workloads.grouping import top_owner
from scheduling.engine.workloads.revisions import revisions_of
from scheduling.engine.workloads.rollouts import held_by_other_revisions


class TooFewDomains(Struct, frozen=True):
    """A workload's anti-affinity allows it one replica in each node or zone, and each that it can use has one."""

    owner: Owner
    topology_key: str
    needed: int
    available: int
    nodes: NodeSet  # those that it can use
    replicas: list[Pod]  # those that have a place

    @property
    def domain(self) -> str:
        """What to call one."""
        if self.topology_key == HOSTNAME:
            return "node"
        _, _, name = self.topology_key.rpartition("/")
        return name if name in ("zone", "region") else f"{self.topology_key} domain"


def waiting_pods(cluster: Cluster, shape: PodShape) -> list[Pod]:
    """The unscheduled pods of this shape's nearest owner, by name."""
    return _waiting_by_owner(cluster).get((shape.namespace, shape.owner), [])


def waiting_alike(cluster: Cluster, incoming: IncomingPod) -> list[Pod]:
    """The pods that compete with this one for the same nodes, itself among them."""
    pod = incoming.pod
    if pod.node:
        return [pod]
    pods = waiting_pods(cluster, incoming.shape)
    alike = [other for other in pods if (other.shape, other.claims, other.pin) == (pod.shape, pod.claims, pod.pin)]
    return alike or [pod]


@derived("pods")
def _waiting_by_owner(cluster: Cluster) -> dict[tuple[str, Owner | None], list[Pod]]:
    by_owner: dict[tuple[str, Owner | None], list[Pod]] = defaultdict(list)
    for pod in sorted(cluster.pods_on(""), key=lambda pod: pod.name):
        if pod.unscheduled and (owner := cluster.shape_of(pod).owner):
            by_owner[pod.namespace, owner].append(pod)
    return dict(by_owner)


def stalled_rollout(evaluation: Evaluation) -> tuple[Owner, NodeSet] | None:
    """The workload whose old pods keep this new one out, and the nodes that they hold."""
    if is_daemon(evaluation.incoming.shape):
        return _held_by_its_predecessor(evaluation)
    held = held_by_other_revisions(evaluation)
    if not held:
        return None
    revisions = revisions_of(evaluation.cluster, evaluation.incoming.shape)
    is_old = revisions is not None and evaluation.incoming.pod.shape in revisions.old
    return None if is_old else held


def _held_by_its_predecessor(evaluation: Evaluation) -> tuple[Owner, NodeSet] | None:
    """Only with maxSurge does a DaemonSet make a second pod for a node."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    pod, owner = incoming.pod, incoming.shape.owner
    if evaluation.fits or pod.node or not (pod.pin and owner):
        return None
    neighbours = [other for other in cluster.pods_on(pod.pin) if other.namespace == pod.namespace]
    old = [other for other in neighbours if cluster.shape_of(other).owner == owner and not other.terminating]
    if not (leaving := by_node(old)):
        return None
    nodes = evaluate(cluster, replace(incoming, leaving=leaving)).fits
    return (owner, nodes) if nodes else None


def too_few_domains(evaluation: Evaluation, reason: Reason) -> TooFewDomains | None:
    remedy = reason.remedy()
    if not isinstance(remedy, RunFewerReplicas):
        return None
    cluster, incoming = evaluation.cluster, evaluation.incoming
    owner = top_owner(cluster, incoming.shape)
    if not owner or is_daemon(incoming.shape):
        return None
    key = remedy.term.topology_key
    replicas = _own_pods_avoided(evaluation, remedy.term, owner)
    if not replicas:
        return None
    usable = cluster.everywhere & ~evaluation.rejected_even_empty
    domains = values_among(cluster, key, usable)
    occupied = count_by_domain(cluster, key, replicas)
    if not domains or not all(domain in occupied for domain in domains):
        return None
    controller = find_controller(cluster, incoming.shape.namespace, owner)
    wanted = controller.replicas if controller else None
    needed = wanted or len(replicas) + len(waiting_alike(cluster, incoming))
    if needed <= len(domains):
        return None
    return TooFewDomains(owner, key, needed, len(domains), usable, replicas)


def _own_pods_avoided(evaluation: Evaluation, term: PodTerm, owner: Owner) -> list[Pod]:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    namespace = incoming.pod.namespace
    if not covers_namespace(cluster, term, namespace):
        return []
    pods = incoming.staying(placed_matches(cluster, PodTerm(term.topology_key, term.selector, (namespace,))))
    digests = {pod.shape for pod in pods}
    own = {digest for digest in digests if top_owner(cluster, cluster.objects.shapes[digest]) == owner}
    return [pod for pod in pods if pod.shape in own and not pod.terminating]
