"""A CSIDriver's preventPodSchedulingIfMissing."""

import pytest

from tests.support import builders as b
from tests.support.agents import agent, drivers_on
from tests.support.questions import explain

DRIVER = "disk.example.com"
MESSAGE = f"{DRIVER} CSI driver is not installed on the node"
BOUND = [b.claim("data", "disk"), b.volume("disk")]
UNBOUND = [b.claim("data", storageClassName="fast"), b.storage_class("fast")]
APP = b.pod("app", claims=["data"])
# The third has no CSINode at all.
NODES = [b.nodes("n", 3), drivers_on("n-1", DRIVER), drivers_on("n-2")]


def driver(prevents):
    return b.resource("storage.k8s.io/v1", "CSIDriver", DRIVER, spec={"preventPodSchedulingIfMissing": prevents})


@pytest.mark.parametrize("storage", [BOUND, UNBOUND])
def test_nodes_without_the_driver_are_refused(storage):
    diagnosis = explain(NODES, driver(True), storage, APP, version="v1.37.0")
    assert (diagnosis.fits, diagnosis.scheduler_reasons) == (["n-1"], {MESSAGE: 2})


def test_but_only_where_the_driver_asks_for_that():
    assert explain(NODES, driver(False), BOUND, APP, version="v1.37.0").fits == ["n-1", "n-2", "n-3"]


@pytest.mark.parametrize(("version", "verdict"), [("v1.36.0", "fits"), ("v1.37.0", "unknown")])
def test_unread_drivers_matter_from_1_37(version, verdict):
    assert explain(NODES, BOUND, APP, version=version, unknown={"CSIDriver": "it is forbidden"}).verdict == verdict


def test_the_cause_goes_back_to_the_node_plugin():
    nodes = [
        b.node("n-1"),
        b.node("gpu-1", "gpu:NoSchedule", pool="gpu"),
        drivers_on("n-1", DRIVER),
        drivers_on("gpu-1"),
    ]
    plugin = agent("disk-csi-node", on=["n-1"], mounts=f"/var/lib/kubelet/plugins/{DRIVER}")
    said = f"0/2 nodes are available: 1 {MESSAGE}, 1 node(s) didn't match Pod's node affinity/selector."
    app = b.pod("app", "gpu", pool="gpu", claims=["data"], said=said)
    diagnosis = explain(nodes, plugin, driver(True), BOUND, app, version="v1.37.0")

    assert (diagnosis.verdict, diagnosis.scheduler.agreement) == ("blocked", "agrees")
    assert diagnosis.cause.behind == "DaemonSet/system/disk-csi-node"
