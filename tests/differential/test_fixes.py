"""Printed fixes, run by a shell with the real kubectl. The real scheduler must then accept just the promised nodes."""

import os
import subprocess
from pathlib import Path

import pytest

from scheduling.engine.diagnosis.diagnose import diagnose_pods, diagnose_workload
from scheduling.engine.workloads.grouping import workloads
from tests.support import builders as b
from tests.support.processes import clean_environment, wait_until
from tests.support.programs import program
from tests.support.questions import as_dumped
from tests.support.referee import judge

CONTROLLERS = ["deployment", "replicaset", "statefulset", "daemonset", "job", "garbagecollector"]
TEAM = "team=ml:NoSchedule"
COMBINED = f"Uncordon pool deploy-combined, add a toleration for {TEAM} and lower"
HUNGRY_INIT = [b.container("setup", {"memory": "20Gi"})]

# Each case has two nodes and a namespace of its own name: (kind, tolerations, pod, node, the chosen fix's first words).
CASES = {
    "pod-add": ("Pod", ["spot"], {}, {"taints": [TEAM]}, "Add a toleration"),
    "pod-correct": ("Pod", ["team=ML"], {}, {"taints": [TEAM]}, "Correct the toleration"),
    "pod-selector": ("Pod", [], {"selector": {"disk": "SSD"}}, {}, "Correct the nodeSelector"),
    "pod-request": ("Pod", [], {"cpu": "5"}, {}, "Lower the cpu"),
    "untaint": ("Pod", [], {}, {"taints": ["maintenance=true:NoSchedule"]}, "Remove the taint"),
    "uncordon": ("Pod", [], {}, {"unschedulable": True}, "Uncordon"),
    "uncordon-many": ("Pod", [], {}, {"unschedulable": True, "how_many": 21}, "Uncordon"),
    "untaint-many": ("Pod", [], {}, {"taints": ["upgrade:NoExecute"], "how_many": 21}, "Remove the taint"),
    "deploy-add": ("Deployment", ["spot"], {}, {"taints": [TEAM]}, "Add a toleration"),
    "deploy-correct": ("Deployment", ["team=ml:NoExecute"], {}, {"taints": [TEAM]}, "Correct the toleration"),
    "deploy-key": ("Deployment", [], {"selector": {"dsik": "ssd"}}, {}, "Correct the nodeSelector"),
    "deploy-affinity": ("Deployment", [], {"affinity": b.node_affinity("disk In sdd,SSD")}, {}, "Correct disk"),
    "deploy-no-affinity": ("Deployment", [], {"affinity": b.node_affinity("gpu Exists")}, {}, "Drop gpu"),
    "deploy-init": ("Deployment", [], {"initContainers": HUNGRY_INIT}, {}, "Lower the memory"),
    "deploy-combined": ("Deployment", [], {"cpu": "5"}, {"taints": [TEAM], "unschedulable": True}, COMBINED),
    "sts-add": ("StatefulSet", [], {}, {"taints": [TEAM]}, "Add a toleration"),
    "sts-drop": ("StatefulSet", [], {"selector": {"gpu": "yes"}}, {}, "Drop gpu=yes"),
    "ds-request": ("DaemonSet", [], {"cpu": "5"}, {"how_many": 1}, "Lower the cpu"),
    "pod-placeholder": ("Pod", ["key"], {}, {"taints": [TEAM]}, "Correct the toleration key"),
    "job-add": ("Job", [], {}, {"taints": [TEAM]}, "Add a toleration"),
    "job-request": ("Job", [], {"memory": "20Gi"}, {}, "Lower the memory"),
    "cron-add": ("CronJob", [], {}, {"taints": [TEAM]}, "Add a toleration"),
}


def objects_of(name, kind, tolerations, spec, node):
    node = dict(node)
    yield b.namespace(name)
    yield from b.nodes(name, node.pop("how_many", 2), *node.pop("taints", ()), labels={"disk": "ssd"}, **node)
    common = {"namespace": name, "pool": name, **spec}
    yield b.pod("app", *tolerations, **common) if kind == "Pod" else b.workload(kind, "app", *tolerations, **common)


def shell(plane, command):
    path = f"{Path(program('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
    environment = clean_environment(plane.folder, {"KUBECONFIG": plane.kubeconfig, "PATH": path})
    done = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, f"{command}\n{done.stderr}"


def pods_of(plane, namespace):
    pods = plane.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
    return {pod["metadata"]["uid"]: f"{namespace}/{pod['metadata']['name']}" for pod in pods}


def starting_with(words, diagnosis):
    fixes = [fix for fix in diagnosis.fixes if fix.text.startswith(words)]
    assert fixes, f"{diagnosis.subject} has no fix that starts with {words!r}: {diagnosis.fixes}"
    return fixes[0]


def carry_out(plane, name, fix, old_pods):
    """Runs the fix's commands, and returns the pod that should then fit."""
    for command in fix.commands:
        shell(plane, command)
    kind = CASES[name][0]
    if kind == "Pod" or "patch pod" in fix.commands[0]:
        return next(iter(pods_of(plane, name).values()))
    return wait_until(lambda: [key for uid, key in pods_of(plane, name).items() if uid not in old_pods], "a new pod")[0]


@pytest.fixture(scope="module")
def outcomes(shared_plane):
    plane = shared_plane
    plane.create_all(obj for name, (*case, _) in CASES.items() for obj in objects_of(name, *case))
    plane.start_controllers(CONTROLLERS, ["--kube-api-qps=500", "--kube-api-burst=500"])
    plane.kubectl("-n", "cron-add", "create", "job", "first", "--from=cronjob/app")
    before = {name: wait_until(lambda name=name: pods_of(plane, name), f"a pod in {name}") for name in CASES}
    cluster = as_dumped(plane, context="test")
    fixed = {}
    for name, pods in before.items():
        [diagnosis] = diagnose_pods(cluster, [cluster.objects.pods[key] for key in pods.values()], b.NOW)
        fix = starting_with(CASES[name][-1], diagnosis)
        fixed[name] = fix, carry_out(plane, name, fix, pods)
    rulings = judge(plane)
    return {name: (fix, rulings[pod].fits) for name, (fix, pod) in fixed.items()}


@pytest.mark.parametrize("name", CASES)
def test_the_scheduler_accepts_the_promised_nodes(outcomes, name):
    fix, accepted = outcomes[name]

    assert accepted == fix.opens != []


def test_a_daemon_set_gets_pods_for_the_promised_nodes(outcomes, shared_plane):
    labels = {"agent": "wanted"}
    nodes = [b.node("gap-1", TEAM, labels=labels), b.node("gap-2", TEAM, labels=labels)]
    shared_plane.create_all([b.namespace("gap"), *nodes, b.daemon_set("app", namespace="gap", selector=labels)])
    cluster = as_dumped(shared_plane)
    fix = diagnose_workload(cluster, workloads(cluster)["DaemonSet/gap/app"], b.NOW)[0].fixes[0]

    shell(shared_plane, *fix.commands)

    wait_until(lambda: len(pods_of(shared_plane, "gap")) == 2, "the DaemonSet's pods")
    rulings = judge(shared_plane)
    assert sorted(node for pod in pods_of(shared_plane, "gap").values() for node in rulings[pod].fits) == fix.opens
