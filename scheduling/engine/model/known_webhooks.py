"""The catalogue's knowledge of policy engines: where each puts the policy's name in a denial."""

from fnmatch import fnmatchcase

# By the webhook's name, a pattern for what follows "denied the request".
_POLICY_NAME_FORMS = {
    "*.gatekeeper.sh": r": \[(?:denied by )?{name}\]",
    "*.kyverno.svc*": (
        r": (?:resource \S+ was blocked due to the following policies|policy \S+ for resource violations?:|Policy)"
        r" {name}(?: failed)?:"
    ),
}


def policy_name_form(webhook: str) -> str:
    return next((form for pattern, form in _POLICY_NAME_FORMS.items() if fnmatchcase(webhook, pattern)), "")
