"""Upstream has no such plugin: each scheduler simply ignores the pods that name another."""

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.plugins.base import PASSES, Outcome, Unchecked
from scheduling.engine.plugins.plugin import Plugin

_DEFAULT_SCHEDULERS = ("", "default-scheduler", "gke.io/optimize-utilization-scheduler")


class SchedulerName(Plugin):
    name = "SchedulerName"
    title = "Left to another scheduler"
    word = "scheduler"
    meaning = "Only the scheduler that a pod names will place it."
    position = 130

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        scheduler = incoming.shape.scheduler
        if scheduler in _DEFAULT_SCHEDULERS or scheduler in cluster.policy.scheduler_names:
            return PASSES
        text = f"It is placed by the scheduler {scheduler}, whose rules may differ from the default one's."
        return Outcome(unchecked=(Unchecked(SchedulerName.name, text),))
