"""Pods that are placed, nominated or waiting."""

from .containers import container_spec, resize_status
from .neighbours import narrow_anti_affinity, pod_affinity, pod_labels, spread_constraints
from .nodes import node_affinity, node_selector
from .taints import CORDON, toleration
from .vocabulary import NAMESPACES, manifest

_PRIORITIES = {"low": -10, "high": 1000}
POD_CLASSES = [
    *(manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value) for name, value in _PRIORITIES.items()),
    manifest(
        "node.k8s.io/v1",
        "RuntimeClass",
        "sandbox",
        handler="sandbox",
        overhead={"podFixed": {"cpu": "250m", "memory": "120Mi"}},
        scheduling={"tolerations": [{"key": "dedicated", "operator": "Exists"}]},
    ),
]


class Pods:
    def __init__(self, dice, nodes, storage):
        self._dice = dice
        self._storage = storage
        self._node_names = [node["metadata"]["name"] for node in nodes]
        self._taints = [CORDON, *(taint for node in nodes for taint in node["spec"].get("taints", []))]

    def placed(self, name):
        """Put on a node without regard to any rule, which overcommits some."""
        dice = self._dice
        pod = self._pod(name, greed=0.1)
        metadata, spec = pod["metadata"], pod["spec"]
        spec["nodeName"] = dice.choice(self._node_names) if dice.chance(0.98) else "gone"
        if dice.chance(0.12):
            spec["affinity"] = {"podAntiAffinity": narrow_anti_affinity(dice)}
        if dice.chance(0.5):
            spec["volumes"] = self._storage.volumes(metadata["namespace"], name, placed=True)
        phase = dice.pick("Succeeded", "Failed", "Pending") if dice.chance(0.12) else "Running"
        pod["status"] = {"phase": phase}
        if phase == "Running":
            metadata |= dice.maybe(0.1, deletionTimestamp="2025-01-01T00:00:00Z")
            if dice.version >= (1, 33) and dice.chance(0.15):
                pod["status"] |= resize_status(dice, spec)
        return pod

    def nominated(self, name):
        """Has no volumes: a claim can make the scheduler fail with an error, which ends the nomination."""
        dice = self._dice
        pod = self._pod(name, greed=0.6)
        pod["spec"] |= dice.maybe(0.4, affinity={"podAntiAffinity": narrow_anti_affinity(dice)})
        pod["spec"] |= dice.maybe(0.3, nodeSelector=node_selector(dice))
        pod["status"] = {"nominatedNodeName": dice.choice(self._node_names)}
        return pod

    def waiting(self, name):
        """Each demand is rare, so that the later filters get their turn."""
        dice = self._dice
        pod = self._pod(name, greed=0.17)
        spec, labels, namespace = pod["spec"], pod["metadata"]["labels"], pod["metadata"]["namespace"]
        spec |= dice.maybe(0.2, nodeSelector=node_selector(dice))
        spec |= dice.maybe(0.3, topologySpreadConstraints=spread_constraints(dice, labels))
        spec |= dice.maybe(0.01, schedulingGates=[{"name": "example.com/wait"}])
        spec["affinity"] = {
            **dice.maybe(0.3, nodeAffinity=node_affinity(dice, self._node_names)),
            **dice.maybe(0.2, podAffinity=pod_affinity(dice, labels)),
            **dice.maybe(0.2, podAntiAffinity=pod_affinity(dice, labels)),
        }
        if dice.chance(0.04):
            spec["volumes"] = self._storage.competing_volumes(namespace, name)
        elif dice.chance(0.35):
            spec["volumes"] = self._storage.volumes(namespace, name, placed=False)
        return pod

    def _pod(self, name, greed):
        dice = self._dice
        spec = {
            **container_spec(dice, greed),
            **dice.maybe(0.6, tolerations=dice.several(lambda: toleration(dice, self._taints))),
            **dice.maybe(0.4, priorityClassName=dice.choice(list(_PRIORITIES))),
            **dice.maybe(0.1, runtimeClassName="sandbox"),
        }
        metadata = {"namespace": dice.pick("shop", "shop", *NAMESPACES), "labels": pod_labels(dice)}
        return manifest("v1", "Pod", name, metadata, spec=spec)
