"""The diagnosis of each workload of a release: where one pod of it fits, how many are placed, and why not more."""

from functools import cached_property

from msgspec.structs import replace

from scheduling.engine.admission.unchecked import unchecked_by_admission
from scheduling.engine.diagnosis.document import Diagnosis, Replicas
from scheduling.engine.diagnosis.placement import diagnose_placement, with_unchecked
from scheduling.engine.diagnosis.ranking import with_ranking
from scheduling.engine.diagnosis.roots.finders import with_root_cause
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import Delta, Objects
from scheduling.engine.model.incoming_pod import by_node
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.release import cautions
from scheduling.engine.release.applied import Applied
from scheduling.engine.release.claims import claims_of, with_claims
from scheduling.engine.release.other_ends import Ends
from scheduling.engine.release.preemptions import with_victims
from scheduling.engine.release.running import End, Result
from scheduling.engine.release.shortfalls import diagnose_next_pod, with_end_without_surge, with_refusal


class Report:
    def __init__(self, before: Cluster, end: End, ends: list[Ends], now: float) -> None:
        self._before = before
        self._end = end
        self._ends = ends
        self._now = now

    @cached_property
    def at_the_end(self) -> Cluster:
        workloads = [result.workload for result in self._end.results]
        controllers = {each.controller.key: replace(each.controller, replicas=each.wanted) for each in workloads}
        return self._end.stage.as_it_stands().apply(Delta(Objects(controllers=controllers)))

    def diagnoses(self) -> list[Diagnosis]:
        return [self._diagnose(*each) for each in zip(self._end.results, self._ends, strict=True)]

    def _diagnose(self, result: Result, ends: Ends) -> Diagnosis:
        workload = result.workload
        diagnosis = self._of_its_pods(result)
        if result.victims:
            today = _evaluate_template(self._before, workload, workload.old_pods)
            diagnosis = with_victims(diagnosis, today, self._end.stage, result, self._now)
        if refusal := result.refusal or workload.refusal:
            diagnosis = with_refusal(diagnosis, self.at_the_end, result, self._end.results, refusal)
        elif not result.left_over:
            diagnosis = cautions.with_unforeseen_rollout(diagnosis, self._end.stage, result)
        if result.old_pods:
            diagnosis = with_end_without_surge(diagnosis, self._before, result, self._end.results)
        diagnosis = cautions.with_other_ends(diagnosis, result, ends)
        diagnosis = cautions.with_placements_unchecked(diagnosis, result)
        for entry in unchecked_by_admission(self._before, workload.controller) + workload.mutations.unchecked:
            diagnosis = with_unchecked(diagnosis, entry)
        diagnosis = replace(diagnosis, notes=[*diagnosis.notes, *workload.mutations.notes])
        return _with_counts(diagnosis, result)

    def _of_its_pods(self, result: Result) -> Diagnosis:
        if not result.stuck:
            return self._of_one_pod(result)
        following = diagnose_next_pod(self.at_the_end, result, self._end.results, self._now)
        if not result.placed and result.workload.controller.kind != "DaemonSet":
            return following
        first = self._of_one_pod(result)
        if not result.placed:
            # A DaemonSet's next pod speaks for one node only, so it is the last resort.
            return following if first.fits else first
        return replace(
            first,
            verdict="unknown" if first.unchecked else "fits",
            headline=following.headline,
            cause=following.cause,
            fixes=following.fixes,
            notes=following.notes,
            provisioning=following.provisioning,
        )

    def _of_one_pod(self, result: Result) -> Diagnosis:
        """In today's cluster, unless it takes the rest of the manifest to open a node to it."""
        workload = result.workload
        evaluation = _evaluate_template(self._before, workload, workload.old_pods)
        if result.placed and not evaluation.fits and not result.victims:
            own = [*result.pods, *result.old_pods]
            afterwards = _evaluate_template(self.at_the_end, workload, own)
            evaluation = afterwards if afterwards.fits else evaluation
        diagnosis = diagnose_placement(evaluation, workload.controller.kind, workload.reference.subject).diagnosis
        return with_ranking(with_root_cause(diagnosis, evaluation, self._now), evaluation)


def _evaluate_template(cluster: Cluster, workload: Applied, leaving: list[Pod]) -> Evaluation:
    name = workload.controller.name
    if workload.controller.kind == "StatefulSet":
        name = f"{name}-{workload.scale.first_ordinal}"
    claims = claims_of(cluster, workload, name)
    pod = replace(workload.incoming.pod, claims=claims.uses)
    return evaluate(with_claims(cluster, claims.new), replace(workload.incoming, pod=pod, leaving=by_node(leaving)))


def _with_counts(diagnosis: Diagnosis, result: Result) -> Diagnosis:
    wanted = result.workload.wanted
    placed = f"{result.placed:,} of {wanted:,} placed"
    if result.is_upper_bound:
        placed = f"At most {placed}"
    return replace(
        diagnosis,
        placed=placed,
        headline=f"{placed}. {diagnosis.headline}",
        replicas=Replicas(wanted, result.placed, result.pending, missing=result.left_over - result.pending),
        replicas_left_over=0 if diagnosis.verdict == "blocked" and not result.victims else result.left_over,
    )
