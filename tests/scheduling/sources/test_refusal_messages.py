"""Forms that the tests' own API server cannot give. tests/differential/test_refusals.py has the rest."""

import msgspec
import pytest

from scheduling.engine.model.admission import Overrun, Refusal
from scheduling.engine.model.selectors import Requirement
from scheduling.sources.wire.refusals import to_refusal
from tests.support.questions import table

FORBIDDEN = 'Error creating: pods "web-" is forbidden: '
EXCEEDED = "exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2"
FULL = Refusal("ResourceQuota", "exceeded", "team", overruns=(Overrun("pods", 1000, 2000, 2000),))
MESSAGES = {
    "combined Events": (f"(combined from similar events): {FORBIDDEN}{EXCEEDED}", FULL),
    "a StatefulSet's": (f'create Pod db-0 in StatefulSet db failed error: pods "db-0" is forbidden: {EXCEEDED}', FULL),
    "a StatefulSet's claim": (
        'create Claim data-db-0 for Pod db-0 in StatefulSet db failed error: persistentvolumeclaims "data-db-0" is '
        "forbidden: exceeded quota: disks, requested: requests.storage=1k, used: requests.storage=0, "
        "limited: requests.storage=5",
        Refusal(
            "ResourceQuota",
            "exceeded",
            "disks",
            overruns=(Overrun("requests.storage", 10**6, 0, 5000),),
            refused="claim",
        ),
    ),
    "figures that are cut short": (f"{FORBIDDEN}{EXCEEDED[:45]}", Refusal("ResourceQuota", "exceeded", "team")),
    "an older must-specify": (
        f"{FORBIDDEN}failed quota: team: must specify limits.cpu,requests.memory",
        Refusal("ResourceQuota", "unspecified", "team", ("limits.cpu", "requests.memory")),
    ),
    "scopes": (
        "Error creating: insufficient quota to match these scopes: [{PriorityClass In [a b]}]",
        Refusal("ResourceQuota", "missing", scopes=(Requirement("PriorityClass", "In", ("a", "b")),)),
    ),
    "a service account": (
        f'{FORBIDDEN}error looking up service account shop/web: serviceaccount "web" not found',
        Refusal("ServiceAccount", "missing", "web"),
    ),
    "security context constraints": (
        f'{FORBIDDEN}unable to validate against any security context constraint: [provider "anyuid": Forbidden: not '
        "usable by user or serviceaccount, provider restricted-v2: .containers[0].runAsUser: Invalid value: 0: must "
        'be in the ranges: [1000, 1999], spec.volumes[0]: Invalid value: "hostPath": not allowed]',
        Refusal("SecurityContextConstraints", details=("runAsUser", "hostPath")),
    ),
    "a project's selector": (
        f"{FORBIDDEN}pod node label selector conflicts with its project node label selector",
        Refusal("PodNodeSelector"),
    ),
    "a webhook": (
        'Error creating: admission webhook "check.example.com" denied the request: no',
        Refusal("Webhook", name="check.example.com"),
    ),
    "a PodSecurityPolicy, folded over lines": (
        f"{FORBIDDEN}PodSecurityPolicy: unable to\n  admit pod: [spec.hostNetwork: Invalid value: true]",
        Refusal("PodSecurityPolicy", details=("hostNetwork",)),
    ),
    "a timeout": (
        "Error creating: Timeout: request did not complete within requested timeout 34s",
        Refusal("Webhook", "timeout"),
    ),
    "anything else": ("Error creating: etcdserver: request timed out", Refusal()),
    "nothing": ("", Refusal()),
}


@pytest.mark.parametrize(("message", "refusal"), **table(MESSAGES))
def test_a_message_is_read(message, refusal):
    assert to_refusal(message) == refusal


@pytest.mark.parametrize(
    "message",
    [
        'admission webhook "a.example.com" denied the request: exceeded quota: hunter2',
        f"{FORBIDDEN}a plugin says: no PriorityClass with name hunter2 was found",
        r'Pod "web" is invalid: spec.containers[0].command: Invalid value: "a\", spec.hunter: Forbidden"',
        'Pod "web" is invalid: spec.containers[0].command: Invalid value: "cut short, spec.hunter: Forbidden',
        'Pod "web" is invalid: metadata.annotations[hunter2]: Invalid value: "hunter2"',
        f'{FORBIDDEN}violates PodSecurity "baseline:latest": hunter2 (container "hunter2")',
    ],
)
def test_quoted_text_is_not_kept_even_where_it_looks_like_a_known_form(message):
    assert b"hunter" not in msgspec.json.encode(to_refusal(message))
