"""Builders for pools that an autoscaler manages."""

from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.history.last_nodes import find_last_nodes
from scheduling.engine.model.delta import Delta
from tests.support import builders as b

NODE_POOL = "karpenter.sh/nodepool"
TYPE = "node.kubernetes.io/instance-type"
EC2 = "karpenter.k8s.aws/EC2NodeClass/default"


def made_by(node_pool, name, instance_type, taint=None, **more):
    taints = [taint] if taint else []
    return b.node(name, *taints, labels={NODE_POOL: node_pool, TYPE: instance_type}, **more)


def without_last_node(last, *objects, is_marked=True):
    """The cluster once that node has gone, as the store keeps it."""
    marks = [b.taint(f"ToBeDeletedByClusterAutoscaler={b.NOW}:NoSchedule")] if is_marked else []
    before = b.cluster({**last, "spec": {"taints": [*last["spec"]["taints"], *marks]}}, b.node("n1"), *objects)
    delta = Delta(gone={"nodes": [last["metadata"]["name"]]})
    delta.put.last_nodes = find_last_nodes(before, [delta], b.NOW)
    return before.apply(delta)


def scaled_down(last, *objects, name="app", **how):
    """The diagnosis of a pod in that cluster."""
    cluster = without_last_node(last, *objects, **how)
    return diagnose_pods(cluster, [cluster.objects.pods[f"default/{name}"]], b.NOW)[0]
