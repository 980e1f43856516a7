"""What a release changes in a live workload, and whether the API server would let it."""

from copy import deepcopy

import msgspec
import pytest

from scheduling.engine.release import diagnose_manifest
from scheduling.sources.wire.template_digests import comparing_values
from tests.support import builders as b
from tests.support.questions import manifest, table

NAMESPACES = [b.namespace("kube-system"), b.namespace("shop")]
DONE = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
HOOK = {"helm.sh/hook": "pre-upgrade"}


def judged(live, *written, **facts):
    return diagnose_manifest(b.cluster(b.node("n1"), live, **facts), manifest(*written)).diagnoses[0]


def edited(workload, annotations=None, **container):
    workload = deepcopy(workload)
    template = workload["spec"]["template"]
    template["spec"]["containers"][0] |= container
    template["metadata"]["annotations"] = annotations
    return workload


def env(value):
    return [{"name": "TOKEN", "value": value}]


FILLS_ITS_NODE = b.deployment("app", cpu="4")
LIVE = edited(FILLS_ITS_NODE, {"checksum/config": "1"}, env=env("hunter2"), args=["-v"])
CHANGES = {
    "a variable more": (edited(LIVE, {"checksum/config": "1"}, env=[*env("hunter2"), {"name": "B"}]), "blocked"),
    "an argument more": (edited(LIVE, {"checksum/config": "1"}, args=["-v", "-x"]), "blocked"),
    "an annotation less": (edited(LIVE), "blocked"),
    "a variable's value": (edited(LIVE, {"checksum/config": "1"}, env=env("hunter3")), "unknown"),
    "an argument's": (edited(LIVE, {"checksum/config": "1"}, args=["-x"]), "unknown"),
    "an annotation's": (edited(LIVE, {"checksum/config": "2"}), "unknown"),
}


@pytest.mark.parametrize(("written", "verdict_from_the_store"), **table(CHANGES))
def test_a_change_of_settings_is_a_rollout(written, verdict_from_the_store):
    assert judged(b.with_pods(LIVE, "n1"), written).verdict == verdict_from_the_store
    with comparing_values():
        assert judged(b.with_pods(LIVE, "n1"), written).old_pods_left == 1


def test_defaults_and_restarts_are_no_change():
    source = {"fieldPath": "metadata.name"}
    written = edited(FILLS_ITS_NODE, env=[{"name": "A", "valueFrom": {"fieldRef": source}}, {"name": "B", "value": ""}])
    served = [{"name": "A", "valueFrom": {"fieldRef": source | {"apiVersion": "v1"}}}, {"name": "B"}]
    live = edited(written, {"kubectl.kubernetes.io/restartedAt": "now"}, env=served, imagePullPolicy="Always")
    with comparing_values():
        assert judged(b.with_pods(live, "n1"), written).placed == "1 of 1 placed"


def test_what_is_stored_does_not_depend_on_any_value():
    other = edited(LIVE, {"checksum/config": "2"}, env=env("hunter3"), args=["-x"])
    first, second = (msgspec.json.encode(b.cluster(b.node("n1"), each).objects) for each in (LIVE, other))
    assert first == second


def test_any_kind_that_looks_unchanged_is_not_green_if_its_rollout_would_stall():
    surging = {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
    stalls, rolls = (b.daemon_set("agent", port=80, spec=spec) for spec in (surging, {}))
    assert [judged(b.with_pods(each, "n1"), each).verdict for each in (stalls, rolls)] == ["unknown", "fits"]


def test_on_delete_is_mentioned_and_its_template_still_tried():
    spec = {"replicas": 2, "updateStrategy": {"type": "OnDelete"}}
    live = b.with_pods(b.stateful_set("db", cpu="1", spec=spec), "n1", "n1")
    roomy, short = (judged(live, b.stateful_set("db", cpu=cpu, spec=spec)) for cpu in ("1500m", "3"))
    assert (roomy.verdict, short.verdict, "OnDelete" in " ".join(roomy.notes)) == ("fits", "unknown", True)


def with_disk(size):
    return b.stateful_set("db", spec={"volumeClaimTemplates": [b.claim("data", size=size)]})


def reselected(workload):
    workload = deepcopy(workload)
    workload["spec"]["selector"]["matchLabels"]["tier"] = "web"
    workload["spec"]["template"]["metadata"]["labels"]["tier"] = "web"
    return workload


REFUSED = {
    "a Job's requests": (b.job("j"), b.job("j", cpu="1"), "spec.template"),
    "a completed Job's": (b.job("j") | DONE, b.job("j", cpu="1"), "spec.template"),
    "its image": (b.job("j") | DONE, edited(b.job("j"), image="app:2"), "spec.template"),
    "its completions": (b.job("j", spec={"completions": 1}), b.job("j", spec={"completions": 2}), "spec.completions"),
    "a Deployment's selector": (b.deployment("app"), reselected(b.deployment("app")), "spec.selector"),
    "a DaemonSet's": (b.daemon_set("app"), reselected(b.daemon_set("app")), "spec.selector"),
    "a claim template": (with_disk("1Gi"), with_disk("2Gi"), "spec.volumeClaimTemplates"),
    "a StatefulSet's Service": (b.stateful_set("db"), b.stateful_set("db", spec={"serviceName": "x"}), "serviceName"),
}


@pytest.mark.parametrize(("live", "written", "field"), **table(REFUSED))
def test_an_immutable_field_is_refused(live, written, field):
    diagnosis = judged([live], written)
    assert (diagnosis.verdict, diagnosis.replicas.ready, field in diagnosis.cause.text) == ("blocked", 0, True)


ACCEPTED = {
    "the same Job": (b.job("j") | DONE, b.job("j")),
    "a hook, which Helm deletes first": (b.job("j") | DONE, b.job("j", cpu="1", annotations=HOOK)),
    "a Job that Flux replaces": (
        b.job("j"),
        b.job("j", cpu="1", annotations={"kustomize.toolkit.fluxcd.io/force": "enabled"}),
    ),
    "a suspended Job's tolerations": (b.job("j", spec={"suspend": True}), b.job("j", "gpu")),
    "a default that is spelt out": (
        b.stateful_set("db", spec={"podManagementPolicy": "OrderedReady"}),
        b.stateful_set("db"),
    ),
}


@pytest.mark.parametrize(("live", "written"), **table(ACCEPTED))
def test_what_may_be_applied(live, written):
    assert judged([live], written).verdict == "fits"


def test_a_changed_bare_pod_has_to_be_deleted_first():
    assert [judged([b.pod("p", on="n1")], b.pod("p", cpu=cpu)).verdict for cpu in (None, "1")] == ["fits", "unknown"]


NEW = b.deployment("app", namespace="new")
BY_HELM = b.deployment("app", namespace="new", labels={"app.kubernetes.io/managed-by": "Helm"})
NAMESPACE_CASES = {
    "it exists": (NAMESPACES, [b.deployment("app", namespace="shop")], "fits"),
    "it is nowhere": (NAMESPACES, [NEW], "blocked"),
    "the manifest brings it": (NAMESPACES, [NEW, b.namespace("new")], "fits"),
    "Helm may create it": (NAMESPACES, [BY_HELM], "unknown"),
    "not all were read": ([b.namespace("shop")], [NEW], "unknown"),
    "a pod shows it": ([b.pod("p", on="n1", namespace="new")], [NEW], "fits"),
}


@pytest.mark.parametrize(("live", "written", "verdict"), **table(NAMESPACE_CASES))
def test_the_namespace_must_exist(live, written, verdict):
    assert judged(live, *written).verdict == verdict
