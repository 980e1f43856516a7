"""What an autoscaler goes by during a release."""

from scheduling.engine.indexes.autoscaler_events import REFUSALS, last_words
from scheduling.engine.indexes.growable import growable_pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.objects import Pod
from scheduling.engine.release.applied import Applied


def with_daemon_sets(cluster: Cluster, workloads: list[Applied]) -> Cluster:
    """A node that is added runs the manifest's DaemonSets too."""
    brought = {each.controller.key: each.controller for each in workloads if each.controller.kind == "DaemonSet"}
    return cluster.apply(Delta(Objects(controllers=brought))) if brought and growable_pools(cluster) else cluster


def refused_pod(cluster: Cluster, workload: Applied) -> Pod | None:
    """One that the manifest leaves as it is, and for which every autoscaler has declined to add a node."""
    autoscalers = {pool.autoscaler for pool in growable_pools(cluster).values()}
    if not autoscalers or workload.outdated:
        return None
    for pod in workload.old_pods:
        words = last_words(cluster, pod) if pod.unscheduled else {}
        if autoscalers <= {speaker for speaker, word in words.items() if word.reason in REFUSALS}:
            return pod
    return None
