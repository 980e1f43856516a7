"""What EKS, GKE and AKS do of their own accord."""

import pytest

from scheduling.engine.model.catalogue import look_up
from scheduling.engine.model.taints import Taint
from scheduling.engine.release import diagnose_manifest
from scheduling.sources.wire.refusals import to_refusal
from tests.support import admission_builders as a
from tests.support import builders as b
from tests.support.questions import audit, explain, manifest, table

CLASS = "cloud.google.com/compute-class"
SPOT = "cloud.google.com/gke-spot"
ARCH = "kubernetes.io/arch"
GPU = "nvidia.com/gpu"
GKE, EKS, PLAIN = "v1.34.1-gke.1000", "v1.34.1-eks-113cf36", "v1.34.1"
AKS_LABELS = {"kubernetes.azure.com/mode": "user"}


def marked(name, *labels):
    """A node with a taint for each of its labels, as GKE makes them."""
    taints = [f"{label}:NoSchedule" for label in labels]
    return b.node(name, *taints, labels=dict(label.split("=") for label in labels))


def app(**spec):
    return b.deployment("app", **spec)


def applied(live, written, version):
    return diagnose_manifest(b.cluster(live, version=version), manifest(written)).diagnoses[0]


@pytest.mark.parametrize(("compute_type", "is_stranded"), [("hybrid", True), ("fargate", False)])
def test_only_fargate_makes_a_new_node_for_a_replacement(compute_type, is_stranded):
    node = b.node("n1", f"eks.amazonaws.com/compute-type={compute_type}:NoSchedule")
    findings = audit(node, b.with_pods(app(), "n1"))
    assert any(finding.id == "stranded" for finding in findings) == is_stranded


def test_auto_modes_events_are_shown():
    refusal = b.event(
        "app", "FailedScheduling", "no instance type has enough resources", source="eks-auto-mode/compute"
    )
    diagnosis = explain(b.node("n1"), b.pod("app", cpu="500"), refusal)
    assert any("no instance type has enough resources" in note for note in diagnosis.notes)


BATCH = marked("n1", f"{CLASS}=batch")
ARM = marked("n1", f"{ARCH}=arm64")
WITH_GPU = b.node("n1", f"{GPU}=present:NoSchedule", has={GPU: "1"})
ON_AKS = b.node("n1", f"{GPU}=present:NoSchedule", has={GPU: "1"}, labels=AKS_LABELS)
ASKS_FOR_GPU = app(needs={GPU: "1"})
BY_DEFAULT = b.namespace("default", {"cloud.google.com/default-compute-class": "batch"})
BUT_FOR_DAEMONS = b.namespace("default", {"cloud.google.com/default-compute-class-non-daemonset": "batch"})
MANAGED = marked("n1", f"{CLASS}=autopilot", "cloud.google.com/autopilot-managed-node=true")

ADDED = {
    "a class by selector": (GKE, [BATCH], app(selector={CLASS: "batch"}), ["n1"]),
    "a class by affinity": (GKE, [BATCH], app(affinity=b.node_affinity(f"{CLASS} In batch,web")), ["n1"]),
    "no class": (GKE, [BATCH], app(), []),
    "its namespace's class": (GKE, [BATCH, b.node("n2"), BY_DEFAULT], app(), ["n1"]),
    "the one that spares DaemonSets": (GKE, [BATCH, b.node("n2"), BUT_FOR_DAEMONS], app(), ["n1"]),
    "which it does": (GKE, [BATCH, b.node("n2"), BUT_FOR_DAEMONS], b.daemon_set("app"), ["n2"]),
    "its own class comes first": (
        GKE,
        [BATCH, marked("n2", f"{CLASS}=web"), BY_DEFAULT],
        app(selector={CLASS: "web"}),
        ["n2"],
    ),
    "a class of Autopilot's": (GKE, [MANAGED], app(selector={CLASS: "autopilot"}), ["n1"]),
    "Arm on GKE": (GKE, [ARM], app(selector={ARCH: "arm64"}), ["n1"]),
    "Arm elsewhere": (EKS, [ARM], app(selector={ARCH: "arm64"}), []),
    "Spot on Autopilot": (GKE, [marked("gk3-n1", f"{SPOT}=true")], app(selector={SPOT: "true"}), ["gk3-n1"]),
    "Spot on Standard": (GKE, [marked("gke-n1", f"{SPOT}=true")], app(selector={SPOT: "true"}), []),
    "a GPU on GKE": (GKE, [WITH_GPU], ASKS_FOR_GPU, ["n1"]),
    "a GPU on EKS": (EKS, [WITH_GPU], ASKS_FOR_GPU, ["n1"]),
    "a GPU on AKS": (PLAIN, [ON_AKS], ASKS_FOR_GPU, ["n1"]),
    "a GPU elsewhere": (PLAIN, [WITH_GPU], ASKS_FOR_GPU, []),
    "a GPU where a pod shows otherwise": (EKS, [WITH_GPU, b.pod("bare", needs={GPU: "1"})], ASKS_FOR_GPU, []),
    "a namespace's selector on AKS": (
        PLAIN,
        [
            b.node("n1", labels=AKS_LABELS),
            b.node("n2"),
            a.annotated_namespace("default", {a.NODE_SELECTOR: f"{b.HOST}=n2"}),
        ],
        app(),
        ["n2"],
    ),
}


@pytest.mark.parametrize(("version", "live", "written", "fits"), **table(ADDED))
def test_a_manifest_is_given_what_the_provider_adds(version, live, written, fits):
    diagnosis = applied(live, written, version)
    assert (diagnosis.fits, diagnosis.unchecked) == (fits, [])


def test_nobody_is_told_to_take_a_compute_class_off_its_nodes():
    fixes = applied([BATCH], app(), GKE).fixes
    assert [fix.text.split()[0] for fix in fixes] == ["Add"]
    assert "Select the class" in " ".join(fixes[0].notes)


@pytest.mark.parametrize(
    "key",
    [
        "karpenter.sh/rebooting",
        "autoscaling.gke.io/defrag-candidate",
        "autoscaling.gke.io/defrag-soft-candidate",
        "node.gke.io/balloon-pod-resize",
        "remediator.kubernetes.azure.com/unschedulable",
    ],
)
def test_a_providers_passing_taints_are_never_tolerated(key):
    entry = look_up(Taint(key))
    assert (entry.transient, entry.tolerable) == (True, False)


def test_kyvernos_validating_policy_is_named():
    message = 'admission webhook "vpol.validate.kyverno.svc-fail" denied the request: Policy need-team failed: no label'
    assert to_refusal(f"Error creating: {message}").details == ("need-team",)
