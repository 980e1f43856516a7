"""Why a workload ends with fewer pods than it wants."""

from msgspec.structs import replace

from scheduling.engine.admission.quotas import exceeded_quotas, pods_with_room, quotas_over, with_charges
from scheduling.engine.diagnosis.document import Cause, Diagnosis, Fix
from scheduling.engine.diagnosis.placement import diagnose_placement
from scheduling.engine.diagnosis.refusals import explain_refusal
from scheduling.engine.diagnosis.roots.finders import with_root_cause
from scheduling.engine.diagnosis.scale_up import with_pools
from scheduling.engine.model.admission import Refusal
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.incoming_pod import by_node
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.release.obstacles import as_refused
from scheduling.engine.release.running import Result, run
from scheduling.engine.wording import count, listing


def diagnose_next_pod(
    cluster: Cluster, result: Result, results: list[Result], overtakers: list[Pod], now: float
) -> Diagnosis:
    """`cluster` is as the release leaves it, and `results` are all whose pods it has gained."""
    assert result.stuck
    workload = result.workload
    controller = workload.controller
    pod = replace(result.stuck.pod, name=controller.name, shape="")
    if pod.pin:
        # Only a template may lack a stored shape, and no template is made for one node.
        pod = result.stuck.pod
        cluster = cluster.apply(Delta(Objects(pods={pod.key: pod}, shapes={pod.shape: result.stuck.shape})))
    evaluation = evaluate(cluster, replace(result.stuck, pod=pod, applied=False))
    # As a pod, since a DaemonSet's is for one node.
    diagnosis = diagnose_placement(evaluation, "Pod", workload.reference.subject).diagnosis
    diagnosis = with_pools(with_root_cause(diagnosis, evaluation, now), evaluation)
    diagnosis = replace(diagnosis, kind=controller.kind, headline=_headline(result, diagnosis))
    if result.is_stuck_on_old_pod:
        text = "Delete its Pending pod after applying: a StatefulSet replaces nothing while one of its pods waits."
        return replace(diagnosis, fixes=[Fix(text)])
    if diagnosis.cause and (rivals := _rivals(evaluation, result, results)):
        return replace(diagnosis, cause=_blaming(diagnosis.cause, rivals, "took the room"))
    if (
        diagnosis.cause
        and overtakers
        and evaluate(cluster, replace(evaluation.incoming, leaving=by_node(overtakers))).fits
    ):
        return replace(diagnosis, cause=_led_by(diagnosis.cause, "Pods that are Pending already take the room first."))
    return diagnosis


def _headline(result: Result, diagnosis: Diagnosis) -> str:
    if result.old_pods:
        return (
            f"Its rollout would stall with {count(len(result.old_pods), 'old pod')} left: the next pod finds no node."
        )
    if result.is_stuck_on_old_pod:
        return "Its rollout would not start: an old pod is Pending."
    if not result.placed:
        return diagnosis.headline
    if unmade := result.left_over - result.pending:
        return f"{result.pending:,} would stay Pending, and {unmade:,} more would not be created."
    return f"{result.pending:,} would stay Pending."


def _rivals(evaluation: Evaluation, result: Result, results: list[Result]) -> list[Result]:
    """The manifest's other workloads without whose new pods the next one would have a node."""
    cluster = evaluation.cluster
    others = [other for other in results if other is not result and other.new_pods]

    def nodes_without(rivals: list[Result]) -> int:
        leaving = by_node(pod for rival in rivals for pod in rival.new_pods)
        return evaluate(cluster, replace(evaluation.incoming, leaving=leaving)).fits

    if not (others and (opened := nodes_without(others))):
        return []
    suspects = [other for other in others if opened & cluster.node_set(pod.node for pod in other.new_pods)] or others
    return [suspect for suspect in suspects if nodes_without([suspect])] or suspects


def _rivals_for_quota(cluster: Cluster, result: Result, results: list[Result], quota: str) -> list[Result]:
    namespace = result.workload.controller.namespace
    grown = [other for other in results if other.placed + other.pending > len(other.workload.old_pods)]
    neighbours = [other for other in grown if other is not result and other.workload.controller.namespace == namespace]
    return [other for other in neighbours if quota in quotas_over(cluster, other.workload.incoming.shape)]


def _blaming(cause: Cause, rivals: list[Result], deed: str) -> Cause:
    names = listing(f"{rival.workload.controller.kind} {rival.workload.reference.subject}" for rival in rivals)
    return _led_by(cause, f"The manifest's own {names} {deed}.")


def _led_by(cause: Cause, lead: str) -> Cause:
    return replace(cause, text=f"{lead} {cause.text}", anonymous=cause.anonymous and f"{lead} {cause.anonymous}")


def with_end_without_surge(diagnosis: Diagnosis, before: Cluster, result: Result, results: list[Result]) -> Diagnosis:
    """Of a stalled Deployment: whether another strategy would be enough."""
    workload = result.workload
    if workload.controller.kind != "Deployment":
        return diagnosis
    recreated = replace(workload, scale=replace(workload.scale, recreates=True))
    others = [other.workload for other in results if other is not result]
    end = run(before, [recreated, *others]).results[0]
    if not (end.placed and end.left_over):
        return diagnosis
    note = f"No other strategy is enough: with its old pods gone first, only {end.placed:,} would be placed."
    return replace(diagnosis, notes=[*diagnosis.notes, note])


def with_refusal(
    diagnosis: Diagnosis, cluster: Cluster, result: Result, results: list[Result], refusal: Refusal
) -> Diagnosis:
    workload = result.workload
    unmade = result.left_over - result.pending
    is_stalled = bool(result.old_pods) and not workload.refusal
    missing = 1 if is_stalled else unmade
    is_over_quota = bool(refusal.overruns) and refusal.refused == "pod"
    if is_over_quota and not is_stalled:
        # The figures are told from before any of its own new pods were charged.
        made = result.placed - len(result.pods) + len(result.new_pods) + result.pending
        missing += made
        cluster = with_charges(cluster, workload.incoming.shape, -made)
        refusal = min(exceeded_quotas(cluster, workload.incoming.shape, missing), key=pods_with_room, default=refusal)
    root = explain_refusal(cluster, workload.controller, refusal, missing=missing, applied=False)
    cause, fixes = root.cause, root.fixes()
    if is_over_quota and (rivals := _rivals_for_quota(cluster, result, results, refusal.name)):
        cause = _blaming(cause, rivals, "took part of the quota")
    if is_stalled:
        headline = f"Its rollout would stall: a new {refusal.refused} would be refused while the old pods run."
        if workload.controller.kind != "StatefulSet" and not result.placed:
            text = "Set maxUnavailable: 1, so that an old pod makes way first."
            fixes = [Fix(text, notes=["Make this edit in the manifest."]), *fixes]
    elif unmade < workload.wanted:
        headline = f"Only {workload.wanted - unmade:,} of its {workload.wanted:,} pods would be created."
    else:
        headline = f"The API server would refuse its {refusal.refused}s."
    return as_refused(diagnosis, headline, cause, fixes)
