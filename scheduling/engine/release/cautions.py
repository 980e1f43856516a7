"""What could make a workload end otherwise than it is said to."""

from msgspec.structs import replace

from scheduling.engine.admission.quotas import exceeded_quotas
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.placement import with_unchecked
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.release.other_ends import Ends
from scheduling.engine.release.running import Result
from scheduling.engine.release.stage import Stage

RULE = "Release"
_UNSEEN_CHANGES = "podfit compares only a template's images and what scheduling reads"


def with_other_ends(diagnosis: Diagnosis, result: Result, ends: Ends) -> Diagnosis:
    wanted = result.workload.wanted
    if ends.fewest < ends.most:
        text = (
            "Ties between nodes, and which pod comes first, change the end: "
            f"from {ends.fewest:,} to {ends.most:,} of its {wanted:,} pods were placed in other orders."
        )
        lead = "It is a tight fit, and this is" if ends.most == wanted else "This is"
        diagnosis = replace(diagnosis, headline=f"{diagnosis.headline} {lead} one possible end.")
        if result.left_over:
            return _with_note(diagnosis, text)
        return with_unchecked(diagnosis, Unchecked(RULE, text))
    if result.stuck and result.placed and not ends.is_only_end:
        return _with_note(diagnosis, "This is one possible end: ties and the order of pods may change the number.")
    if _is_tight(result, ends) and ends.is_contested:
        return replace(diagnosis, headline=f"{diagnosis.headline} It is a tight fit, and this is one possible end.")
    if _is_tight(result, ends):
        return _with_note(diagnosis, "It is a tight fit: no node has room for one more of its pods.")
    return diagnosis


def _is_tight(result: Result, ends: Ends) -> bool:
    has_replicas = result.workload.controller.kind not in ("Pod", "DaemonSet")
    return has_replicas and bool(result.new_pods) and not (result.left_over or ends.has_spare_room)


def with_placements_unchecked(diagnosis: Diagnosis, result: Result) -> Diagnosis:
    """A later replica can meet what the first does not, such as a claim that has yet to be made."""
    rules = {entry.rule for entry in diagnosis.unchecked}
    for entry in result.unchecked:
        if entry.rule not in rules:
            diagnosis = with_unchecked(diagnosis, entry)
    if result.is_upper_bound:
        text = "Past its first few thousand replicas only resources are counted, and its other rules may allow fewer."
        return with_unchecked(diagnosis, Unchecked(RULE, text))
    return diagnosis


def with_unforeseen_rollout(diagnosis: Diagnosis, stage: Stage, result: Result) -> Diagnosis:
    """A template that looks unchanged may differ in its environment or annotations."""
    workload = result.workload
    if not workload.current or workload.outdated or workload.controller.rollout or result.victims:
        return diagnosis
    if diagnosis.verdict == "blocked" and not result.new_pods:
        text = f"If this starts a rollout, no new pod will find a node: {_UNSEEN_CHANGES}."
        headline = "Its pods stay where they are, but could not come back."
        return with_unchecked(replace(diagnosis, verdict="unknown", headline=headline), Unchecked(RULE, text))
    if not _keeps_old_pods(result):
        return diagnosis
    if not evaluate(stage.fork, workload.incoming).fits:
        obstacle = "no new pod fits beside the old. Set maxUnavailable: 1."
    elif refusals := exceeded_quotas(stage.ledger, workload.incoming.shape, 1):
        obstacle = f"the quota {refusals[0].name} has no room for an extra pod."
    else:
        return diagnosis
    return with_unchecked(diagnosis, Unchecked(RULE, f"If this starts a rollout, it will stall: {obstacle}"))


def _keeps_old_pods(result: Result) -> bool:
    kind, scale = result.workload.controller.kind, result.workload.scale
    has_custom_strategy = kind not in ("DaemonSet", "StatefulSet") and scale.max_surge is not None
    return (kind == "Deployment" or has_custom_strategy) and scale.keeps_old_pods(result.placed)


def _with_note(diagnosis: Diagnosis, note: str) -> Diagnosis:
    return replace(diagnosis, notes=[*diagnosis.notes, note])
