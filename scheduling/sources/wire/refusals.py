"""From an admission message to the parts of it that are safe to keep.

A message can quote a spec. So each form is matched from the message's start, where only the API server writes, and
yields nothing but names, field paths, quantities and words from the lists here.
"""

import re
from collections.abc import Callable

from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.model.admission import Breach, Overrun, Problem, Refusal, Refuser
from scheduling.engine.model.known_webhooks import policy_name_form
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import Requirement
from scheduling.sources.wire.common import to_capped_millis

_LONGEST_MESSAGE = 20_000
_MOST_DETAILS = 20
_NAME = r"[a-z0-9][-a-z0-9.]{0,252}"
_RESOURCE = r"[a-zA-Z][-\w./]{0,316}"
_QUANTITY = r"[0-9]{1,30}(?:\.[0-9]{1,9})?(?:[KMGTPE]i|e[0-9]{1,2}|[numkMGTPE])?"
_AMOUNTS = rf"{_RESOURCE}={_QUANTITY}(?:, ?{_RESOURCE}={_QUANTITY})*"
_QUOTED = re.compile(r'"(?:\\.|[^"\\])*(?:"|\\?$)', re.DOTALL)
# What the event recorder, the controller and the API server put before the reason.
_PREAMBLE = re.compile(
    r"(?:\(combined from similar events\): )?"
    r"(?:Error creating(?: pods?| (?P<job>job))?: "
    r"|[Cc]reate (?:(?P<claim>Claim) \S+ for )?Pod \S+ in StatefulSet \S+ failed error: )?"
    r"(?P<pods_claim>failed to create PVC \S+: )?"
    r"(?:Internal error occurred: )?"
    r'(?:[\w.]+ (?:"[^"]*" )?is forbidden: ?)?'
)
_BOUND = re.compile(
    rf"(?P<bound>[Mm]in|[Mm]ax)imum (?P<resource>{_RESOURCE}) usage per (?P<per>Container|Pod|PersistentVolumeClaim) "
    rf"is (?P<allowed>{_QUANTITY})(?:, but |\. No )(?P<of>request|limit) is (?:(?P<actual>{_QUANTITY})|specified)"
)
_RATIO = re.compile(
    rf"(?P<resource>{_RESOURCE}) max limit to request (?P<bound>ratio) per (?P<per>Container|Pod) "
    rf"is (?P<allowed>{_QUANTITY}), but (?:provided|no) (?P<of>ratio|request|limit) is (?P<actual>{_QUANTITY})?"
)
_ABOVE_LIMIT = re.compile(
    rf'\.resources\.requests: Invalid value: "(?P<actual>{_QUANTITY})": '
    rf"must be less than or equal to (?P<resource>{_RESOURCE}) limit of (?P<allowed>{_QUANTITY})"
)
_INVALID_FIELD = re.compile(
    r"(?:is invalid: \[?|, )((?:spec|metadata)(?:\.[a-zA-Z]{1,40}|\[[0-9]{1,4}\]){1,12})\S*: "
    r"(?:Invalid value|Required value|Unsupported value|Duplicate value|Forbidden|Not found|Too long|Too many)"
)
_SCOPE = re.compile(
    r"\{(PriorityClass|(?:Not)?Terminating|(?:Not)?BestEffort|CrossNamespacePodAffinity) "
    r"(In|NotIn|Exists|DoesNotExist) \[([-a-z0-9. ]{0,1000})\]\}"
)
_POD_SECURITY_CHECKS = (
    "allowPrivilegeEscalation != false",
    "unrestricted capabilities",
    "non-default capabilities",
    "runAsNonRoot != true",
    "runAsUser=0",
    "seccompProfile",
    "restricted volume types",
    "hostPath volumes",
    "host namespaces",
    "hostPort",
    "hostProcess",
    "privileged",
    "procMount",
    "seLinuxOptions",
    "forbidden sysctls",
    "forbidden AppArmor profile",
    "probe or lifecycle host",
)
_CONSTRAINED_FIELDS = re.compile(
    r"\b(runAsUser|fsGroup|supplementalGroups|seLinuxOptions|privileged|allowPrivilegeEscalation|capabilities"
    r"|hostNetwork|hostPID|hostIPC|hostPort|hostPath|seccomp|readOnlyRootFilesystem)\b"
)

