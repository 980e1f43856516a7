"""The diagnosis of each workload of a release: where one pod of it fits, how many are placed, and why not more."""

from collections.abc import Sequence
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
from scheduling.engine.release.applied import Applied, as_applied
from scheduling.engine.release.claims import claims_of, with_claims
from scheduling.engine.release.new_nodes import new_nodes_of, with_new_nodes
from scheduling.engine.release.obstacles import is_turned_away, with_obstacles
from scheduling.engine.release.other_ends import Ends, other_ends
from scheduling.engine.release.preemptions import with_victims
from scheduling.engine.release.running import Result, run
from scheduling.engine.release.shortfalls import diagnose_next_pod, with_end_without_surge, with_refusal


class Report:
    def __init__(self, before: Cluster, workloads: list[Applied], now: float, earlier: Sequence[Result] = ()) -> None:
        """`earlier` are the manifest's workloads whose pods `before` has already."""
        self._before = before
        self._now = now
        self.end = run(before, workloads)
        self.results = self.end.results
        self._with_earlier = [*earlier, *self.results]

    @cached_property
    def at_the_end(self) -> Cluster:
        workloads = [result.workload for result in self.results]
        controllers = {each.controller.key: replace(each.controller, replicas=each.wanted) for each in workloads}
        return self.end.stage.as_it_stands().apply(Delta(Objects(controllers=controllers)))

    def diagnoses(self) -> list[Diagnosis]:
        ends = other_ends(self._before, self.end)
        return [self._diagnose(*each) for each in zip(self.results, ends, self._placed_if_rolled(), strict=True)]

    def _placed_if_rolled(self) -> list[int]:
        """Each workload's worst end, were those whose pods stay to replace them."""
        workloads = [result.workload for result in self.results]
        if not any(workload.may_roll_unseen for workload in workloads):
            return [result.placed for result in self.results]
        rolling = [_rolling(self._before, each) if each.may_roll_unseen else each for each in workloads]
        return [ends.fewest for ends in other_ends(self._before, run(self._before, rolling))]

    def _diagnose(self, result: Result, ends: Ends, placed_if_rolled: int) -> Diagnosis:
        workload = result.workload
        diagnosis = with_new_nodes(self._of_its_pods(result), self._before, result, self.end.stage.growth, self._now)
        if result.victims:
            today = _evaluate_template(self._before, workload, workload.old_pods)
            diagnosis = with_victims(diagnosis, today, self.end.stage, result, self._now)
        if refusal := result.refusal or workload.refusal:
            diagnosis = with_refusal(diagnosis, self.at_the_end, result, self._with_earlier, refusal)
        elif not result.left_over and ends.fewest == ends.most:
            diagnosis = cautions.with_unseen_rollout(diagnosis, result, placed_if_rolled)
        if result.old_pods:
            diagnosis = with_end_without_surge(diagnosis, self._before, result, self.results)
        diagnosis = cautions.with_other_ends(diagnosis, result, ends)
        diagnosis = cautions.with_placements_unchecked(diagnosis, result)
        if workload.controller.claims:
            diagnosis = cautions.with_shared_volumes(diagnosis, result, self._before, self.at_the_end)
        for entry in unchecked_by_admission(self._before, workload.controller) + workload.mutations.unchecked:
            diagnosis = with_unchecked(diagnosis, entry)
        diagnosis = replace(diagnosis, notes=[*diagnosis.notes, *workload.mutations.notes])
        diagnosis = cautions.with_its_circumstances(diagnosis, result)
        diagnosis = with_obstacles(diagnosis, self._before, workload)
        if is_turned_away(self._before, workload):
            result = replace(result, placed=0, pending=0, untried=0, old_pods=[], victims=[])
        return _with_counts(diagnosis, result)

    def _of_its_pods(self, result: Result) -> Diagnosis:
        if not result.stuck:
            return self._of_one_pod(result)
        following = diagnose_next_pod(self.at_the_end, result, self._with_earlier, self.end.overtakers, self._now)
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
        is_on_new_nodes = new_nodes_of(result, self.end.stage.growth)
        if result.placed and not (evaluation.fits or result.victims or is_on_new_nodes):
            own = [*result.pods, *result.old_pods]
            afterwards = _evaluate_template(self.at_the_end, workload, own)
            evaluation = afterwards if afterwards.fits else evaluation
        diagnosis = diagnose_placement(evaluation, workload.controller.kind, workload.reference.subject).diagnosis
        return with_ranking(with_root_cause(diagnosis, evaluation, self._now), evaluation)


def _rolling(cluster: Cluster, workload: Applied) -> Applied:
    return as_applied(cluster, replace(workload.controller, rollout=""), workload.scale, is_changed=True)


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
    if result.untried:
        placed = f"At least {placed}"
    has_no_node = diagnosis.verdict == "blocked" and not (result.victims or diagnosis.new_nodes)
    is_part_of_release = result.workload.scale.delivery.moments != ("other",)
    return replace(
        diagnosis,
        placed=placed,
        headline=f"{placed}. {diagnosis.headline}",
        replicas=Replicas(wanted, result.placed, result.pending, missing=result.left_over - result.pending),
        replicas_left_over=result.left_over if is_part_of_release and not has_no_node else 0,
        old_pods_left=len(result.old_pods),
    )
