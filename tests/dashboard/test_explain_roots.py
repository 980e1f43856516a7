"""Causes beyond the filters, as bare `explain` tells them."""

import gc
import io

import pytest
from click.testing import CliRunner

from dashboard.cli import main
from scheduling.engine.audit.assessment import assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.diagnosis.document import for_viewer
from scheduling.sources.files.dumps import Dump
from tests.support import builders as b

STARTING = {"phase": "Pending"}


@pytest.fixture
def explain(tmp_path):
    def explain(*objects):
        (tmp_path / "dump.json").write_text(b.dump_text(*objects))
        result = CliRunner().invoke(main, ["explain", "--from", str(tmp_path / "dump.json")])
        return " ".join(result.stdout.split())

    yield explain
    gc.enable()


def daemon_pod(name, node, *tolerations, **more):
    pin = b.node_affinity(f"metadata.name In {node}")
    return b.pod(f"{name}-{node}", *tolerations, owner=f"DaemonSet/{name}", affinity=pin, **more)


def seen_from_default(objects, key):
    cluster = b.cluster(objects)
    [diagnosis] = diagnose_pods(cluster, [cluster.objects.pods[key]], b.NOW)
    return repr(for_viewer(diagnosis, lambda namespace: namespace == "default"))


def test_an_inline_volume_needs_its_driver(explain):
    volumes = [{"name": "keys", "csi": {"driver": "vault.csi.example.com"}}]
    said = explain(
        b.node("n1"),
        b.node("n2", "team=pay:NoSchedule"),
        b.csi_node("n1", 9, "vault.csi.example.com"),
        b.csi_node("n2", 9),
        b.with_pods(b.daemon_set("vault-csi-node"), "n1"),
        b.pod("app", "team", on="n2", volumes=volumes, status=STARTING),
    )
    assert "which its inline volume needs" in said
    assert "patch daemonset vault-csi-node" in said


@pytest.mark.parametrize(
    ("mode", "node", "is_held"), [("Once", "n2", True), ("Once", "n1", False), ("Many", "n2", False)]
)
def test_a_rollout_waits_on_its_old_pods_volume(explain, mode, node, is_held):
    attached = {"attacher": "disk.example.com", "nodeName": "n1", "source": {"persistentVolumeName": "pv"}}
    said = explain(
        b.resource("storage.k8s.io/v1", "VolumeAttachment", "pv-on-n1", spec=attached),
        b.node("n1"),
        b.node("n2"),
        b.claim("data", "pv"),
        b.volume("pv", accessModes=[f"ReadWrite{mode}"]),
        b.with_pods(b.deployment("wiki", claims=["data"]), "n1"),
        b.workload("ReplicaSet", "wiki-new", owner="Deployment/wiki"),
        b.pod("wiki-new-0", on=node, owner="ReplicaSet/wiki-new", claims=["data"], status=STARTING),
    )
    assert ('"type":"Recreate"' in said) == is_held


def test_a_daemon_set_is_kept_off_virtual_nodes_and_keeps_its_affinity(explain):
    virtual = b.node("v1", "virtual-kubelet.io/provider=x:NoSchedule", labels={"type": "virtual"}, has={"pods": "1"})
    agent = b.daemon_set("agent", "*", affinity=b.node_affinity("legacy DoesNotExist"))
    objects = [b.node("n1"), virtual, b.pod("app", on="v1"), agent, daemon_pod("agent", "v1", "*")]
    said = explain(objects)
    assert "Fix (checked" in said
    assert '"DoesNotExist"},{"key":"type","operator":"NotIn","values":["virtual"]}' in said
    findings = assess(b.cluster(objects), Clock(b.NOW)).findings
    assert "Exclude those nodes by node affinity." in [finding.remedy for finding in findings]


@pytest.mark.parametrize(
    ("term", "advice"),
    [
        (f"{b.HOST} In n1", "Move other pods off node n1, starting with the largest (other/hog and default/small)."),
        (f"{b.ZONE} In a", "Add a node in zone a"),
    ],
)
def test_room_is_made_where_the_volume_is(explain, term, advice):
    objects = [b.node("n1", zone="a"), b.node("n2", zone="b"), b.claim("data", "pv"), b.volume("pv", term)]
    objects += [b.pod("hog", on="n1", cpu="2", namespace="other"), b.pod("small", on="n1", cpu="1")]
    objects += [b.pod("db", cpu="2", claims=["data"])]
    said = explain(objects)
    assert advice in said
    assert "Add capacity" not in said
    assert "hog" not in seen_from_default(objects, "default/db")


def test_a_port_held_on_every_node_is_told_of_once(explain):
    holder = b.with_pods(b.daemon_set("probe", namespace="other", port=7000), "n1", "n2")
    objects = [b.node("n1"), b.node("n2"), holder, b.daemon_set("agent", port=7000)]
    objects += [daemon_pod("agent", node, port=7000) for node in ("n1", "n2")]
    said = explain(objects)
    assert "and 1 more like it" in said
    assert said.count("by DaemonSet other/probe") == 1
    assert "probe" not in seen_from_default(objects, "default/agent-n1")


def test_the_only_row_does_not_repeat_the_cause(explain):
    assert explain(b.node("n1", "team=pay:NoSchedule"), b.pod("app", "team=*")).count("is no wildcard") == 1


@pytest.mark.parametrize(("ready", "made_at"), [("False", b.NOW - 600), ("Unknown", 0)])
def test_only_a_live_kubelets_heartbeat_dates_a_dump(ready, made_at):
    node = b.node("n1")
    node["status"]["conditions"] = [{"type": "Ready", "status": ready, "lastHeartbeatTime": b.ago(600)}]
    dump = Dump()
    dump.add_file("dump", io.BytesIO(b.dump_text(node).encode()))
    assert dump.facts().made_at == made_at
