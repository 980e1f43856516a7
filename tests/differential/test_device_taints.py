"""Device taints with the real controllers and a scheduler that binds: printed fixes, and evictions."""

import pytest

from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.runner import run_plan
from scheduling.engine.plans.steps import TaintDevices
from scheduling.sources.kube.api import Api
from scheduling.sources.kube.live import list_cluster
from scheduling.sources.kube.target import Target
from tests.differential.test_fixes import shell, starting_with
from tests.differential.test_fixes_to_the_end import is_refused
from tests.support import builders as b
from tests.support import devices as d
from tests.support.control_plane import ControlPlane
from tests.support.processes import wait_until
from tests.support.programs import program

CONTROLLERS = ["deployment", "replicaset", "resourceclaim-controller", "device-taint-eviction-controller"]
RESERVED = "example.com/reserved=ml:NoSchedule"
BROKEN = "example.com/unhealthy:NoExecute"
CONFIG = [{"opaque": {"driver": d.DRIVER, "parameters": {"sharing": "off"}}}]
MISTYPED = d.ask(tolerating=["example.com/reserved=ML"])
# Each has a namespace and a node of its own name: (kind, claim or template, the device's taints, the fix's start).
CASES = {
    "template": ("Deployment", d.template("gpu", config=CONFIG), [RESERVED], "Add a toleration"),
    "mistyped": ("ReplicaSet", d.template("gpu", MISTYPED), [RESERVED], "Correct the toleration"),
    "alternatives": ("Pod", d.template("gpu", [d.ask("false"), d.ask()]), [RESERVED, "b:NoSchedule"], "Add a"),
    "claim": ("Pod", d.claim("gpu"), [RESERVED], "Add a toleration"),
    "rule": ("Deployment", d.template("gpu"), [], "Delete DeviceTaintRule rule"),
}
# On node "evict", a pod for each of these.
TOLERATIONS = {"plain": [], "any-effect": ["example.com/unhealthy"], "tolerant": [BROKEN], "spared": []}


def objects_of(name, kind, claim, taints):
    uses = d.using("gpu") if claim["kind"] == "ResourceClaim" else d.from_template()
    own = {"namespace": name, "pool": name, **uses}
    return [
        b.namespace(name),
        b.node(name, pool=name),
        d.gpus(name, 1, *taints),
        {**claim, "metadata": claim["metadata"] | {"namespace": name}},
        b.pod("app", **own) if kind == "Pod" else b.workload(kind, "app", **own),
    ]


def evictable():
    yield b.node("evict", pool="evict")
    yield d.resource_slice("evict", *(d.device(name, use=name) for name in TOLERATIONS))
    for name, tolerating in TOLERATIONS.items():
        yield d.claim(name, d.ask(f"{d.ATTRIBUTES}.?use.orValue('') == '{name}'", tolerating=tolerating))
        yield b.pod(name, pool="evict", **d.using(name))


def pods_in(plane, namespace):
    return plane.get(f"/api/v1/namespaces/{namespace}/pods")["items"]


def are_all(plane, namespace, test):
    pods = pods_in(plane, namespace)
    return bool(pods) and all(map(test, pods))


def is_bound(pod):
    return bool(pod["spec"].get("nodeName"))


def listed(plane):
    return Cluster.of(*list_cluster(Api(Target(str(plane.kubeconfig)), 30), "test"))


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(d.API_SERVER_FLAGS) as plane:
        cases = [objects_of(name, *case[:3]) for name, case in CASES.items()]
        plane.create_all(b.flatten([d.device_class(), d.taint_rule("rule", RESERVED, pool="rule"), cases, evictable()]))
        plane.start_controllers(CONTROLLERS, [d.GATES])
        flags = [f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false", "--secure-port=0", d.GATES]
        plane.launch(program("kube-scheduler"), *flags)
        wait_until(lambda: all(are_all(plane, name, is_refused) for name in CASES), "a refusal in every case")
        wait_until(lambda: are_all(plane, "default", is_bound), "the pods to evict")
        yield plane


@pytest.fixture(scope="module")
def stuck(plane):
    return listed(plane)


@pytest.mark.parametrize("name", CASES)
def test_the_pod_is_placed_after_the_fix(plane, stuck, name):
    [diagnosis] = diagnose_pods(stuck, [pod for pod in stuck.pods_on("") if pod.namespace == name], b.NOW)
    fix = starting_with(CASES[name][3], diagnosis)
    assert (diagnosis.scheduler.agreement, fix.checked, fix.opens) == ("agrees", True, [name])

    for command in fix.commands:
        shell(plane, command)

    wait_until(lambda: are_all(plane, name, is_bound), f"the pod of {name} to be placed", timeout=20)
    if name == "template":
        assert (
            plane.get(f"/apis/{d.API}/namespaces/{name}/resourceclaimtemplates/gpu")["spec"]["spec"]["devices"][
                "config"
            ]
            == CONFIG
        )


def test_predicted_evictions_are_the_real_ones(plane):
    step = TaintDevices(nodes=("evict",), devices=("plain", "any-effect", "tolerant"), taints=(BROKEN,))
    preview = run_plan(listed(plane), Plan((step,)))
    predicted = {each.pod.removeprefix("default/") for each in preview.evicted}
    for command in preview.commands:
        shell(plane, command.text)

    def marked():
        return {pod.name for pod in listed(plane).objects.pods.values() if pod.evicted_by_device_taint}

    wait_until(lambda: marked() >= predicted, "the evictions", timeout=30, interval=0.5)
    assert marked() == predicted
    # Before 1.35 the scheduler does not copy a claim's tolerations to where the controller reads them.
    assert predicted == {"plain", "any-effect"} | ({"tolerant"} if plane.version < (1, 35) else set())
