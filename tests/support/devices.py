"""Builders of device classes, slices, claims and taint rules, in the manner of builders.py."""

from tests.support import builders as b

API = "resource.k8s.io/v1"
DRIVER = "gpu.example.com"
ATTRIBUTES = f"device.attributes['{DRIVER}']"
GATES = "--feature-gates=DRADeviceTaints=true,DRAExtendedResource=true"
API_SERVER_FLAGS = (GATES, "--runtime-config=resource.k8s.io/v1alpha3=true")
_ATTRIBUTE_TYPES = {str: "string", int: "int", bool: "bool"}


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name="gpu", *expressions, age=b.DAY, **spec):
    chosen = selectors(*expressions or [f"device.driver == '{DRIVER}'"])
    return b.resource(API, "DeviceClass", name, age=age, spec={"selectors": chosen, **spec})


def device(name, *taints, memory="40Gi", version="1.2.0", more=None, **attributes):
    """`more` has any other field of a device."""
    typed = {key: {_ATTRIBUTE_TYPES[type(value)]: value} for key, value in attributes.items()}
    return {
        "name": name,
        "attributes": {"driverVersion": {"version": version}, **typed},
        "capacity": {"memory": {"value": memory}},
        "taints": [b.taint(each) if isinstance(each, str) else each for each in taints],
        **(more or {}),
    }


def gpus(node, how_many, *taints, **attributes):
    """A slice of like devices: gpu-0, gpu-1, …."""
    return resource_slice(node, *(device(f"gpu-{number}", *taints, **attributes) for number in range(how_many)))


def resource_slice(pool, *devices, name=None, driver=DRIVER, generation=1, of=1, **reach):
    """On the node that the pool is named after, unless `reach` says otherwise."""
    spec = {
        "driver": driver,
        "pool": {"name": pool, "generation": generation, "resourceSliceCount": of},
        "devices": list(devices),
        **(reach or {"nodeName": pool}),
    }
    return b.resource(API, "ResourceSlice", name or pool, spec=spec)


def ask(*expressions, of="gpu", count=1, tolerating=(), **more):
    """What a request asks for. A count of "All" is that allocation mode."""
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    tolerations = [b.toleration(each) for each in tolerating]
    return {"deviceClassName": of, "selectors": selectors(*expressions), "tolerations": tolerations, **amount, **more}


def claim_spec(*asks, same=None, **more):
    """A list of asks is firstAvailable. `same` is an attribute that must match."""
    requests = [
        {"name": f"r{number}", "exactly": each}
        if isinstance(each, dict)
        else {"name": f"r{number}", "firstAvailable": [{"name": f"s{n}", **one} for n, one in enumerate(each)]}
        for number, each in enumerate(asks or [ask()])
    ]
    constraints = [{"matchAttribute": f"{DRIVER}/{same}"}] if same else []
    return {"devices": {"requests": requests, "constraints": constraints, **more}}


def claim(name, *asks, namespace="default", **more):
    return b.resource(API, "ResourceClaim", name, namespace, spec=claim_spec(*asks, **more))


def template(name, *asks, namespace="default", **more):
    return b.resource(API, "ResourceClaimTemplate", name, namespace, spec={"spec": claim_spec(*asks, **more)})


def allocated(unallocated, node, *devices, to=(), pool=None, driver=DRIVER, **result):
    """The claim with these devices of a node, reserved for the pods in `to`."""
    results = [{"request": "r0", "driver": driver, "pool": pool or node, "device": each, **result} for each in devices]
    on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    status = {
        "allocation": {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [on_node]}},
        "reservedFor": [{"resource": "pods", "name": pod, "uid": f"uid-{pod}"} for pod in to],
    }
    return {**unallocated, "status": status}


def made_for(pod, made):
    """The claim as the controller makes it from a template, for the pod's entry "gpu"."""
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod, "controller": True}
    marks = {"ownerReferences": [owner], "annotations": {"resource.kubernetes.io/pod-claim-name": "gpu"}}
    return {**made, "metadata": made["metadata"] | marks}


def holding(pod, node, *devices, asks=(), namespace="default", **result):
    """The claim that a template has given a running pod."""
    own = made_for(pod, claim(f"{pod}-gpu", *asks, namespace=namespace))
    return allocated(own, node, *devices, to=[pod], **result)


def using(*claims):
    """Keywords for a pod or a workload."""
    return {"resourceClaims": [{"name": f"c{n}", "resourceClaimName": name} for n, name in enumerate(claims)]}


def from_template(name="gpu"):
    return {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": name}]}


def taint_rule(name, taint, age=None, api_version="resource.k8s.io/v1alpha3", **selector):
    spec = {"taint": b.taint(taint, age), "deviceSelector": selector}
    return b.resource(api_version, "DeviceTaintRule", name, spec=spec)
