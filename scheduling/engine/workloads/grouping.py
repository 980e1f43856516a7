"""Workloads, and the incoming pods that stand for their pods."""

from collections import defaultdict

from scheduling.engine.indexes.owners import find_controller, owner_chain
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.objects import Owner, Pod, PodShape
from scheduling.engine.model.references import WorkloadRef

# These stay workloads with no pods; a Job or ReplicaSet that wants none is over.
STANDING_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")


class Workload(WorkloadRef, frozen=True):
    shapes: tuple[str, ...] = ()  # the digests of its live pods' shapes


def top_owner(cluster: Cluster, shape: PodShape) -> Owner | None:
    """A DaemonSet is a workload even under an operator, since it is judged in a way of its own."""
    if shape.owner is None or shape.owner.kind == "DaemonSet":
        return shape.owner
    return owner_chain(cluster, shape)[-1]


def workload_key(cluster: Cluster, pod: Pod, shape: PodShape) -> str:
    owner = top_owner(cluster, shape) or Owner("Pod", pod.name)
    return WorkloadRef(owner.kind, pod.namespace, owner.name).key


@derived("pods", "controllers")
def workloads(cluster: Cluster) -> dict[str, Workload]:
    """By key, in order of namespace and name."""
    digests_of: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for digest, shape in cluster.objects.shapes.items():
        owner = top_owner(cluster, shape)
        for pod in cluster.pods_by_shape[digest].values():
            if pod.finished:
                continue
            if owner:
                digests_of[pod.namespace, owner.name, owner.kind].append(digest)
                break  # the shape's other pods have the same owner
            digests_of[pod.namespace, pod.name, "Pod"].append(digest)
    for controller in cluster.objects.controllers.values():
        if _stands_without_pods(controller):
            digests_of.setdefault((controller.namespace, controller.name, controller.kind), [])
    by_key = {}
    for namespace, name, kind in sorted(digests_of):
        workload = Workload(kind, namespace, name, tuple(sorted(digests_of[namespace, name, kind])))
        by_key[workload.key] = workload
    return by_key


def _stands_without_pods(controller: Controller) -> bool:
    is_top = not controller.owner or controller.kind == "DaemonSet"
    wants_pods = bool(controller.replicas) and not controller.suspended
    return is_top and controller.template is not None and (controller.kind in STANDING_KINDS or wants_pods)


def find_workload(cluster: Cluster, kind: str, namespace: str, name: str) -> Workload | None:
    """Also finds an owner that is not at the top, such as an operator's StatefulSet, and a Job with no pods."""
    if workload := workloads(cluster).get(WorkloadRef(kind, namespace, name).key):
        return workload
    if kind == "Pod":
        workload = Workload(kind, namespace, name)
        return workload if workload.subject in cluster.objects.pods else None
    owner = Owner(kind, name)
    workload = Workload(kind, namespace, name, _shapes_by_inner_owner(cluster, namespace).get(owner, ()))
    controller = find_controller(cluster, namespace, owner)
    return workload if pods_of(cluster, workload) or (controller and controller.template) else None


def workload_of(cluster: Cluster, controller: Controller) -> Workload:
    """Whether or not it is at the top, or has pods."""
    if workload := workloads(cluster).get(controller.key):
        return workload
    owner = Owner(controller.kind, controller.name)
    shapes = _shapes_by_inner_owner(cluster, controller.namespace).get(owner, ())
    return Workload(controller.kind, controller.namespace, controller.name, shapes)


def pods_made_by(cluster: Cluster, namespace: str, owner: Owner) -> list[Pod]:
    """The finished ones too."""
    digests = _shapes_by_inner_owner(cluster, namespace).get(owner, ())
    return [pod for digest in digests for pod in cluster.pods_by_shape[digest].values()]


@derived("pods", "controllers")
def _shapes_by_inner_owner(cluster: Cluster, namespace: str) -> dict[Owner, tuple[str, ...]]:
    """Each shape is under every one of its owners."""
    by_owner = defaultdict(list)
    for digest in shapes_by_namespace(cluster).get(namespace, ()):
        for owner in set(owner_chain(cluster, cluster.objects.shapes[digest])):
            by_owner[owner].append(digest)
    return {owner: tuple(sorted(digests)) for owner, digests in by_owner.items()}


def counted_workload(cluster: Cluster, shape: PodShape) -> Workload | None:
    """The owner that says how many such pods there should be. An operator above it does not."""
    for owner in owner_chain(cluster, shape):
        controller = find_controller(cluster, shape.namespace, owner)
        if controller and not controller.is_a_link:
            return workload_of(cluster, controller)
    top = top_owner(cluster, shape)
    return workloads(cluster).get(WorkloadRef(top.kind, shape.namespace, top.name).key) if top else None


def pods_of(cluster: Cluster, workload: Workload) -> list[Pod]:
    """Its live pods, in no particular order."""
    if workload.kind == "Pod":
        return [cluster.objects.pods[workload.subject]]
    return [pod for digest in workload.shapes for pod in cluster.pods_by_shape[digest].values() if not pod.finished]


def controller_of(cluster: Cluster, workload: Workload) -> Controller | None:
    return cluster.objects.controllers.get(workload.key)
