"""The fixes for what is behind a cause, run against the real controllers and scheduler."""

import pytest

from scheduling.engine.diagnosis.diagnose import diagnose_pods
from tests.differential.test_fixes import CONTROLLERS, shell
from tests.support import builders as b
from tests.support.processes import wait_until
from tests.support.programs import program
from tests.support.questions import as_dumped

GPU = "nvidia.com/gpu"
CILIUM = "node.cilium.io/agent-not-ready"
LABEL = {"feature.node.kubernetes.io/pci-10de.present": "true"}
NO_KUBELET = {"terminationGracePeriodSeconds": 0}  # none is there to confirm a deletion
# Each case has a namespace and a pool of its own name.
OBJECTS = [
    b.node("gpu-1", f"{GPU}=true:NoSchedule", pool="gpu"),
    b.daemon_set("nfd-worker", f"{GPU}=present:NoSchedule", namespace="gpu", pool="gpu"),
    b.daemon_set("nvidia-device-plugin", GPU, namespace="gpu", selector=LABEL),
    b.deployment("app", GPU, namespace="gpu", pool="gpu", needs={GPU: "1"}),
    b.node("stuck-1", f"{CILIUM}=true:NoExecute", pool="stuck"),
    b.daemon_set("cilium", namespace="stuck", pool="stuck"),
    b.deployment("app", namespace="stuck", pool="stuck"),
    b.node("named-1", pool="named"),
    b.storage_class("late"),
    b.claim("data", namespace="named", storageClassName="late"),
    b.stateful_set("app", namespace="named", claims=["data"], nodeName="named-1", **NO_KUBELET),
    b.node("classless-1", pool="classless"),
    b.claim("data", namespace="classless"),
    b.deployment("app", namespace="classless", pool="classless", claims=["data"]),
]
NAMESPACES = ("gpu", "stuck", "named", "classless")


def pods_of(plane, namespace, app):
    return plane.get(f"/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{app}")["items"]


def claim_in(plane, namespace):
    return plane.get(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/data")


@pytest.fixture(scope="module")
def before(shared_plane):
    plane = shared_plane
    plane.create_all([*map(b.namespace, NAMESPACES), *OBJECTS])
    plane.start_controllers([*CONTROLLERS, "persistentvolume-binder"], ["--pvclaimbinder-sync-period=1s"])
    plane.launch(
        program("kube-scheduler"), f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false", "--secure-port=0"
    )
    wait_until(lambda: all(pods_of(plane, namespace, "app") for namespace in NAMESPACES), "the pods")
    return as_dumped(plane, context="test")


def run_first_fix(plane, cluster, namespace):
    pods = [pod for pod in cluster.objects.pods.values() if pod.namespace == namespace]
    [diagnosis] = diagnose_pods(cluster, pods, b.NOW)
    assert diagnosis.verdict == "blocked"
    for command in diagnosis.fixes[0].commands:
        shell(plane, command)
    return diagnosis.fixes[0]


@pytest.mark.parametrize(("namespace", "agent"), [("gpu", "nfd-worker"), ("stuck", "cilium")])
def test_the_agent_gets_its_pod_on_the_node(shared_plane, before, namespace, agent):
    fix = run_first_fix(shared_plane, before, namespace)

    def nodes_of_agent():
        return [pod["spec"].get("nodeName") for pod in pods_of(shared_plane, namespace, agent)]

    assert fix.opens == [f"{namespace}-1"]
    wait_until(lambda: nodes_of_agent() == fix.opens, f"a pod of {agent}")


def test_without_node_name_the_scheduler_chooses_a_node_for_the_claim(shared_plane, before):
    def chosen_node():
        annotations = claim_in(shared_plane, "named")["metadata"].get("annotations", {})
        return annotations.get("volume.kubernetes.io/selected-node")

    assert chosen_node() is None
    run_first_fix(shared_plane, before, "named")

    wait_until(lambda: chosen_node() == "named-1", "a node for the claim")


def test_a_claim_that_exists_gets_the_new_default_class(shared_plane, before):
    run_first_fix(shared_plane, before, "classless")

    wait_until(lambda: claim_in(shared_plane, "classless")["spec"].get("storageClassName") == "late", "its class")
