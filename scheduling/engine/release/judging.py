"""Applies a whole manifest to a copy of the cluster, and says how each workload ends."""

import msgspec

from scheduling.engine.admission.supporting import with_supporting
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.release.applied import Applied, as_applied
from scheduling.engine.release.claims import with_brought_claims, with_future_claims
from scheduling.engine.release.manifest import Judgement, Manifest
from scheduling.engine.release.other_ends import other_ends
from scheduling.engine.release.reporting import Report
from scheduling.engine.release.running import run
from scheduling.engine.workloads.rollouts import Scale


def diagnose_manifest(cluster: Cluster, manifest: Manifest, now: float = 0) -> Judgement:
    """Each workload takes over from any of the same name."""
    cluster = with_brought_claims(with_supporting(cluster, manifest.supporting), manifest.supporting.claims)
    workloads = _workloads(cluster, manifest)
    diagnoses: dict[int, Diagnosis] = {}

    at_once = {position: each for position, each in enumerate(workloads) if not each.is_judged_apart}
    report = _report(cluster, list(at_once.values()), now)
    diagnoses |= zip(at_once, report.diagnoses(), strict=True)

    for position, workload in enumerate(workloads):
        if workload.is_judged_apart:
            around = cluster if workload.is_namesake else report.at_the_end
            later = as_applied(around, workload.controller, workload.scale)
            [diagnoses[position]] = _report(around, [later], now).diagnoses()
    return Judgement([diagnoses[position] for position in sorted(diagnoses)], list(manifest.mistakes))


def _workloads(cluster: Cluster, manifest: Manifest) -> list[Applied]:
    # Two that differ are both judged even under one name, as Jobs with a generateName are both created.
    distinct = {msgspec.msgpack.encode(controller): controller for controller in manifest.workloads}
    last_of_name = {controller.key: controller for controller in distinct.values()}
    workloads = []
    for written in distinct.values():
        controller = with_future_claims(cluster, written, manifest.supporting.claims)
        if written is last_of_name[written.key]:
            workloads.append(as_applied(cluster, controller, manifest.scales.get(written.key, Scale())))
        else:
            workloads.append(as_applied(cluster, controller, Scale(written.replicas, recreates=True), is_namesake=True))
    return workloads


def _report(cluster: Cluster, workloads: list[Applied], now: float) -> Report:
    end = run(cluster, workloads)
    return Report(cluster, end, other_ends(cluster, end), now)
