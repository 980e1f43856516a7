"""The part of a diagnosis that says whom a blocked pod would evict, or why it evicts nobody."""

from collections.abc import Hashable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis import headlines
from scheduling.engine.diagnosis.document import Diagnosis, Fix, Preemption, Victim, pod_names
from scheduling.engine.diagnosis.scheduler_message import rules_out_preemption
from scheduling.engine.diagnosis.victims import describe_victims, harm
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.preemption import Candidate, find_preemption
from scheduling.engine.simulation.preemption_aftermath import how_many_run
from scheduling.engine.simulation.preemption_shortlist import priorities_below
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.judging import scheduling_key

# In any other state the pod does not reach the scheduler.
_PREEMPTING_STATES = ("unscheduled", "template", "starting", "running")
_MOST_FOLLOWED_UP = 10
_MOST_NODES_TRIED_FOR_OTHERS = 500


class Outlook(Struct, frozen=True):
    candidate: Candidate
    victims: list[Victim]
    waiting: int  # pods like this one, itself among them
    running: int | None  # how many of those it makes room for, where that was worked out


class Outlooks:
    """Shares the work among the pods of one answer. Only for the first few does it follow what happens next."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Outlook | None] = {}
        self._followed_up = 0

    def of(self, evaluation: Evaluation) -> Outlook | None:
        pod = evaluation.incoming.pod
        if pod.node or not pod.shape:
            return self._work_out(evaluation)
        key = scheduling_key(pod)
        if key not in self._known:
            self._known[key] = self._work_out(evaluation)
        return self._known[key]

    def _work_out(self, evaluation: Evaluation) -> Outlook | None:
        candidate = find_preemption(evaluation)
        if not candidate:
            return None
        self._followed_up += 1
        follows_up = self._followed_up <= _MOST_FOLLOWED_UP
        waiting = _waiting_alike(evaluation)
        is_quick = not candidate.is_sampled and len(waiting) * candidate.node_count <= _MOST_NODES_TRIED_FOR_OTHERS
        running = how_many_run(evaluation, waiting) if len(waiting) > 1 and follows_up and is_quick else None
        victims = describe_victims(evaluation, candidate, places_replacements=follows_up)
        return Outlook(candidate, victims, len(waiting), running)


def with_preemption(
    diagnosis: Diagnosis, evaluation: Evaluation, now: float, outlooks: Outlooks | None = None
) -> Diagnosis:
    """It goes last, since it rewrites the headline and leads the fixes."""
    if evaluation.fits or diagnosis.state not in _PREEMPTING_STATES:
        return diagnosis
    incoming = evaluation.incoming
    # What keeps a placed pod's containers down matters more than how its replacement would fare.
    if incoming.shape.gates or (incoming.pod.node and incoming.pod.waiting):
        return diagnosis
    outlook = (outlooks or Outlooks()).of(evaluation)
    if not outlook:
        return _with_note(diagnosis, _why_not(evaluation) if diagnosis.state == "unscheduled" else "")
    if doubt := _why_it_will_not_happen(evaluation, outlook.candidate, now):
        return _with_note(diagnosis, doubt)

    candidate = outlook.candidate
    is_unsure = bool(evaluation.unchecked) or any(victim.fate == "stays" for victim in outlook.victims)
    preemption = Preemption(
        candidate.node,
        sorted(pod.key for pod in candidate.victims),
        victim_count=len(candidate.victims),
        fates=outlook.victims,
        is_under_way=candidate.is_under_way,
        notes=list(_notes(evaluation, outlook)),
    )
    headline = [headlines.of_preemptor(evaluation, diagnosis.state, candidate, is_unsure=is_unsure)]
    if outlook.running is not None and outlook.running < outlook.waiting:
        headline = [headlines.of_too_many_preemptors(outlook.running, outlook.waiting)]
    headline += harm(outlook.victims)
    # Advice to add capacity or to wait is for a pod that would otherwise stay Pending.
    is_enough = outlook.running in (None, outlook.waiting)
    other_fixes = [fix for fix in diagnosis.fixes if fix.commands or fix.snippet or not is_enough]
    return replace(
        diagnosis,
        headline=" ".join(headline),
        preemption=preemption,
        resolves_by="preemption",
        fixes=[_advice(candidate), *other_fixes],
    )


def _with_note(diagnosis: Diagnosis, note: str) -> Diagnosis:
    return replace(diagnosis, notes=[*diagnosis.notes, note]) if note else diagnosis


def _waiting_alike(evaluation: Evaluation) -> list[Pod]:
    pod = evaluation.incoming.pod
    if pod.node or not pod.shape:
        return []
    key = scheduling_key(pod)
    siblings = evaluation.cluster.pods_by_shape[pod.shape].values()
    return [other for other in siblings if other.unscheduled and scheduling_key(other) == key]


def _why_not(evaluation: Evaluation) -> str:
    cluster, shape = evaluation.cluster, evaluation.incoming.shape
    if evaluation.rejected_even_empty == cluster.everywhere:
        return ""
    if shape.never_preempts:
        return "The pod never preempts others (preemptionPolicy: Never)."
    if not priorities_below(cluster, shape.priority):
        return "Preemption cannot help: no pod has a lower priority."
    return "Preemption cannot help: removing every pod of lower priority makes room on no node."


def _why_it_will_not_happen(evaluation: Evaluation, candidate: Candidate, now: float) -> str:
    hope = f"evicting {count(len(candidate.victims), 'pod')} of lower priority would make room on {candidate.node}"
    if scheduler := headlines.foreign_scheduler(evaluation):
        return f"By the default scheduler's rules, {hope}. Whether {scheduler} preempts is not known."
    pod = evaluation.incoming.pod
    if pod.refusal and not pod.nominated and rules_out_preemption(evaluation.cluster, pod.refusal, now):
        return (
            f"By podfit's rules {hope}, but the scheduler has tried this pod and evicted nobody. "
            "Either the cluster has changed since, or preemption is turned off, or it sees what podfit cannot."
        )
    return ""


def _advice(candidate: Candidate) -> Fix:
    pods, pod_count = pod_names(candidate.victims)
    if candidate.is_under_way:
        text = f"It takes its place on {candidate.node} once the pods that it evicted have stopped."
        note = "If that outlasts their grace period, look at their finalizers and at the node's kubelet."
    else:
        text = f"It needs no change to run: the scheduler makes room on {candidate.node} by evicting others."
        note = "To spare them, make room first, or give it a PriorityClass with preemptionPolicy: Never."
    return Fix(text, notes=[note], pods=pods, pod_count=pod_count)


def _notes(evaluation: Evaluation, outlook: Outlook) -> Iterator[str]:
    candidate = outlook.candidate
    if candidate.is_under_way:
        return
    incoming = evaluation.incoming
    if is_daemon(incoming.shape) and not incoming.pod.shape:
        yield f"Each of the DaemonSet's pods preempts on its own node, if it can: {candidate.node} is one example."
    elif candidate.is_sampled:
        yield "So many nodes would do that the scheduler tries only a random part of them: it may choose another."
    elif candidate.tied_nodes:
        yield f"It ties with {listing(candidate.tied_nodes)}: the scheduler may as well evict pods there."
    if outlook.waiting > 1:
        yield f"{outlook.waiting:,} pods like it wait. These are the first one's victims: the others need their own."
        if outlook.running is None:
            yield "Whether there are enough for all of them was not worked out."
    yield from _notes_on_what_was_read(evaluation, candidate)


def _notes_on_what_was_read(evaluation: Evaluation, candidate: Candidate) -> Iterator[str]:
    cluster = evaluation.cluster
    if why := cluster.facts.unknown.get("PodDisruptionBudget"):
        yield f"PodDisruptionBudgets can change the choice, and may be violated, but {why}."
    elif any(budget.flaw for budget in cluster.objects.budgets.values()):
        yield "A PodDisruptionBudget cannot be read, and it could change the choice."
    if any(not pod.started and pod.phase == "Running" for pod in candidate.victims):
        yield "Start times were not read, and among pods of one priority they decide who goes: it may evict others."
    elif candidate.victims_may_differ:
        yield "Some of the node's pods have the same priority and start time, so it may evict others among them."
