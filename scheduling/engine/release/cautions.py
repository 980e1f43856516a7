"""What could make a workload end otherwise than it is said to."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.diagnosis.placement import with_unchecked
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.storage import Claim
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.plugins.in_tree.claims import find_claim
from scheduling.engine.release.applied import Applied
from scheduling.engine.release.other_ends import Ends
from scheduling.engine.release.running import Result
from scheduling.engine.simulation.attaching import nodes_using, one_node_claims
from scheduling.engine.simulation.outlook import ONE_POSSIBLE_END, TIGHT
from scheduling.engine.wording import count

RULE = "Release"
_KEPT_BY = {
    "OnDelete": "Its strategy is OnDelete: a pod gets a new template only once someone deletes it.",
    "paused": "It is paused: its pods get a new template only once it is resumed.",
}


def with_other_ends(diagnosis: Diagnosis, result: Result, ends: Ends) -> Diagnosis:
    if ends.fewest < ends.most:
        return _with_varying_count(diagnosis, result, ends)
    if result.stuck and result.placed and not ends.is_only_end:
        return with_note(diagnosis, ONE_POSSIBLE_END)
    if not ends.is_tight or diagnosis.verdict == "blocked":
        return diagnosis
    if ends.is_undertried:
        text = "The release is too large to run in many orders, and in another one this workload may fall short."
        diagnosis = with_unchecked(diagnosis, Unchecked(RULE, text))
    if ends.is_undertried or ends.is_contested:
        return replace(diagnosis, headline=f"{diagnosis.headline} It is a tight fit, and this is one possible end.")
    return with_note(diagnosis, TIGHT)


def _with_varying_count(diagnosis: Diagnosis, result: Result, ends: Ends) -> Diagnosis:
    wanted = result.workload.wanted
    text = (
        "Ties between nodes, and which pod comes first, change the end: "
        f"from {ends.fewest:,} to {ends.most:,} of its {wanted:,} pods were placed in other orders."
    )
    diagnosis = replace(diagnosis, headline=f"{diagnosis.headline} This is one possible end.")
    if result.left_over:
        return with_note(diagnosis, text)
    at_risk = result.placed - ends.fewest
    headline = f"{diagnosis.headline} In another, {count(at_risk, 'pod')} would not be placed."
    return with_unchecked(replace(diagnosis, headline=headline, replicas_at_risk=at_risk), Unchecked(RULE, text))


def with_placements_unchecked(diagnosis: Diagnosis, result: Result) -> Diagnosis:
    """A later replica can meet what the first does not, such as a claim that has yet to be made."""
    rules = {entry.rule for entry in diagnosis.unchecked}
    for entry in result.unchecked:
        if entry.rule not in rules:
            diagnosis = with_unchecked(diagnosis, entry)
    if result.untried:
        text = f"podfit placed {result.placed:,} of its replicas, and did not try the other {result.untried:,}."
        return with_unchecked(replace(diagnosis, replicas_at_risk=result.untried), Unchecked(RULE, text))
    return diagnosis


def with_shared_volumes(diagnosis: Diagnosis, result: Result, before: Cluster, after: Cluster) -> Diagnosis:
    """The scheduler places pods that share a ReadWriteOnce claim on any nodes, and only one node gets the volume."""
    workload = result.workload
    nodes = {pod.node for pod in result.pods}
    if workload.controller.kind == "Deployment" and _keeps_old_pods_until_new_are_ready(workload):
        nodes |= {pod.node for pod in workload.outdated if pod.node}
    if len(nodes) < 2 or not result.new_pods:
        return diagnosis
    pod = result.new_pods[0]
    shared = [use for use in workload.controller.claims if not use.future]
    unbound = (use.name for use in shared if _will_be_for_one_node(find_claim(after, pod, use)))
    for name in (*one_node_claims(after, replace(pod, claims=tuple(shared))), *unbound):
        if len(nodes_using(before, pod.namespace, name)) < 2:
            text = (
                f"Claim {name} is ReadWriteOnce, and its pods would be on {count(len(nodes), 'node')} at once. "
                "Those that cannot attach it never start: use one replica with the strategy Recreate, or ReadWriteMany."
            )
            return with_unchecked(diagnosis, Unchecked(RULE, text))
    return diagnosis


def _keeps_old_pods_until_new_are_ready(workload: Applied) -> bool:
    return not workload.scale.recreates and workload.scale.deployment_limits(workload.wanted).unavailable == 0


def _will_be_for_one_node(claim: Claim | None) -> bool:
    return claim is not None and not claim.volume and claim.access_modes == ("ReadWriteOnce",)


def with_unseen_rollout(diagnosis: Diagnosis, result: Result, placed_if_rolled: int) -> Diagnosis:
    """`placed_if_rolled` is its worst end if every workload whose pods stay were to replace them."""
    workload = result.workload
    if diagnosis.verdict == "blocked" and workload.old_pods and not (result.new_pods or result.victims):
        diagnosis = replace(
            diagnosis, verdict="unknown", headline="Its pods stay where they are, but could not come back."
        )
        diagnosis = with_unchecked(diagnosis, Unchecked(RULE, "If one is replaced, the new pod will find no node."))
    elif placed_if_rolled < result.placed:
        outcome = f"may stall with {placed_if_rolled:,} of {workload.wanted:,} placed"
        if workload.controller.rollout:
            text = f"Once its pods are replaced, the rollout {outcome}."
        elif workload.may_roll_unseen:
            text = (
                f"If this starts a rollout, it {outcome}: podfit sees no change, but cannot compare all of a template."
            )
        else:
            text = f"If the workloads that look unchanged roll out too, it {outcome}."
        diagnosis = with_unchecked(diagnosis, Unchecked(RULE, text))
    return diagnosis


def with_its_circumstances(diagnosis: Diagnosis, result: Result) -> Diagnosis:
    workload = result.workload
    if workload.old_pods and (note := _KEPT_BY.get(workload.controller.rollout)):
        diagnosis = with_note(diagnosis, note)
    if workload.scale.autoscaled and workload.wanted:
        fewest, most = workload.scale.autoscaled
        diagnosis = with_note(diagnosis, f"Its autoscaler keeps it at {fewest:,} to {most:,} replicas.")
    if diagnosis.verdict == "blocked" and (idle := _why_it_is_idle(result)):
        headline = f"{idle} {diagnosis.headline}"
        diagnosis = replace(diagnosis, verdict="unknown", state="template", resolves_by=None, headline=headline)
        return with_unchecked(diagnosis, Unchecked(RULE, "Its pods could not run if they were made."))
    return diagnosis


def _why_it_is_idle(result: Result) -> str:
    workload = result.workload
    if workload.scale.delivery.moments == ("other",):
        return "It is a hook that an install or an upgrade does not run."
    if not workload.wanted and workload.controller.kind != "DaemonSet":
        return "It wants no pods just now."
    return ""


def with_note(diagnosis: Diagnosis, note: str) -> Diagnosis:
    return replace(diagnosis, notes=[*diagnosis.notes, note])
