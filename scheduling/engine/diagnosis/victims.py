"""What becomes of each pod that a preemption evicts."""

from collections import Counter

from scheduling.engine.diagnosis.document import Fate, Victim
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.preemption import Candidate
from scheduling.engine.simulation.preemption_aftermath import Replacement, place_replacements
from scheduling.engine.simulation.preemption_victims import overdrawn_budgets
from scheduling.engine.wording import count, listing, sentence


def describe_victims(evaluation: Evaluation, candidate: Candidate, *, places_replacements: bool) -> list[Victim]:
    replacements = place_replacements(evaluation, candidate) if places_replacements else {}
    return describe_evicted(evaluation.cluster, candidate.victims, replacements)


def describe_evicted(cluster: Cluster, pods: list[Pod], replacements: dict[str, Replacement]) -> list[Victim]:
    # The scheduler also charges the pods that it spares. Only the victims really draw on a budget.
    overdrawn = overdrawn_budgets(cluster, [pod for pod in pods if not pod.terminating])
    victims = []
    for pod in pods:
        fate, text = _fate(cluster, pod, replacements.get(pod.key))
        budgets = overdrawn.get(pod.key, [])
        if budgets:
            text += f" Evicting it violates the PodDisruptionBudget {listing(budgets)}."
        victims.append(Victim(pod.key, cluster.shape_of(pod).priority, fate, text, budgets))
    return victims


def _fate(cluster: Cluster, pod: Pod, replacement: Replacement | None) -> tuple[Fate, str]:
    shape = cluster.shape_of(pod)
    if pod.static:
        return "stays", "It is a static pod, which goes on running, so the kubelet may refuse the newcomer."
    if pod.terminating:
        return "terminating", "It is terminating already."
    if not shape.owner:
        return "lost", "It has no controller, so nothing replaces it."
    if not replacement:
        return "unknown", "Its replacement was not placed: explain one pod at a time for that."
    if not replacement.node and is_daemon(shape):
        return "pending", "A DaemonSet's pod can run only on this node, so its replacement stays Pending."
    if not replacement.node:
        return "pending", "Its replacement fits no node, and stays Pending."
    if replacement.evicts:
        return "preempts", f"Its replacement evicts {count(replacement.evicts, 'pod')} from {replacement.node} in turn."
    if replacement.is_unchecked:
        return "unknown", f"Its replacement may find a place on {replacement.node}: not every rule could be checked."
    return "moves", f"Its replacement finds a place on {replacement.node}."


def harm(victims: list[Victim]) -> list[str]:
    """The sentences for a headline. They name no pod."""
    fates = Counter(victim.fate for victim in victims)
    clauses = []
    if budgets := {key for victim in victims for key in victim.budgets}:
        clauses.append(f"violates {count(len(budgets), 'disruption budget')}")
    if fates["pending"]:
        clauses.append(f"leaves {count(fates['pending'], 'replacement')} Pending")
    if fates["lost"]:
        clauses.append(f"ends {count(fates['lost'], 'pod')} for good")
    if fates["preempts"]:
        clauses.append("leads to more evictions")
    return [sentence(f"that {listing(clauses, most=len(clauses))}")] if clauses else []
