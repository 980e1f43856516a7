"""A week in the life of the demo cluster."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import Struct

from scheduling.collection.demo.devices import add_gpus_by_claim, gpu_fails
from scheduling.collection.demo.rollout import MAILER, toleration_is_dropped
from scheduling.collection.demo.world import HOST, POOL, Json, World, taint

_STANDARD = {"cpu": "7910m", "memory": "30Gi"}
_WITH_GPUS = {"cpu": "32", "memory": "240Gi", "nvidia.com/gpu": "4"}
_WITH_GPUS_BY_CLAIM = {"cpu": "32", "memory": "240Gi"}
_HIGH_MEMORY = {"cpu": "15890m", "memory": "120Gi"}
_SMALL = {"cpu": "100m", "memory": "256Mi"}
_MEDIUM = {"cpu": "500m", "memory": "2Gi"}
_GPU = "nvidia.com/gpu=present:NoSchedule"
_DISK_PRESSURE = "node.kubernetes.io/disk-pressure:NoSchedule"
_SPOT = "lifecycle=spot:NoSchedule"
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane:NoSchedule"
_PCI = "dedicated=pci:NoSchedule"
_ANY_TAINT = {"operator": "Exists"}
_ANY_GPU_TAINT = {"key": "nvidia.com/gpu", "operator": "Exists"}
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


class Scene(Struct):
    at: datetime
    items: list[Json]
    is_listed: bool  # podfit came upon it by a list rather than a watch


def story(now: datetime) -> Iterator[Scene]:
    world = World(now - timedelta(days=7))

    def scene(*, is_listed: bool = False) -> Scene:
        return Scene(world.now, world.items, is_listed)

    _build(world)
    yield scene(is_listed=True)

    world.now = now - timedelta(days=6)
    world.set_taint(
        ["spot-10", "highmem-1"], f"ToBeDeletedByClusterAutoscaler={world.now.timestamp():.0f}:NoSchedule", "autoscaler"
    )
    yield scene()
    world.now += timedelta(minutes=6)
    world.remove_node("spot-10")
    world.remove_node("highmem-1")
    yield scene()

    world.now = (now - timedelta(days=5)).replace(hour=3, minute=10, second=4, microsecond=0)
    for _ in _night_maintenance(world):
        yield scene()

    world.now = now - timedelta(days=4)
    for flap in [_DISK_PRESSURE, f"{_DISK_PRESSURE}-"] * 4:
        world.now += timedelta(minutes=4)
        world.set_taint(["general-11"], flap, "kube-controller-manager")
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

    world.now = now - timedelta(hours=9)
    for _ in toleration_is_dropped(world):
        yield scene()

    world.now = now - timedelta(hours=7)
    for _ in gpu_fails(world):
        yield scene()

    _get_stuck(world, now)
    yield scene()

    world.now = now - timedelta(minutes=15)
    world.set_taint(world.pool("payments"), _PCI)
    yield scene()
    world.now = now - timedelta(minutes=14)
    for _ in range(2):
        world.run("Deployment/shop/checkout", [""])
        world.refuse(
            "1 node(s) were unschedulable, 18 node(s) didn't match Pod's node affinity/selector, "
            "22 node(s) had untolerated taint(s)"
        )
    yield scene()
    world.now = now
    yield scene()


def _build(world: World) -> None:
    _add_nodes(world)
    _add_daemonsets(world)
    _add_services(world)
    _add_databases(world)
    _add_budgets(world)
    world.add_node("highmem-1", _HIGH_MEMORY, "workload=batch:NoSchedule")  # soon scaled to zero
    add_gpus_by_claim(world, [_ANY_GPU_TAINT])


def _add_nodes(world: World) -> None:
    for pool, nodes, size, taints in (
        ("control-plane", 3, _STANDARD, [_CONTROL_PLANE]),
        ("general", 18, _STANDARD, []),
        ("payments", 6, _STANDARD, []),
        ("gpu", 4, _WITH_GPUS, [_GPU]),
        ("h100", 1, _WITH_GPUS_BY_CLAIM, [_GPU]),
        ("spot", 10, _STANDARD, [_SPOT]),
    ):
        for number in range(1, nodes + 1):
            world.add_node(f"{pool}-{number}", size, *taints)


def _deploy(
    world: World,
    key: str,
    requests: Json,
    nodes: list[str],
    *,
    replicas: int | None = None,
    helm: bool = False,
    **spec: object,
) -> None:
    """Runs so many replicas among the nodes, or else one on each."""
    world.add_workload(key, requests, helm=helm, **spec)
    if replicas:
        world.spread(key, replicas, nodes)
    else:
        world.run(key, nodes)


def _add_daemonsets(world: World) -> None:
    for name in ("kube-system/kube-proxy", "monitoring/node-exporter"):
        _deploy(world, f"DaemonSet/{name}", _SMALL, list(world.nodes), tolerations=[_ANY_TAINT])
    logged = world.pool("general", "payments", "gpu", "h100")
    _deploy(world, "DaemonSet/monitoring/log-agent", _SMALL, logged, tolerations=[_ANY_GPU_TAINT, taint(_PCI)])
    on_gpus: Json = {"tolerations": [_ANY_GPU_TAINT], "nodeSelector": {POOL: "gpu"}}
    _deploy(world, "DaemonSet/kube-system/gpu-plugin", _SMALL, world.pool("gpu"), **on_gpus)


def _add_services(world: World) -> None:
    for name, replicas in _SERVICES.items():
        _deploy(world, f"Deployment/{name}", _MEDIUM, world.pool("general"), replicas=replicas)

    payments = world.pool("payments")
    in_payments: Json = {"nodeSelector": {POOL: "payments"}}
    mistyped: Json = {"tolerations": [taint("dedicated=PCI:NoSchedule")], **in_payments}
    correct: Json = {"tolerations": [taint(_PCI)], **in_payments}
    _deploy(world, "Deployment/shop/checkout", _MEDIUM, payments, replicas=6, helm=True, **mistyped)
    _deploy(world, "Deployment/payments/gateway", _MEDIUM, payments, replicas=8, **correct)
    _deploy(world, "StatefulSet/payments/ledger", _MEDIUM, payments, replicas=3, **in_payments)

    gpus = world.pool("gpu")
    one_gpu = _MEDIUM | {"nvidia.com/gpu": "1"}
    _deploy(world, "Deployment/ml/inference", one_gpu, gpus * 3, tolerations=[_ANY_GPU_TAINT])
    _deploy(world, "Deployment/ml/notebooks", _MEDIUM, gpus, replicas=3, tolerations=[_ANY_GPU_TAINT])

    on_spot: Json = {"tolerations": [taint(_SPOT)], "nodeSelector": {POOL: "spot"}}
    _deploy(world, "Deployment/batch/thumbnailer", _MEDIUM, world.pool("spot"), replicas=36, **on_spot)
    _deploy(world, MAILER, _SMALL, world.pool("spot"), replicas=12, **on_spot)
    world.number(MAILER, revision=6)
    _deploy(world, "Deployment/platform/debug-tools", _SMALL, ["general-2"], tolerations=[_ANY_TAINT])


def _add_databases(world: World) -> None:
    apart = [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "redis"}}}]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
    nodes = ["general-1", "general-2", "general-3"]
    _deploy(world, "StatefulSet/data/redis", _MEDIUM, nodes, affinity=affinity, nodeSelector={POOL: "general"})

    world.add_workload("StatefulSet/data/postgres", {"cpu": "2", "memory": "8Gi"})
    for ordinal, node in enumerate(("general-5", "general-6", "general-7")):
        world.run(
            "StatefulSet/data/postgres",
            [node],
            volumes=[world.add_local_volume("data", f"data-postgres-{ordinal}", node)],
        )


def _add_budgets(world: World) -> None:
    """Once postgres-2 is Pending, its budget hangs a drain of general-5. Others only slow one down."""
    world.add_budget("StatefulSet/data/postgres", minAvailable=2)
    world.add_budget("StatefulSet/data/redis", maxUnavailable=1)
    world.add_budget("Deployment/shop/storefront", minAvailable="75%")
    world.add_budget("Deployment/payments/gateway", maxUnavailable=1)


def _night_maintenance(world: World) -> Iterator[None]:
    nodes = ["general-4", "general-9"]
    world.set_taint(nodes, "maintenance=kernel-patch:NoExecute", "patch-runner")
    victims = [
        pod
        for pod in world.pods
        if pod["spec"]["nodeName"] in nodes and pod["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet"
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
    world.now = now - timedelta(hours=2)
    _deploy(world, "Deployment/analytics/etl", _MEDIUM, ["general-12", "general-13", "general-14", "general-15"])
    world.run_into_quota("Deployment/analytics/etl", replicas=6, cpu="2")
    world.now = now - timedelta(minutes=95)
    restarted = next(pod for pod in world.pods if pod["metadata"]["name"] == "postgres-2")
    world.pods.remove(restarted)
    world.run("StatefulSet/data/postgres", [""], volumes=restarted["spec"]["volumes"])
    world.add_workload("Job/reports/year-end", {"cpu": "8", "memory": "96Gi"}, nodeSelector={POOL: "highmem"})
    world.run("Job/reports/year-end", [""])
    world.now = now - timedelta(minutes=50)
    training = {"cpu": "8", "memory": "64Gi", "nvidia.com/gpu": "8"}
    world.add_workload("Job/ml/train-ranker", training, tolerations=[_ANY_GPU_TAINT])
    world.run("Job/ml/train-ranker", [""])
    world.add_workload("Job/batch/nightly-export", _MEDIUM, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    world.run("Job/batch/nightly-export", [""])
