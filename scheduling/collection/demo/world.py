"""The demo's objects, as Kubernetes would write them, and the few things that can happen to them."""

import random
from datetime import datetime
from typing import Any

from scheduling.engine.model.references import WorkloadRef

Json = dict[str, Any]
POOL = "eks.amazonaws.com/nodegroup"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
_ZONES = ("eu-west-1a", "eu-west-1b", "eu-west-1c")
_DEFAULT_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for name in ("not-ready", "unreachable")
]


def taint(text: str) -> Json:
    rest, _, effect = text.rpartition(":")
    key, _, value = rest.partition("=")
    return {"key": key, "value": value, "effect": effect}


class World:
    def __init__(self, now: datetime) -> None:
        self.now = now
        self.nodes: dict[str, Json] = {}
        self.pods: list[Json] = []
        self.owners: dict[str, Json] = {}
        self.others: list[Json] = []
        self._random = random.Random(7)

    @property
    def items(self) -> list[Json]:
        return [*self.nodes.values(), *self.pods, *self.owners.values(), *self.others]

    def _suffix(self, length: int) -> str:
        return "".join(self._random.choices("bcdfghjklmnpqrstvwxz2456789", k=length))

    def _meta(self, name: str, **fields: object) -> Json:
        return {"name": name, "uid": self._suffix(16), "creationTimestamp": self.now.isoformat(), **fields}

    def add(self, kind: str, name: str, namespace: str = "", **body: object) -> Json:
        self.others.append({"kind": kind, "metadata": self._meta(name, namespace=namespace), **body})
        return self.others[-1]

    def add_node(self, name: str, size: Json, *taints: str) -> None:
        pool, _, number = name.rpartition("-")
        role = {"node-role.kubernetes.io/control-plane": ""} if pool == "control-plane" else {POOL: pool}
        zone = _ZONES[(int(number) - 1) % len(_ZONES)]
        labels = {HOST: name, ZONE: zone, "kubernetes.io/os": "linux", **role}
        status = {"allocatable": {"pods": "110", **size}, "conditions": [{"type": "Ready", "status": "True"}]}
        status["nodeInfo"] = {"kubeletVersion": "v1.34.3"}
        spec = {"taints": [taint(text) for text in taints]}
        self.nodes[name] = {"kind": "Node", "metadata": self._meta(name, labels=labels), "spec": spec, "status": status}

    def remove_node(self, name: str) -> None:
        del self.nodes[name]
        self.pods = [pod for pod in self.pods if pod["spec"].get("nodeName") != name]
        for key in self.owners:
            self._scale_to_its_pods(key)

    def pool(self, *names: str) -> list[str]:
        return [node for node in self.nodes if node.rpartition("-")[0] in names]

    def set_taint(self, nodes: list[str], text: str, writer: str = "kubectl-taint") -> None:
        """As kubectl would: a trailing "-" removes."""
        new = taint(text.removesuffix("-"))
        for name in nodes:
            node = self.nodes[name]
            kept = [old for old in node["spec"]["taints"] if old["key"] != new["key"]]
            node["spec"]["taints"] = kept if text.endswith("-") else [*kept, new]
            node["metadata"]["managedFields"] = [{"manager": writer, "fieldsV1": {"f:spec": {"f:taints": {}}}}]

    def add_workload(self, key: str, requests: Json, *, helm: bool = False, **spec: object) -> None:
        workload = WorkloadRef.parse(key)
        container = {"name": workload.name, "resources": {"requests": requests}}
        template = {"metadata": {"labels": {"app": workload.name}}, "spec": {"containers": [container], **spec}}
        meta = self._meta(
            workload.name,
            namespace=workload.namespace,
            annotations={"meta.helm.sh/release-name": workload.name} if helm else {},
        )
        self.owners[key] = {"kind": workload.kind, "metadata": meta, "spec": {"template": template}}

    def number(self, key: str, revision: int) -> None:
        self.owners[key]["metadata"]["annotations"]["deployment.kubernetes.io/revision"] = str(revision)

    def run(self, key: str, nodes: list[str], **spec: object) -> None:
        """Adds a pod of the workload on each node; "" leaves one Pending."""
        workload = WorkloadRef.parse(key)
        template = self.owners[key]["spec"]["template"]
        labels = dict(template["metadata"]["labels"])
        owner = {"kind": workload.kind, "name": workload.name, "controller": True}
        if workload.kind == "Deployment":
            labels["pod-template-hash"] = self.owners[key]["metadata"]["uid"][:9]
            owner |= {"kind": "ReplicaSet", "name": f"{workload.name}-{labels['pod-template-hash']}"}
        for node in nodes:
            ordinal = self._count_pods_of(workload)
            pod_name = f"{owner['name']}-{ordinal if workload.kind == 'StatefulSet' else self._suffix(5)}"
            tolerations = [*template["spec"].get("tolerations", ()), *_DEFAULT_TOLERATIONS]
            self.pods.append(
                {
                    "kind": "Pod",
                    "metadata": self._meta(
                        pod_name, namespace=workload.namespace, labels=labels, ownerReferences=[owner]
                    ),
                    "spec": template["spec"] | {"tolerations": tolerations, "nodeName": node} | spec,
                    "status": self._status(is_placed=bool(node)),
                }
            )
        self._scale_to_its_pods(key)

    def _scale_to_its_pods(self, key: str) -> None:
        workload = WorkloadRef.parse(key)
        if workload.kind in ("Deployment", "StatefulSet"):
            self.owners[key]["spec"]["replicas"] = self._count_pods_of(workload)

    def _status(self, *, is_placed: bool) -> Json:
        if not is_placed:
            return {"phase": "Pending"}
        ready = {"type": "Ready", "status": "True"}
        return {"phase": "Running", "startTime": self.now.isoformat(), "conditions": [ready]}

    def _count_pods_of(self, workload: WorkloadRef) -> int:
        return sum(1 for pod in self.pods if pod["metadata"]["labels"]["app"] == workload.name)

    def run_into_quota(self, key: str, replicas: int, cpu: str) -> None:
        """Scales up a Deployment whose pods already use all the CPU that its namespace may request."""
        deployment = self.owners[key]
        each = deployment["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"]
        message = (
            f'pods "{deployment["metadata"]["name"]}" is forbidden: exceeded quota: compute, '
            f"requested: requests.cpu={each}, used: requests.cpu={cpu}, limited: requests.cpu={cpu}"
        )
        failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message}
        deployment["spec"]["replicas"] = replicas
        deployment["status"] = {"conditions": [failure]}
        amounts = {"requests.cpu": cpu}
        self.others.append(
            {
                "kind": "ResourceQuota",
                "metadata": self._meta("compute", namespace=deployment["metadata"]["namespace"]),
                "spec": {"hard": amounts},
                "status": {"hard": amounts, "used": amounts},
            }
        )

    def add_budget(self, key: str, **limit: int | str) -> None:
        workload = WorkloadRef.parse(key)
        self.others.append(
            {
                "kind": "PodDisruptionBudget",
                "metadata": self._meta(workload.name, namespace=workload.namespace),
                "spec": {"selector": {"matchLabels": {"app": workload.name}}, **limit},
            }
        )

    def spread(self, key: str, replicas: int, nodes: list[str]) -> None:
        self.run(key, self._random.sample(nodes * (replicas // len(nodes) + 1), replicas))

    def refuse(self, counts: str) -> None:
        """Gives the newest pod the scheduler's message."""
        message = f"0/{len(self.nodes)} nodes are available: {counts}."
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        self.pods[-1]["status"]["conditions"] = [condition | {"lastTransitionTime": self.now.isoformat()}]

    def add_local_volume(self, namespace: str, claim: str, node: str) -> Json:
        term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]}
        bound = {"pv.kubernetes.io/bind-completed": "yes"}
        self.others += [
            {
                "kind": "PersistentVolume",
                "metadata": self._meta(f"pv-{claim}"),
                "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
            },
            {
                "kind": "PersistentVolumeClaim",
                "metadata": self._meta(claim, namespace=namespace, annotations=bound),
                "spec": {"volumeName": f"pv-{claim}"},
            },
        ]
        return {"name": "data", "persistentVolumeClaim": {"claimName": claim}}
