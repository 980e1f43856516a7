"""Tells a Deployment's, StatefulSet's or DaemonSet's old pods from its new ones.

Kubernetes' own numbers and hashes decide. Where a dump lacks them, the template does, and then age.
"""

from msgspec import Struct

from scheduling.engine.indexes.owners import find_controller, owner_chain
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.delta import Objects
from scheduling.engine.model.objects import Owner, Pod, PodShape
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.selectors import as_int64
from scheduling.engine.workloads.additions import evident_additions, has_mutating_webhook, remade
from scheduling.engine.workloads.differences import differences, lacks_part_of
from scheduling.engine.workloads.grouping import workloads
from scheduling.engine.workloads.replicas import owned_by

_KINDS_WITH_REVISIONS = ("Deployment", "StatefulSet", "DaemonSet")
_HASH_LABEL = "controller-revision-hash"
_GENERATION_LABEL = "pod-template-generation"

Shapes = dict[str, PodShape]  # by digest


class Revisions(Struct, frozen=True):
    """Of one workload's live pods."""

    owner: Owner
    controller: Controller | None
    shapes: Shapes
    old: frozenset[str]  # digests
    newest_name: str = ""

    @property
    def newest(self) -> PodShape | None:
        """What the newest revision's pods are like, if it has any."""
        return next((shape for digest, shape in self.shapes.items() if digest not in self.old), None)

    @property
    def template(self) -> PodShape | None:
        """That of the newest revision. A paused Deployment's may have changed since."""
        if self.controller and self.controller.rollout != "paused":
            return self.controller.template
        return None

    @property
    def replaces_waiting_pods(self) -> bool:
        """Whether its Pending old pods go by themselves. A StatefulSet's may wait to be deleted."""
        if self.controller and self.controller.rollout:
            return False
        return self.owner.kind != "StatefulSet" and self.newest is not None


def revisions_of(cluster: Cluster, shape: PodShape) -> Revisions | None:
    """None where the pod's owner has no revisions."""
    chain = owner_chain(cluster, shape)
    owner = _owner_with_revisions(chain)
    if not owner:
        return None
    top = owner if owner.kind == "DaemonSet" else chain[-1]
    return _revisions(cluster, shape.namespace, owner, top)


def is_superseded(cluster: Cluster, pod: Pod) -> bool:
    """Whether it is a Pending pod of an old revision, which the rollout will remove."""
    revisions = None if pod.node else revisions_of(cluster, cluster.shape_of(pod))
    return revisions is not None and pod.shape in revisions.old and revisions.replaces_waiting_pods


def is_surely_newest(cluster: Cluster, shape: PodShape, controller: Controller) -> bool:
    """A quick test for a StatefulSet's or DaemonSet's pod, which nearly all pass."""
    name = revision_name(cluster, shape)
    if name and controller.revision and not controller.is_unobserved:
        return name == _short(controller.revision)
    is_labelled = bool(_identity(shape))
    return not (is_labelled or _predates_template(cluster, shape, controller))


def revision_name(cluster: Cluster, shape: PodShape) -> str:
    """Empty where the snapshot does not say."""
    if not shape.owner:
        return ""
    if shape.owner.kind == "DaemonSet":
        return shape.labels.get(_GENERATION_LABEL, "")
    if shape.owner.kind == "StatefulSet":
        return _short(shape.labels.get(_HASH_LABEL, ""))
    replica_set = find_controller(cluster, shape.namespace, shape.owner)
    return replica_set.revision if replica_set else ""


def _short(revision: str) -> str:
    """A StatefulSet's starts with its own name."""
    return revision.rpartition("-")[2]


def _owner_with_revisions(chain: list[Owner]) -> Owner | None:
    return next((owner for owner in chain if owner.kind in _KINDS_WITH_REVISIONS), None)


@derived(*Objects.__struct_fields__)
def _revisions(cluster: Cluster, namespace: str, owner: Owner, top: Owner) -> Revisions:
    workload = workloads(cluster).get(WorkloadRef(top.kind, namespace, top.name).key)
    digests = workload.shapes if workload else ()
    shapes = {digest: cluster.objects.shapes[digest] for digest in digests}
    if top != owner:
        shapes = {digest: shape for digest, shape in shapes.items() if owner in owner_chain(cluster, shape)}
    controller = find_controller(cluster, namespace, owner)
    names = {digest: revision_name(cluster, shape) for digest, shape in shapes.items()}
    newest_name = _newest_name(cluster, controller, list(names.values()))
    if not (newest_name and all(names.values())):
        old = _old_by_template_and_age(cluster, owner, controller, shapes)
    elif owner.kind == "DaemonSet":
        old = _old_daemons(cluster, controller, shapes, newest_name)
    else:
        old = {digest for digest, name in names.items() if name != newest_name}
    return Revisions(owner, controller, shapes, frozenset(old), newest_name)


