"""The node selector and the tolerations that a namespace gives its pods.

Their plugins, PodNodeSelector and PodTolerationRestriction, are off by default, and no API says whether they are on.
So an annotation counts only once some pod has what only the plugin can have given it, or on AKS, which has both.
"""

from msgspec.structs import replace

from scheduling.engine.admission.amounts import is_best_effort
from scheduling.engine.admission.providers import provider_of
from scheduling.engine.admission.tolerations import covers, merged
from scheduling.engine.indexes.owners import template_of
from scheduling.engine.model.admission import Namespace
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.namespace_annotations import UPSTREAM_SELECTOR
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.selectors import Selector
from scheduling.engine.model.taints import NO_SCHEDULE, Toleration

# PodTolerationRestriction gives this to every pod that is not BestEffort.
_MEMORY_PRESSURE = Toleration("node.kubernetes.io/memory-pressure", "Exists", effect=NO_SCHEDULE)
_PLAIN = Namespace()


def namespace_of(cluster: Cluster, shape: PodShape) -> Namespace:
    return cluster.objects.namespaces.get(shape.namespace, _PLAIN)


def with_namespace_defaults(cluster: Cluster, shape: PodShape) -> PodShape:
    namespace = namespace_of(cluster, shape)
    if selector := enforced_selector(cluster, namespace):
        shape = replace(shape, node_selector=tuple(dict.fromkeys(shape.node_selector + selector)))
    if enforces_tolerations(cluster, namespace):
        added = list(namespace.default_tolerations)
        if not is_best_effort(shape):
            added.append(_MEMORY_PRESSURE)
        if added:
            shape = replace(shape, tolerations=merged([*shape.tolerations, *added]))
    return shape


def enforced_selector(cluster: Cluster, namespace: Namespace) -> Selector:
    if not namespace.node_selector:
        return ()
    needs_plugin = namespace.selector_annotation == UPSTREAM_SELECTOR.key and not namespace.distribution
    return () if needs_plugin and not _adds_selectors(cluster) else namespace.node_selector


def sets_tolerations(namespace: Namespace) -> bool:
    return bool(namespace.default_tolerations or namespace.toleration_whitelist)


def enforces_tolerations(cluster: Cluster, namespace: Namespace) -> bool:
    if not (sets_tolerations(namespace) or _all_tolerate_memory_pressure(cluster)):
        return False
    return _adds_tolerations(cluster)


def outside_whitelist(namespace: Namespace, shape: PodShape) -> list[Toleration]:
    if not (whitelist := namespace.toleration_whitelist):
        return []
    return [each for each in shape.tolerations if not any(covers(allowed, each) for allowed in whitelist)]


@derived("pods", "controllers", "namespaces", "runtime_classes")
def _adds_selectors(cluster: Cluster) -> bool:
    if provider_of(cluster) == "AKS":
        return True
    for shape in cluster.objects.shapes.values():
        namespace = namespace_of(cluster, shape)
        if namespace.selector_annotation != UPSTREAM_SELECTOR.key:
            continue
        expected = set(namespace.node_selector)
        if expected <= set(shape.node_selector) and (template := template_of(cluster, shape)):
            runtime_class = cluster.objects.runtime_classes.get(shape.runtime_class)
            from_class = runtime_class.node_selector if runtime_class else ()
            if expected - {*template.node_selector, *from_class}:
                return True
    return False


@derived("pods")
def _all_tolerate_memory_pressure(cluster: Cluster) -> bool:
    """Where the plugin is off, one of the first few pods settles this."""
    return all(
        any(covers(toleration, _MEMORY_PRESSURE) for toleration in shape.tolerations) or is_best_effort(shape)
        for shape in cluster.objects.shapes.values()
    )


@derived("pods", "controllers", "namespaces")
def _adds_tolerations(cluster: Cluster) -> bool:
    if provider_of(cluster) == "AKS":
        return True
    for shape in cluster.objects.shapes.values():
        if not shape.owner or shape.owner.kind == "DaemonSet":  # its controller adds tolerations of its own
            continue
        telling = (*namespace_of(cluster, shape).default_tolerations, _MEMORY_PRESSURE)
        present = [toleration for toleration in telling if toleration in shape.tolerations]
        if present and (template := template_of(cluster, shape)) and not set(present) <= set(template.tolerations):
            return True
    return False
