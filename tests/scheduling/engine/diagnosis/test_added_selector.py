import pytest

from scheduling.engine.diagnosis.placement import diagnose_placement
from scheduling.engine.diagnosis.roots.added_selector import find
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.workloads.incoming import incoming_for_pod
from tests.support import builders as b
from tests.support.admission_builders import NODE_SELECTOR, annotated_namespace, runtime_class
from tests.support.questions import table

ADDED = {"tier": "apps"}
MARKED = {"openshift.io/sa.scc.uid-range": "1/2"}
HOOK = b.resource(
    "admissionregistration.k8s.io/v1",
    "MutatingWebhookConfiguration",
    "placer",
    webhooks=[{"rules": [{"resources": ["pods"]}]}],
)
ORIGINS = {
    "the namespace": (
        [annotated_namespace("default", {NODE_SELECTOR: "tier=apps"})],
        f"the namespace's annotation {NODE_SELECTOR}",
        f"kubectl annotate --overwrite namespace default {NODE_SELECTOR}=",
    ),
    "a distribution's default": (
        [annotated_namespace("default", MARKED), HOOK],
        "OpenShift's default node selector",
        "kubectl annotate --overwrite namespace default openshift.io/node-selector=",
    ),
    "a webhook": ([HOOK], "the mutating webhook placer", "kubectl get mutatingwebhookconfigurations"),
    "a webhook, where the default is overridden": (
        [annotated_namespace("default", MARKED | {"openshift.io/node-selector": ""}), HOOK],
        "the mutating webhook placer",
        "kubectl get mutatingwebhookconfigurations",
    ),
}


def root_of(*objects):
    built = b.cluster(*objects)
    evaluation = evaluate(built, incoming_for_pod(built, built.objects.pods["default/app-0"]))
    return find(evaluation, diagnose_placement(evaluation, "Pod", "default/app-0").diagnosis.cause, b.NOW)


def given_a_selector(workload):
    *owners, pod = b.with_pods(workload, None)
    pod["spec"]["nodeSelector"] = pod["spec"]["nodeSelector"] | ADDED
    return [*owners, pod]


@pytest.mark.parametrize(("objects", "origin", "command"), **table(ORIGINS))
def test_the_cause_says_where_the_selector_came_from(objects, origin, command):
    root = root_of(b.node("n1"), given_a_selector(b.deployment("app")), objects)
    assert root.cause.text.startswith("The selector tier=apps is not in the template")
    assert origin in root.cause.text
    assert root.fixes()[0].commands[0] == command


def test_a_runtime_class_is_named():
    kata = runtime_class("kata", scheduling={"nodeSelector": ADDED})
    root = root_of(b.node("n1"), kata, given_a_selector(b.deployment("app", runtimeClassName="kata")))
    assert "its RuntimeClass kata adds it" in root.cause.text


def test_what_is_wrong_on_the_selected_nodes_stays_the_cause():
    small = b.node("n2", labels=ADDED, cpu="1")
    root = root_of(b.node("n1"), small, given_a_selector(b.deployment("app", cpu="2")))
    assert (root.cause.rule, root.fixes()) == ("NodeResourcesFit", [])
    assert "not in the template" in root.cause.text


@pytest.mark.parametrize(
    "objects",
    [
        b.with_pods(b.deployment("app", selector=ADDED), None),
        given_a_selector(b.deployment("app", pool="none")),
        given_a_selector(b.stateful_set("app", spec={"updateStrategy": {"type": "OnDelete"}})),
        b.pod("app-0", selector=ADDED),
    ],
    ids=["the template has it", "its own selector matches nothing", "the pod may be older", "there is no template"],
)
def test_admission_is_not_blamed_without_cause(objects):
    assert root_of(b.node("n1"), objects) is None


def test_a_pod_of_an_old_revision_had_the_selector_from_its_own_template():
    *_, old = b.with_pods(b.stateful_set("app", selector=ADDED), None)
    old["metadata"]["labels"] = {"app": "app", "controller-revision-hash": "app-aaa"}
    assert root_of(b.node("n1"), b.stateful_set("app") | {"status": {"updateRevision": "app-bbb"}}, old) is None
