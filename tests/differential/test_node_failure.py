"""The step `fail` against the real node-lifecycle and taint-eviction controllers."""

import time
from contextlib import suppress
from datetime import UTC, datetime

from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.runner import cluster_after, run_plan
from scheduling.engine.plans.steps import Fail
from scheduling.engine.simulation.node_failure import UNREACHABLE
from tests.support import builders as b
from tests.support.kubelets import Kubelets
from tests.support.processes import wait_until
from tests.support.questions import as_dumped
from tests.support.release_trial import start_scheduler

# By zone, the nodes that fail and those that do not.
ZONES = {"one": (1, 2), "whole": (2, 0), "most": (3, 1)}
BRIEFLY = f"{UNREACHABLE}:NoExecute:1"
HURRIED = ["--node-monitor-grace-period=4s", "--node-monitor-period=500ms", "--node-eviction-rate=0.5"]


def workloads(zone):
    pod = {"namespace": zone, "pool": zone}
    return [
        b.namespace(zone),
        b.deployment("web", BRIEFLY, spec={"replicas": 2}, **pod),
        b.deployment("loyal", f"{UNREACHABLE}:NoExecute", spec={"replicas": 1}, **pod),
        b.stateful_set("db", BRIEFLY, spec={"replicas": 1}, **pod),
        b.pod("bare", BRIEFLY, labels={"app": "bare"}, **pod),
    ]


def beat(plane, nodes):
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": datetime.now(UTC).strftime("%FT%TZ")}
    for name in nodes:
        plane.patch(f"/api/v1/nodes/{name}/status", {"status": {"conditions": [ready]}})


def real_end(plane, kubelets):
    taints = {node["metadata"]["name"]: node["spec"].get("taints", []) for node in plane.items("v1", "Node")}
    deleted = [pod["metadata"] for pod in kubelets.pods if "deletionTimestamp" in pod["metadata"]]
    return {
        "taints": {name: sorted(f"{each['key']}:{each['effect']}" for each in own) for name, own in taints.items()},
        "evicted": dict.fromkeys(f"{pod['namespace']}/{pod['name']}" for pod in deleted),
        "ready": dict(kubelets.ready),
    }


def outside_most(end):
    return {name: {key: part[key] for key in part if not key.startswith("most")} for name, part in end.items()}


def test_nodes_fail_as_rehearsed(control_plane):
    plane = control_plane
    failing = [node for zone, (down, _) in ZONES.items() for node in b.nodes(zone, down, zone=zone)]
    sound = [b.node(f"{zone}-up-{n}", pool=zone, zone=zone) for zone, (_, up) in ZONES.items() for n in range(up)]
    sound.append(b.node("whole-spare", pool="whole", zone="one"))
    dead, alive = ([node["metadata"]["name"] for node in nodes] for nodes in (failing, sound))
    plane.create_all([*failing, *(each for zone in ZONES for each in workloads(zone))])
    start_scheduler(plane)
    plane.start_controllers(["deployment", "replicaset", "statefulset"])

    with Kubelets(plane) as kubelets:
        wait_until(lambda: kubelets.ready.total() == 5 * len(ZONES), timeout=40)
        plane.create_all(sound)
        cluster, plan = as_dumped(plane), Plan((Fail(nodes=tuple(dead)),))
        preview, nodes = run_plan(cluster, plan), cluster_after(cluster, plan).objects.nodes
        foreseen = {
            "taints": {name: sorted(map(str, node.taints)) for name, node in nodes.items()},
            "evicted": dict.fromkeys(each.pod for each in preview.evicted),
            "ready": {each.subject: each.ready_after for each in preview.workloads if each.ready_after},
        }
        kubelets.dead.update(dead)
        plane.start_controllers(["node-lifecycle-controller", "taint-eviction-controller"], HURRIED)

        def end_so_far():
            beat(plane, alive)
            return outside_most(real_end(plane, kubelets))

        with suppress(TimeoutError):  # the assertion says more
            wait_until(lambda: end_so_far() == outside_most(foreseen), interval=0.5, timeout=25)
        for _ in range(5):  # and nothing more happens
            time.sleep(0.5)
            assert end_so_far() == outside_most(foreseen)
        real_taints = real_end(plane, kubelets)["taints"]

    assert foreseen["ready"] == {"one/web": 2, "whole/web": 2}
    assert foreseen["taints"]["most-1"] == [f"{UNREACHABLE}:NoSchedule"]
    # The controller may taint one node before it has counted the zone.
    assert sum(real_taints[name] != foreseen["taints"][name] for name in real_taints) <= 1
