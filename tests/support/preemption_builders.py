"""Builders for clusters in which a pod must evict others."""

from tests.support.builders import HOUR, ago, pod, resource


def running(name, on, cpu="2", priority=0, started=HOUR, **more):
    """Labelled app=name, unless `labels` says otherwise. `started` is how long ago."""
    more.setdefault("labels", {"app": name})
    status = {"startTime": ago(started)} if started else {}
    return pod(name, on=on, cpu=cpu, priority=priority, status=status, **more)


def preempted(victim):
    victim["metadata"]["deletionTimestamp"] = ago(0)
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    victim["status"]["conditions"] = [condition]
    return victim


def budget(app, allowed=0, namespace="default", selector=None, **status):
    spec = {"selector": {"matchLabels": {"app": app}} if selector is None else selector}
    status = {"disruptionsAllowed": allowed, **status}
    return resource("policy/v1", "PodDisruptionBudget", app, namespace, spec=spec, status=status)
