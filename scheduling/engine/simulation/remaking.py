"""The pod that a controller makes when one of its pods is deleted."""

from msgspec.structs import replace

from scheduling.engine.admission.refusals import predicted_refusal
from scheduling.engine.indexes.owners import controllers_of, find_controller
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES
from scheduling.engine.model.objects import Owner, Pod, PodShape
from scheduling.engine.model.selectors import as_int64
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import evaluate_taints
from scheduling.engine.workloads.incoming import incoming_for_pod
from scheduling.engine.workloads.replicas import is_ready
from scheduling.engine.workloads.revisions import revisions_of

# In `Pod.waiting`, it marks a replacement that its controller has yet to make.
UNMADE = "Unmade"


def is_unmade(pod: Pod) -> bool:
    return pod.waiting == UNMADE


def is_stateful(shape: PodShape) -> bool:
    return shape.owner is not None and shape.owner.kind == "StatefulSet"


def successor(cluster: Cluster, pod: Pod) -> IncomingPod | None:
    """It goes by its predecessor's name, and has its claims. One for an unready pod will not be ready either."""
    shape = cluster.shape_of(pod)
    if not _is_replaced(cluster, pod, shape):
        return None
    incoming = incoming_for_pod(cluster, pod)
    fails = (pod.node and not is_ready(pod)) or pod.ready is False
    new = replace(
        incoming.pod,
        ready=False if fails else None,
        waiting=UNMADE if _is_made_in_order(cluster, shape) else "",
        pin=pod.pin or (pod.node if is_daemon(shape) else ""),
        preempted=False,
        evicted_by_taint=False,
    )
    incoming = replace(incoming, pod=new)
    if is_daemon(shape) and not evaluate_taints(cluster, incoming).fits & cluster.bit.get(new.pin, NO_NODES):
        return None
    return incoming


def successor_refusal(cluster: Cluster, digest: str) -> tuple[Controller, Refusal] | None:
    """Why the API server would not admit the replacement of such a pod."""
    shape = cluster.objects.shapes[digest]
    maker = next((controller for controller in controllers_of(cluster, shape) if controller.template), None)
    refusal = maker and (predicted_refusal(cluster, maker) or maker.refusal)
    if not (maker and refusal) or refusal.is_just_full:
        return None
    # An old ReplicaSet makes pods from a template of its own.
    revisions = revisions_of(cluster, shape) if maker.kind == "Deployment" else None
    return None if revisions and digest in revisions.old else (maker, refusal)


def job_with_limited_retries(cluster: Cluster, pod: Pod) -> Controller | None:
    shape = cluster.shape_of(pod)
    job = find_controller(cluster, shape.namespace, shape.owner) if shape.owner and shape.owner.kind == "Job" else None
    return job if job and job.retries is not None else None


def _is_replaced(cluster: Cluster, pod: Pod, shape: PodShape) -> bool:
    if not shape.owner or pod.static:
        return False
    if pod.finished or pod.terminating:
        # Other controllers have replaced it already. A StatefulSet had to wait for its name.
        return is_stateful(shape) and _is_wanted_by_stateful_set(cluster, pod, shape.owner)
    job = find_controller(cluster, shape.namespace, shape.owner) if shape.owner.kind == "Job" else None
    return not (job and (job.replicas == 0 or job.suspended))


def _is_wanted_by_stateful_set(cluster: Cluster, pod: Pod, owner: Owner) -> bool:
    controller = find_controller(cluster, pod.namespace, owner)
    return not controller or controller.replicas is None or _ordinal(pod) < controller.replicas


def _is_made_in_order(cluster: Cluster, shape: PodShape) -> bool:
    controller = shape.owner and is_stateful(shape) and find_controller(cluster, shape.namespace, shape.owner)
    return bool(controller and controller.in_order)


def first_unready_sibling(cluster: Cluster, pod: Pod) -> Pod | None:
    """A StatefulSet that works in order makes no pod past this one."""
    digests = _stateful_shapes(cluster, pod.namespace)[cluster.shape_of(pod).owner]
    siblings = (sibling for digest in digests for sibling in cluster.pods_by_shape[digest].values())
    return min((each for each in siblings if each.terminating or not is_ready(each)), key=_ordinal, default=None)


@derived("shapes")
def _stateful_shapes(cluster: Cluster, namespace: str) -> dict[Owner | None, list[str]]:
    by_owner: dict[Owner | None, list[str]] = {}
    for digest in shapes_by_namespace(cluster)[namespace]:
        shape = cluster.objects.shapes[digest]
        if is_stateful(shape):
            by_owner.setdefault(shape.owner, []).append(digest)
    return by_owner


def _ordinal(pod: Pod) -> int:
    return as_int64(pod.name.rpartition("-")[2]) or 0


def never_gets_ready(cluster: Cluster, digest: str) -> bool:
    """Whether such pods run, and none of them is ready."""
    running = [pod for pod in cluster.pods_by_shape[digest].values() if pod.node and not pod.finished]
    return bool(running) and not any(map(is_ready, running))
