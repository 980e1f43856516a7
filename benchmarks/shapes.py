"""Generated clusters of 30 pods a node, with objects as bulky as an API server's."""

import random
import time
from collections.abc import Iterator
from itertools import count, cycle
from typing import Any
from uuid import UUID

from benchmarks.bulk import Json, container, managed_fields, node_status, pod_status
from tests.support.builders import HOST, POOL, ZONE, apart_from, spread, taint

# services: Deployments with anti-affinity and spread, StatefulSets with volumes, and DaemonSets.
# tenants: the same over hundreds of tainted pools. batch: the same with one-off Jobs that share no shape.
SHAPES = ("services", "tenants", "batch", "mixed")
PODS_PER_NODE = 30
_FIRST_START = 1_798_761_600
_CREATED = "2027-01-01T00:00:00Z"
_DEFAULT_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for name in ("not-ready", "unreachable")
]


class Generator:
    def __init__(self, shape: str, size: int, seed: int = 1) -> None:
        self._random, self._size, self._pods = random.Random(seed), size, 0
        self._jobs = size * 4 if shape in ("batch", "mixed") else 0
        self._namespaces = [f"team-{number}" for number in range(max(3, size // 25))]
        tenants = max(2, size // 16) if shape in ("tenants", "mixed") else 2
        self.pools: dict[str, list[str]] = {"control-plane": [], "general": [], "spot": [], "gpu": []}
        self.pools |= {f"tenant-{number}": [] for number in range(tenants)}
        turns = cycle(list(self.pools)[4:])
        for number in range(size):
            share = self._random.random()
            pool = "general" if share < 0.45 else "spot" if share < 0.65 else "gpu" if share < 0.7 else next(turns)
            self.pools[list(self.pools)[number] if number < 6 else pool].append(
                f"ip-10-{number // 250}-{number % 250}-7.ec2.internal"
            )
        self._zone = {name: f"zone-{n % 3}" for nodes in self.pools.values() for n, name in enumerate(nodes)}

    def objects(self) -> Iterator[Json]:
        for name in ("kube-system", *self._namespaces):
            yield self._object("v1", "Namespace", name, labels={"kubernetes.io/metadata.name": name})
        for pool, names in self.pools.items():
            for name in names:
                yield from self._node(name, pool)
        everywhere = list(self._zone)
        for number in range(4):
            tolerations = [{"operator": "Exists"}] if number else []
            nodes = everywhere if number else self.pools["general"]
            yield from self._workload(
                "DaemonSet", f"agent-{number}", "kube-system", {"tolerations": tolerations}, nodes
            )
        for number in range(self._jobs):
            spec, nodes = self._aimed()
            yield from self._workload("Job", f"run-{number}", self._random.choice(self._namespaces), spec, nodes[:1])
        for number in range(max(6, self._size // 33)):
            yield from self._stuck(number)
        for number in count():
            if self._pods >= self._size * PODS_PER_NODE:
                return
            yield from self._service(number)

    def _object(
        self, version: str, kind: str, name: str, namespace: str = "", owner: Json | None = None, **meta: Any
    ) -> Json:
        uid = str(UUID(int=self._random.getrandbits(128)))
        meta |= {"name": name, "uid": uid, "creationTimestamp": _CREATED} | (
            {"namespace": namespace} if namespace else {}
        )
        if owner:
            reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
            meta["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
        return {"apiVersion": version, "kind": kind, "metadata": meta}

    def _taints(self, pool: str) -> list[Json]:
        key = "node-role.kubernetes.io/control-plane" if pool == "control-plane" else f"dedicated={pool}"
        return [] if pool == "general" else [taint(f"{key}:NoSchedule")]

    def _node(self, name: str, pool: str) -> Iterator[Json]:
        labels = {HOST: name, POOL: pool, ZONE: self._zone[name], "kubernetes.io/os": "linux"}
        labels |= {f"example.com/label-{number}": f"value-{number}" for number in range(10)}
        taints = self._taints(pool)
        if self._random.random() < 0.02:
            taints.append(
                taint(
                    f"DeletionCandidateOfClusterAutoscaler={self._random.randrange(10**9, 2 * 10**9)}:PreferNoSchedule"
                )
            )
        room = {"cpu": "32", "memory": "128Gi", "pods": "110"} | ({"nvidia.com/gpu": "8"} if pool == "gpu" else {})
        node = self._object("v1", "Node", name, labels=labels, managedFields=managed_fields("kubelet", 30))
        yield node | {"spec": {"taints": taints}, "status": node_status(room)}
        drivers = [{"name": "disk.example.com", "nodeID": name, "allocatable": {"count": 25}}]
        yield self._object("storage.k8s.io/v1", "CSINode", name) | {"spec": {"drivers": drivers}}

    def _aimed(self, replicas: int = 1) -> tuple[Json, list[str]]:
        """A pod spec for some pool, and nodes of that pool. Larger pools get more workloads."""
        pool = self._random.choices(list(self.pools)[1:], [len(nodes) for nodes in self.pools.values()][1:])[0]
        spec = {"nodeSelector": {POOL: pool}, "tolerations": self._taints(pool)} if pool != "general" else {}
        return spec, self._random.sample(self.pools[pool], min(replicas, len(self.pools[pool])))

    def _service(self, number: int) -> Iterator[Json]:
        name, style = f"service-{number}", self._random.random()
        spec, nodes = self._aimed(
            min(self._random.choice((3, 10, 25, 50, 80, 130)), self._size * PODS_PER_NODE - self._pods)
        )
        if style < 0.2:
            spec["affinity"] = apart_from(name)
        elif style < 0.4:
            spec["topologySpreadConstraints"] = spread(name, maxSkew=20) + spread(name, HOST, maxSkew=2)
        kind = "StatefulSet" if self._random.random() < 0.08 else "Deployment"
        yield from self._workload(kind, name, self._random.choice(self._namespaces), spec, nodes)

    def _stuck(self, number: int) -> Iterator[Json]:
        tenant = self._random.choice([pool for pool in list(self.pools)[4:] if self.pools[pool]])
        mistyped = [taint(f"dedicated={tenant.upper()}:NoSchedule")]
        spec, requests = (
            ({"nodeSelector": {POOL: tenant}, "tolerations": mistyped}, None),
            ({"nodeSelector": {POOL: "genral"}}, None),
            ({}, {"cpu": f"{33 + number % 7}", "memory": "4Gi"}),
            ({"affinity": apart_from("agent-1", namespaces=["kube-system"])}, None),
        )[number % 4]
        yield from self._workload(
            "Deployment", f"stuck-{number}", self._namespaces[number % 3], spec, [""] * 3, requests
        )

    def _workload(
        self, kind: str, name: str, namespace: str, spec: Json, nodes: list[str], requests: Json | None = None
    ) -> Iterator[Json]:
        draw = self._random.randrange
        if not requests:
            sizes = (draw(20, 2000), draw(32, 4000)) if kind == "Job" else (50 * draw(1, 20), 128 * draw(1, 24))
            requests = {"cpu": f"{sizes[0]}m", "memory": f"{sizes[1]}Mi"}
        labels = {"app": name, "app.kubernetes.io/part-of": namespace, "app.kubernetes.io/version": "1.2.3"}
        spec = spec | {"containers": [container(name, requests)]}
        body = {"selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": labels}, "spec": spec}}
        owner = self._object("batch/v1" if kind == "Job" else "apps/v1", kind, name, namespace) | {"spec": body}
        yield owner
        if kind == "Deployment":
            labels = labels | {"pod-template-hash": "7d9f8c6b5"}
            owner = self._object("apps/v1", "ReplicaSet", f"{name}-7d9f8c6b5", namespace, owner) | {"spec": body}
            yield owner
        for number, node in enumerate(nodes):
            yield from self._pod(owner, number, node, dict(labels), dict(spec))

    def _pod(self, owner: Json, number: int, node: str, labels: dict[str, str], spec: Json) -> Iterator[Json]:
        kind, namespace = owner["kind"], owner["metadata"]["namespace"]
        name = (
            f"{owner['metadata']['name']}-{number if kind == 'StatefulSet' else f'{self._random.getrandbits(32):08x}'}"
        )
        spec["tolerations"] = [*spec.get("tolerations", ()), *_DEFAULT_TOLERATIONS]
        token = {"sources": [{"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}]}
        spec["volumes"] = [{"name": f"kube-api-access-{self._random.getrandbits(20):05x}", "projected": token}]
        if kind == "DaemonSet":
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
            spec["affinity"] = {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            }
        if kind == "StatefulSet":
            labels |= {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(number)}
            spec["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": f"data-{name}"}})
            yield from self._volume(namespace, f"data-{name}", self._zone[node])
        self._pods += 1
        pod = self._object(
            "v1", "Pod", name, namespace, owner, labels=labels, managedFields=managed_fields("kubelet", 36)
        )
        # As in a real cluster, no two pods have the same times or annotations.
        pod["metadata"]["annotations"] = {"cni.example.com/sandbox": pod["metadata"]["uid"]}
        started = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(_FIRST_START + self._pods))
        yield pod | {"spec": spec | ({"nodeName": node} if node else {}), "status": pod_status(spec, node, started)}

    def _volume(self, namespace: str, claim: str, zone: str) -> Iterator[Json]:
        name, shared = f"pv-{namespace}-{claim}", {"accessModes": ["ReadWriteOnce"], "storageClassName": "disk"}
        affinity = {
            "required": {
                "nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]
            }
        }
        spec = {
            "capacity": {"storage": "10Gi"},
            "csi": {"driver": "disk.example.com", "volumeHandle": name},
            "nodeAffinity": affinity,
        }
        yield self._object("v1", "PersistentVolume", name) | {"spec": shared | spec, "status": {"phase": "Bound"}}
        bound = self._object(
            "v1", "PersistentVolumeClaim", claim, namespace, annotations={"pv.kubernetes.io/bind-completed": "yes"}
        )
        spec = {"volumeName": name, "resources": {"requests": {"storage": "10Gi"}}}
        yield bound | {"spec": shared | spec, "status": {"phase": "Bound"}}
