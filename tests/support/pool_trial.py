"""Makes the node that podfit says a pool would add, or else any that the pool could, and asks the scheduler."""

from typing import NamedTuple

from scheduling.engine.model.selectors import matches
from scheduling.engine.simulation.autoscaling.prospects import Prospect, prospect_in
from scheduling.engine.workloads.incoming import incoming_for_pod
from tests.support import builders as b
from tests.support.control_plane import ControlPlane
from tests.support.processes import wait_until
from tests.support.random_pools import RandomPool
from tests.support.referee import judge


class PoolTrial(NamedTuple):
    name: str
    prospect: Prospect
    fits: bool  # the new node, says the scheduler


def run_pool_trials(seeds):
    pools = [RandomPool(seed) for seed in seeds]
    prospects = [_prospect(pool) for pool in pools]
    with ControlPlane() as plane:
        new_nodes = [_new_node(pool, prospect) for pool, prospect in zip(pools, prospects, strict=True)]
        plane.create_all([*b.flatten(pool.objects for pool in pools), *new_nodes])
        _start_daemons(plane)
        rulings = judge(plane)
    return [
        PoolTrial(pool.name, prospect, fits=f"{pool.name}-new" in rulings[pool.pod_key].fits)
        for pool, prospect in zip(pools, prospects, strict=True)
    ]


def _prospect(pool):
    cluster = b.cluster(pool.objects, pool.node_pool)
    return prospect_in(cluster, incoming_for_pod(cluster, cluster.objects.pods[pool.pod_key]), pool.name)


def _new_node(pool, prospect):
    name = f"{pool.name}-new"
    if not prospect.grows:
        return pool.possible_node(name)
    template, room = prospect.machine.template, dict(prospect.machine.allocatable)
    assert matches(prospect.pool.definition.requirements, template.labels)
    size = {"cpu": f"{room.pop('cpu')}m", "has": {resource: str(amount) for resource, amount in room.items()}}
    return b.node(name, *map(str, template.taints), labels=template.labels | {b.HOST: name}, **size)


def _start_daemons(plane):
    """The real controller says where they go. They are bound by hand, since the referee binds nothing."""

    def has_made_every_pod():
        statuses = [each["status"] for each in plane.items("apps/v1", "DaemonSet")]
        return all(
            status.get("observedGeneration") and status["currentNumberScheduled"] == status["desiredNumberScheduled"]
            for status in statuses
        )

    controller = plane.start_controllers(["daemonset-controller"], ["--kube-api-qps=1000", "--kube-api-burst=1000"])
    wait_until(has_made_every_pod, timeout=120, interval=0.5)
    controller.kill()
    for pod in plane.items("v1", "Pod"):
        if pod["metadata"].get("ownerReferences"):
            required = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            [node] = required["nodeSelectorTerms"][0]["matchFields"][0]["values"]
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"kind": "Node", "name": node}}
            plane.request("POST", f"{plane.path_of(pod)}/binding", binding)
