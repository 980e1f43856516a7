"""What it takes for the pods to get a change that was made to their template."""

from typing import NamedTuple

from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.siblings import waiting_pods
from scheduling.engine.indexes.owners import find_controller
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Owner, Pod

RESTARTS = "Patching the template restarts the pods."


class FollowUp(NamedTuple):
    commands: list[str]
    note: str


def steps_after_patching(cluster: Cluster, incoming: IncomingPod, target: Owner) -> FollowUp:
    namespace = incoming.pod.namespace
    controller = find_controller(cluster, namespace, target)
    rollout = controller.rollout if controller else ""
    waiting = waiting_pods(cluster, incoming.shape)
    if target.kind == "CronJob":
        return _rerun(cluster, incoming, target, waiting)
    if rollout == "paused":
        resume = commands.resume_rollout(cluster, namespace, target.name)
        return FollowUp([resume], "The Deployment is paused: resuming it rolls out this and any other pending change.")
    if rollout == "OnDelete":
        note = "Its update strategy is OnDelete, so a pod gets the change only once you delete it."
        return FollowUp(_delete(cluster, waiting), note)
    if target.kind in ("ReplicaSet", "ReplicationController"):
        return FollowUp(
            _delete(cluster, waiting), f"A {target.kind} gives the change only to the pods that it makes next."
        )
    if target.kind == "StatefulSet" and waiting:
        return _unstick(cluster, target, waiting, partition=controller.partition if controller else 0)
    return FollowUp([], RESTARTS)


def _rerun(cluster: Cluster, incoming: IncomingPod, cron_job: Owner, waiting: list[Pod]) -> FollowUp:
    job = incoming.shape.owner
    if not (job and waiting):
        return FollowUp([], "Only later runs get the change.")
    steps = commands.rerun_job(cluster, incoming.pod.namespace, job.name, cron_job.name)
    return FollowUp(steps, "Only later runs get the change, so the Job that waits is deleted and started anew.")


def _unstick(cluster: Cluster, stateful_set: Owner, waiting: list[Pod], partition: int) -> FollowUp:
    steps = _delete(cluster, waiting)
    note = "Patching the template restarts the pods, but a StatefulSet waits on a stuck one until it is deleted."
    suffixes = [pod.name.rpartition("-")[2] for pod in waiting]
    lowest = min((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=partition)
    if lowest < partition:
        body = {"spec": {"updateStrategy": {"rollingUpdate": {"partition": lowest}}}}
        steps.insert(0, commands.patch(cluster, waiting[0].namespace, stateful_set, body))
        note += f" Its partition is lowered from {partition} to {lowest}, as pods below it keep their old template."
    return FollowUp(steps, note)


def _delete(cluster: Cluster, pods: list[Pod]) -> list[str]:
    if not pods:
        return []
    return [commands.delete_pod(cluster, pods[0].namespace, *(pod.name for pod in pods))]
