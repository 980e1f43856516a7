import pytest

from scheduling.engine.diagnosis.diagnose import diagnose_workload
from scheduling.engine.workloads.grouping import workloads
from tests.support.agents import agent, waiting
from tests.support.builders import MINUTE, NOW, cluster, deployment, node, pod, with_pods
from tests.support.questions import audit, explain, table

OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"
LINUX = node("linux-1", labels={OS: "linux", ARCH: "amd64"})
WINDOWS = node("win-1", "os=windows:NoSchedule", labels={OS: "windows", ARCH: "amd64"})
ARM = node("arm-1", "arch=arm64:NoSchedule", labels={OS: "linux", ARCH: "arm64"})
NODES = [LINUX, WINDOWS, ARM]
NO_IMAGE = waiting("ImagePullBackOff")

ASTRAY = {
    "Windows": ("win-1", NO_IMAGE, f"{OS}=linux"),
    "Arm": ("arm-1", waiting("CrashLoopBackOff", "Running"), f"{ARCH}=amd64"),
    "with no Ready condition": ("arm-1", waiting("CrashLoopBackOff", "Running") | {"conditions": []}, f"{ARCH}=amd64"),
}


@pytest.mark.parametrize(("on", "status", "selector"), **table(ASTRAY))
def test_a_blanket_toleration_onto_another_platform_leads(on, status, selector):
    app = pod("app", "*", on=on, status=status)
    diagnosis = explain(NODES, app)
    finding = audit(NODES, app)[0]

    assert (diagnosis.verdict, diagnosis.fixes[0].text) == ("blocked", f"Add the nodeSelector {selector}.")
    assert (finding.id, finding.severity, finding.text) == ("blanket-toleration", "high", diagnosis.cause.text)
    assert selector in finding.remedy


def test_a_daemon_set_that_fails_on_windows_is_found_too():
    assert audit(NODES, agent("exporter", "*", on=["linux-1"], down=["win-1"]))[0].subject == "system/exporter"


def test_an_untainted_windows_node_is_blamed_on_the_missing_selector():
    bare = node("win-1", labels={OS: "windows"})
    assert explain(LINUX, bare, pod("app", on="win-1", status=NO_IMAGE)).cause.text.startswith("No selector or taint")


AT_HOME = {
    "it runs": pod("app", "*", on="win-1"),
    "it asked for Windows": pod("app", "*", on="win-1", status=NO_IMAGE, selector={OS: "windows"}),
    "it tolerates Windows by name": pod("app", "os", on="win-1", status=NO_IMAGE),
    "it has only just come": pod("app", "*", on="win-1", status=waiting("ContainerCreating"), age=MINUTE),
    "it fails on Linux": pod("app", "*", on="linux-1", status=NO_IMAGE),
}


@pytest.mark.parametrize("app", **table(AT_HOME))
def test_a_pod_that_may_be_at_home_is_left_alone(app):
    assert explain(NODES, app).cause is None
    assert all(finding.severity != "high" for finding in audit(NODES, app))


def evicted_twice(pressure, *tolerations, reason="Evicted"):
    operator, replica_set, *pods = with_pods(deployment("app", *tolerations), "n1", "n1", "n1")
    for failed in pods[:2]:
        failed["status"] = {"phase": "Failed", "reason": reason}
    pods[2]["status"] = {"phase": "Pending"}
    taints = [f"node.kubernetes.io/{pressure}:NoSchedule"] if pressure else []
    return [node("n1", *taints), node("n2"), operator, replica_set, pods]


@pytest.mark.parametrize("pressure", ["disk-pressure", "memory-pressure", "pid-pressure"])
def test_a_blanket_toleration_that_returns_a_pod_to_pressure_leads(pressure):
    objects = evicted_twice(pressure, "*:NoSchedule", "team")
    diagnosis = explain(objects, name="app-2")
    finding = audit(objects)[0]

    assert (finding.id, finding.severity, finding.text) == ("blanket-toleration", "high", diagnosis.cause.text)
    assert pressure in finding.text
    assert (diagnosis.verdict, diagnosis.fixes[0].opens) == ("blocked", ["n2"])
    assert '"tolerations":[{"key":"team","operator":"Exists"}]' in diagnosis.fixes[0].commands[0]


NO_LOOP = {
    "the pressure is over": evicted_twice(None, "*"),
    "the taint keeps it off": evicted_twice("disk-pressure"),
    "its pods failed by themselves": evicted_twice("disk-pressure", "*", reason="DeadlineExceeded"),
}


@pytest.mark.parametrize("objects", **table(NO_LOOP))
def test_there_is_no_loop(objects):
    assert explain(objects, name="app-2").cause is None
    assert all(finding.severity != "high" for finding in audit(objects))


def test_a_workload_is_told_of_its_pod_on_windows_although_its_first_is_well():
    *others, astray = with_pods(deployment("app", "*"), "linux-1", "win-1")
    built = cluster(NODES, others, {**astray, "status": NO_IMAGE})
    [diagnosis] = diagnose_workload(built, workloads(built)["Deployment/default/app"], NOW)

    assert "onto the Windows node win-1" in diagnosis.cause.text
    assert "patch deployment app" in diagnosis.fixes[0].commands[0]
