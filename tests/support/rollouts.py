"""Builders of workloads in the middle of a rollout, with the marks that the real controllers leave."""

from tests.support import builders as b

DEFAULTS = ("node.kubernetes.io/not-ready:NoExecute:300", "node.kubernetes.io/unreachable:NoExecute:300")
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
READY = {"conditions": [{"type": "Ready", "status": "True"}]}


def deployment(revision, *tolerations, **more):
    return b.deployment("web", *tolerations, annotations=_numbered(revision), **more)


def replica_set(template_hash, revision, replicas=1, namespace="default"):
    marks = {"owner": "Deployment/web", "annotations": _numbered(revision), "spec": {"replicas": replicas}}
    return b.workload("ReplicaSet", f"web-{template_hash}", namespace=namespace, **marks)


def web_pod(template_hash, *tolerations, suffix="x7k2p", **more):
    labels = {"app": "web", "pod-template-hash": template_hash}
    owner = f"ReplicaSet/web-{template_hash}"
    return b.pod(f"web-{template_hash}-{suffix}", *tolerations, labels=labels, owner=owner, **more)


def stateful_set(revision, *tolerations, name="db", **more):
    status = {"updateRevision": f"{name}-{revision}"} if revision else {}
    return b.stateful_set(name, *tolerations, **more) | {"status": status}


def db_pod(ordinal, revision, *tolerations, name="db", **more):
    labels = {"app": name} | ({"controller-revision-hash": f"{name}-{revision}"} if revision else {})
    return b.pod(f"{name}-{ordinal}", *tolerations, labels=labels, owner=f"StatefulSet/{name}", **more)


def daemon_set(generation, *tolerations, **more):
    annotations = {"deprecated.daemonset.template.generation": str(generation)}
    return b.daemon_set("agent", *tolerations, annotations=annotations, **more)


def agent_pod(suffix, node, generation, template_hash, *, placed=True, **more):
    labels = {"app": "agent", "pod-template-generation": str(generation), "controller-revision-hash": template_hash}
    pin = b.node_affinity(f"metadata.name In {node}")
    on = node if placed else None
    return b.pod(f"agent-{suffix}", on=on, labels=labels, owner="DaemonSet/agent", affinity=pin, **more)


def terminating(pod):
    return pod | {"metadata": pod["metadata"] | {"deletionTimestamp": b.ago(1)}}


def _numbered(revision):
    return {"deployment.kubernetes.io/revision": str(revision)} if revision else None
