"""Builders for clusters that are drained."""

from tests.support import builders as b


def budget(name, *, app=None, status=None, namespace="default", generation=1, **spec):
    """It selects app=name, unless `app` or `selector` says otherwise."""
    spec = {"selector": {"matchLabels": {"app": app or name}}, **spec}
    status = {"observedGeneration": 1, **(status or {})}
    made = b.resource("policy/v1", "PodDisruptionBudget", name, namespace, spec=spec, status=status)
    made["metadata"]["generation"] = generation
    return made


def app(name, *places, kind="Deployment", unready=(), spec=None, **more):
    """A workload that wants as many pods as it has. `unready` holds the numbers of those that are not ready."""
    objects = b.with_pods(b.workload(kind, name, spec={"replicas": len(places), **(spec or {})}, **more), *places)
    for number in unready:
        objects[number - len(places)]["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    return objects


def zonal_database(name, **zone_by_node):
    """A StatefulSet with a pod on each node, whose volume only that zone reaches."""
    objects = app(name, *zone_by_node, kind="StatefulSet")
    for pod, zone in zip(objects[1:], zone_by_node.values(), strict=True):
        claim = f"data-{pod['metadata']['name']}"
        pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
        objects += [b.claim(claim, claim), b.volume(claim, f"{b.ZONE} In {zone}")]
    return objects
