"""Placements a second under all rules and scores, beside the real scheduler's: python -m benchmarks.placement"""

import argparse
import gc
import random
import re
import time
from collections.abc import Callable, Iterator

import msgspec
import urllib3
from msgspec.structs import replace

from benchmarks.bulk import Json
from benchmarks.measuring import report
from benchmarks.shapes import PODS_PER_NODE
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import ClaimUse
from scheduling.engine.model.storage import Claim
from scheduling.engine.simulation.drain import drain
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.workloads.incoming import incoming_for_pod
from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.processes import free_port
from tests.support.programs import program

_MACHINES = (("16", "64Gi"), ("32", "128Gi"), ("32", "256Gi"), ("64", "128Gi"))
_RESIDENT_REPLICAS = 50
_REAL_PODS = 200
_NODES_ADDED = 200


def _preferences(app: str) -> Json:
    away = {"topologyKey": b.HOST, "labelSelector": {"matchLabels": {"app": app}}}
    pool = {"matchExpressions": [b.expression(f"{b.POOL} In pool-1,pool-2")]}
    preferred = "preferredDuringSchedulingIgnoredDuringExecution"
    return {
        "podAntiAffinity": {preferred: [{"weight": 100, "podAffinityTerm": away}]},
        "nodeAffinity": {preferred: [{"weight": 20, "preference": pool}]},
    }


# What a workload adds to its pods' spec, by its name and number.
_STYLES: dict[str, Callable[[str, int], Json]] = {
    "requests only": lambda app, number: {},
    "anti-affinity": lambda app, number: {"affinity": b.apart_from(app)},
    "spread": lambda app, number: {"topologySpreadConstraints": b.spread(app) + b.spread(app, b.HOST)},
    "preferences": lambda app, number: {"affinity": _preferences(app)},
    "host ports": lambda app, number: {"port": 9000 + number % 7},
    "volumes": lambda app, number: {"claims": ["data"]},
}
# The styles that take turns, and the replicas of each workload.
_RELEASES = {
    **{style: ([style], 50) for style in _STYLES},
    "all of those": (list(_STYLES), 50),
    "all, 5 replicas each": (list(_STYLES), 5),
    "one large workload, spread": (["spread"], 10**9),
}


def _nodes(size: int, dice: random.Random) -> Iterator[Json]:
    for number in range(size):
        cpu, memory = dice.choice(_MACHINES)
        taints = dice.choices([[], ["dedicated=x:NoSchedule"], ["spot=true:PreferNoSchedule"]], [8, 1, 1])[0]
        name = f"node-{number}"
        yield b.node(name, *taints, pool=f"pool-{number % 20}", zone=f"zone-{number % 3}", cpu=cpu, memory=memory)


def _pod(app: str, dice: random.Random, **spec: object) -> Json:
    requests = {"cpu": f"{50 * dice.randrange(1, 12)}m", "memory": f"{128 * dice.randrange(1, 16)}Mi"}
    labels = {"app": app, "pod-template-hash": "5d8f7c9b6"}
    return b.pod(app, labels=labels, owner=f"ReplicaSet/{app}-5d8f7c9b6", **requests, **spec)


def _models(styles: list[str], count: int, dice: random.Random) -> list[Json]:
    """One pod of each new workload."""
    models = []
    for number in range(count):
        app = f"new-{number}"
        models.append(_pod(app, dice, **_STYLES[styles[number % len(styles)]](app, number)))
    return models


def _replica_sets(pods: list[Json]) -> list[Json]:
    """By them the scheduler's default constraints spread the pods."""
    return [
        b.workload("ReplicaSet", f"{app}-5d8f7c9b6", spec={"selector": {"matchLabels": {"app": app}}})
        for app in (pod["metadata"]["name"] for pod in pods)
    ]


