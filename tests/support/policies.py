"""A real admission policy that quotes a pod's secrets, in the namespace "policy"."""

from tests.support import builders as b
from tests.support.kube_client import ApiError

SECRET = "hunter2"
ADMISSION = "admissionregistration.k8s.io/v1"
PODS = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
WITH_SECRETS = b.container(env=[{"name": "PASSWORD", "value": f"{SECRET}-env"}], command=[f"{SECRET}-command"])


def only_in(namespace):
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}


def echoing_policy():
    echo = "object.spec.containers[0].env[0].value + ' ' + object.spec.containers[0].command[0]"
    spec = {
        "matchConstraints": {"resourceRules": PODS, **only_in("policy")},
        "validations": [{"expression": "false", "messageExpression": f"'exceeded quota: ' + {echo}"}],
    }
    binding = {"policyName": "echo", "validationActions": ["Deny"]}
    return [
        b.resource(ADMISSION, "ValidatingAdmissionPolicy", "echo", spec=spec),
        b.resource(ADMISSION, "ValidatingAdmissionPolicyBinding", "everywhere", spec=binding),
    ]


def is_refused(plane, pod):
    try:
        plane.request("POST", f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods?dryRun=All", pod)
    except ApiError:
        return True
    return False
