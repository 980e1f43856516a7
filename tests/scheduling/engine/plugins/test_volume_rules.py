import pytest

from tests.support.builders import HOST, ZONE, claim, csi_node, node, pod, resource, storage_class, volume
from tests.support.questions import explain, reasons, table

NODES = [node("n1", zone="a"), node("n2", zone="b")]
APP = pod("app", claims=["data"])
STORAGE = "storage.k8s.io/v1"
WAITING = claim("data", storageClassName="fast")
IN_B = {"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}
EBS = "ebs.csi.aws.com"

ON_N1 = {
    "a volume's affinity": (
        [claim("data", "pv"), volume("pv", f"{ZONE} In b")],
        f"the volume of claim data can be reached only from {ZONE}=b",
    ),
    "a volume's zone label": (
        [claim("data", "pv"), volume("pv", labels={ZONE: "b__c"})],
        f"the volume of claim data is in {ZONE} in (b,c)",
    ),
    "a class's topology": (
        [WAITING, storage_class("fast", allowedTopologies=[IN_B])],
        "claim data can get no volume here: outside the allowedTopologies of class fast",
    ),
    "local volumes": (
        [
            WAITING,
            storage_class("fast", "kubernetes.io/no-provisioner"),
            volume("pv", f"{HOST} In n2", phase="Available", storageClassName="fast"),
        ],
        "claim data can get no volume here: none matches, and class fast provisions none",
    ),
    "storage capacity": (
        [
            WAITING,
            storage_class("fast"),
            resource(STORAGE, "CSIDriver", "disk.example.com", spec={"storageCapacity": True}),
            resource(
                STORAGE,
                "CSIStorageCapacity",
                "b",
                "default",
                storageClassName="fast",
                capacity="1Gi",
                nodeTopology={"matchLabels": {ZONE: "b"}},
            ),
        ],
        "claim data needs 1 Gi, more than the storage here has",
    ),
    "the number of volumes": (
        [
            [claim(name, name) for name in ("data", "logs")],
            [volume(name) for name in ("data", "logs")],
            csi_node("n1", 1),
            pod("other", on="n1", claims=["logs"]),
        ],
        "its volumes would exceed the limit of 1 volume for disk.example.com",
    ),
}


@pytest.mark.parametrize(("objects", "evidence"), **table(ON_N1))
def test_one_node_is_refused(objects, evidence):
    assert reasons(explain(NODES, objects, APP)) == {"n1": [evidence]}


EVERYWHERE = {
    "no claim": ([], "Its PersistentVolumeClaim data does not exist.", "no current node"),
    "not bound yet": (
        [WAITING, storage_class("fast", mode="Immediate")],
        "Claim data is not bound to a volume yet.",
        "not now",
    ),
    "no such class": (
        [WAITING],
        "Claim data has no volume: its storage class fast does not exist.",
        "no current node",
    ),
    "no volume": ([claim("data", "pv")], "Its PersistentVolume pv does not exist.", "no current node"),
}


@pytest.mark.parametrize(("objects", "text", "horizon"), **table(EVERYWHERE))
def test_the_scheduler_gives_up_before_it_counts_nodes(objects, text, horizon):
    diagnosis = explain(NODES, node("n3", "a:NoSchedule"), objects, APP)
    assert (diagnosis.cause.text, diagnosis.cause.horizon, diagnosis.scheduler_reasons) == (text, horizon, {})


@pytest.mark.parametrize(("mode", "fits"), [("ReadWriteOncePod", []), ("ReadWriteOnce", ["n1", "n2"])])
def test_only_read_write_once_pod_is_exclusive(mode, fits):
    user = pod("other", on="n1", claims=["data"])
    assert explain(NODES, claim("data", "pv", mode=mode), volume("pv"), user, APP).fits == fits


@pytest.mark.parametrize(("read_only", "fits"), [(False, ["n2"]), (True, ["n1", "n2"])])
def test_an_inline_disk_is_shared_only_read_only(read_only, fits):
    disks = [{"name": "d", "gcePersistentDisk": {"pdName": "d", "readOnly": read_only}}]
    assert explain(NODES, pod("other", on="n1", volumes=disks), pod("app", volumes=disks)).fits == fits


@pytest.mark.parametrize(
    ("version", "source", "fits"),
    [
        ("v1.31.9", {"driver": EBS}, ["n1", "n2"]),
        ("v1.32.0", {"driver": EBS}, ["n2"]),
        ("v1.32.0", {"driver": None, "awsElasticBlockStore": {"volumeID": "vol-1"}}, ["n1", "n2"]),
    ],
)
def test_leftover_attachments_count_from_1_32_and_only_for_csi_volumes(version, source, fits):
    spec = {"attacher": EBS, "nodeName": "n1", "source": {"persistentVolumeName": "old"}}
    leftover = [volume("old", **source), resource(STORAGE, "VolumeAttachment", "old", spec=spec)]
    own = [claim("data", "pv"), volume("pv", driver=EBS), APP]
    assert explain(NODES, csi_node("n1", 1, EBS), leftover, own, version=version).fits == fits


@pytest.mark.parametrize(
    ("version", "fits"), [("v1.26.0", ["n3"]), ("v1.27.0", []), ("v1.31.9", []), ("v1.32.0", ["n3"])]
)
def test_from_1_27_to_1_31_a_volumes_host_name_is_taken_for_a_node_name(version, fits):
    local = [node("n3", labels={HOST: "host-3"}), claim("data", "pv"), volume("pv", f"{HOST} In host-3")]
    assert explain(NODES, local, APP, version=version).fits == fits