_LABEL = r"[a-z0-9][-a-z0-9]{0,62}"
_QUOTED_CONTAINERS = re.compile(rf'(?:\(|; |or )containers? ("{_LABEL}"(?:, "{_LABEL}")*) ')
_LACKING_CONTAINERS = re.compile(rf" for: ({_LABEL}(?:,{_LABEL})*)")
_SERVICE = re.compile(rf': (?:failed to call webhook: )?Post "?https://({_LABEL})\.({_LABEL})\.svc[:/]')

_Reader = Callable[[re.Match[str]], Refusal]


def to_refusal(message: str) -> Refusal:
    message = " ".join(message[:_LONGEST_MESSAGE].split())
    preamble = _PREAMBLE.match(message)
    assert preamble  # every part of it is optional
    refusal = _read(message[preamble.end() :])
    if preamble["claim"] or preamble["pods_claim"]:
        return replace(refusal, refused="claim")
    if preamble["job"]:
        return replace(refusal, refused="Job")
    return refusal


def _read(reason: str) -> Refusal:
    for form, read in _FORMS.items():
        if match := re.match(form, reason, re.ASCII):
            try:
                return read(match)
            except InputError, KeyError:  # figures that do not add up
                break
    return Refusal()


def _named(by: Refuser, problem: Problem = "") -> _Reader:
    """For a form that has a name at most."""
    return lambda match: Refusal(by, problem, match.groupdict("").get("name", ""))


def _distinct(details: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(details))[:_MOST_DETAILS]


def _unquoted(match: re.Match[str]) -> str:
    """The whole reason, without the values that it quotes."""
    return _QUOTED.sub('""', match.string)


def _containers(lists: re.Pattern[str], match: re.Match[str]) -> tuple[str, ...]:
    return _distinct(re.findall(_LABEL, " ".join(lists.findall(match.string))))


def _amounts(text: str) -> dict[str, int]:
    return to_capped_millis(dict(entry.strip().split("=") for entry in text.split(",")))


def _exceeded_quota(match: re.Match[str]) -> Refusal:
    overruns = []
    if match["requested"]:
        used = _amounts(match["used"])
        hard = _amounts(match["hard"])
        for resource, requested in _amounts(match["requested"]).items():
            overruns.append(Overrun(resource, requested, used[resource], hard[resource]))
    return Refusal("ResourceQuota", "exceeded", match["name"], overruns=tuple(overruns))


def _unspecified_resources(match: re.Match[str]) -> Refusal:
    resources = re.findall(r"(?:specify |; |,)((?:requests\.|limits\.)?(?:cpu|memory))(?= for:|,|$)", match.string)
    containers = _containers(_LACKING_CONTAINERS, match)
    return Refusal("ResourceQuota", "unspecified", match["name"], _distinct(resources), containers=containers)


def _missing_scopes(match: re.Match[str]) -> Refusal:
    found = _SCOPE.findall(match.string)
    scopes = tuple(Requirement(name, operator, tuple(values.split())) for name, operator, values in found)
    return Refusal("ResourceQuota", "missing", scopes=scopes[:_MOST_DETAILS])


def _missing_resources(match: re.Match[str]) -> Refusal:
    return Refusal("ResourceQuota", "missing", details=_distinct(match["resources"].split(",")))


def _breach(fields: dict[str, str]) -> Breach:
    amounts = to_capped_millis({name: fields[name] for name in ("allowed", "actual") if fields[name]})
    return Breach(
        fields["resource"],
        fields["per"],
        fields["bound"].lower(),  # type: ignore[arg-type]  # the patterns allow nothing else
        amounts["allowed"],
        fields["of"],  # type: ignore[arg-type]
        amounts.get("actual"),
    )


def _limit_range(match: re.Match[str]) -> Refusal:
    found = [*_BOUND.finditer(match.string), *_RATIO.finditer(match.string)]
    return Refusal("LimitRange", breaches=tuple(_breach(each.groupdict("")) for each in found[:_MOST_DETAILS]))


def _pod_security(match: re.Match[str]) -> Refusal:
    text = _unquoted(match)
    checks = [check for check in _POD_SECURITY_CHECKS if re.search(rf'(?:"":|\),) {check}s?(?: \(|,|$)', text)]
    return Refusal(
        "PodSecurity", name=match["name"], details=tuple(checks), containers=_containers(_QUOTED_CONTAINERS, match)
    )