def _newest_name(cluster: Cluster, controller: Controller | None, names: list[str]) -> str:
    """A rollback gives the earlier revision a new number, so the highest is always the newest."""
    if controller and controller.kind == "StatefulSet":
        return "" if controller.is_unobserved else _short(controller.revision)
    if controller and controller.kind == "DaemonSet" and not controller.revision:
        return ""  # its template may be newer than all of its pods
    if controller and controller.revision:
        return _highest([*names, controller.revision])
    if controller:
        return _highest([replica_set.revision for replica_set in owned_by(cluster, controller)])
    return _highest(names)


def _highest(names: list[str]) -> str:
    numbers = [number for number in map(as_int64, names) if number is not None]
    return str(max(numbers, default=""))


def _old_daemons(cluster: Cluster, controller: Controller | None, shapes: Shapes, generation: str) -> set[str]:
    """After a rollback, pods of an earlier generation have the newest hash, and the controller keeps them."""
    newest = [shape for shape in shapes.values() if shape.labels[_GENERATION_LABEL] == generation]
    if newest:
        hashes = {_identity(shape) for shape in newest}
        return {digest for digest, shape in shapes.items() if _identity(shape) not in hashes}
    return {digest for digest, shape in shapes.items() if _distance(cluster, shape, controller)}


def _identity(shape: PodShape) -> str:
    """Equal for the pods of one revision. Empty where nothing says which that is."""
    if shape.owner and shape.owner.kind == "ReplicaSet":
        return shape.owner.name
    return shape.labels.get(_HASH_LABEL) or shape.labels.get(_GENERATION_LABEL, "")


def _old_by_template_and_age(cluster: Cluster, owner: Owner, controller: Controller | None, shapes: Shapes) -> set[str]:
    old = set()
    identities = {_identity(shape) for shape in shapes.values()}
    if len(identities) > 1 and all(identities):
        newest = max(shapes, key=lambda digest: _newness(cluster, digest, controller))
        old = {digest for digest, shape in shapes.items() if _identity(shape) != _identity(shapes[newest])}
    # A Deployment makes pods of a new template at once, so one of its revisions is the newest.
    if controller and owner.kind != "Deployment":
        old |= {digest for digest, shape in shapes.items() if _predates_template(cluster, shape, controller)}
    return old


def _newness(cluster: Cluster, digest: str, controller: Controller | None) -> tuple[int, ...]:
    """The template comes before age, since a rollback returns to an older ReplicaSet."""
    shape = cluster.objects.shapes[digest]
    pods = cluster.pods_by_shape[digest].values()
    maker = find_controller(cluster, shape.namespace, shape.owner) if shape.owner else None
    is_wanted = not (maker and maker.replicas == 0) and not all(pod.terminating for pod in pods)
    return (
        -_distance(cluster, shape, controller),
        is_wanted,
        as_int64(shape.labels.get(_GENERATION_LABEL, "")) or 0,
        min(pod.created for pod in pods),
        maker.created if maker else 0,
        any(pod.unscheduled for pod in pods),
    )


def _distance(cluster: Cluster, shape: PodShape, controller: Controller | None) -> int:
    """In how many ways the template differs from the pod."""
    if not (controller and controller.template):
        return 0
    added = evident_additions(cluster, shape, controller.template)
    return len(differences(shape, remade(cluster, shape, controller.template, added)))


def _predates_template(cluster: Cluster, shape: PodShape, controller: Controller) -> bool:
    """What only the pod has may be admission's, unless the controller leaves old pods running."""
    template = controller.template
    if not template or controller.flaw or shape.flaw:
        return False
    if controller.rollout == "OnDelete" or controller.partition:
        return _distance(cluster, shape, controller) > 0
    if lacks_part_of(shape, template):
        return True
    return _requests_differ(shape, template) and not has_mutating_webhook(cluster)


def _requests_differ(shape: PodShape, template: PodShape) -> bool:
    requests = {container.name: container.request_millis for container in shape.containers}
    return any(
        not container.request_millis.items() <= requests.get(container.name, {}).items()
        for container in template.containers
    )
