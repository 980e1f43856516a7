"""Tries each finder in turn. The first that finds a root decides."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause, Diagnosis
from scheduling.engine.diagnosis.roots import (
    absent_servers,
    added_selector,
    empty_pool,
    held_volume,
    missing_device,
    missing_driver,
    missing_label,
    pool_taint,
    port_holder,
    stuck_taint,
    tied_volume,
    unbound_claim,
    under_pressure,
    virtual_node,
    wrong_platform,
)
from scheduling.engine.diagnosis.roots.root import Finder, Root
from scheduling.engine.plugins.evaluation import Evaluation

_FINDERS: tuple[Finder, ...] = (
    virtual_node.find,
    wrong_platform.find,
    under_pressure.find,
    missing_driver.find,
    held_volume.find,
    unbound_claim.find,
    tied_volume.beside(stuck_taint.find),
    tied_volume.beside(missing_device.find),
    tied_volume.beside(missing_label.find),
    added_selector.find,
    tied_volume.find,
    port_holder.find,
    pool_taint.find,
    empty_pool.find,
    absent_servers.find_scheduler_down,
)


def find_root(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    for finder in _FINDERS:
        if root := finder(evaluation, cause, now):
            return root
    return None


def with_root_cause(diagnosis: Diagnosis, evaluation: Evaluation, now: float) -> Diagnosis:
    now = evaluation.cluster.facts.made_at or now
    if diagnosis.state in ("gated", "finished"):
        return diagnosis
    root = find_root(evaluation, diagnosis.cause, now)
    if not (root or diagnosis.cause) and diagnosis.kind != "Pod":
        root = wrong_platform.find_in_workload(evaluation, now) or under_pressure.find_in_workload(evaluation, now)
    if not root:
        return diagnosis
    other_fixes = diagnosis.fixes if root.keeps_other_fixes else []
    other_fixes = [fix for fix in other_fixes if fix.text != root.outdated_advice]
    diagnosis = replace(diagnosis, cause=root.cause, fixes=[*root.fixes(), *other_fixes])
    return _blocked_after_all(diagnosis, root.headline) if root.headline else diagnosis


def _blocked_after_all(diagnosis: Diagnosis, headline: str) -> Diagnosis:
    """The root explains why the scheduler failed with a pod that passes the filters, so that is no longer a doubt."""
    dispute = diagnosis.scheduler.text if diagnosis.scheduler else None
    unchecked = [entry for entry in diagnosis.unchecked if entry.text != dispute]
    return replace(diagnosis, verdict="blocked", headline=headline, unchecked=unchecked)
