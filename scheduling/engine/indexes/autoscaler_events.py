"""What Karpenter and Cluster Autoscaler have said in Events."""

import re
from collections import defaultdict

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import PREEMPTED, Event
from scheduling.engine.model.objects import Pod

KARPENTER = "Karpenter"
CLUSTER_AUTOSCALER = "Cluster Autoscaler"
# Who speaks, by an Event's reason. The scheduler's own FailedScheduling is never read.
REFUSALS = {"FailedScheduling": KARPENTER, "NotTriggerScaleUp": CLUSTER_AUTOSCALER}
PROMISES = {"Nominated": KARPENTER, "TriggeredScaleUp": CLUSTER_AUTOSCALER}
SPEAKERS = REFUSALS | PROMISES

_SCALE_UP = re.compile(r"\{(\S+) \d+->\d+ \(max: (\d{1,9})\)\}")


def events_about(cluster: Cluster, pod: Pod) -> list[Event]:
    """The newest of each reason, newest first, and none from an earlier pod of its name."""
    return [event for event in _events_by_pod(cluster).get(pod.key, ()) if event.at >= pod.created]


def last_words(cluster: Cluster, pod: Pod) -> dict[str, Event]:
    """Each autoscaler's newest refusal or promise."""
    newest_last = reversed(events_about(cluster, pod))
    return {SPEAKERS[event.reason]: event for event in newest_last if event.reason in SPEAKERS}


@derived("events")
def _events_by_pod(cluster: Cluster) -> dict[str, list[Event]]:
    newest: dict[str, dict[str, Event]] = defaultdict(dict)
    for event in sorted(cluster.objects.events.values(), key=lambda event: (event.at, event.message)):
        if event.kind == "Pod" and event.reason != PREEMPTED:
            newest[event.subject][event.reason] = event
    return {pod: sorted(events.values(), key=lambda event: -event.at) for pod, events in newest.items()}


@derived("events")
def announced_maxima(cluster: Cluster) -> dict[str, int]:
    """The largest size of each node group that Cluster Autoscaler has lately grown, by the cloud's name for it."""
    scale_ups = [event for event in cluster.objects.events.values() if event.reason == "TriggeredScaleUp"]
    scale_ups.sort(key=lambda event: (event.at, event.message))
    return {group: int(most) for event in scale_ups for group, most in _SCALE_UP.findall(event.message)}


@derived("events", "controllers")
def runs_cluster_autoscaler(cluster: Cluster) -> bool:
    if any(SPEAKERS.get(event.reason) == CLUSTER_AUTOSCALER for event in cluster.objects.events.values()):
        return True
    return any("cluster-autoscaler" in key for key in cluster.objects.controllers)
