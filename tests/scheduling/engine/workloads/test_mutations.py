from copy import deepcopy

import msgspec
import pytest

from scheduling.engine.model.admission import Webhook
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.release import diagnose_manifest
from tests.support import builders as b
from tests.support.mutators import binding, policy, rule, selecting, webhook
from tests.support.questions import manifest, table

APP = b.deployment("app", cpu="1")
MESHED = b.namespace("default", {"mesh": "on"})
OPT_IN = webhook(namespaceSelector=selecting("mesh In on"))
SIDECAR = [b.container("main", {"cpu": "1"}), b.container("proxy", {"cpu": "2"})]


def running(**changes):
    *owners, pod = deepcopy(b.with_pods(APP, "w-1"))
    pod["spec"] |= changes
    return [*owners, pod]


def judged(live, written=APP, **facts):
    return diagnose_manifest(b.cluster(b.nodes("w", 2), live, **facts), manifest(written)).diagnoses[0]


VERDICTS = {
    "it selects every pod": ([webhook()], "unknown"),
    "it is for updates": ([webhook(rules=[rule(operations=["UPDATE"])])], "fits"),
    "the namespace has not opted in": ([OPT_IN], "fits"),
    "it has": ([OPT_IN, MESHED], "unknown"),
    "it selects other pods": ([webhook(objectSelector=selecting("app In other"))], "fits"),
    "it selects a label that the controller adds": (
        [webhook(objectSelector=selecting("pod-template-hash Exists"))],
        "unknown",
    ),
    "it is known to add only a readiness gate": ([webhook(hook="pod-ready.common-webhooks.networking.gke.io")], "fits"),
    "it left the workload's pod alone": ([webhook(), running()], "fits"),
    "it is younger than that pod": ([webhook(age=60), running()], "unknown"),
    "the namespace may have opted in since": ([OPT_IN, MESHED, running()], "unknown"),
    "it gave that pod a sidecar": ([OPT_IN, MESHED, running(containers=SIDECAR)], "fits"),
    "it rewrote that pod's requests": ([webhook(), running(containers=[b.container("main", {"cpu": "2"})])], "unknown"),
    "one other workload's pod shows too little": ([webhook(), b.with_pods(b.deployment("other"), "w-1")], "unknown"),
    "a policy is bound": ([policy(), binding()], "unknown"),
    "a policy is not": ([policy()], "fits"),
    "a policy left the pod alone": ([policy(), binding(), running()], "fits"),
}


@pytest.mark.parametrize(("live", "verdict"), **table(VERDICTS))
def test_the_verdict(live, verdict):
    assert judged(live).verdict == verdict


def test_what_stays_unknown_is_named_and_nothing_else():
    [unchecked] = judged([webhook("vault"), OPT_IN, policy(), binding()]).unchecked
    assert unchecked.text.startswith("The mutating webhook vault and the MutatingAdmissionPolicy sizer could change")


def test_a_sidecar_that_was_seen_counts_for_the_new_template():
    diagnosis = judged([webhook(), running(containers=SIDECAR)], b.deployment("app", cpu="3"))
    assert diagnosis.verdict == "blocked"
    assert "the container proxy" in " ".join(diagnosis.notes)


def test_an_annotation_may_newly_ask_for_an_injection():
    written = deepcopy(APP)
    written["spec"]["template"]["metadata"]["annotations"] = {"mesh.test/enabled": "true"}
    assert judged([webhook(), running()], written).verdict == "unknown"


def test_labels_of_namespaces_that_were_not_read_may_match():
    assert judged([OPT_IN], unknown={"Namespace": "it is forbidden"}).verdict == "unknown"


@pytest.mark.parametrize(("version", "verdict"), [("v1.35.0", "fits"), ("v1.36.0", "unknown")])
def test_unread_policies_count_only_where_they_are_on_by_default(version, verdict):
    assert judged([], version=version, unknown={"MutatingAdmissionPolicy": "it is forbidden"}).verdict == verdict


def test_a_webhook_of_an_old_snapshot_selects_every_pod():
    built = b.cluster(b.node("n1")).apply(Delta(Objects(webhooks={"old": Webhook(mutates_pods=True)})))
    assert diagnose_manifest(built, manifest(APP)).diagnoses[0].verdict == "unknown"


def test_no_address_or_expression_is_kept():
    conditions = [{"name": "c", "expression": "hunter2"}]
    hook = webhook(clientConfig={"url": "https://hunter2.test"}, matchConditions=conditions)
    built = b.cluster(b.node("n1"), hook, policy(spec={"variables": conditions}))
    assert b"hunter2" not in msgspec.json.encode(built.objects)


def test_a_selector_that_a_webhook_adds_blocks_the_rollout():
    live = [webhook(), running(nodeSelector={"tier": "gone"})]
    assert judged(live, b.deployment("app", cpu="2")).verdict == "blocked"


@pytest.mark.parametrize(("live", "verdict"), [([], "unknown"), ([webhook()], "fits")])
def test_a_webhook_that_the_manifest_brings_is_new_unless_the_cluster_has_it(live, verdict):
    built = b.cluster(b.nodes("w", 2), running(), live)
    assert diagnose_manifest(built, manifest(webhook(), APP)).diagnoses[0].verdict == verdict


@pytest.mark.parametrize(("cpu", "verdict"), [("1", "fits"), ("2", "unknown")])
def test_a_custom_kinds_pod_settles_it_only_if_it_is_as_the_manifest_says(cpu, verdict):
    rollout = APP | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    pod = b.pod("app-1", on="w-1", cpu=cpu, owner="Rollout/app")
    assert judged([webhook(), pod], rollout).verdict == verdict


def peers(*namespaces, **changes):
    objects = []
    for number, namespace in enumerate(namespaces):
        *owners, pod = deepcopy(b.with_pods(b.deployment(f"peer{number}", cpu="100m", namespace=namespace), "w-2"))
        pod["spec"] |= changes
        objects += [*owners, pod]
    return objects


PEERS = peers("shop", "shop", "data")
GPU = "nvidia.com/gpu"
ASKING = deepcopy(APP)
ASKING["spec"]["template"]["metadata"]["labels"]["mesh.test/enabled"] = "true"
FIRST_INSTALLS = {
    "it left others' pods alone": ([webhook(), PEERS], APP, "fits"),
    "so it did in this namespace": ([webhook(), peers(*["default"] * 3)], APP, "fits"),
    "one other namespace may be exempt": ([webhook(), peers(*["shop"] * 3)], APP, "unknown"),
    "as the system's may": ([webhook(), peers("kube-system", "gmp-system", "gke-managed-cim")], APP, "unknown"),
    "they are older than it": ([webhook(age=60), PEERS], APP, "unknown"),
    "it changed one": ([webhook(), PEERS, peers("ops", containers=SIDECAR)], APP, "unknown"),
    "another webhook may have": (
        [webhook("all"), OPT_IN, b.namespace("ops", {"mesh": "on"}), PEERS, peers("ops", containers=SIDECAR)],
        APP,
        "fits",
    ),
    "none of them wants a GPU": (
        [webhook(), PEERS, b.node("gpu", has={GPU: "4"})],
        b.deployment("app", cpu="1", needs={GPU: "1"}),
        "unknown",
    ),
    "none leaves its request out": ([webhook(), PEERS], b.deployment("app"), "unknown"),
    "the template asks for it by a label": ([webhook(), PEERS], ASKING, "unknown"),
}


@pytest.mark.parametrize(("live", "written", "verdict"), **table(FIRST_INSTALLS))
def test_other_workloads_settle_a_first_install(live, written, verdict):
    assert judged(live, written).verdict == verdict
