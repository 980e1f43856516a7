"""A manifest's workload, set against what the cluster has under its name."""

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.admission.refusals import predicted_refusal
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.workloads.differences import differences
from scheduling.engine.workloads.grouping import find_workload, pods_of
from scheduling.engine.workloads.incoming import incoming_for_template
from scheduling.engine.workloads.mutations import Mutations, expected_mutations
from scheduling.engine.workloads.replicas import nodes_wanting_a_daemon
from scheduling.engine.workloads.revisions import revisions_of
from scheduling.engine.workloads.rollouts import Scale

# A changed template reaches only the pods that these make from then on.
_KEEPING_KINDS = ("ReplicaSet", "ReplicationController")
# Their running pods are not the ones that the manifest asks for.
_ONE_OFF_KINDS = ("Pod", "CronJob")


class Applied(Struct, frozen=True):
    controller: Controller
    scale: Scale
    incoming: IncomingPod  # what its template makes
    wanted: int
    nodes: NodeSet  # those that want a DaemonSet's pod
    refusal: Refusal | None  # of any pod of it, however much quota is left
    mutations: Mutations
    current: list[Pod]  # live pods that stay as they are
    outdated: list[Pod]  # live pods that it replaces
    terminating: list[Pod]
    is_namesake: bool  # a later workload of the manifest has its name, and with that the live pods

    @property
    def reference(self) -> WorkloadRef:
        return WorkloadRef(self.controller.kind, self.controller.namespace, self.controller.name)

    @property
    def old_pods(self) -> list[Pod]:
        return [*self.current, *self.outdated, *self.terminating]

    @property
    def is_judged_apart(self) -> bool:
        """It takes no room from the rest of the manifest: it starts later, or its namesake overwrites it."""
        kind = self.controller.kind
        is_overwritten = self.is_namesake and kind not in ("Job", "Pod")
        return kind == "CronJob" or self.controller.suspended or is_overwritten

    @property
    def only_takes_resources(self) -> bool:
        """Then the number of its pods that fit does not depend on where each goes."""
        shape = self.incoming.shape
        has_volumes = self.controller.claims or shape.disks
        has_ports = shape.ports or shape.sidecar_ports
        return not (has_volumes or has_ports or shape.spread or shape.affinity or shape.anti_affinity)


def as_applied(cluster: Cluster, controller: Controller, scale: Scale, *, is_namesake: bool = False) -> Applied:
    assert controller.template
    incoming = replace(incoming_for_template(cluster, controller), applied=False)
    mutations = expected_mutations(cluster, controller)
    incoming = replace(incoming, shape=mutations.applied_to(incoming.shape))
    pods = [] if is_namesake else _live_pods(cluster, controller, scale)
    staying = [pod for pod in pods if not pod.terminating]
    digests = _current_shapes(cluster, controller, incoming.shape, {pod.shape for pod in staying})
    current = [pod for pod in staying if pod.shape in digests]
    is_daemon_set = controller.kind == "DaemonSet"
    nodes = nodes_wanting_a_daemon(cluster, controller.template) if is_daemon_set else NO_NODES
    return Applied(
        controller,
        scale,
        replace(incoming, shape=_with_its_revision(cluster, controller, scale, incoming.shape, current)),
        wanted=nodes.bit_count() if is_daemon_set else _replicas(cluster, controller, scale, staying),
        nodes=nodes,
        refusal=predicted_refusal(cluster, controller, pods=0),
        mutations=mutations,
        current=current,
        outdated=[pod for pod in staying if pod.shape not in digests],
        terminating=[pod for pod in pods if pod.terminating],
        is_namesake=is_namesake,
    )


def _live_pods(cluster: Cluster, controller: Controller, scale: Scale) -> list[Pod]:
    name = scale.group.owner if scale.group else controller.name
    workload = find_workload(cluster, controller.kind, controller.namespace, name)
    pods = pods_of(cluster, workload) if workload else []
    if scale.group:
        pods = [pod for pod in pods if scale.group.has(cluster, pod)]
    return sorted((pod for pod in pods if not pod.finished), key=lambda pod: pod.name)


def _replicas(cluster: Cluster, controller: Controller, scale: Scale, pods: list[Pod]) -> int:
    if scale.replicas is not None:
        return max(0, scale.replicas)
    # With no number of its own it keeps the one that an autoscaler gave it.
    live = cluster.objects.controllers.get(controller.key)
    return (live and live.replicas) or len(pods) or 1


def _current_shapes(cluster: Cluster, controller: Controller, new: PodShape, digests: set[str]) -> set[str]:
    if controller.kind in _ONE_OFF_KINDS:
        return set()
    if controller.kind in _KEEPING_KINDS or controller.rollout == "paused":
        return digests
    live = cluster.objects.controllers.get(controller.key)
    if not (live and live.template):
        return {digest for digest in digests if not differences(cluster.objects.shapes[digest], new)}
    if _changes_the_template(live, controller):
        return set()
    return {digest for digest in digests if not _is_of_an_old_revision(cluster, digest)}


def _is_of_an_old_revision(cluster: Cluster, digest: str) -> bool:
    revisions = revisions_of(cluster, cluster.objects.shapes[digest])
    return revisions is not None and digest in revisions.old


def _changes_the_template(live: Controller, written: Controller) -> bool:
    assert live.template and written.template
    if live.images and live.images != written.images:
        return True
    if [use for use in live.claims if not use.future] != [use for use in written.claims if not use.future]:
        return True
    template = written.template if live.template.knows_limits else _as_in_older_snapshots(written.template)
    # The API server adds labels to a Job's template.
    if written.kind == "Job":
        return bool(differences(live.template, template))
    return live.template != template


def _as_in_older_snapshots(template: PodShape) -> PodShape:
    """Without the fields that a snapshot lacks if it lacks limits."""
    return replace(
        template,
        containers=tuple(replace(container, limit_millis=None) for container in template.containers),
        priority_class="",
        needs_cluster_dns=False,
        pod_limit_millis={},
        has_deadline=False,
        has_cross_namespace_affinity=False,
        node_weights=(),
        prefers_pods=(),
        soft_spread=(),
        spread=tuple(replace(spread, position_beside_twin=None) for spread in template.spread),
    )


def _with_its_revision(
    cluster: Cluster, controller: Controller, scale: Scale, shape: PodShape, current: list[Pod]
) -> PodShape:
    """With the labels that its controller adds, and the selectors that matchLabelKeys makes of them."""
    like = scale.stamped
    if current and controller.kind not in _KEEPING_KINDS:
        like = cluster.shape_of(current[0])
    if not like:
        return shape
    return replace(
        shape,
        owner=like.owner or shape.owner,
        labels=shape.labels | like.labels,
        spread=like.spread,
        affinity=like.affinity,
        anti_affinity=like.anti_affinity,
        soft_spread=like.soft_spread,
        prefers_pods=like.prefers_pods,
    )
