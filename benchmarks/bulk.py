"""The parts of real objects that podfit must skip: most of their bytes. A pod comes to about 5 KB."""

from functools import cache
from typing import Any

Json = dict[str, Any]
_TIME = "2027-01-01T00:00:05Z"


@cache
def managed_fields(manager: str, fields: int) -> list[Json]:
    owned = {f'k:{{"name":"SETTING_{number}"}}': {".": {}, "f:name": {}, "f:value": {}} for number in range(fields)}
    entry = {"manager": manager, "operation": "Update", "apiVersion": "v1", "time": _TIME, "fieldsType": "FieldsV1"}
    return [entry | {"fieldsV1": {"f:spec": {"f:containers": owned}}}]


def container(name: str, requests: Json) -> Json:
    return {
        "name": "main",
        "image": f"registry.example.com/{name}:1.2.3",
        "env": [{"name": f"SETTING_{number}", "value": f"value-of-{name}-{number}"} for number in range(6)],
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "resources": {"requests": requests, "limits": {"memory": requests["memory"]}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10},
    }


def pod_status(spec: Json, node: str, started: str) -> Json:
    if not node:
        return {"phase": "Pending"}
    main = spec["containers"][0]
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    running = {
        "name": main["name"],
        "image": main["image"],
        "imageID": f"{main['image']}@sha256:{'0123456789abcdef' * 4}",
        "ready": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": started}},
        "resources": main["resources"],
        "allocatedResources": main["resources"]["requests"],
    }
    return {
        "phase": "Running",
        "conditions": [
            {"type": kind, "status": "True", "lastProbeTime": None, "lastTransitionTime": started} for kind in kinds
        ],
        "containerStatuses": [running],
        "qosClass": "Burstable",
        "startTime": started,
    }


def node_status(room: Json) -> Json:
    states = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    return {
        "allocatable": room,
        "capacity": room,
        "conditions": [
            {"type": kind, "status": status, "lastTransitionTime": _TIME} for kind, status in states.items()
        ],
        "images": [
            {"names": [f"registry.example.com/image-{number}:1.2.3"], "sizeBytes": 10**8} for number in range(25)
        ],
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
    }
