"""What podfit expects a template to become, against what the API server and the DaemonSet controller make of it."""

import pytest
from msgspec.structs import replace

from scheduling.engine.admission.defaults import admit
from scheduling.engine.model.policy import Policy
from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.kube_client import ApiError
from tests.support.mistaken_manifests import MISTAKES
from tests.support.processes import wait_until
from tests.support.questions import as_dumped, manifest, table

GPU = "nvidia.com/gpu"
NOT_READY = "node.kubernetes.io/not-ready"
SCHEDULING = {"nodeSelector": {"vm": "yes"}, "tolerations": [b.toleration("vm:NoExecute"), b.toleration("a=b")]}
KATA = b.resource(
    "node.k8s.io/v1",
    "RuntimeClass",
    "kata",
    handler="kata",
    scheduling=SCHEDULING,
    overhead={"podFixed": {"cpu": "250m"}},
)
LIMITED = b.container(resources={"limits": {"cpu": "2", "memory": "1Gi"}, "requests": {"cpu": "1"}})
PODS = {
    "nothing tolerated": b.pod("app"),
    "everything tolerated": b.pod("app", "*"),
    "every NoSchedule tolerated": b.pod("app", "*:NoSchedule"),
    "its own not-ready toleration": b.pod("app", f"{NOT_READY}:NoExecute:10"),
    "a not-ready toleration that can never match": b.pod("app", f"{NOT_READY}=x"),
    "limits for requests": b.pod("app", containers=[LIMITED]),
    "ports on the host's network": b.pod(
        "app", hostNetwork=True, containers=[b.container(ports=[{"containerPort": 53}])]
    ),
    "a RuntimeClass": b.pod("app", cpu="1", pool="a", runtimeClassName="kata"),
    "a RuntimeClass that covers its toleration": b.pod("app", "vm:NoExecute:5", "a", runtimeClassName="kata"),
    "a GPU": b.pod("app", needs={GPU: "1"}),
    "a GPU in an init container": b.pod("app", initContainers=[b.container("init", {GPU: "1", "a.io/fpga": "1"})]),
    "a GPU that it tolerates": b.pod("app", f"{GPU}:NoSchedule", needs={GPU: "1"}),
}


@pytest.fixture(scope="module", params=[False, True], ids=["default", "ExtendedResourceToleration"])
def plane(request):
    with ControlPlane(["--enable-admission-plugins=ExtendedResourceToleration"] if request.param else []) as plane:
        plane.create_all([b.node("n1"), KATA, b.pod("existing", needs={GPU: "1"})])
        plane.has_plugin = request.param
        yield plane


def shape_of(pod):
    [shape] = b.cluster(b.node("n1"), pod).objects.shapes.values()
    return comparable(shape)


def comparable(shape):
    return replace(shape, node_selector=set(shape.node_selector), owner=None, labels={})


def test_a_dry_run_gives_the_expected_pod(plane):
    # With the plugin on, podfit has to learn that from the existing pod, and then from the setting alone.
    clusters = [
        as_dumped(plane),
        b.cluster(b.node("n1"), KATA, policy=Policy(extended_resource_toleration=plane.has_plugin)),
    ]
    for name, pod in PODS.items():
        real = shape_of(plane.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod))
        for cluster in clusters:
            assert comparable(admit(cluster, manifest(pod).workloads[0].template, daemon=False)) == real, name


def test_a_daemon_sets_pod_gets_the_expected_tolerations(shared_plane):
    agents = [
        b.daemon_set("plain"),
        b.daemon_set("host", hostNetwork=True),
        b.daemon_set("timed", f"{NOT_READY}:NoExecute:10", "spot"),
        b.daemon_set("blanket", "*"),
    ]
    shared_plane.create_all([b.node("n1"), *agents])
    shared_plane.start_controllers(["daemonset"])
    wait_until(lambda: len(shared_plane.items("v1", "Pod")) == len(agents), "the DaemonSets' pods")
    cluster = as_dumped(shared_plane)

    assert {each.owner.name: each.tolerations for each in cluster.objects.shapes.values()} == {
        each.name: admit(cluster, each.template, daemon=True).tolerations for each in manifest(*agents).workloads
    }


@pytest.mark.parametrize(("written", "_words"), **table(MISTAKES))
def test_the_server_refuses_each_mistake(shared_plane, written, _words):
    path = "/apis/apps/v1/namespaces/default/deployments?dryRun=All&fieldValidation=Strict"
    assert shared_plane.request("POST", path, b.deployment("app"))
    with pytest.raises(ApiError, match=r": 4(00|22) "):
        shared_plane.request("POST", path, written)
