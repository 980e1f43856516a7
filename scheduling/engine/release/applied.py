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
from scheduling.engine.release.changes import changes_the_template, immutable_changes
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
    immutable: list[str]  # the fields that it changes, and that an update may not
    is_namesake: bool  # a later workload of the manifest has its name, or another owns it, and takes the live pods

    @property
    def reference(self) -> WorkloadRef:
        return WorkloadRef(self.controller.kind, self.controller.namespace, self.controller.name)

    @property
    def old_pods(self) -> list[Pod]:
        return [*self.current, *self.outdated, *self.terminating]

    @property
    def is_judged_apart(self) -> bool:
        """It takes no room from the rest of the manifest: it runs at another time, or is overwritten or refused."""
        kind = self.controller.kind
        is_overwritten = self.is_namesake and kind not in ("Job", "Pod")
        runs_at_another_time = kind == "CronJob" or self.controller.suspended or bool(self.scale.delivery.moments)
        return runs_at_another_time or is_overwritten or bool(self.immutable)

    @property
    def may_roll_unseen(self) -> bool:
        """Its pods stay for now. But not all of a template is compared, and a pause or OnDelete only puts it off."""
        if self.controller.kind in (*_KEEPING_KINDS, "Job"):
            return False
        return bool(self.current or (self.outdated and self.controller.rollout))


def as_applied(
    cluster: Cluster, controller: Controller, scale: Scale, *, is_namesake: bool = False, is_changed: bool = False
) -> Applied:
    """With `is_changed`, its template counts as new however it looks."""
    assert controller.template
    immutable = [] if scale.delivery.is_replaced else immutable_changes(cluster, controller)
    incoming = replace(incoming_for_template(cluster, controller), applied=False)
    mutations = expected_mutations(cluster, controller)
    incoming = replace(incoming, shape=mutations.applied_to(incoming.shape))
    pods = [] if is_namesake else _live_pods(cluster, controller, scale)
    staying = [pod for pod in pods if not pod.terminating]
    digests = _current_shapes(cluster, controller, incoming.shape, {pod.shape for pod in staying})
    if is_changed or immutable or scale.delivery.moments:
        digests = set()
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
        immutable=immutable,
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
    replicas = scale.replicas
    if replicas is None:
        # With no number of its own it keeps the one that an autoscaler gave it.
        live = cluster.objects.controllers.get(controller.key)
        replicas = live.replicas if live and live.replicas is not None else len(pods) or 1
    # An autoscaler leaves a workload of no replicas alone.
    if scale.autoscaled and replicas > 0:
        fewest, most = scale.autoscaled
        return min(most, max(fewest, replicas))
    return max(0, replicas)


def _current_shapes(cluster: Cluster, controller: Controller, new: PodShape, digests: set[str]) -> set[str]:
    if controller.kind in _ONE_OFF_KINDS:
        return set()
    if controller.kind in _KEEPING_KINDS or controller.rollout == "paused":
        return digests
    live = cluster.objects.controllers.get(controller.key)
    if not (live and live.template):
        return {digest for digest in digests if not differences(cluster.objects.shapes[digest], new)}
    if changes_the_template(live, controller):
        return set()
    return {digest for digest in digests if not _is_of_an_old_revision(cluster, digest)}


def _is_of_an_old_revision(cluster: Cluster, digest: str) -> bool:
    revisions = revisions_of(cluster, cluster.objects.shapes[digest])
    return revisions is not None and digest in revisions.old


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
