"""A refusal by the API server as a cause: one sentence with its figures."""

from collections.abc import Callable
from functools import partial

from scheduling.engine.admission.amounts import quantity
from scheduling.engine.admission.manifest_lint import toleration_mistakes
from scheduling.engine.admission.namespaces import namespace_of, outside_whitelist
from scheduling.engine.admission.quotas import pods_with_room, unspecified_by_container
from scheduling.engine.admission.refusals import conflicting
from scheduling.engine.admission.unchecked import RULE
from scheduling.engine.diagnosis.document import Cause
from scheduling.engine.diagnosis.remedies.choosing import remedies
from scheduling.engine.diagnosis.remedies.refused import Refused
from scheduling.engine.diagnosis.roots.absent_servers import webhook_server_down
from scheduling.engine.diagnosis.roots.root import Root
from scheduling.engine.model.admission import Breach, Overrun, Refusal, Refuser
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.selectors import describe
from scheduling.engine.wording import count, listing

_MOST_NAMED = 6
_BOUNDS = {
    "min": "no less {resource} than {allowed}",
    "max": "no more {resource} than {allowed}",
    "ratio": "a {resource} limit of at most {allowed} times the request",
}


def explain_refusal(
    cluster: Cluster, controller: Controller, refusal: Refusal, *, missing: int | None = None, applied: bool = True
) -> Root:
    """`missing` is how many pods a fix must let in, where the caller knows. `applied` is False for a manifest."""
    refused = Refused(cluster, controller, refusal, missing, applied)
    cause = Cause(rule=refusal.by or RULE, text=_SENTENCES[refusal.by](refused) + _injection(refused))
    if root := webhook_server_down(cluster, refusal, cause):
        return root
    return Root(cause, partial(remedies, refused), keeps_other_fixes=False)


def _injection(refused: Refused) -> str:
    if not refused.injected:
        return ""
    return f" That is about the container {listing(refused.injected)}, which a webhook injects."


def _quota(refused: Refused) -> str:
    refusal = refused.refusal
    if refusal.problem == "missing":
        return (
            f"The cluster admits a pod {refused.needs_quota_for} only under a ResourceQuota for that, "
            f"and the namespace {refused.namespace} has none."
        )
    quota = f"The ResourceQuota {refusal.name}"
    if refusal.problem == "uncounted":
        return f"{quota} admits nothing until the quota controller has counted its use."
    if refusal.problem == "unspecified":
        lacking = list(unspecified_by_container(refused.shape, refusal.details)) if refused.shape else []
        culprit = f", which is not so in the container {listing(lacking)}" if lacking else ""
        resources = listing(refusal.details, _MOST_NAMED) or "what it counts"
        return f"{quota} needs every container to set {resources}{culprit}."
    if not refusal.overruns:
        return f"{quota} has no room for another {refusal.refused}."
    figures = "; ".join(_overrun(overrun, refusal.refused) for overrun in refusal.overruns)
    if room := pods_with_room(refusal):
        return f"{quota} has room for only {count(room, f'more {refusal.refused}')}: {figures}."
    return f"{quota} has too little left: {figures}."


def _overrun(overrun: Overrun, refused: str) -> str:
    amount = partial(quantity, overrun.resource)
    return (
        f"{amount(overrun.used)} of its {amount(overrun.hard)} {overrun.resource} is taken, "
        f"and each {refused} needs {amount(overrun.requested)}"
    )


def _limit_range(refused: Refused) -> str:
    name = refused.limit_range_name
    subject = f"The LimitRange {name}" if name else f"A LimitRange in {refused.namespace}"
    breaches = [_breach(breach) for breach in dict.fromkeys(refused.refusal.breaches)]
    if not breaches:
        return f"{subject} refuses its requests or limits."
    return f"{subject} allows {'; and '.join(breaches[:_MOST_NAMED])}."


def _breach(breach: Breach) -> str:
    allowed = _figure(breach, breach.allowed) if breach.bound != "ratio" else f"{breach.allowed / 1000:g}"
    bound = _BOUNDS[breach.bound].format(allowed=allowed, resource=breach.resource)
    found = (
        f"no {breach.of} is set"
        if breach.actual is None
        else f"the {breach.of} here is {_figure(breach, breach.actual)}"
    )
    return f"{bound} per {breach.per}, but {found}"


def _figure(breach: Breach, millis: int) -> str:
    return f"{millis / 1000:g}" if breach.of == "ratio" else quantity(breach.resource, millis)


