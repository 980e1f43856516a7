import pytest

from tests.support.agents import agent, drivers_on, waiting
from tests.support.builders import (
    DAY,
    HOST,
    ZONE,
    claim,
    deployment,
    event,
    node,
    pod,
    stateful_set,
    storage_class,
    volume,
    with_pods,
)
from tests.support.questions import audit, explain, table

N1 = node("n1", zone="a")
APP = pod("app", claims=["data"])
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}
PREBIND = 'running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded'


def selected(node_name, **spec):
    made = claim("data", **spec)
    made["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": node_name}
    return made


def claim_event(reason, message, **more):
    made = event("data", reason, message, source="provisioner", **more)
    made["involvedObject"]["kind"] = "PersistentVolumeClaim"
    return made


NOW_CLASS = storage_class("fast", mode="Immediate")
FAST = claim("data", storageClassName="fast")
UNBOUND = {
    "no class and no default": ([claim("data"), NOW_CLASS], "the cluster has no default one", "default, such as fast"),
    "older than the default": (
        [claim("data"), storage_class("fast", annotations=DEFAULT)],
        "was given no default one",
        "with the storage class fast",
    ),
    "no class at all": ([claim("data")], "names no storage class", "Install a provisioner"),
    "it declines a class": ([claim("data", storageClassName=""), NOW_CLASS], 'storageClassName ""', "Recreate claim"),
    "a mistyped class": (
        [claim("data", storageClassName="standrad"), storage_class("standard"), NOW_CLASS],
        "standrad does not exist",
        "with the storage class standard.",
    ),
    "a volume that is too small": (
        [
            claim("data", storageClassName="local", size="2Gi"),
            storage_class("local", "kubernetes.io/no-provisioner"),
            volume("disk", storageClassName="local", phase="Available"),
        ],
        "volume disk would do, but it has only 1 Gi",
        "PersistentVolume",
    ),
    "a driver that no node has": (
        [
            selected("n1", storageClassName="old"),
            storage_class("old", "kubernetes.io/aws-ebs"),
            storage_class("new", "nfs.csi.k8s.io"),
            drivers_on("n1", "nfs.csi.k8s.io"),
            agent("csi-nfs-node", on=["n1"]),
        ],
        "ebs.csi.aws.com, which no node has",
        "with the storage class new.",
    ),
    "its own Event": (
        [
            FAST,
            NOW_CLASS,
            claim_event("ProvisioningFailed", "quota exceeded"),
            claim_event("ExternalProvisioning", "…"),
        ],
        'ProvisioningFailed: "quota exceeded"',
        "Events",
    ),
    "nobody answers": (
        [FAST, NOW_CLASS, claim_event("ExternalProvisioning", "…")],
        "no provisioner has answered",
        "Events",
    ),
    "its provisioner is Pending": (
        [FAST, NOW_CLASS, with_pods(deployment("disk-csi-controller", namespace="system", cpu="9"), None)],
        "Deployment system/disk-csi-controller, has pod disk-csi-controller-0 Pending",
        "For Deployment system/disk-csi-controller",
    ),
}


@pytest.mark.parametrize(("objects", "cause", "fix"), **table(UNBOUND))
def test_an_unbound_claim_is_explained(objects, cause, fix):
    diagnosis = explain(N1, objects, APP)

    assert (diagnosis.verdict, diagnosis.cause.rule) == ("blocked", "VolumeBinding")
    assert cause in diagnosis.cause.text
    assert fix in diagnosis.fixes[0].text


WELL = {
    "it waits for its first pod": [
        FAST,
        storage_class("fast", "disk.csi.acme.io"),
        drivers_on("n1", "disk.csi.acme.io"),
    ],
    "its provisioner is no CSI driver": [
        selected("n1", storageClassName="fast"),
        storage_class("fast", "rancher.io/local-path"),
        drivers_on("n1"),
    ],
    "the nodes' drivers are not known": [
        selected("n1", storageClassName="fast"),
        storage_class("fast", "a.csi.acme.io"),
    ],
    "the Event is about an earlier claim": [
        selected("n1", storageClassName="fast"),
        storage_class("fast"),
        claim_event("ProvisioningFailed", "no", age=2 * DAY),
    ],
}


@pytest.mark.parametrize("objects", **table(WELL))
def test_a_claim_that_may_well_bind_blocks_nothing(objects):
    diagnosis = explain(N1, objects, APP)
    assert (diagnosis.verdict, diagnosis.cause) == ("fits", None)


def test_node_name_with_late_binding_never_starts():
    placed = pod("app", on="n1", claims=["data"], status=waiting("ContainerCreating"))
    diagnosis = explain(N1, FAST, storage_class("fast"), placed)

    assert (diagnosis.verdict, diagnosis.headline) == ("blocked", "Placed on n1 by nodeName, and will never start.")
    assert f'"nodeName":null,"nodeSelector":{{"{HOST}":"n1"}}' in diagnosis.fixes[0].commands[0]
    assert diagnosis.fixes[0].checked
    assert explain(N1, selected("n1", storageClassName="fast"), storage_class("fast"), placed).cause is None


DATA = node("data-1", "dedicated=data:NoSchedule", pool="data", zone="a")
DRIVERS = {
    "Azure": ("disk.csi.azure.com", "csi-azuredisk-node"),
    "GKE": ("pd.csi.storage.gke.io", "pdcsi-node"),
    "Rook": ("rook-ceph.rbd.csi.ceph.com", "csi-rbdplugin"),
    "Longhorn": ("driver.longhorn.io", "longhorn-csi-plugin"),
}


