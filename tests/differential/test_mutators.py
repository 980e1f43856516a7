"""podfit expects a webhook or a policy to be called for exactly the pods for which the API server calls it."""

from itertools import product

import pytest

from scheduling.engine.admission.webhooks import mutators_of
from scheduling.engine.model.cluster import Cluster
from scheduling.sources.kube.api import Api
from scheduling.sources.kube.live import list_cluster
from scheduling.sources.kube.target import Target
from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.kube_client import ApiError
from tests.support.mutators import GROUP, binding, policy, rule, selecting, webhook
from tests.support.processes import free_port, wait_until
from tests.support.questions import manifest

POLICY_FLAGS = ["--feature-gates=MutatingAdmissionPolicy=true", f"--runtime-config={GROUP}/v1beta1=true"]
SELECTORS = [
    {},
    {"namespaceSelector": selecting("mesh In on")},
    {"namespaceSelector": selecting("mesh DoesNotExist")},
    {"namespaceSelector": selecting("kubernetes.io/metadata.name NotIn default")},
    {"objectSelector": selecting("tier NotIn db")},
    {"objectSelector": selecting("tier Exists"), "namespaceSelector": {"matchLabels": {"mesh": "on"}}},
]
RULES = [
    *(rule(resources=[resource]) for resource in ("*", "*/*", "pods/*", "pods/binding", "services")),
    *(rule(operations=[operation]) for operation in ("*", "UPDATE")),
    *(rule(apiGroups=[group]) for group in ("*", "apps")),
    *(rule(scope=scope) for scope in ("Cluster", "Namespaced")),
    rule(apiVersions=["v2"]),
]
EXCLUSIONS = [{"excludeResourceRules": [rule()]}, {"excludeResourceRules": [rule(resources=["services"])]}]
HOOKS = [*SELECTORS, *({"rules": [each]} for each in RULES)]
MATCHES = [*SELECTORS, *EXCLUSIONS, {"resourceRules": [rule(resources=["services"])]}]
POLICIES = [*product(MATCHES, [{}]), *product([{}, SELECTORS[1]], MATCHES)]


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(POLICY_FLAGS) as plane:
        plane.create(b.namespace("meshed", {"mesh": "on"}))
        yield plane


def only_for(name, written):
    """Narrows a case to the pods that are labelled for it, so that all cases share one cluster."""
    selector = written.get("objectSelector", {}) | {"matchLabels": {"case": name}}
    return written | {"objectSelector": selector}


def is_called(plane, pod):
    """Each webhook is unreachable, and each policy adds a label."""
    try:
        made = plane.request("POST", f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods?dryRun=All", pod)
    except ApiError as error:
        assert "failed calling webhook" in str(error)
        return True
    return "mutated" in made["metadata"]["labels"]


def compare(plane, names):
    """The last must select every pod: once it works, so do the others."""
    wait_until(lambda: is_called(plane, b.pod("app", labels={"case": names[-1]})), "admission to catch up")
    cluster = Cluster.of(*list_cluster(Api(Target(str(plane.kubeconfig)))))
    answers = set()
    for name, namespace, labels in product(names, ("default", "meshed"), ({}, {"tier": "db"}, {"tier": "web"})):
        pod = b.pod("app", namespace=namespace, labels={"case": name, **labels})
        expected = bool(mutators_of(cluster, "Pod", manifest(pod).workloads[0].template))
        assert is_called(plane, pod) == expected, (name, namespace, labels)
        answers.add(expected)
    assert answers == {True, False}


def test_webhooks(plane):
    closed = {"url": f"https://127.0.0.1:{free_port()}"}
    required = {"clientConfig": closed, "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    cases = {f"hook-{number}": written for number, written in enumerate([*HOOKS, {}])}
    for name, written in cases.items():
        plane.create(webhook(name, **required, **only_for(name, written)))
    compare(plane, list(cases))


def test_policies_and_their_bindings(plane):
    patch = {"expression": "[JSONPatch{op: 'add', path: '/metadata/labels/mutated', value: 'yes'}]"}
    spec = {"reinvocationPolicy": "Never", "mutations": [{"patchType": "JSONPatch", "jsonPatch": patch}]}
    cases = {f"policy-{number}": pair for number, pair in enumerate([*POLICIES, ({}, {})])}
    for name, (constraints, match) in cases.items():
        plane.create(policy(name, spec, **only_for(name, constraints)))
        plane.create(binding(name, **match))
    compare(plane, list(cases))
