"""Says which revision a diagnosis is about, and keeps an old one's fixes from repeating a change that has been made."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis, Fix, Revision
from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.fixes.ranking import find_fixes
from scheduling.engine.diagnosis.siblings import waiting_pods
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.workloads.incoming import incoming_for_pod
from scheduling.engine.workloads.replacements import changes_since, is_below_partition, newest_version
from scheduling.engine.workloads.revisions import Revisions, revision_name, revisions_of


def revision_of(cluster: Cluster, pod: Pod) -> Revision | None:
    """None for a template, and where all of the workload's pods are of its newest revision."""
    revisions = revisions_of(cluster, cluster.shape_of(pod)) if pod.shape else None
    if not (revisions and revisions.old and pod.shape in revisions.shapes):
        return None
    if pod.shape in revisions.old:
        return Revision(False, revision_name(cluster, cluster.shape_of(pod)), changes_since(cluster, pod.shape))
    return Revision(True, revisions.newest_name, changes_since(cluster, _most_common_old(cluster, revisions)))


def with_revision(diagnosis: Diagnosis, evaluation: Evaluation) -> Diagnosis:
    revision = revision_of(evaluation.cluster, evaluation.incoming.pod)
    if not revision:
        return diagnosis
    diagnosis = replace(diagnosis, revision=revision)
    if evaluation.fits:
        return diagnosis
    if revision.is_newest:
        return _with_rollback(diagnosis, evaluation) if revision.differences else diagnosis
    return replace(diagnosis, fixes=_fixes_for_old_pod(evaluation) or diagnosis.fixes)


def _with_rollback(diagnosis: Diagnosis, evaluation: Evaluation) -> Diagnosis:
    """It comes after the first fix, which may well keep what the new revision was for."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    revisions = revisions_of(cluster, incoming.shape)
    if not revisions or revisions.owner.kind == "StatefulSet" or not revisions.replaces_waiting_pods:
        return diagnosis
    old = revisions.shapes[_most_common_old(cluster, revisions)]
    of_old = evaluate(cluster, replace(incoming, shape=old))
    if not of_old.fits:
        return diagnosis
    # A DaemonSet's pods do not bear the number that `rollout undo` goes by.
    number = revision_name(cluster, old) if revisions.owner.kind == "Deployment" else ""
    rollback = Fix(
        "Roll back to the old revision, which fits.",
        [commands.undo_rollout(cluster, incoming.pod.namespace, revisions.owner, number)],
        notes=["That undoes all else that the new revision changes, such as its image."],
    )
    return replace(diagnosis, fixes=[*diagnosis.fixes[:1], rollback, *diagnosis.fixes[1:]])


def _most_common_old(cluster: Cluster, revisions: Revisions) -> str:
    return max(sorted(revisions.old), key=lambda digest: len(cluster.pods_by_shape[digest]))


def _fixes_for_old_pod(evaluation: Evaluation) -> list[Fix]:
    """A patch goes to the template, so what counts is how the newest revision fares."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    newest = newest_version(cluster, incoming.pod.shape)
    if newest is incoming.shape:
        return []
    of_newest = evaluate(cluster, replace(incoming, shape=newest))
    if fix := _move_to(of_newest):
        return [fix]
    return [proposal.fix for proposal in find_fixes(of_newest)]


def move_to_newest(cluster: Cluster, pod: Pod) -> Fix | None:
    """What gets an old revision's pod replaced. None unless the newest is scheduled differently, and fits."""
    incoming = incoming_for_pod(cluster, pod)
    newest = newest_version(cluster, pod.shape)
    if newest is cluster.shape_of(pod):
        return None
    return _move_to(evaluate(cluster, replace(incoming, shape=newest)))


def _move_to(of_newest: Evaluation) -> Fix | None:
    cluster, pod = of_newest.cluster, of_newest.incoming.pod
    revisions = revisions_of(cluster, cluster.shape_of(pod))
    if not (revisions and of_newest.fits):
        return None
    owner = revisions.owner
    strategy = revisions.controller.rollout if revisions.controller else ""
    if strategy == "paused":
        text = "Resume the rollout: the newest revision fits."
        steps = [commands.resume_rollout(cluster, pod.namespace, owner.name)]
    elif is_below_partition(cluster, pod):
        text = "Lower the StatefulSet's partition: the newest revision fits, and the partition keeps this pod from it."
        steps = _lower_partition(cluster, pod, revisions)
    elif owner.kind == "StatefulSet" or strategy == "OnDelete":
        text = f"Delete the pod: the {owner.kind}'s template has changed, and the pod that it makes next fits."
        steps = [commands.delete_pod(cluster, pod.namespace, *_with_waiting_siblings(cluster, pod, revisions))]
    else:
        return Fix("Let the rollout finish: the newest revision fits, and takes this one's place.")
    return Fix(text, steps, opens=cluster.names_in(of_newest.fits), checked=True)


def _with_waiting_siblings(cluster: Cluster, pod: Pod, revisions: Revisions) -> list[str]:
    """The names of the old pods to delete."""
    waiting = [other.name for other in waiting_pods(cluster, cluster.shape_of(pod)) if other.shape in revisions.old]
    return sorted({pod.name, *waiting})


def _lower_partition(cluster: Cluster, pod: Pod, revisions: Revisions) -> list[str]:
    ordinal = int(pod.name.rpartition("-")[2])
    body = {"spec": {"updateStrategy": {"rollingUpdate": {"partition": ordinal}}}}
    steps = [commands.patch(cluster, pod.namespace, revisions.owner, body)]
    if not pod.node:
        steps.append(commands.delete_pod(cluster, pod.namespace, pod.name))
    return steps
