"""What a follower records while the real controllers and the real scheduler act."""

import json

import pytest

from tests.faults.staging import following
from tests.support import builders as b
from tests.support import manual
from tests.support.control_plane import ControlPlane
from tests.support.deployment import Deployment
from tests.support.processes import wait_until
from tests.support.programs import program

CONTROLLERS = ["deployment", "replicaset", "node-lifecycle-controller"]
PCI = "dedicated=pci:NoSchedule"
# No kubelet would ever finish a pod's deletion.
AT_ONCE = {"terminationGracePeriodSeconds": 0}
NODES = [b.node("pci-1", PCI, pool="pci"), b.node("ssd-1", pool="ssd", labels={"disk": "ssd"})]
NODES += [b.node(f"{pool}-1", pool=pool, cpu="1") for pool in ("drained", "lost", "full", "polled")]
WORKLOADS = [
    b.deployment("checkout", PCI, pool="pci", **AT_ONCE),
    b.deployment("db", selector={"disk": "ssd"}, **AT_ONCE),
    *(b.deployment(pool, pool=pool, cpu="1", **AT_ONCE) for pool in ("drained", "lost", "full", "polled")),
]
URGENT = b.resource("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=1000)


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as started:
        started.create_all([*NODES, *WORKLOADS, URGENT])
        started.start_controllers(CONTROLLERS)
        flags = [f"--kubeconfig={started.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        started.launch(program("kube-scheduler"), *flags)
        wait_until(lambda: len(placed(started)) == len(WORKLOADS), "every pod's node")
        yield started


@pytest.fixture(scope="module")
def site(plane, tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("history"), plane.kubeconfig) as deployment:
        following(deployment)
        yield deployment


def placed(plane):
    return {pod["metadata"]["name"] for pod in plane.items("v1", "Pod") if pod["spec"].get("nodeName")}


def pod_of(plane, app):
    (name,) = [name for name in placed(plane) if name.startswith(f"{app}-")]
    return name


def effects(site, app, how_many):
    """Waits for so many of what entries did to the Deployment."""
    sql = """
        SELECT entry.kind AS entry, impact.kind, impact.pod, impact.node, impact.by_pod
        FROM scheduling_impact AS impact JOIN scheduling_entry AS entry ON entry.id = impact.entry_id
        WHERE impact.workload = %s ORDER BY entry.at, impact.kind DESC"""
    site.wait_until(lambda: site.query(sql, f"Deployment/default/{app}")[how_many - 1])
    return [tuple(filter(None, row.values())) for row in site.query(sql, f"Deployment/default/{app}")]


def spell_of(site, app):
    sql = "SELECT * FROM scheduling_spell WHERE workload = %s"
    return site.wait_until(lambda: site.query(sql, f"Deployment/default/{app}")[0])


def run_the_undo(plane, site, app, words):
    """Runs the first fix as it is printed, once that is the one with these words."""

    def undos():
        answer = json.loads(site.podfit("explain", f"deploy/{app}", "--at=now", "-o", "json").stdout)
        return [fix for each in answer["diagnoses"] for fix in each["fixes"][:1] if words in fix["text"]]

    commands = site.wait_until(undos, "the undo")[0]["commands"]
    manual.run("\n".join(commands), site.folder, KUBECONFIG=plane.kubeconfig)


def test_a_deploy_that_drops_a_toleration_and_its_undo(plane, site):
    def templates():
        return [(row["revision"], json.loads(row["steering"])["clauses"]) for row in site.rows("entry")]

    plane.patch(plane.path_of(WORKLOADS[0]), {"spec": {"template": {"spec": {"tolerations": None}}}})
    spell = spell_of(site, "checkout")
    assert (spell["starting_entry_id"], json.loads(spell["cause"])["taint"]) == (site.rows("entry")[0]["id"], PCI)
    run_the_undo(plane, site, "checkout", "again, as it did before revision 2")
    assert effects(site, "checkout", 2) == [("template", "stranded"), ("template", "unblocked")]
    site.wait_until(lambda: templates()[1][0], "the undo's number")
    assert templates() == [("2", [f"no longer tolerates {PCI}"]), ("3", [f"tolerates {PCI}"])]
    rows = site.query("SELECT name, key, ended_at IS NULL AS is_open FROM podfit_tolerations ORDER BY started_at")
    assert [tuple(row.values()) for row in rows] == [("checkout", "dedicated", False), ("checkout", "dedicated", True)]


def test_a_removed_label(plane, site):
    plane.kubectl("label", "node", "ssd-1", "disk-", "unused=true")
    assert effects(site, "db", 1) == [("label", "stranded", "ssd-1")]
    assert [row["label"] for row in site.rows("entry") if row["kind"] == "label"] == ["disk"]
    plane.kubectl("delete", "pod", pod_of(plane, "db"))
    run_the_undo(plane, site, "db", "Put the label disk=ssd back")
    assert effects(site, "db", 2)[1] == ("label", "unblocked", "ssd-1")
    wait_until(lambda: pod_of(plane, "db"), "its node", ignoring=ValueError)


def test_a_drain(plane, site):
    pod = pod_of(plane, "drained")
    plane.kubectl("drain", "drained-1")
    assert effects(site, "drained", 2) == [
        ("cordon", "stranded", "drained-1"),
        ("cordon", "displaced", pod, "drained-1"),
    ]
    spell_of(site, "drained")
    plane.kubectl("uncordon", "drained-1")
    assert effects(site, "drained", 3)[2] == ("uncordon", "unblocked", "drained-1")


def test_a_deleted_node(plane, site):
    pod = pod_of(plane, "lost")
    plane.kubectl("delete", "node", "lost-1")
    assert effects(site, "lost", 2) == [("nodes", "stranded", "lost-1"), ("nodes", "displaced", pod, "lost-1")]


def preempt(plane, pool):
    """Gives the victim and the pod that took its place."""
    victim = pod_of(plane, pool)
    plane.create(b.deployment(f"urgent-{pool}", pool=pool, cpu="1", priorityClassName="urgent"))
    return victim, wait_until(lambda: pod_of(plane, f"urgent-{pool}"), "the preemption", ignoring=ValueError)


def test_a_preemption(plane, site):
    victim, preemptor = preempt(plane, "full")
    site.wait_until(lambda: preemptor in effects(site, "full", 1)[0])
    assert effects(site, "full", 1) == [("preemption", "preempted", victim, "full-1", preemptor)]


def test_a_preemption_between_two_polls(plane, tmp_path):
    with Deployment(tmp_path, plane.kubeconfig) as polling:
        polling.podfit("snapshot").check_returncode()
        victim, preemptor = preempt(plane, "polled")
        polling.podfit("snapshot").check_returncode()
        assert effects(polling, "polled", 1) == [("preemption", "preempted", victim, "polled-1", preemptor)]
