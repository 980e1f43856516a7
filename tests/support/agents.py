"""Builders for the agents that set a node up, and questions about what is said of them."""

from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.diagnosis.document import for_viewer
from tests.support.builders import NOW, cluster, daemon_set, node_affinity, pod, resource


def agent(name, *tolerations, on=(), down=(), pending=(), namespace="system", mounts=None, age=7200, **spec):
    """A DaemonSet whose pods run `on` these nodes, crash on those that are `down`, or wait for those `pending`."""
    if mounts:
        spec["volumes"] = [{"name": "host", "hostPath": {"path": mounts}}]
    objects = [daemon_set(name, *tolerations, namespace=namespace, **spec)]
    for node in (*on, *down, *pending):
        own = {
            **spec,
            "affinity": node_affinity(f"metadata.name In {node}"),
            "on": None if node in pending else node,
            "status": waiting("CrashLoopBackOff", "Running") if node in down else None,
        }
        objects.append(
            pod(f"{name}-{node}", *tolerations, namespace=namespace, owner=f"DaemonSet/{name}", age=age, **own)
        )
    return objects


def waiting(reason, phase="Pending"):
    return {
        "phase": phase,
        "conditions": [{"type": "Ready", "status": "False"}],
        "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": reason}}}],
    }


def drivers_on(node, *drivers):
    listed = [{"name": driver, "nodeID": node} for driver in drivers]
    return resource("storage.k8s.io/v1", "CSINode", node, spec={"drivers": listed or None})


def explain_to_a_team(*objects):
    """The diagnosis of default/app, for a reader who may see only that namespace."""
    built = cluster(*objects)
    diagnosis = diagnose_pods(built, [built.objects.pods["default/app"]], NOW)[0]
    return for_viewer(diagnosis, lambda namespace: namespace == "default")
