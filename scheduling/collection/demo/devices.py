"""The demo's GPUs that are given by claim, and one of them failing."""

from collections.abc import Iterator
from datetime import timedelta

from scheduling.collection.demo.world import Json, World, taint

NODE = "h100-1"
_DRIVER = "gpu.nvidia.com"
_WORKLOAD = "Deployment/ml/embeddings"
_GPUS = ("gpu-0", "gpu-1")
_CLAIM_SPEC = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": _DRIVER}}]}}


def add_gpus_by_claim(world: World, tolerations: list[Json]) -> None:
    selectors = [{"cel": {"expression": f"device.driver == '{_DRIVER}'"}}]
    model = {"attributes": {"productName": {"string": "NVIDIA H100"}}, "capacity": {"memory": {"value": "80Gi"}}}
    pool = {"name": NODE, "resourceSliceCount": 1}
    devices = [{"name": name, **model} for name in _GPUS]
    world.add("DeviceClass", _DRIVER, spec={"selectors": selectors})
    world.add("ResourceSlice", NODE, spec={"driver": _DRIVER, "nodeName": NODE, "pool": pool, "devices": devices})
    world.add("ResourceClaimTemplate", "one-gpu", namespace="ml", spec={"spec": _CLAIM_SPEC})
    claims = [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]
    world.add_workload(_WORKLOAD, {"cpu": "4", "memory": "32Gi"}, tolerations=tolerations, resourceClaims=claims)
    for device in _GPUS:
        _run(world, device)


def _run(world: World, device: str = "") -> None:
    """A pod and its claim. With no device, it is Pending."""
    world.run(_WORKLOAD, [NODE if device else ""])
    pod = world.pods[-1]["metadata"]["name"]
    claim = world.add("ResourceClaim", f"{pod}-gpu", namespace="ml", spec=_CLAIM_SPEC)
    claim["metadata"]["ownerReferences"] = [{"kind": "Pod", "name": pod, "controller": True}]
    claim["metadata"]["annotations"] = {"resource.kubernetes.io/pod-claim-name": "gpu"}
    if device:
        on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [NODE]}]}
        results = [{"driver": _DRIVER, "pool": NODE, "device": device}]
        allocation = {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [on_node]}}
        claim["status"] = {"allocation": allocation, "reservedFor": [{"resource": "pods", "name": pod}]}


def gpu_fails(world: World) -> Iterator[None]:
    """Its driver taints it, its pod is evicted, and the replacement finds the other GPU taken."""
    [resource_slice] = [each for each in world.others if each["kind"] == "ResourceSlice"]
    failure = taint(f"{_DRIVER}/xid=79:NoExecute") | {"timeAdded": world.now.isoformat()}
    resource_slice["spec"]["devices"][-1]["taints"] = [failure]
    claim = [each for each in world.others if each["kind"] == "ResourceClaim"][-1]
    [victim] = [pod for pod in world.pods if pod["metadata"]["name"] == claim["status"]["reservedFor"][0]["name"]]
    victim["status"]["conditions"] = [
        {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByDeviceTaintManager"}
    ]
    yield
    world.now += timedelta(seconds=30)
    world.pods.remove(victim)
    world.others.remove(claim)
    _run(world)
    world.refuse("1 node(s) were unschedulable, 12 node(s) had untolerated taint(s), 27 cannot allocate all claims")
    yield