@pytest.mark.parametrize(("driver", "name"), **table(DRIVERS))
def test_a_node_plugin_that_skips_the_pool_is_named_and_patched(driver, name):
    others = [agent("fluent-bit", on=["n1"]), agent("csi-nfs-node", on=["n1"])]
    registered = [drivers_on("n1", driver, "nfs.csi.k8s.io"), drivers_on("data-1")]
    storage = [selected("data-1", storageClassName="fast"), storage_class("fast", driver)]
    app = pod("app", "dedicated", claims=["data"], said=PREBIND)
    diagnosis = explain(N1, DATA, others, agent(name, on=["n1"]), registered, storage, app)

    assert (diagnosis.verdict, diagnosis.cause.behind) == ("blocked", f"DaemonSet/system/{name}")
    assert (diagnosis.fixes[0].checked, diagnosis.unchecked) == (True, [])
    assert "extender" not in diagnosis.scheduler.text


PLUGIN = [agent("acme-csi-node", on=["n1"]), drivers_on("n1", "csi.acme.io"), drivers_on("data-1")]


def test_a_placed_pod_cannot_mount_without_the_driver():
    placed = pod("app", "dedicated", on="data-1", claims=["data"], status=waiting("ContainerCreating"))
    diagnosis = explain(N1, DATA, PLUGIN, claim("data", "pv"), volume("pv", driver="csi.acme.io"), placed)

    assert diagnosis.headline == "Placed on data-1, where its volume cannot be mounted."
    assert diagnosis.cause.behind == "DaemonSet/system/acme-csi-node"


def test_a_topology_label_that_only_the_driver_sets_is_followed_to_it():
    bound = [claim("data", "pv"), volume("pv", "topology.csi.acme.io/zone In a", driver="csi.acme.io")]
    diagnosis = explain(N1, DATA, PLUGIN, bound, pod("app", "dedicated", pool="data", claims=["data"]))

    assert diagnosis.cause.behind == "DaemonSet/system/acme-csi-node"


ON_N2 = volume("pv", f"{HOST} In n2")
IN_B = volume("pv", f"{ZONE} In b")
TIES = {
    "cordoned": ([node("n2", unschedulable=True), ON_N2], "node n2", "cordoned", "Uncordon"),
    "tainted": ([node("n2", "team=a:NoSchedule"), ON_N2], "node n2", "tainted team=a", "toleration"),
    "full": ([node("n2", zone="b", has={"pods": "1"}), pod("x", on="n2"), IN_B], "zone b", "limit of 1 pod", ""),
    "gone": ([ON_N2], "node n2", "not in the cluster", "Bring node n2 back"),
    "an empty zone, by label": ([volume("pv", labels={ZONE: "b"})], "zone b", "has no node", "Add a worker"),
    "only a control plane": (
        [node("cp", "node-role.kubernetes.io/master:NoSchedule", zone="b"), IN_B],
        "zone b",
        "has no worker",
        "Add a worker node in zone b",
    ),
}


@pytest.mark.parametrize(("objects", "place", "wrong", "fix"), **table(TIES))
def test_a_tie_to_a_place_is_said_with_what_is_wrong_there(objects, place, wrong, fix):
    diagnosis = explain(N1, claim("data", "pv"), objects, APP)

    assert diagnosis.cause.text.startswith(f"The volume of claim data ties it to {place}")
    assert wrong in diagnosis.cause.text
    assert fix in diagnosis.fixes[0].text


def test_a_tie_is_said_beside_a_deeper_root():
    stuck = node("n2", "node.cilium.io/agent-not-ready:NoSchedule")
    cause = explain(N1, stuck, agent("cilium"), claim("data", "pv"), ON_N2, APP).cause

    assert cause.text.startswith("The volume of claim data ties it to node n2. Node n2 is stuck")
    assert cause.anonymous.startswith("The volume of claim data ties it to node n2. Node n2 is stuck")


def test_two_volumes_in_two_zones_leave_no_node():
    volumes = [claim("data", "pv"), IN_B, claim("logs", "other"), volume("other", f"{ZONE} In a")]
    diagnosis = explain(N1, node("n2", zone="b"), volumes, pod("app", claims=["data", "logs"]))

    assert diagnosis.cause.text.endswith("that of claim logs to zone a: no node can reach both.")


def test_a_volume_that_every_node_reaches_is_no_tie():
    diagnosis = explain(N1, claim("data", "pv"), volume("pv", f"{ZONE} In a"), pod("app", claims=["data"], cpu="9"))
    assert "volume" not in diagnosis.cause.text


def test_a_stranded_pods_finding_gives_the_tie():
    database = with_pods(stateful_set("db", claims=["data"]), "n2")
    findings = audit(N1, node("n2", "team=a:NoSchedule"), claim("data", "pv"), ON_N2, database)

    assert "ties it to node n2" in findings[0].text


def test_the_node_chosen_for_a_claim_counts_even_in_a_dump_with_no_volumes():
    storage = [selected("data-1", storageClassName="fast"), storage_class("fast", "csi.acme.io")]
    app = pod("app", "dedicated", claims=["data"])
    diagnosis = explain(N1, DATA, PLUGIN, storage, app, unknown={"PersistentVolume": "the dump has none"})

    assert diagnosis.cause.behind == "DaemonSet/system/acme-csi-node"
