"""The remedies for each kind of refusal. Those for quotas and limit ranges are in `resources`."""

from collections.abc import Callable
from copy import deepcopy
from difflib import get_close_matches

from scheduling.engine.admission.manifest_lint import toleration_mistakes
from scheduling.engine.admission.refusals import POD_REQUESTS, conflicting
from scheduling.engine.admission.unchecked import POD_SECURITY_LABEL
from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes.pod_spec import Json
from scheduling.engine.diagnosis.remedies import resources
from scheduling.engine.diagnosis.remedies.refused import Refused
from scheduling.engine.model.admission import Refuser
from scheduling.engine.model.namespace_annotations import TOLERATION_WHITELIST
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.selectors import describe
from scheduling.engine.wording import listing

_WEBHOOK_KINDS = "validatingwebhookconfigurations,mutatingwebhookconfigurations"
_WEBHOOK_COLUMNS = (
    "custom-columns=NAME:.metadata.name,WEBHOOKS:.webhooks[*].name,"
    "SERVICE:.webhooks[*].clientConfig.service.name,IN:.webhooks[*].clientConfig.service.namespace"
)
# The Pod Security checks that a setting meets, without taking anything away that the pod asked for.
_SECURITY_SETTINGS: dict[str, Json] = {
    "allowPrivilegeEscalation != false": {"allowPrivilegeEscalation": False},
    "unrestricted capabilities": {"capabilities": {"drop": ["ALL"]}},
    "runAsNonRoot != true": {"runAsNonRoot": True},
    "seccompProfile": {"seccompProfile": {"type": "RuntimeDefault"}},
}


def remedies(refused: Refused) -> list[Fix]:
    return _REMEDIES[refused.refusal.by](refused)


def _read_the_message(refused: Refused) -> list[Fix]:
    return [Fix("Read Kubernetes' full message, and change what it names.", [refused.full_message()])]


def _pod_security(refused: Refused) -> list[Fix]:
    checks = refused.refusal.details
    template = refused.controller.template
    lacks_only_settings = bool(checks) and set(checks) <= _SECURITY_SETTINGS.keys()
    if refused.injected:
        injected = listing(refused.injected)
        text = f"Have the webhook that injects {injected} do without those rights, or opt the pod out of it."
        meet = Fix(text, [refused.kubectl("get", "mutatingwebhookconfigurations")])
    elif template and lacks_only_settings:
        meet = _add_security_settings(refused, template)
    else:
        text = "Change the pod to pass those checks. The full message names the containers."
        meet = Fix(text, [refused.full_message()])
    level = "baseline" if lacks_only_settings and refused.refusal.name.startswith("restricted") else "privileged"
    lower = Fix(
        f"If the pod needs those rights, move it to a namespace that allows them, or lower the level to {level}.",
        [refused.kubectl("label", "--overwrite", "namespace", refused.namespace, f"{POD_SECURITY_LABEL}={level}")],
        notes=[f"That lowers it for every pod in {refused.namespace}."],
    )
    return [meet, lower]


def _add_security_settings(refused: Refused, template: PodShape) -> Fix:
    spec: Json = {}
    for container in template.containers:
        context: Json = {}
        for check in refused.refusal.details:
            context |= deepcopy(_SECURITY_SETTINGS[check])  # YAML would write a shared value as an alias
        field = "containers" if container.role == "app" else "initContainers"
        spec.setdefault(field, []).append({"name": container.name, "securityContext": context})
    fix = refused.edit("Give each container the securityContext that the level asks for.", spec)
    fix.notes.insert(0, "The image must be able to run that way: as a user other than root, with no capabilities.")
    return fix


def _constraints(refused: Refused) -> list[Fix]:
    text = "Drop those settings from the pod, or let its service account use a policy or constraint that allows them."
    return [Fix(text, [refused.full_message()])]


def _policy(refused: Refused) -> list[Fix]:
    show = refused.kubectl("get", "validatingadmissionpolicy", refused.refusal.name, "-o", "yaml")
    return [
        Fix("Read the policy's message and its rules, and change the pod to meet them.", [refused.full_message(), show])
    ]


def _webhook(refused: Refused) -> list[Fix]:
    if refused.refusal.problem not in ("unreachable", "timeout"):
        return _read_the_message(refused)
    show = refused.kubectl("get", _WEBHOOK_KINDS, "-o", _WEBHOOK_COLUMNS)
    text = "Bring back the Service behind the webhook or, if it was uninstalled, delete the configuration that is left."
    return [Fix(text, [refused.full_message(), show])]


