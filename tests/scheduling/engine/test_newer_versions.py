"""What Kubernetes has changed from 1.35 to 1.37, as its source has it."""

import pytest

from scheduling.engine.model import features
from scheduling.engine.release import diagnose_manifest
from tests.support import admission_builders as a
from tests.support import builders as b
from tests.support.questions import explain, manifest, reasons, table

RESTART_ALL = "RestartAllContainersOnContainerExits"
RESTARTING = b.container(restartPolicy="Never", restartPolicyRules=[{"action": "RestartAllContainers"}])
MOUNTING = b.container(volumeMounts=[{"name": "data", "mountPath": "/data", "bindMountOptions": ["noexec"]}])


def declaring(name, *declared):
    made = b.node(name)
    made["status"]["declaredFeatures"] = list(declared)
    return made


def applied(live, written, version):
    return diagnose_manifest(b.cluster(live, version=version), manifest(written)).diagnoses[0]


NEEDS = {
    RESTART_ALL: {"initContainers": [{**RESTARTING, "name": "init"}]},
    "UserNamespacesHostNetworkSupport": {"hostNetwork": True, "hostUsers": False},
    "VolumeBindMountOptions": {"containers": [MOUNTING]},
}


@pytest.mark.parametrize("feature", features.NODE_FEATURES)
def test_a_pod_fits_only_nodes_that_declare_what_it_needs(feature):
    nodes = [declaring("new", feature), declaring("other", "ExtendWebSocketsToKubelet"), b.node("old")]
    diagnosis = explain(nodes, b.pod("app", **NEEDS[feature]), version="v1.37.0")

    assert (diagnosis.verdict, diagnosis.fits) == ("fits", ["new"])
    assert diagnosis.scheduler_reasons == {"node(s) didn't match Pod's required features": 2}
    assert f"does not declare {feature}" in reasons(diagnosis)["old"][0]


def test_similar_specs_need_no_feature():
    restarting_one = b.container(restartPolicy="Never", restartPolicyRules=[{"action": "Restart"}])
    app = b.pod("app", hostUsers=False, containers=[restarting_one])
    assert explain(b.node("old"), app, version="v1.37.0").fits == ["old"]


def test_where_no_node_has_the_feature_that_is_the_cause():
    said = "0/1 nodes are available: 1 node(s) didn't match Pod's required features."
    diagnosis = explain(b.node("old"), b.pod("app", containers=[RESTARTING], said=said), version="v1.36.1")

    assert (diagnosis.verdict, diagnosis.cause.rule) == ("blocked", "NodeDeclaredFeatures")
    assert diagnosis.scheduler.agreement == "agrees"
    assert f"feature gate {RESTART_ALL}" in diagnosis.fixes[0].text


def test_before_its_gate_is_on_by_default_features_count_only_where_some_node_declares_them():
    app = b.pod("app", containers=[RESTARTING])
    assert explain(b.node("old"), app, version="v1.35.0").fits == ["old"]
    assert explain(b.node("old"), declaring("new", RESTART_ALL), app, version="v1.35.0").fits == ["new"]


COMPARING = b.deployment("app", "sla>900:NoSchedule")
GATED = {
    **{f"Gt on {each}": (each, [], COMPARING, "unknown") for each in ("v1.34.3", "v1.35.0", "v1.37.0")},
    "Gt where a pod has it": ("v1.37.0", [b.pod("other", "sla<5", on="n1")], COMPARING, "fits"),
    "a rule that is not on yet": ("v1.35.0", [], b.deployment("app", containers=[RESTARTING]), "unknown"),
    "a rule that no node has": ("v1.36.0", [], b.deployment("app", containers=[RESTARTING]), "blocked"),
    "one that a node has": ("v1.36.0", [declaring("n2", RESTART_ALL)], b.pod("app", containers=[RESTARTING]), "fits"),
    "a field that may be dropped": ("v1.37.0", [], b.deployment("app", containers=[MOUNTING]), "unknown"),
}


@pytest.mark.parametrize(("version", "live", "written", "verdict"), **table(GATED))
def test_a_manifest_that_needs_a_gate(version, live, written, verdict):
    diagnosis = applied([b.node("n1"), live], written, version)
    assert diagnosis.verdict == verdict
    assert any("feature gate" in entry.text for entry in diagnosis.unchecked) == (verdict == "unknown")


