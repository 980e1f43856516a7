"""A week in the life of the demo cluster."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from scheduling.collection.demo.world import HOST, POOL, Json, World, taint

_STANDARD = {"cpu": "7910m", "memory": "30Gi"}
_WITH_GPUS = {"cpu": "32", "memory": "240Gi", "nvidia.com/gpu": "4"}
_SMALL, _MEDIUM = {"cpu": "100m", "memory": "256Mi"}, {"cpu": "500m", "memory": "2Gi"}
_GPU, _SPOT = "nvidia.com/gpu=present:NoSchedule", "lifecycle=spot:NoSchedule"
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane:NoSchedule"
_SERVICES = {
    "shop/storefront": 14,
    "shop/cart": 8,
    "shop/catalog": 10,
    "shop/recommendations": 6,
    "identity/sign-in": 6,
    "identity/profiles": 4,
    "search/query": 9,
    "platform/ingress": 6,
    "platform/cert-manager": 2,
    "kube-system/coredns": 3,
    "monitoring/grafana": 2,
    "orders/api": 10,
    "orders/fulfilment": 7,
    "orders/notifier": 4,
}

Scene = tuple[datetime, list[Json], bool]


def story(now: datetime) -> Iterator[Scene]:
    """Each state, its time, and whether podfit came upon it by a list rather than a watch."""
    world = World(now - timedelta(days=7))

    def scene(is_listed: bool = False) -> Scene:
        return world.now, world.items, is_listed

    _build(world)
    yield scene(is_listed=True)

    world.now = now - timedelta(days=6)
    world.set_taint(["spot-10"], f"ToBeDeletedByClusterAutoscaler={world.now.timestamp():.0f}:NoSchedule", "autoscaler")
    yield scene()
    world.now += timedelta(minutes=6)
    world.remove_node("spot-10")
    yield scene()

    world.now = (now - timedelta(days=5)).replace(hour=3, minute=10, second=4, microsecond=0)
    for _ in _night_maintenance(world):
        yield scene()

    world.now = now - timedelta(days=4)
    for flap in range(8):
        world.now += timedelta(minutes=4)
        world.set_taint(
            ["general-11"], f"node.kubernetes.io/disk-pressure:NoSchedule{'-' * (flap % 2)}", "kube-controller-manager"
        )
        yield scene()

    world.now = now - timedelta(days=3, hours=5)
    yield scene()
    world.now = now - timedelta(days=3)
    world.set_taint(["general-17", "general-18"], "generation=old:PreferNoSchedule")
    yield scene(is_listed=True)

    world.now = now - timedelta(days=2)
    world.remove_node("gpu-4")
    world.add_node("gpu-4", _WITH_GPUS)
    for key in ("kube-system/kube-proxy", "monitoring/node-exporter", "monitoring/log-agent", "kube-system/gpu-plugin"):
        world.run(f"DaemonSet/{key}", ["gpu-4"])
    world.run("Deployment/shop/storefront", ["gpu-4"] * 3)
    yield scene()

    world.now = now - timedelta(hours=26)
    world.nodes["general-7"]["spec"]["unschedulable"] = True
    world.set_taint(["general-7"], "node.kubernetes.io/unschedulable:NoSchedule", "kube-controller-manager")
    yield scene()

    _get_stuck(world, now)
    yield scene()

    world.now = now - timedelta(minutes=15)
    world.set_taint(world.pool("payments"), "dedicated=pci:NoSchedule")
    yield scene()
    world.now = now - timedelta(minutes=14)
    for _ in range(2):
        world.run("Deployment/shop/checkout", [""])
        world.refuse(
            "1 node(s) were unschedulable, 18 node(s) didn't match Pod's node affinity/selector, "
            "21 node(s) had untolerated taint(s)"
        )
    yield scene()
    world.now = now
    yield scene()


def _build(world: World) -> None:
    for pool, nodes, size, taints in (
        ("control-plane", 3, _STANDARD, [_CONTROL_PLANE]),
        ("general", 18, _STANDARD, []),
        ("payments", 6, _STANDARD, []),
        ("gpu", 4, _WITH_GPUS, [_GPU]),
        ("spot", 10, _STANDARD, [_SPOT]),
    ):
        for number in range(1, nodes + 1):
            world.add_node(f"{pool}-{number}", size, *taints)
    everything, on_gpus = [{"operator": "Exists"}], [{"key": "nvidia.com/gpu", "operator": "Exists"}]
    general, payments, gpus = ({"nodeSelector": {POOL: pool}} for pool in ("general", "payments", "gpu"))
    pci, spot = {"tolerations": [taint("dedicated=pci:NoSchedule")]}, {"tolerations": [taint(_SPOT)]}
    apart = [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "redis"}}}]
    pools, all_nodes = world.pool, list(world.nodes)
    workloads: list[tuple[str, Json, Json, int, list[str]]] = [
        ("DaemonSet/kube-system/kube-proxy", _SMALL, {"tolerations": everything}, 0, all_nodes),
        ("DaemonSet/monitoring/node-exporter", _SMALL, {"tolerations": everything}, 0, all_nodes),
        (
            "DaemonSet/monitoring/log-agent",
            _SMALL,
            {"tolerations": on_gpus + pci["tolerations"]},
            0,
            pools("general", "payments", "gpu"),
        ),
        ("DaemonSet/kube-system/gpu-plugin", _SMALL, {"tolerations": on_gpus} | gpus, 0, pools("gpu")),
        *((f"Deployment/{name}", _MEDIUM, {}, replicas, pools("general")) for name, replicas in _SERVICES.items()),
        (
            "Deployment/shop/checkout",
            _MEDIUM,
            {"tolerations": [taint("dedicated=PCI:NoSchedule")], "helm": True} | payments,
            6,
            pools("payments"),
        ),
        ("Deployment/payments/gateway", _MEDIUM, pci | payments, 8, pools("payments")),
        ("StatefulSet/payments/ledger", _MEDIUM, payments, 3, pools("payments")),
        ("Deployment/ml/inference", _MEDIUM | {"nvidia.com/gpu": "1"}, {"tolerations": on_gpus}, 0, pools("gpu") * 3),
        ("Deployment/ml/notebooks", _MEDIUM, {"tolerations": on_gpus}, 3, pools("gpu")),
        ("Deployment/batch/thumbnailer", _MEDIUM, spot | {"nodeSelector": {POOL: "spot"}}, 36, pools("spot")),
        ("Deployment/batch/mailer", _SMALL, spot | {"nodeSelector": {POOL: "spot"}}, 12, pools("spot")),
        ("Deployment/platform/debug-tools", _SMALL, {"tolerations": everything}, 0, ["general-2"]),
        (
            "StatefulSet/data/redis",
            _MEDIUM,
            {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}} | general,
            0,
            ["general-1", "general-2", "general-3"],
        ),
    ]
    for key, requests, spec, replicas, nodes_used in workloads:
        world.add_workload(key, requests, **spec)
        if replicas:
            world.spread(key, replicas, nodes_used)
        else:
            world.run(key, nodes_used)
    world.add_workload("StatefulSet/data/postgres", {"cpu": "2", "memory": "8Gi"})
    for ordinal, node in enumerate(("general-5", "general-6", "general-7")):
        world.run(
            "StatefulSet/data/postgres",
            [node],
            volumes=[world.add_local_volume("data", f"data-postgres-{ordinal}", node)],
        )


def _night_maintenance(world: World) -> Iterator[None]:
    nodes = ["general-4", "general-9"]
    world.set_taint(nodes, "maintenance=kernel-patch:NoExecute", "patch-runner")
    victims = [
        p
        for p in world.pods
        if p["spec"]["nodeName"] in nodes and p["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet"
    ]
    for pod in victims:
        pod["status"]["conditions"] = [
            {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}
        ]
    yield
    world.now += timedelta(seconds=40)
    world.pods = [pod for pod in world.pods if pod not in victims]
    world.set_taint(nodes, "maintenance=kernel-patch:NoExecute-", "patch-runner")
    for pod in victims:
        meta = pod["metadata"]
        world.run(f"Deployment/{meta['namespace']}/{meta['labels']['app']}", [pod["spec"]["nodeName"]])
    yield


def _get_stuck(world: World, now: datetime) -> None:
    world.now = now - timedelta(hours=5)
    world.add_workload("Deployment/reports/exporter", _SMALL, nodeSelector={POOL: "genral"})
    world.run("Deployment/reports/exporter", [""])
    world.now = now - timedelta(hours=3)
    world.add_workload("Job/search/reindex", {"cpu": "2", "memory": "48Gi"}, nodeSelector={POOL: "general"})
    world.run("Job/search/reindex", [""])
    world.now = now - timedelta(minutes=95)
    restarted = next(pod for pod in world.pods if pod["metadata"]["name"] == "postgres-2")
    world.pods.remove(restarted)
    world.run("StatefulSet/data/postgres", [""], volumes=restarted["spec"]["volumes"])
    world.now = now - timedelta(minutes=50)
    training = {"cpu": "8", "memory": "64Gi", "nvidia.com/gpu": "8"}
    world.add_workload("Job/ml/train-ranker", training, tolerations=[{"key": "nvidia.com/gpu", "operator": "Exists"}])
    world.run("Job/ml/train-ranker", [""])
    world.add_workload("Job/batch/nightly-export", _MEDIUM, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    world.run("Job/batch/nightly-export", [""])
