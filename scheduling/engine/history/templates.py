"""Each workload's template or, where there is none to read, what its pods show of it."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.history.steering import plain_tolerations, steering_change
from scheduling.engine.indexes.owners import find_controller, owner_chain
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.default_tolerations import is_added_by_kubernetes, is_default
from scheduling.engine.model.delta import Delta
from scheduling.engine.model.objects import Owner, Pod, PodShape
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.resources import is_extended
from scheduling.engine.model.taints import NO_SCHEDULE, Toleration
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.workloads.grouping import STANDING_KINDS
from scheduling.engine.workloads.revisions import revision_name

# The pods of these differ only by revision. Any other owner's may differ by role.
KINDS_OF_LIKE_PODS = ("ReplicaSet", "StatefulSet", "DaemonSet")


class Variant(Struct):
    """Some of a workload's pods, which are steered alike."""

    shape: PodShape  # without what admission added
    pods: list[Pod]
    revision: str

    @property
    def created(self) -> int:
        return min(pod.created for pod in self.pods)


class Template(Struct):
    controller: Controller | None  # None where only the pods are known
    variants: list[Variant] = []  # oldest first
    is_readable: bool = True

    @property
    def created(self) -> int:
        return self.controller.created if self.controller else self.variants[0].created

    @property
    def tolerations(self) -> set[Toleration]:
        if self.controller:
            assert self.controller.template
            return set(plain_tolerations(self.controller.template))
        newest = self.variants[-1]
        has_revisions = newest.shape.owner is not None and newest.shape.owner.kind in KINDS_OF_LIKE_PODS
        variants = [newest] if has_revisions else self.variants
        return {toleration for variant in variants for toleration in plain_tolerations(variant.shape)}


class Templates:
    """Of one cluster, by workload. An operator's Deployment is a workload here, since it has a template of its own."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._pods: dict[str, dict[str, list[Pod]]] = {}  # by namespace and workload

    def keys(self) -> set[str]:
        cluster = self.cluster
        return self._keys_of(cluster.objects.controllers, cluster.objects.shapes, cluster.pods_by_shape)

    def touched_by(self, delta: Delta) -> set[str]:
        controllers = (*delta.put.controllers, *delta.gone.get("controllers", ()))
        pods: dict[str, dict[str, Pod]] = defaultdict(dict)
        for key in (*delta.put.pods, *delta.gone.get("pods", ())):
            if pod := self.cluster.objects.pods.get(key):
                pods[pod.shape][key] = pod
        return self._keys_of(controllers, pods, pods)

    def _keys_of(self, controllers: Iterable[str], digests: Iterable[str], pods: dict[str, dict[str, Pod]]) -> set[str]:
        known = self.cluster.objects.controllers
        keys = {key for key in controllers if key in known and _is_a_workload(known[key])}
        for digest in digests:
            if key := self._owner_of(digest):
                keys.add(key)
            else:
                keys.update(map(_key_of_bare, pods[digest].values()))
        return keys

    def _owner_of(self, digest: str) -> str:
        shape = self.cluster.objects.shapes[digest]
        if not (chain := owner_chain(self.cluster, shape)):
            return ""
        owner = next((owner for owner in chain if owner.kind in STANDING_KINDS), chain[-1])
        return WorkloadRef(owner.kind, shape.namespace, owner.name).key

    def get(self, key: str) -> Template | None:
        """None where the workload is gone or over."""
        controller = self.cluster.objects.controllers.get(key)
        if controller and controller.flaw:
            return Template(controller, is_readable=False)
        if controller and controller.template:
            is_over = controller.kind not in STANDING_KINDS and controller.replicas == 0
            return None if is_over else Template(controller, is_readable=not controller.template.flaw)
        if not (pods := self.pods_of(key)):
            return None
        is_readable = not any(self.cluster.shape_of(pod).flaw for pod in pods)
        return Template(None, self._variants(pods), is_readable)

    def pods_of(self, key: str) -> list[Pod]:
        """The live ones. A static pod is its kubelet's, and no workload."""
        workload = WorkloadRef.parse(key)
        if workload.is_pod and (pod := self.cluster.objects.pods.get(workload.subject)):
            return [] if pod.finished or pod.static else [pod]
        if workload.namespace not in self._pods:
            by_key = self._pods[workload.namespace] = defaultdict(list)
            for digest in shapes_by_namespace(self.cluster).get(workload.namespace, ()):
                by_key[self._owner_of(digest)] += self.cluster.pods_by_shape[digest].values()
        return [pod for pod in self._pods[workload.namespace].get(key, ()) if not pod.finished]

    def _variants(self, pods: list[Pod]) -> list[Variant]:
        by_shape = defaultdict(list)
        for pod in [pod for pod in pods if not pod.terminating] or pods:
            by_shape[pod.shape].append(pod)
        variants = []
        for digest, alike in sorted(by_shape.items()):
            shape = self.cluster.objects.shapes[digest]
            variants.append(Variant(_as_written(self.cluster, shape), alike, revision_name(self.cluster, shape)))
        # Of two that were made in the same second, the one that waits is the newer.
        return sorted(variants, key=lambda variant: (variant.created, any(pod.unscheduled for pod in variant.pods)))

    def top_owner(self, key: str) -> str:
        workload = WorkloadRef.parse(key)
        if workload.kind == "DaemonSet" or not find_controller(self.cluster, workload.namespace, _as_owner(workload)):
            return key
        top = owner_chain(self.cluster, PodShape(workload.namespace, _as_owner(workload)))[-1]
        return WorkloadRef(top.kind, workload.namespace, top.name).key


def is_among(variant: Variant, others: list[Variant]) -> bool:
    return any(steering_change(variant.shape, other.shape) is None for other in others)


def _as_owner(workload: WorkloadRef) -> Owner:
    return Owner(workload.kind, workload.name)


def _key_of_bare(pod: Pod) -> str:
    return WorkloadRef("Pod", pod.namespace, pod.name).key


def _is_a_workload(controller: Controller) -> bool:
    return controller.kind in STANDING_KINDS or not controller.owner


def _as_written(cluster: Cluster, shape: PodShape) -> PodShape:
    """Without what admission added, as far as a pod shows that."""
    added = {toleration for toleration in shape.tolerations if _is_added_to_all(toleration, shape)}
    added |= {Toleration(name, "Exists", effect=NO_SCHEDULE) for name in shape.requests if is_extended(name)}
    selector = shape.node_selector
    if runtime_class := cluster.objects.runtime_classes.get(shape.runtime_class):
        added.update(runtime_class.tolerations)
        selector = tuple(entry for entry in selector if entry not in runtime_class.node_selector)
    tolerations = tuple(toleration for toleration in shape.tolerations if toleration not in added)
    return replace(shape, tolerations=tolerations, node_selector=selector)


def _is_added_to_all(toleration: Toleration, shape: PodShape) -> bool:
    return is_added_by_kubernetes(toleration) if is_daemon(shape) else is_default(toleration)
