"""The ResourceQuota admission plugin, as far as it counts pods and claims."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.admission.amounts import ONE, has_pod_level_resources, is_best_effort, pod_limits, pod_requests
from scheduling.engine.admission.by_namespace import by_namespace
from scheduling.engine.indexes.pod_index import shapes_by_namespace
from scheduling.engine.model.admission import Millis, Overrun, Refusal, ResourceQuota
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.objects import Pod, PodShape
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.resources import is_extended
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.model.storage import Claim

_COMPUTE = ("cpu", "memory", "ephemeral-storage")
# A quota on one of these needs it set in every container.
_MUST_BE_SPECIFIED = ("cpu", "limits.cpu", "limits.memory", "memory", "requests.cpu", "requests.memory")


def quotas_in(cluster: Cluster, namespace: str) -> dict[str, ResourceQuota]:
    """By name."""
    return _grouped(cluster).get(namespace, {})


@derived("quotas")
def _grouped(cluster: Cluster) -> dict[str, dict[str, ResourceQuota]]:
    return by_namespace(cluster.objects.quotas)


def quotas_over(cluster: Cluster, shape: PodShape) -> dict[str, ResourceQuota]:
    quotas = quotas_in(cluster, shape.namespace)
    return {name: quota for name, quota in quotas.items() if not quota.flaw and _covers(quota, shape)}


def _covers(quota: ResourceQuota, shape: PodShape) -> bool:
    return all(_is_in_scope(scope, shape) for scope in quota.scopes)


def _is_in_scope(scope: Requirement, shape: PodShape) -> bool:
    if scope.key == "PriorityClass":
        return scope.accepts(shape.priority_class or None)
    if not shape.knows_limits:
        return False
    match scope.key:
        case "Terminating":
            return shape.has_deadline
        case "NotTerminating":
            return not shape.has_deadline
        case "BestEffort":
            return is_best_effort(shape)
        case "NotBestEffort":
            return not is_best_effort(shape)
        case "CrossNamespacePodAffinity":
            return shape.has_cross_namespace_affinity
    return False


def usage_of(shape: PodShape) -> Millis:
    """What one live pod is charged, under each name that a quota may use for it."""
    requests = Counter(pod_requests(shape))
    requests.update(shape.overhead_millis)
    limits = Counter(pod_limits(shape))
    limits.update({resource: millis for resource, millis in shape.overhead_millis.items() if resource in limits})
    return {"pods": ONE, "count/pods": ONE} | _in_quota_names(requests, limits)


def _in_quota_names(requests: Millis, limits: Millis) -> Millis:
    usage = {f"limits.{resource}": millis for resource, millis in limits.items() if resource in _COMPUTE}
    for resource, millis in requests.items():
        if resource in _COMPUTE or resource.startswith("hugepages-"):
            usage[resource] = millis
            usage[f"requests.{resource}"] = millis
        elif is_extended(resource):
            usage[f"requests.{resource}"] = millis
    return usage


def used_of(cluster: Cluster, namespace: str, name: str) -> Millis:
    """The quota controller's own count or, where the quota has none yet, podfit's."""
    quota = quotas_in(cluster, namespace)[name]
    if quota.hard.keys() <= quota.used.keys():
        return quota.used
    counted = _counted(cluster, namespace, name)
    return {resource: counted.get(resource, 0) for resource in quota.hard} | quota.used


@derived("pods", "claims", "quotas")
def _counted(cluster: Cluster, namespace: str, name: str) -> Millis:
    digests = shapes_by_namespace(cluster).get(namespace, [])
    pods = [pod for digest in digests for pod in cluster.pods_by_shape[digest].values()]
    total = _charged(cluster, quotas_in(cluster, namespace)[name], pods)
    for key, claim in cluster.objects.claims.items():
        if ObjectRef.parse(key).namespace == namespace:
            total.update(_usage_of_claim(claim))
    return total


def _charged(cluster: Cluster, quota: ResourceQuota, pods: Iterable[Pod]) -> Counter[str]:
    total: Counter[str] = Counter()
    for (digest, is_finished), number in Counter((pod.shape, pod.finished) for pod in pods).items():
        shape = cluster.objects.shapes[digest]
        if _covers(quota, shape):
            usage = {"count/pods": ONE} if is_finished else usage_of(shape)
            total.update({resource: millis * number for resource, millis in usage.items()})
    return total


def with_charges(cluster: Cluster, shape: PodShape, pods: int) -> Cluster:
    """The cluster whose quotas have been charged for this many more pods, or fewer."""
    quotas = quotas_over(cluster, shape)
    return _with_usage(cluster, shape.namespace, quotas, usage_of(shape), pods) if quotas else cluster


def with_claim_charged(cluster: Cluster, namespace: str, claim: Claim) -> Cluster:
    quotas = _quotas_over_claims(cluster, namespace)
    return _with_usage(cluster, namespace, quotas, _usage_of_claim(claim), 1) if quotas else cluster


def _with_usage(
    cluster: Cluster, namespace: str, quotas: dict[str, ResourceQuota], usage: Millis, times: int
) -> Cluster:
    changed = {}
    for name, quota in quotas.items():
        used = used_of(cluster, namespace, name)
        total = {resource: max(0, millis + times * usage.get(resource, 0)) for resource, millis in used.items()}
        changed[ObjectRef(namespace, name).key] = replace(quota, used=total)
    return cluster.apply(Delta(Objects(quotas=changed)))


def _quotas_over_claims(cluster: Cluster, namespace: str) -> dict[str, ResourceQuota]:
    return {name: quota for name, quota in quotas_in(cluster, namespace).items() if not (quota.flaw or quota.scopes)}


def _usage_of_claim(claim: Claim) -> Millis:
    usage = {"persistentvolumeclaims": ONE, "requests.storage": (claim.size or 0) * ONE}
    prefix = f"{claim.storage_class}.storageclass.storage.k8s.io"
    of_its_class = {f"{prefix}/{resource}": millis for resource, millis in usage.items()}
    return usage | of_its_class | {"count/persistentvolumeclaims": ONE}


def unspecified_refusal(cluster: Cluster, shape: PodShape) -> Refusal | None:
    """`shape` has been admitted, and knows its limits."""
    if has_pod_level_resources(shape):
        return None
    for name, quota in quotas_over(cluster, shape).items():
        if lacking := unspecified_by_container(shape, quota.hard):
            resources = {resource for resources in lacking.values() for resource in resources}
            return Refusal("ResourceQuota", "unspecified", name, tuple(sorted(resources)))
    return None


def unspecified_by_container(shape: PodShape, counted: Iterable[str]) -> dict[str, list[str]]:
    required = [resource for resource in counted if resource in _MUST_BE_SPECIFIED]
    lacking = {}
    for container in shape.containers:
        specified = _in_quota_names(container.request_millis, container.limit_millis or {})
        if resources := [resource for resource in required if resource not in specified]:
            lacking[container.name] = resources
    return lacking


def exceeded_quotas(cluster: Cluster, shape: PodShape, pods: int) -> list[Refusal]:
    """One for each quota that has too little left for this many more pods."""
    quotas = quotas_over(cluster, shape)
    return _exceeded(cluster, shape.namespace, quotas, usage_of(shape), pods) if quotas else []


def claim_refusal(cluster: Cluster, namespace: str, claim: Claim) -> Refusal | None:
    refusals = _exceeded(cluster, namespace, _quotas_over_claims(cluster, namespace), _usage_of_claim(claim), 1)
    return replace(refusals[0], refused="claim") if refusals else None


def _exceeded(
    cluster: Cluster, namespace: str, quotas: dict[str, ResourceQuota], usage: Millis, times: int
) -> list[Refusal]:
    refusals = []
    for name, quota in quotas.items():
        used = used_of(cluster, namespace, name)
        overruns = tuple(
            Overrun(resource, usage[resource], used[resource], hard)
            for resource, hard in sorted(quota.hard.items())
            if usage.get(resource) and used[resource] + times * usage[resource] > hard
        )
        if overruns:
            refusals.append(Refusal("ResourceQuota", "exceeded", name, overruns=overruns))
    return refusals


def pods_with_room(refusal: Refusal) -> int:
    """How many pods get in before this refusal."""
    return min(
        (max(0, each.hard - each.used) // each.requested for each in refusal.overruns if each.requested), default=0
    )