@pytest.mark.parametrize(("version", "verdict"), [("v1.36.0", "blocked"), ("v1.37.0", "fits")])
def test_pod_level_requests_are_defaulted_after_limit_ranges_from_1_37(version, verdict):
    containers = [b.container("one", {"cpu": "100m"}), b.container("two")]
    app = b.pod("app", containers=containers, resources={"limits": {"cpu": "2"}})
    live = [b.node("n1"), a.limit_range("defaults", defaultRequest={"cpu": "200m"})]
    assert applied(live, app, version).verdict == verdict


@pytest.mark.parametrize("said", [None, "0/1 nodes are available: 1 Insufficient cpu."])
def test_a_pod_that_waits_to_be_bound_is_neither_unnoticed_nor_refused_nor_preempting(said):
    app = b.pod("app", said=said, status={"nominatedNodeName": "n1"})
    diagnosis = explain(b.node("n1"), app, version="v1.35.0")

    assert (diagnosis.verdict, diagnosis.preemption, diagnosis.scheduler) == ("fits", None, None)
    assert [note.partition(",")[0] for note in diagnosis.notes] == ["The scheduler has chosen node n1"]


def test_the_message_of_a_successful_preemption_does_not_rule_it_out():
    said = (
        "0/1 nodes are available: 1 Insufficient cpu. "
        "preemption: found a potential placement for pod on node n1, preempting 1 victims"
    )
    app = b.pod("app", cpu="3", priority=10, said=said, age=5)
    diagnosis = explain(b.node("n1"), b.pod("low", cpu="3", on="n1"), app, version="v1.37.0")
    assert diagnosis.preemption.victims == ["default/low"]


GROUP = {"podGroupName": "training"}


def test_a_gang_that_is_not_complete_is_not_blamed_on_a_dead_scheduler():
    diagnosis = explain(b.node("n1"), b.pod("app", schedulingGroup=GROUP), version="v1.37.0")
    assert diagnosis.verdict == "unknown"
    assert "waits until its pod group exists" in diagnosis.notes[0]


@pytest.mark.parametrize(
    "said", ["pod group is unschedulable", "minCount (4) cannot be satisfied: 2 scheduled, 1 remaining"]
)
def test_a_gangs_refusal_is_put_down_to_the_group(said):
    diagnosis = explain(b.node("n1"), b.pod("app", schedulingGroup=GROUP, said=said), version="v1.37.0")
    assert diagnosis.scheduler.text.startswith("The scheduler holds it back with its pod group")


def storage_scores(*objects, version="v1.37.0"):
    claim = b.claim("data", size="10Gi", storageClassName="fast")
    diagnosis = explain(b.nodes("n", 3), objects, claim, b.pod("app", claims=["data"]), version=version)
    return {each.node: each.by.get("VolumeBinding") for each in diagnosis.ranking}


def capacity(node, size, **more):
    body = {"storageClassName": "fast", "nodeTopology": {"matchLabels": {b.HOST: node}}, "capacity": size, **more}
    return b.resource("storage.k8s.io/v1", "CSIStorageCapacity", node, "default", **body)


REPORTING = [
    b.storage_class("fast"),
    b.resource("storage.k8s.io/v1", "CSIDriver", "disk.example.com", spec={"storageCapacity": True}),
    capacity("n-1", "20Gi"),
    capacity("n-2", "100Gi", maximumVolumeSize="10Gi"),
]


def test_from_1_37_nodes_with_storage_to_spare_score_higher():
    assert storage_scores(REPORTING) == {"n-2": 90, "n-1": 50}
    assert storage_scores(REPORTING, version="v1.36.0") == {"n-1": None, "n-2": None}


def test_a_volume_that_exists_is_scored_in_place_of_the_capacity():
    local = b.volume("local", f"{b.HOST} In n-2", size="40Gi", phase="Available", storageClassName="fast")
    assert storage_scores(REPORTING, local) == {"n-2": 75, "n-1": 50}


def test_pods_share_a_shape_although_each_is_given_its_nodes_zone():
    pods = [b.pod(zone, on=zone, labels={b.ZONE: zone}, owner="ReplicaSet/web") for zone in "ab"]
    built = b.cluster([b.node(zone, zone=zone) for zone in "ab"], pods)
    assert len(built.objects.shapes) == 1


def test_a_selector_still_sees_that_zone():
    neighbours = [b.pod(zone, on=zone, labels={b.ZONE: zone}) for zone in "ab"]
    app = b.pod("app", affinity=b.apart_from("", labelSelector={"matchLabels": {b.ZONE: "a"}}))
    assert explain([b.node(zone, zone=zone) for zone in "ab"], neighbours, app).fits == ["b"]
