"""The plans that podfit writes, run as printed with real kubectl, controllers and scheduler."""

import re

import pytest

from scheduling.engine.plans.dedicate import dedicate_pool
from scheduling.engine.plans.replace import replace_pool
from tests.differential.test_fixes import shell
from tests.support import builders as b
from tests.support.drain_builders import budget
from tests.support.kubelets import Kubelets, app_of
from tests.support.processes import wait_until
from tests.support.questions import as_dumped
from tests.support.release_trial import start_scheduler

CONTROLLERS = ["deployment", "replicaset", "statefulset", "daemonset", "disruption"]
WANTED = {"web": 8, "pay": 4, "db": 2, "plain": 2}
# Left alone, a rollout would take down two of web's pods, and one of pay's.
BUDGETS = {"web": 7, "pay": 4, "db": 1}


def shop(name, budgets):
    """Each test has a namespace and a pool of this name, and keeps to nodes with its own label."""
    pod = {"namespace": name, "selector": {"test": name}, "terminationGracePeriodSeconds": 0}
    in_pool = b.node_affinity(f"{b.POOL} In {name}")
    return [
        b.namespace(name),
        *(b.node(f"{name}-{zone}", pool=name, zone=zone, labels={"test": name}) for zone in "ab"),
        b.deployment("web", spec={"replicas": 8}, cpu="300m", pool=name, **pod),
        b.deployment("pay", spec={"replicas": 4}, cpu="300m", **pod),
        b.stateful_set("db", spec={"replicas": 2}, cpu="500m", **pod),
        b.deployment("plain", spec={"replicas": 2}, affinity=b.apart_from("plain"), **pod),
        b.daemon_set("agent", cpu="100m", affinity=in_pool, **pod),
        *(budget(app, namespace=name, minAvailable=least) for app, least in budgets.items()),
    ]


@pytest.fixture(scope="module")
def kubelets(shared_plane):
    start_scheduler(shared_plane)
    shared_plane.start_controllers(CONTROLLERS, ["--kube-api-qps=500", "--kube-api-burst=500"])
    with Kubelets(shared_plane) as kubelets:
        yield kubelets


def start(plane, kubelets, name, budgets, more_nodes=()):
    plane.create_all(shop(name, budgets))
    wait_until(lambda: all(kubelets.ready[f"{name}/{app}"] == pods for app, pods in WANTED.items()), timeout=40)
    wait_until(lambda: kubelets.ready[f"{name}/agent"] == 2)
    plane.create_all(more_nodes)
    kubelets.count_lowest_from_now()
    return as_dumped(plane, context="test")


def assert_ends_as_rehearsed(kubelets, preview, name, budgets):
    assert {each.state for each in preview.workloads} == {"good"}, preview.headline
    wait_until(lambda: all(kubelets.ready[f"{name}/{app}"] == pods for app, pods in WANTED.items()))
    assert all(kubelets.lowest[f"{name}/{app}"] >= least for app, least in budgets.items()), kubelets.lowest
    assert all(kubelets.lowest[each.subject] >= each.lowest for each in preview.workloads), kubelets.lowest


def nodes_of(kubelets, app):
    return {pod["spec"]["nodeName"] for pod in kubelets.pods if app_of(pod) == app}


def test_a_pool_is_dedicated_within_every_budget(shared_plane, kubelets):
    others = b.nodes("rest", 2, labels={"test": "pci"})
    cluster = start(shared_plane, kubelets, "pci", BUDGETS, others)
    staying = ["Deployment/pci/pay", "StatefulSet/pci/db"]
    preview = dedicate_pool(cluster, "pci", "dedicated=pci:NoExecute", staying).preview

    for command in preview.commands:
        shell(shared_plane, command.text)

    assert_ends_as_rehearsed(kubelets, preview, "pci", BUDGETS)
    assert all(nodes_of(kubelets, f"pci/{app}") <= {"pci-a", "pci-b"} for app in ("pay", "db", "agent"))
    assert all(nodes_of(kubelets, f"pci/{app}") <= {"rest-1", "rest-2"} for app in ("web", "plain"))
    spec = shared_plane.get("/api/v1/nodes/pci-a")["spec"]
    assert ([taint["effect"] for taint in spec["taints"]], spec.get("unschedulable")) == (["NoExecute"], None)


def test_a_pool_is_replaced_within_every_budget(shared_plane, kubelets):
    budgets = BUDGETS | {"pay": 3}
    cluster = start(shared_plane, kubelets, "old", budgets)
    preview = replace_pool(cluster, "old", "new", cpu="2").preview

    for command in preview.commands:
        shell(shared_plane, command.text)
        if "provider's tool" in command.text:
            zones = [zone for number, zone in re.findall(r"(\d+) in (\w)", command.text) for _ in range(int(number))]
            made = {"pool": "new", "cpu": "2", "labels": {"test": "old"}}
            shared_plane.create_all(b.node(f"new-{n}", zone=zone, **made) for n, zone in enumerate(zones))

    assert preview.summary == "Replace pool old with 3 nodes of pool new"
    # No kubelet and no pod garbage collector ends the daemons of the nodes that are gone.
    for pod in kubelets.pods:
        if pod["spec"]["nodeName"].startswith("old-"):
            assert app_of(pod) == "old/agent"
    assert nodes_of(kubelets, "old/agent") >= {"new-0", "new-1", "new-2"}
    assert_ends_as_rehearsed(kubelets, preview, "old", budgets)
