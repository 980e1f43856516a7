"""Applies a whole manifest to a copy of the cluster, and says how each workload ends."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from scheduling.engine.admission.supporting import with_supporting
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.placement import with_unchecked
from scheduling.engine.indexes.owners import owner_chain
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.release.applied import Applied, as_applied
from scheduling.engine.release.cautions import RULE, with_note
from scheduling.engine.release.changes import as_accepted
from scheduling.engine.release.claims import with_brought_claims, with_future_claims
from scheduling.engine.release.manifest import Judgement, Manifest
from scheduling.engine.release.pool_changes import pool_losses
from scheduling.engine.release.reporting import Report
from scheduling.engine.release.running import Result
from scheduling.engine.simulation.device_taint_changes import device_evictions
from scheduling.engine.wording import listing
from scheduling.engine.workloads.grouping import find_workload, pods_of
from scheduling.engine.workloads.rollouts import Scale


def diagnose_manifest(cluster: Cluster, manifest: Manifest, now: float = 0) -> Judgement:
    """Each workload takes over from any of the same name."""
    supported, workloads = prepared(cluster, manifest)
    at_once = {position: each for position, each in enumerate(workloads) if not each.is_judged_apart}
    release = Report(supported, list(at_once.values()), now)
    diagnoses = dict(zip(at_once, release.diagnoses(), strict=True))
    for position, workload in enumerate(workloads):
        if workload.is_judged_apart:
            diagnoses[position] = _diagnose_apart(supported, release, workload, now)
    _hand_back_answers(supported, cluster)
    losses = pool_losses(cluster, supported, {workload.controller.key for workload in workloads})
    evictions = device_evictions(cluster, supported) if manifest.supporting.device_taint_rules else []
    in_order = [diagnoses[position] for position in sorted(diagnoses)]
    return Judgement(in_order, list(manifest.mistakes), losses, [each.pod for each in evictions])


def prepared(cluster: Cluster, manifest: Manifest) -> tuple[Cluster, list[Applied]]:
    """The cluster with all of the manifest but its workloads, and those."""
    cluster = with_brought_claims(with_supporting(cluster, manifest.supporting), manifest.supporting.claims)
    return cluster, _workloads(cluster, manifest)


def _hand_back_answers(supported: Cluster, original: Cluster) -> None:
    """Those that the manifest's own objects have no bearing on, so that the next manifest finds them ready."""
    tables = Objects.__struct_fields__
    changed = {table for table in tables if supported.objects.table(table) is not original.objects.table(table)}
    for reader, answers in supported.cache_without(changed).items():
        original.cache.setdefault(reader, answers)


def _diagnose_apart(before: Cluster, release: Report, workload: Applied, now: float) -> Diagnosis:
    moments = workload.scale.delivery.moments
    if workload.is_namesake and not moments:
        return _alone(before, workload, now)
    if "before" in moments:
        diagnosis = with_note(_alone(before, workload, now), "It is a hook that ends before the release begins.")
        if diagnosis.is_short_of_pods or "after" not in moments:
            return diagnosis
    return _diagnose_afterwards(release, workload, now)


def _diagnose_afterwards(release: Report, workload: Applied, now: float) -> Diagnosis:
    diagnosis = _alone(release.at_the_end, workload, now, release.results)
    jobs = [result for result in release.results if result.workload.controller.kind == "Job" and result.pods]
    if not (jobs and diagnosis.is_short_of_pods):
        return diagnosis
    without_jobs = release.at_the_end.apply(Delta(gone={"pods": [pod.key for job in jobs for pod in job.pods]}))
    later = _alone(without_jobs, workload, now)
    if later.is_short_of_pods:
        return diagnosis
    names = listing(f"Job {job.workload.reference.subject}" for job in jobs)
    later = replace(later, headline=f"{later.headline} But it must wait for the manifest's own {names} to end.")
    return with_unchecked(later, Unchecked(RULE, "podfit cannot tell how long a Job runs."))


def _alone(cluster: Cluster, workload: Applied, now: float, earlier: Sequence[Result] = ()) -> Diagnosis:
    afresh = replace(as_applied(cluster, workload.controller, workload.scale), immutable=workload.immutable)
    [diagnosis] = Report(cluster, [afresh], now, earlier).diagnoses()
    return diagnosis


def _workloads(cluster: Cluster, manifest: Manifest) -> list[Applied]:
    # Two that differ are both judged even under one name, as Jobs with a generateName are both created.
    distinct = {msgspec.msgpack.encode(controller): controller for controller in manifest.workloads}
    last_of_name = {controller.key: controller for controller in distinct.values()}
    workloads = []
    for written in distinct.values():
        controller = with_future_claims(cluster, as_accepted(cluster, written), manifest.supporting.claims)
        if written is last_of_name[written.key] and not _is_run_by_another(cluster, written, last_of_name):
            workloads.append(as_applied(cluster, controller, manifest.scales.get(written.key, Scale())))
        else:
            scale = Scale(written.replicas, recreates=True, delivery=manifest.scales.get(written.key, Scale()).delivery)
            workloads.append(as_applied(cluster, controller, scale, is_namesake=True))
    return workloads


def _is_run_by_another(cluster: Cluster, written: Controller, manifest: dict[str, Controller]) -> bool:
    """Such as a ReplicaSet or a pod that stands beside its Deployment, which takes over the live pods."""
    live = find_workload(cluster, written.kind, written.namespace, written.name)
    shapes = {cluster.shape_of(pod).owner: cluster.shape_of(pod) for pod in pods_of(cluster, live)} if live else {}
    for shape in shapes.values():
        owners = [WorkloadRef(owner.kind, shape.namespace, owner.name).key for owner in owner_chain(cluster, shape)]
        outermost = next((key for key in reversed(owners) if key in manifest), written.key)
        if outermost != written.key:
            return True
    return False
