"""Tells what admission added to a pod from what its template had. The template that it was made from is not kept."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.admission.defaults import admit
from scheduling.engine.indexes.room import allocatable
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Container, PodShape
from scheduling.engine.model.resources import total_requests
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.model.taints import Toleration
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.workloads.differences import is_given_to_all

_DEFAULTED_RESOURCES = ("cpu", "memory")


class Additions(Struct, frozen=True):
    tolerations: frozenset[Toleration] = frozenset()
    selector: frozenset[Requirement] = frozenset()
    containers: frozenset[str] = frozenset()

    def __or__(self, other: Additions) -> Additions:
        return Additions(
            self.tolerations | other.tolerations, self.selector | other.selector, self.containers | other.containers
        )


def beyond_template(shape: PodShape, template: PodShape) -> Additions:
    """Of a pod that is known to have been made from this template."""
    return Additions(
        frozenset(shape.tolerations).difference(template.tolerations),
        frozenset(shape.node_selector).difference(template.node_selector),
        _container_names(shape) - _container_names(template),
    )


def evident_additions(cluster: Cluster, shape: PodShape, template: PodShape) -> Additions:
    """Of a pod that was made from an earlier template than this one."""
    has_renamed_container = bool(_container_names(template) - _container_names(shape))
    injected: frozenset[str] = frozenset()
    if may_mutate_pods(cluster) and not has_renamed_container:
        injected = _container_names(shape) - _container_names(template)
    return Additions(tolerations=appended_tolerations(shape, template), containers=injected)


def has_mutating_webhook(cluster: Cluster) -> bool:
    """A policy counts as one."""
    has_policy = any(policy.reach is not None for policy in cluster.objects.mutating_policies.values())
    return has_policy or any(webhook.mutates_pods for webhook in cluster.objects.webhooks.values())


def may_mutate_pods(cluster: Cluster) -> bool:
    return has_mutating_webhook(cluster) or "MutatingWebhookConfiguration" in cluster.facts.unknown


def appended_tolerations(shape: PodShape, template: PodShape) -> frozenset[Toleration]:
    """Kubernetes appends its own to the template's, and webhooks run after that."""
    for position, toleration in enumerate(shape.tolerations):
        is_appended = is_given_to_all(toleration, shape) and toleration not in template.tolerations
        if is_appended and (toleration.toleration_seconds is not None or is_daemon(shape)):
            return frozenset(shape.tolerations[position:])
    return frozenset()


def without(shape: PodShape, added: Additions) -> PodShape:
    shape = replace(
        shape,
        tolerations=tuple(toleration for toleration in shape.tolerations if toleration not in added.tolerations),
        node_selector=tuple(entry for entry in shape.node_selector if entry not in added.selector),
    )
    return _with_containers(shape, [each for each in shape.containers if each.name not in added.containers])


def remade(cluster: Cluster, shape: PodShape, template: PodShape, added: Additions) -> PodShape:
    """The pod as it would be made from the template, and given again what it was given."""
    fresh = admit(cluster, replace(template, owner=shape.owner), daemon=is_daemon(shape))
    containers = [_with_unread_defaults(cluster, container, shape) for container in fresh.containers]
    fresh = replace(
        fresh,
        labels=shape.labels | fresh.labels,
        containers=tuple(containers),
        gates=shape.gates,  # what released this pod will release the next
    )
    # The classes themselves may not be in the snapshot.
    if fresh.priority_class == shape.priority_class:
        fresh = replace(fresh, priority=shape.priority, never_preempts=shape.never_preempts)
    if fresh.runtime_class == shape.runtime_class:
        fresh = replace(fresh, overhead_millis=shape.overhead_millis)
    return with_additions(fresh, shape, added)


def with_additions(fresh: PodShape, earlier: PodShape, added: Additions) -> PodShape:
    """Gives the fresh pod what the earlier one was given."""
    tolerations = [toleration for toleration in earlier.tolerations if toleration in added.tolerations]
    selector = [entry for entry in earlier.node_selector if entry in added.selector]
    missing = added.containers - _container_names(fresh)
    injected = [container for container in earlier.containers if container.name in missing]
    fresh = replace(
        fresh,
        tolerations=tuple(dict.fromkeys([*fresh.tolerations, *tolerations])),
        node_selector=tuple(dict.fromkeys([*fresh.node_selector, *selector])),
    )
    return _with_containers(fresh, [*fresh.containers, *injected])


def _with_unread_defaults(cluster: Cluster, container: Container, earlier: PodShape) -> Container:
    """Where LimitRanges were not read, a request that only the earlier pod has may be their default."""
    namesake = next((each for each in earlier.containers if each.name == container.name), None)
    if not namesake or "LimitRange" not in cluster.facts.unknown:
        return container
    requests = namesake.request_millis.items()
    defaults = {name: millis for name, millis in requests if _could_be_a_default(cluster, name, millis)}
    return replace(container, request_millis=defaults | container.request_millis)


def _could_be_a_default(cluster: Cluster, resource: str, millis: int) -> bool:
    """Nobody sets one that fits no node."""
    if resource not in _DEFAULTED_RESOURCES:
        return False
    amount = millis if resource == "cpu" else millis // 1000
    return allocatable(cluster, resource).below(amount) != cluster.everywhere


def _container_names(shape: PodShape) -> frozenset[str]:
    return frozenset(container.name for container in shape.containers)


def _with_containers(shape: PodShape, containers: Iterable[Container]) -> PodShape:
    containers = tuple(containers)
    requests = total_requests(containers, shape.pod_request_millis, shape.overhead_millis)
    return replace(shape, containers=containers, requests=requests)
