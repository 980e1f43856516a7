"""Why a controller rightly holds back some of the pods that it wants."""

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.objects import Owner, Pod
from scheduling.engine.wording import listing
from scheduling.engine.workloads.grouping import pods_made_by
from scheduling.engine.workloads.replicas import Headcount, is_ready, owned_by


def reason_to_wait(cluster: Cluster, controller: Controller, counted: Headcount) -> str:
    """A clause, or nothing where the controller should be making them now."""
    pods = pods_made_by(cluster, controller.namespace, Owner(controller.kind, controller.name))
    unready = [pod for pod in counted.pods if not is_ready(pod)]
    if controller.in_order and unready:
        return f"a StatefulSet makes its pods in order, and {_first(unready)} is not ready"
    if leaving := sorted(pod.name for pod in pods if pod.terminating and not pod.finished):
        return f"it may be waiting for {listing(leaving)} to terminate"
    failed = [pod for pod in pods if pod.phase == "Failed"]
    if failed and controller.kind in ("Job", "CronJob", "DaemonSet"):
        return f"it pauses before it replaces a pod that failed, as {_first(failed)} did"
    if controller.rollout == "paused" and not counted.pods:
        return "its rollout is paused"
    if controller.kind == "Deployment" and unready and len(owned_by(cluster, controller)) > 1:
        return f"a rollout goes on only as its pods become ready, and {_first(unready)} is not"
    return ""


def _first(pods: list[Pod]) -> str:
    """db-2 comes before db-10."""
    return min((pod.name for pod in pods), key=lambda name: (len(name), name))
