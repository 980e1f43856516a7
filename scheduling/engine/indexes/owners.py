"""From a pod up to the workload that owns it."""

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.objects import Owner, PodShape
from scheduling.engine.model.references import WorkloadRef

_LONGEST_CHAIN = 8
_TEMPLATE = ("spec", "template", "spec")
POD_SPEC_PATHS = {
    "Pod": ("spec",),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    **dict.fromkeys(
        ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job"), _TEMPLATE
    ),
}


def find_controller(cluster: Cluster, namespace: str, owner: Owner) -> Controller | None:
    return cluster.objects.controllers.get(WorkloadRef(owner.kind, namespace, owner.name).key)


def owner_chain(cluster: Cluster, shape: PodShape) -> list[Owner]:
    """The pod's owners, nearest first."""
    chain: list[Owner] = []
    owner = shape.owner
    while owner and len(chain) < _LONGEST_CHAIN:
        chain.append(owner)
        controller = find_controller(cluster, shape.namespace, owner)
        owner = controller.owner if controller else _deployment_named_in(owner, shape)
    return chain


def _deployment_named_in(owner: Owner, shape: PodShape) -> Owner | None:
    """Dumps often lack ReplicaSets, but a Deployment names each of its own after itself and the template's hash."""
    name, _, suffix = owner.name.rpartition("-")
    is_generated = owner.kind == "ReplicaSet" and name and suffix == shape.labels.get("pod-template-hash")
    return Owner("Deployment", name) if is_generated else None


def controllers_of(cluster: Cluster, shape: PodShape) -> list[Controller]:
    controllers = (find_controller(cluster, shape.namespace, owner) for owner in owner_chain(cluster, shape))
    return [controller for controller in controllers if controller]


def template_of(cluster: Cluster, shape: PodShape) -> PodShape | None:
    """That of the topmost owner which has one."""
    for controller in reversed(controllers_of(cluster, shape)):
        if controller.template:
            return controller.template
    return None
