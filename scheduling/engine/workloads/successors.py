"""The pods that take the place of one that is gone, going or superseded."""

import re

from scheduling.engine.indexes.owners import find_controller, owner_chain
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Owner, Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.workloads.replicas import is_ready
from scheduling.engine.workloads.revisions import revisions_of

# Kubernetes makes random suffixes and hashes of these.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
_SUFFIX = f"{_RANDOM}{{5}}"
# Nearest owner first: a CronJob outlives its Jobs.
_POD_NAMES = (
    ("StatefulSet", re.compile(r"(.+)-[0-9]+")),
    ("Deployment", re.compile(rf"(.+)-{_RANDOM}{{6,10}}-{_SUFFIX}")),
    ("DaemonSet", re.compile(rf"(.+)-{_SUFFIX}")),
    ("Job", re.compile(rf"(.+)-{_SUFFIX}")),
    ("Job", re.compile(rf"(.+)-[0-9]+-{_SUFFIX}")),
    ("CronJob", re.compile(rf"(.+)-[0-9]{{8,}}(?:-[0-9]+)?-{_SUFFIX}")),
    ("ReplicaSet", re.compile(rf"(.+)-{_SUFFIX}")),
    ("ReplicationController", re.compile(rf"(.+)-{_SUFFIX}")),
)
_LONGEST_GENERATED_NAME = 63
_LONGEST_PREFIX = 58


def owner_by_name(cluster: Cluster, pod: ObjectRef) -> Owner | None:
    """The controller that gives its pods such names. It needs no history, so it answers however long after."""
    for kind, pattern in _POD_NAMES:
        match = pattern.fullmatch(pod.name)
        controller = find_controller(cluster, pod.namespace, Owner(kind, match[1])) if match else None
        if controller and controller.owner and kind == "ReplicaSet":
            return controller.owner
        if controller:
            return Owner(kind, controller.name)
    if len(pod.name) == _LONGEST_GENERATED_NAME:
        return _owner_of_shortened_name(cluster, pod)
    return None


def _owner_of_shortened_name(cluster: Cluster, pod: ObjectRef) -> Owner | None:
    """A long owner's name and hash are cut to make room for the suffix."""
    prefix = pod.name[:_LONGEST_PREFIX]
    owners = []
    for controller in cluster.objects.controllers.values():
        if controller.namespace != pod.namespace or not controller.template or controller.kind == "StatefulSet":
            continue
        stem = f"{controller.name}-"[:_LONGEST_PREFIX]
        if prefix.startswith(stem) and "-" not in prefix.removeprefix(stem).removesuffix("-"):
            owners.append(Owner(controller.kind, controller.name))
    return owners[0] if len(owners) == 1 else None


def replacing_owner(cluster: Cluster, pod: Pod) -> Owner | None:
    """The controller that makes a pod in its place."""
    chain = owner_chain(cluster, cluster.shape_of(pod))
    if len(chain) > 1 and chain[0].kind == "ReplicaSet":
        return chain[1]
    return next(iter(chain), None)


def is_superseded(cluster: Cluster, pod: Pod) -> bool:
    """Whether it waits for a node although its workload has moved on to another revision."""
    revisions = revisions_of(cluster, cluster.shape_of(pod)) if pod.unscheduled else None
    return revisions is not None and pod.shape in revisions.old


def successors_of(cluster: Cluster, pod: Pod, owner: Owner) -> list[Pod]:
    """Of a pod that is still there."""
    newer = [
        other
        for other in current_pods(cluster, pod.namespace, owner, pod.node or pod.pin)
        if other.created > pod.created or (other.created == pod.created and other.shape != pod.shape)
    ]
    if is_superseded(cluster, pod):
        return [other for other in newer if _is_newest(cluster, other.shape)]
    return newer


def current_pods(cluster: Cluster, namespace: str, owner: Owner, node: str = "") -> list[Pod]:
    """Those that may have replaced a pod of this node: the ones in trouble first, and then the youngest."""
    if owner.kind == "StatefulSet":
        return []  # only a pod of the same name replaces one of its own
    digests = [
        digest
        for digest in shapes_by_namespace(cluster).get(namespace, [])
        if owner in owner_chain(cluster, cluster.objects.shapes[digest])
    ]
    if owner.kind == "Deployment":
        digests = [digest for digest in digests if _is_newest(cluster, digest)] or digests
    pods = [pod for digest in digests for pod in cluster.pods_by_shape[digest].values() if not pod.terminating]
    if owner.kind == "DaemonSet" and node:
        pods = [pod for pod in pods if node in (pod.node, pod.pin)]
    pods = [pod for pod in pods if pod.phase != "Failed"] or pods
    return sorted(pods, key=lambda pod: (is_well(pod), bool(pod.node), -pod.created, pod.name))


def is_well(pod: Pod) -> bool:
    return is_ready(pod) or pod.phase == "Succeeded"


def _is_newest(cluster: Cluster, digest: str) -> bool:
    revisions = revisions_of(cluster, cluster.objects.shapes[digest])
    return revisions is not None and digest in revisions.shapes and digest not in revisions.old