def filled_cluster(nodes: list[Json], dice: random.Random) -> Cluster:
    """Replicas are copied from one decoded pod, which saves most of a minute."""
    names = [node["metadata"]["name"] for node in nodes]
    residents = [_pod(f"old-{number}", dice) for number in range(len(nodes) * PODS_PER_NODE // _RESIDENT_REPLICAS)]
    storage = [b.storage_class("disk"), b.volume("precedent", f"{b.ZONE} In zone-0", storageClassName="disk")]
    cluster = b.cluster(nodes, [b.csi_node(name, 25) for name in names], storage, residents, _replica_sets(residents))
    replicas = [
        replace(model, name=f"{model.name}-{number}", node=dice.choice(names), phase="Running")
        for model in cluster.pods_on("")
        for number in range(_RESIDENT_REPLICAS)
    ]
    put = Objects(pods={pod.key: pod for pod in replicas})
    return cluster.apply(Delta(put, gone={"pods": list(cluster.objects.pods)}))


def simulated_rate(cluster: Cluster, models: list[Json], replicas: int) -> tuple[float, int]:
    """Placements a second of CPU time, from the fork on, and how many pods found a node."""
    decoded = b.cluster(b.node("any"), models, _replica_sets(models))
    cluster = cluster.apply(Delta(Objects(controllers=decoded.objects.controllers)))
    pods, claims = [], {}
    for model in decoded.pods_on(""):
        for number in range(replicas):
            pod = replace(model, name=f"{model.name}-{number}")
            if model.claims:
                pod = replace(pod, claims=(ClaimUse(pod.name, future=True),))
                claims[pod.key] = Claim(storage_class="disk", size=2**30)
            pods.append(IncomingPod(pod, decoded.shape_of(model)))
    began = time.process_time()
    simulator = Simulator(cluster)
    simulator.fork.put("claims", claims)
    placements = simulator.place_all(pods, preempts=True)
    placed = sum(1 for placement in placements if placement.pod.node)
    return placed / (time.process_time() - began), placed


def drain_seconds(cluster: Cluster, nodes: list[str]) -> tuple[float, int]:
    """Of CPU time, from the fork on, and how many pods moved. Nearly every pod is of another workload than the last."""
    began = time.process_time()
    fates = drain(Simulator(cluster), nodes).fates
    return time.process_time() - began, sum(1 for fate in fates if fate.node)


def seconds_to_add_a_node(cluster: Cluster) -> float:
    """With one placement after each, which pays for the answers that the new node has outdated."""
    simulator = Simulator(cluster)
    pods = list(cluster.objects.pods.values())[:_NODES_ADDED]
    replacements = [incoming_for_pod(cluster, pod) for pod in pods]
    simulator.remove(pods)
    began = time.process_time()
    for incoming in simulator.queue(replacements):
        like, name = cluster.first_in(cluster.everywhere), f"for-{incoming.pod.name}"
        simulator.put_nodes([replace(like, name=name, labels=like.labels | {b.HOST: name})])
        simulator.place(incoming)
    return (time.process_time() - began) / len(pods)


def real_rates(nodes: list[Json], models: list[Json]) -> dict[str, float]:
    """By the scheduler's own clock for choosing a node. That leaves binding out, and its nodes start empty."""
    profiles = [
        {"schedulerName": "all-nodes", "percentageOfNodesToScore": 100},
        {"schedulerName": "sampling"},
    ]
    with ControlPlane() as plane:
        plane.create_all(nodes)
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 500, "burst": 500},
            "leaderElection": {"leaderElect": False},
            "profiles": profiles,
        }
        path, port = plane.folder / "scheduler.json", free_port()
        path.write_bytes(msgspec.json.encode(config))
        flags = [f"--secure-port={port}", "--bind-address=127.0.0.1", "--authorization-always-allow-paths=/metrics"]
        scheduler = plane.launch(program("kube-scheduler"), f"--config={path}", *flags)
        rates, seconds_before, cycles_before = {}, 0.0, 0.0
        for profile in profiles:
            name = str(profile["schedulerName"])
            plane.create_all(list(_real_pods(models, name)))
            seconds, cycles = scheduler.wait_until(
                lambda least=cycles_before + _REAL_PODS: _cycles(port, least),
                timeout=60,
                interval=2,
                ignoring=urllib3.exceptions.HTTPError,
            )
            rates[name] = (cycles - cycles_before) / (seconds - seconds_before)
            seconds_before, cycles_before = seconds, cycles
        return rates


def _real_pods(models: list[Json], scheduler: str) -> Iterator[Json]:
    for number in range(_REAL_PODS):
        model = models[number * len(models) // _REAL_PODS]
        metadata = {"name": f"{scheduler}-{number}", "namespace": "default", "labels": model["metadata"]["labels"]}
        yield model | {"metadata": metadata, "spec": model["spec"] | {"schedulerName": scheduler}}


def _cycles(port: int, least: float) -> tuple[float, float] | None:
    """The seconds that the scheduler has spent choosing, and on how many pods, once those are enough."""
    urllib3.disable_warnings()
    with urllib3.PoolManager(cert_reqs="CERT_NONE", retries=False) as http:
        text = http.request("GET", f"https://127.0.0.1:{port}/metrics", timeout=30).data.decode()
    totals = dict(re.findall(r"scheduler_scheduling_algorithm_duration_seconds_(sum|count) (\S+)", text))
    cycles = float(totals.get("count", 0))
    return (float(totals["sum"]), cycles) if cycles >= least else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=6000, help="to place, of each shape")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-scheduler", action="store_true")
    options = parser.parse_args()
    dice = random.Random(options.seed)
    nodes = list(_nodes(options.nodes, dice))
    real = {}
    if not options.no_scheduler:
        # No provisioner runs here, so the real scheduler gets no volumes.
        styles = [style for style in _STYLES if style != "volumes"]
        real = real_rates(nodes, _models(styles, 10, dice))
    for profile, rate in real.items():
        report(f"kube-scheduler, {profile}", f"{rate:,.0f} a second")
    cluster = filled_cluster(nodes, dice)
    gc.disable()  # as the command line does
    for title, (styles, most_replicas) in _RELEASES.items():
        replicas = min(most_replicas, options.pods)
        rate, placed = simulated_rate(cluster, _models(styles, options.pods // replicas, dice), replicas)
        ratios = ", ".join(f"{rate / theirs:.0f}× {profile}" for profile, theirs in real.items())
        report(title, f"{rate:,.0f} a second, {placed:,} placed", ratios)
    zone = [name for name, node in cluster.objects.nodes.items() if node.labels[b.ZONE] == "zone-0"]
    drain_seconds(cluster, zone[-1:])  # warms the cluster, as a web process does
    for title, drained in (("drain a node", zone[:1]), ("drain a zone", zone)):
        seconds, moved = drain_seconds(cluster, drained)
        report(title, f"{seconds:.3f} s, {moved:,} pods moved")
    report("add a node", f"{1000 * seconds_to_add_a_node(cluster):.1f} ms")


if __name__ == "__main__":
    main()