def _pod_security(refused: Refused) -> str:
    level = refused.refusal.name
    text = f"The namespace {refused.namespace} enforces the Pod Security level {level}, which the pod violates"
    checks = refused.refusal.details
    return f"{text}: {', '.join(checks)}." if checks else f"{text}."


def _constraints(refused: Refused) -> str:
    kind = "PodSecurityPolicy" if refused.refusal.by == "PodSecurityPolicy" else "security context constraint"
    text = f"No {kind} that its service account may use allows the pod"
    fields = listing(refused.refusal.details, _MOST_NAMED)
    return f"{text}, because of its {fields}." if fields else f"{text}."


def _policy(refused: Refused) -> str:
    refusal = refused.refusal
    binding = f", through the binding {listing(refusal.details)}," if refusal.details else ""
    return f"The ValidatingAdmissionPolicy {refusal.name}{binding} denies the {refusal.refused}."


def _webhook(refused: Refused) -> str:
    refusal = refused.refusal
    if refusal.problem == "timeout":
        return f"The API server timed out on its {refusal.refused}, most likely waiting for an admission webhook."
    if refusal.problem == "unreachable":
        return f"The API server cannot reach the webhook {refusal.name}, and admits no {refusal.refused} without it."
    policy = f", under the policy {listing(refusal.details)}" if refusal.details else ""
    return f"The admission webhook {refusal.name} denies the {refusal.refused}{policy}."


def _does_not_exist(refused: Refused) -> str:
    return f"It names the {refused.refusal.by} {refused.refusal.name}, which does not exist."


def _priority_class(refused: Refused) -> str:
    if refused.refusal.problem == "missing":
        return _does_not_exist(refused)
    return "It sets a priority or a preemptionPolicy that differs from its PriorityClass's."


def _runtime_class(refused: Refused) -> str:
    if refused.refusal.problem == "missing":
        return _does_not_exist(refused)
    template = refused.controller.template
    if template and (own := conflicting(template.node_selector, refused.imposed_selector)):
        imposed = describe(refused.imposed_selector)
        return f"It selects {describe(own)}, but its RuntimeClass {template.runtime_class} selects {imposed}."
    return "Its nodeSelector contradicts its RuntimeClass's."


def _namespace_selector(refused: Refused) -> str:
    template = refused.controller.template
    if template and (own := conflicting(template.node_selector, refused.imposed_selector)):
        imposed = describe(refused.imposed_selector)
        return f"It selects {describe(own)}, but the namespace {refused.namespace} makes every pod select {imposed}."
    return (
        f"Its nodeSelector contradicts the one that the cluster sets or allows for the namespace {refused.namespace}."
    )


def _whitelist(refused: Refused) -> str:
    shape = refused.shape
    if shape and (outside := outside_whitelist(namespace_of(refused.cluster, shape), shape)):
        return f"The toleration whitelist of {refused.namespace} does not cover {listing(map(str, outside))}."
    return f"It has a toleration that the whitelist for the namespace {refused.namespace} does not cover."


def _invalid(refused: Refused) -> str:
    refusal = refused.refusal
    template = refused.controller.template
    if template and (mistakes := toleration_mistakes(template.tolerations)):
        return f"Its pod is invalid: {mistakes[0]}"
    if refusal.breaches:
        breach = refusal.breaches[0]
        request = _figure(breach, breach.actual or 0)
        limit = _figure(breach, breach.allowed)
        name = refused.limit_range_name
        source = f", the default of the LimitRange {name}" if name else ""
        return f"A container's {breach.resource} request of {request} is above its limit of {limit}{source}."
    fields = listing(refusal.details)
    return f"Its {refusal.refused} is invalid at {fields}." if fields else f"Its {refusal.refused} is invalid."


def _terminating(refused: Refused) -> str:
    return f"The namespace {refused.namespace} is being deleted, so nothing can be created in it."


def _unknown(refused: Refused) -> str:
    return "The refusal is of no form that podfit knows, and it keeps no message that could quote a secret."


_SENTENCES: dict[Refuser, Callable[[Refused], str]] = {
    "ResourceQuota": _quota,
    "LimitRange": _limit_range,
    "PodSecurity": _pod_security,
    "PodSecurityPolicy": _constraints,
    "SecurityContextConstraints": _constraints,
    "ValidatingAdmissionPolicy": _policy,
    "Webhook": _webhook,
    "PriorityClass": _priority_class,
    "RuntimeClass": _runtime_class,
    "ServiceAccount": _does_not_exist,
    "Validation": _invalid,
    "NamespaceLifecycle": _terminating,
    "PodNodeSelector": _namespace_selector,
    "PodTolerationRestriction": _whitelist,
    "": _unknown,
}
