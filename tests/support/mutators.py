"""Builders of mutating webhooks and admission policies."""

from tests.support import builders as b

GROUP = "admissionregistration.k8s.io"


def rule(**changes):
    return {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]} | changes


def webhook(name="mesh", hook="inject.mesh.test", age=b.DAY, **more):
    written = {"name": hook, "rules": [rule()], **more}
    return b.resource(f"{GROUP}/v1", "MutatingWebhookConfiguration", name, age=age, webhooks=[written])


def policy(name="sizer", spec=None, **constraints):
    spec = {"matchConstraints": {"resourceRules": [rule()], **constraints}, **(spec or {})}
    return b.resource(f"{GROUP}/v1beta1", "MutatingAdmissionPolicy", name, spec=spec)


def binding(name="sizer", **match):
    spec = {"policyName": name, "matchResources": match}
    return b.resource(f"{GROUP}/v1beta1", "MutatingAdmissionPolicyBinding", name, spec=spec)


def selecting(text):
    return {"matchExpressions": [b.expression(text)]}