def _constraints(by: Refuser) -> _Reader:
    return lambda match: Refusal(by, details=_distinct(_CONSTRAINED_FIELDS.findall(match.string)))


def _policy(match: re.Match[str]) -> Refusal:
    bindings = (match["binding"],) if match["binding"] else ()
    return Refusal("ValidatingAdmissionPolicy", name=match["name"], details=bindings)


def _denial(match: re.Match[str]) -> Refusal:
    """The rest is the webhook's own text. A known policy engine starts it with the policy's name."""
    form = policy_name_form(match["name"])
    policy = re.match(form.format(name=f"({_NAME})"), match.string[match.end() :]) if form else None
    return Refusal("Webhook", name=match["name"], details=policy.groups() if policy else ())


def _unreachable(match: re.Match[str]) -> Refusal:
    url = _SERVICE.match(match.string, match.end())
    service = ObjectRef(namespace=url[2], name=url[1]).key if url else ""
    return Refusal("Webhook", "unreachable", match["name"], service=service)


def _invalid(match: re.Match[str]) -> Refusal:
    fields = _distinct(_INVALID_FIELD.findall(_unquoted(match)))
    own_limit = {"per": "Container", "bound": "limit", "of": "request"}
    breaches = [_breach(found.groupdict("") | own_limit) for found in _ABOVE_LIMIT.finditer(match.string)]
    return Refusal("Validation", details=fields, breaches=tuple(breaches[:_MOST_DETAILS]))


_FORMS: dict[str, _Reader] = {
    rf"[Ee]xceeded quota: (?P<name>{_NAME})"
    rf"(?:, requested: (?P<requested>{_AMOUNTS}), used: (?P<used>{_AMOUNTS}), limited: (?P<hard>{_AMOUNTS}))?": (
        _exceeded_quota
    ),
    rf"[Ff]ailed quota: (?P<name>{_NAME}): must specify ": _unspecified_resources,
    rf"status unknown for quota: (?P<name>{_NAME})": _named("ResourceQuota", "uncounted"),
    r"insufficient quota to match these scopes": _missing_scopes,
    rf"insufficient quota to consume: (?P<resources>{_RESOURCE}(?:,{_RESOURCE})*)": _missing_resources,
    rf"\[?(?:[Mm]..imum {_RESOURCE} usage|{_RESOURCE} max limit to request ratio) per ": _limit_range,
    r'violates PodSecurity "(?P<name>(?:baseline|restricted)(?::latest|:v1\.[0-9]{1,3})?)"': _pod_security,
    r"unable to validate against any security context constraint": _constraints("SecurityContextConstraints"),
    r"unable to validate against any pod security policy|PodSecurityPolicy: ": _constraints("PodSecurityPolicy"),
    r"Timeout: request did not complete within ": _named("Webhook", "timeout"),
    rf"ValidatingAdmissionPolicy '(?P<name>{_NAME})'(?: with binding '(?P<binding>{_NAME})')? denied": _policy,
    rf'admission webhook "(?P<name>{_NAME})" denied the request': _denial,
    rf'failed calling (?:admission )?webhook "(?P<name>{_NAME})"': _unreachable,
    rf"no PriorityClass with name (?P<name>{_NAME}) was found": _named("PriorityClass", "missing"),
    r"the (?:integer value of priority|string value of PreemptionPolicy) ": _named("PriorityClass", "conflict"),
    rf'(?:pod rejected: )?RuntimeClass "(?P<name>{_NAME})" not found': _named("RuntimeClass", "missing"),
    r"conflict: runtimeClass\.scheduling\.nodeSelector": _named("RuntimeClass", "conflict"),
    rf'(?:error looking up service account \S+ )?serviceaccounts? "(?P<name>{_NAME})" not found': (
        _named("ServiceAccount", "missing")
    ),
    r'[\w.]+ "[^"]*" is invalid: ': _invalid,
    r"unable to create new content in namespace \S+ because it is being terminated": _named("NamespaceLifecycle"),
    r"pod node label selector (?:labels )?(?:conflicts? with|does not extend) ": _named("PodNodeSelector"),
    r"pod tolerations \(possibly merged with [a-z ]+\) conflict with ": _named("PodTolerationRestriction"),
}