def _priority_class(refused: Refused) -> list[Fix]:
    if refused.refusal.problem != "missing":
        text = "Drop priority and preemptionPolicy from the pod: its class sets both."
        return [refused.edit(text, {"priority": None, "preemptionPolicy": None})]
    name = refused.refusal.name
    create = Fix(
        f"Create the PriorityClass {name}.",
        [refused.kubectl("create", "priorityclass", name, "--value=0")],
        notes=["Set the value that it is meant to have. With more than other pods have, it can preempt them."],
    )
    drop = refused.edit(
        "Drop the priorityClassName, so that the pod has the default priority.", {"priorityClassName": None}
    )
    return [
        *_corrected_name(refused, "priorityClassName", list(refused.cluster.objects.priority_classes)),
        create,
        drop,
    ]


def _runtime_class(refused: Refused) -> list[Fix]:
    if refused.refusal.problem != "missing":
        return _drop_conflicting_selector(refused)
    name = refused.refusal.name
    body = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name}, "handler": name}
    create = Fix(
        f"Create the RuntimeClass {name}.",
        [refused.create(body)],
        notes=["Its handler must be one that the nodes' container runtime has. The command guesses it from the name."],
    )
    return [*_corrected_name(refused, "runtimeClassName", list(refused.cluster.objects.runtime_classes)), create]


def _corrected_name(refused: Refused, field: str, names: list[str]) -> list[Fix]:
    others = [name for name in names if name != refused.refusal.name]
    close = get_close_matches(refused.refusal.name, others, n=1, cutoff=0.8)
    return [refused.edit(f"Correct the {field} to {name}.", {field: name}) for name in close]


def _service_account(refused: Refused) -> list[Fix]:
    name = refused.refusal.name
    return [
        Fix(
            f"Create the ServiceAccount {name}, or correct the name.",
            [refused.in_namespace("create", "serviceaccount", name)],
        )
    ]


def _drop_conflicting_selector(refused: Refused) -> list[Fix]:
    template = refused.controller.template
    if not (template and (own := conflicting(template.node_selector, refused.imposed_selector))):
        return [Fix("Drop the contradicting entry from its nodeSelector.", [refused.full_message()])]
    fix = refused.edit(
        f"Drop {describe(own)} from its nodeSelector.", {"nodeSelector": {entry.key: None for entry in own}}
    )
    fix.notes.insert(0, f"It then runs on nodes with {describe(refused.imposed_selector)}.")
    return [fix]


def _whitelist(refused: Refused) -> list[Fix]:
    text = f"Drop the toleration, or add it to the namespace's annotation {TOLERATION_WHITELIST}."
    note = "The whitelist must also cover the tolerations that Kubernetes adds to every pod."
    return [Fix(text, [refused.kubectl("edit", "namespace", refused.namespace)], notes=[note])]


def _invalid(refused: Refused) -> list[Fix]:
    template = refused.controller.template
    if template and toleration_mistakes(template.tolerations):
        show = refused.in_namespace("edit", refused.controller.kind.lower(), refused.controller.name)
        return [Fix("Correct that toleration in the template.", [show])]
    if POD_REQUESTS in refused.refusal.details:
        return [Fix("Set the pod's own requests to at least its containers' sum, with any LimitRange's defaults.")]
    return resources.for_bounds(refused) if refused.refusal.breaches else _read_the_message(refused)


def _terminating(refused: Refused) -> list[Fix]:
    text = "Wait until the namespace is gone, and create it anew. Its conditions say what holds it up."
    return [Fix(text, [refused.kubectl("describe", "namespace", refused.namespace)])]


_REMEDIES: dict[Refuser, Callable[[Refused], list[Fix]]] = {
    "ResourceQuota": resources.for_quota,
    "LimitRange": resources.for_bounds,
    "PodSecurity": _pod_security,
    "PodSecurityPolicy": _constraints,
    "SecurityContextConstraints": _constraints,
    "ValidatingAdmissionPolicy": _policy,
    "Webhook": _webhook,
    "PriorityClass": _priority_class,
    "RuntimeClass": _runtime_class,
    "ServiceAccount": _service_account,
    "Validation": _invalid,
    "NamespaceLifecycle": _terminating,
    "PodNodeSelector": _drop_conflicting_selector,
    "PodTolerationRestriction": _whitelist,
    "": _read_the_message,
}
