"""What rests on podfit's own judgement. tests/differential/test_refusals.py holds the rest to the real API server."""

from typing import get_args

import pytest
from msgspec.structs import replace

from scheduling.engine.admission.refusals import admitted_shape, predicted_refusal
from scheduling.engine.diagnosis.refusals import explain_refusal
from scheduling.engine.model.admission import Problem, Refusal, Refuser
from scheduling.engine.model.selectors import describe
from scheduling.sources.wire.refusals import to_refusal
from tests.support import admission_builders as a
from tests.support import builders as b
from tests.support.questions import table


def app_in(*objects, **facts):
    built = b.cluster(b.node("n1"), *objects, **facts)
    return built, built.objects.controllers["Deployment/default/app"]


def test_a_template_stored_without_limits_is_not_refused_for_lacking_them():
    built, app = app_in(a.quota("team", {"limits.cpu": "4"}), b.deployment("app", cpu="1"))
    containers = tuple(replace(each, limit_millis=None) for each in app.template.containers)
    assert predicted_refusal(built, app).problem == "unspecified"
    assert predicted_refusal(built, replace(app, template=replace(app.template, containers=containers))) is None


def test_a_class_is_not_missing_where_classes_were_not_read():
    app = b.deployment("app", priorityClassName="high")
    assert predicted_refusal(*app_in(app)).problem == "missing"
    assert predicted_refusal(*app_in(app, unknown={"PriorityClass": "it is forbidden"})) is None


@pytest.mark.parametrize(
    ("toleration", "words"),
    [
        ({"key": "gpu", "operator": "Exists", "value": "yes"}, "has a value with operator Exists"),
        ({"key": "gpu", "effect": "NoSchedul"}, "write NoSchedule"),
        ({"key": "gpu", "value": "yes:NoSchedule"}, "value is yes:NoSchedule"),
        ({"key": "gpu", "effect": "NoSchedule", "tolerationSeconds": 5}, "needs effect NoExecute"),
    ],
)
def test_a_stored_template_with_an_invalid_toleration_is_refused(toleration, words):
    built, app = app_in(b.deployment("app", toleration))
    assert words in explain_refusal(built, app, predicted_refusal(built, app)).cause.text


def witness():
    *owners, pod = b.with_pods(b.deployment("witness"), "n1")
    pod["spec"]["nodeSelector"] = {"tier": "apps"}
    return [*owners, pod]


UPSTREAM = a.annotated_namespace("default", {a.NODE_SELECTOR: "tier=apps"})
SELECTORS = {
    "nothing shows the plugin": ([UPSTREAM], ""),
    "a pod shows it": ([UPSTREAM, witness()], "tier=apps"),
    "that pod's author wrote it": ([UPSTREAM, b.with_pods(b.deployment("own", selector={"tier": "apps"}), "n1")], ""),
    "a distribution's needs no plugin": (
        [a.annotated_namespace("default", {"openshift.io/node-selector": "tier=apps"})],
        "tier=apps",
    ),
    "a malformed annotation": ([a.annotated_namespace("default", {a.NODE_SELECTOR: "{", a.WHITELIST: "["})], ""),
}


@pytest.mark.parametrize(("objects", "selector"), **table(SELECTORS))
def test_a_namespaces_selector_is_added_on_evidence(objects, selector):
    assert describe(admitted_shape(*app_in(objects, b.deployment("app"))).node_selector) == selector


def test_a_quota_that_has_been_raised_is_not_raised_again():
    built, app = app_in(a.quota("team", {"pods": "5"}, used={"pods": "2"}), b.deployment("app"))
    refusal = to_refusal("exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2")
    fix = explain_refusal(built, app, refusal).fixes()[0]
    assert (fix.commands, "has since gained room" in fix.text) == ([], True)


def test_a_limit_too_large_to_count_leaves_the_pod_readable():
    _, app = app_in(b.deployment("app", containers=[a.sized(requests={"memory": "1Gi"}, limits={"memory": "1e30"})]))
    assert app.template.requests == {"memory": 2**30}


@pytest.mark.parametrize(("container", "is_refused"), [("main", False), ("injected", True)])
def test_limits_that_a_webhook_is_seen_to_fill_in_are_not_missed(container, is_refused):
    hooks = [{"rules": [{"resources": ["pods"]}]}]
    hook = b.resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "sizer", webhooks=hooks)
    *owners, pod = b.with_pods(b.deployment("app"), "n1")
    pod["spec"]["containers"] = [a.sized(container, limits={"cpu": "1"})]
    refusal = predicted_refusal(*app_in(a.quota("team", {"limits.cpu": "4"}), hook, owners, pod))
    assert (refusal is not None) == is_refused


@pytest.mark.parametrize("by", get_args(Refuser))
def test_every_refusal_has_a_cause_and_a_fix_even_with_no_template(by):
    built, app = app_in(b.deployment("app"))
    for problem in get_args(Problem):
        root = explain_refusal(built, replace(app, template=None), Refusal(by, problem, "it"))
        assert (root.cause.text.endswith("."), bool(root.fixes())) == (True, True)


@pytest.mark.parametrize(
    "text",
    ['[{"tolerationSeconds": 1' + "0" * 30 + "}]", '[{"a": ' + "[" * 100_000],
    ids=["seconds past 64 bits", "deep nesting"],
)
def test_an_annotation_that_kubernetes_could_not_read_leaves_the_namespace_whole(text):
    namespace = b.cluster(b.node("n1"), a.annotated_namespace("shop", {a.WHITELIST: text})).objects.namespaces["shop"]
    assert (namespace.flaw, namespace.toleration_whitelist) == (None, ())
