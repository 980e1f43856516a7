"""What admission may do to a pod that has not been applied yet, and podfit cannot tell."""

from collections.abc import Iterator

from scheduling.engine.admission.gated_fields import gates_in_doubt
from scheduling.engine.admission.limit_ranges import defaults_depend_on_order, limit_ranges_in
from scheduling.engine.admission.namespaces import (
    enforced_selector,
    enforces_tolerations,
    namespace_of,
    sets_tolerations,
)
from scheduling.engine.admission.priority import find_priority_class
from scheduling.engine.admission.quotas import quotas_in
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller, SecurityLevel
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.selectors import describe
from scheduling.engine.plugins.base import Unchecked, unknown_kind
from scheduling.engine.wording import listing

RULE = "Admission"
POD_SECURITY_LABEL = "pod-security.kubernetes.io/enforce"


def unchecked_by_admission(cluster: Cluster, controller: Controller) -> list[Unchecked]:
    template = controller.template
    assert template
    texts = [*_of_limits(cluster, template), *_of_namespace(cluster, template, controller.security_level)]
    texts += gates_in_doubt(cluster, template)
    unknown = [unknown_kind(cluster, RULE, kind) for kind in _kinds_of_missing_classes(cluster, template)]
    return [*filter(None, unknown), *(Unchecked(RULE, text) for text in texts)]


def _kinds_of_missing_classes(cluster: Cluster, template: PodShape) -> Iterator[str]:
    if template.runtime_class and template.runtime_class not in cluster.objects.runtime_classes:
        yield "RuntimeClass"
    if template.priority_class and not find_priority_class(cluster, template.priority_class):
        yield "PriorityClass"


def _of_limits(cluster: Cluster, template: PodShape) -> Iterator[str]:
    unknown = cluster.facts.unknown
    if kinds := [kind for kind in ("ResourceQuota", "LimitRange") if kind in unknown]:
        either = listing(kinds, conjunction="or")
        yield f"A {either} could refuse the pod, and podfit cannot tell if there is one: {unknown[kinds[0]]}."
    for name, quota in quotas_in(cluster, template.namespace).items():
        if quota.flaw:
            yield f"The ResourceQuota {name} cannot be read."
    for name, limit_range in limit_ranges_in(cluster, template.namespace).items():
        if limit_range.flaw:
            yield f"The LimitRange {name} cannot be read."
    if defaults_depend_on_order(cluster, template):
        yield f"The LimitRanges of {template.namespace} have different defaults, and the API server may take either."


def _of_namespace(cluster: Cluster, template: PodShape, level_met: SecurityLevel) -> Iterator[str]:
    namespace = namespace_of(cluster, template)
    subject = f"The namespace {template.namespace}"
    level = namespace.labels.get(POD_SECURITY_LABEL)
    if level in ("baseline", "restricted") and level_met not in (level, "restricted"):
        yield f"{subject} enforces the Pod Security level {level}, which the pod seems to violate."
    if namespace.node_selector and not enforced_selector(cluster, namespace):
        yield f"{subject} adds the selector {describe(namespace.node_selector)} if the PodNodeSelector plugin is on."
    if sets_tolerations(namespace) and not enforces_tolerations(cluster, namespace):
        yield f"{subject} adds or restricts tolerations if the PodTolerationRestriction plugin is on."
    if namespace.distribution and not namespace.selector_annotation:
        yield f"{subject} takes {namespace.distribution}'s default node selector, if one is set."
