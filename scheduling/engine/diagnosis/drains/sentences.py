"""Why a budget holds its pods, in a sentence or two. They name nothing outside the budget's namespace."""

from scheduling.engine.diagnosis.drains.impasse import Impasse
from scheduling.engine.diagnosis.refusals import explain_refusal
from scheduling.engine.model.objects import Pod
from scheduling.engine.simulation.remaking import successor_refusal
from scheduling.engine.simulation.resettler import REFUSED
from scheduling.engine.wording import count, listing


def why_held(impasse: Impasse) -> str:
    if impasse.overlapping:
        budgets = listing(impasse.overlapping)
        return f"Budgets {budgets} each select {_names(impasse.held)}, and no pod with two budgets can be evicted."
    return f"Budget {impasse.key} {_by_its_spec(impasse) or _by_its_pods(impasse)}"


def _by_its_spec(impasse: Impasse) -> str:
    """What holds however well its pods are."""
    spec, allowance = impasse.spec, impasse.allowance
    if owner := allowance.unscalable:
        return f"allows no disruption: it goes by its pods' replicas, and finds none for {owner.kind} {owner.name}."
    if not spec:
        return ""
    if not allowance.expected and spec.needs_scale:
        return "allows no disruption: it goes by its pods' replicas, and no controller wants any."
    if not allowance.expected:
        return "allows no disruption: it sets neither minAvailable nor maxUnavailable."
    if allowance.healthy == allowance.expected <= allowance.desired and not _have_gone(impasse):
        pods = "its only pod" if allowance.expected == 1 else f"all of its {allowance.expected:,} pods"
        return f"never allows a disruption: with {spec} it needs {pods}."
    return ""


def _have_gone(impasse: Impasse) -> bool:
    return any(fate.end in ("lost", "stuck") for fate in impasse.fates.values())


def _by_its_pods(impasse: Impasse) -> str:
    if impasse.pending:
        text = f"allows no disruption while {_subject(impasse, impasse.pending)} Pending{_why_pending(impasse)}"
        if impasse.growing_pool:
            text += f" The autoscaler should add a node to pool {impasse.growing_pool}, which may end the wait."
        return text
    for fate in impasse.fates.values():
        if fate.end == "stuck":
            refused = successor_refusal(impasse.end, fate.pod.shape) if fate.why == REFUSED else None
            why = explain_refusal(impasse.end, *refused).cause if refused else None
            more = f" {why.anonymous or why.text}" if why else ""
            return f"allows no disruption while {fate.pod.name} is not replaced: {fate.why}.{more}"
    if unready := impasse.unready:
        text = f"allows no disruption while {_subject(impasse, unready)} not ready."
        if any(pod in impasse.held for pod in unready):
            return f"{text} Its policy holds unready pods too."
        if any(pod.key in impasse.fates for pod in unready):
            return f"{text} A pod that was not ready is not assumed to recover by moving."
        return text
    if lost := [fate.pod for fate in impasse.fates.values() if fate.end == "lost"]:
        return f"allows no more disruption, since nothing replaces {_names(lost)}."
    if not impasse.spec:
        return "allows no disruption, going by its status."
    allowance = impasse.allowance
    return f"allows no disruption: it needs {count(allowance.desired, 'ready pod')}, and has {allowance.healthy:,}."


def _why_pending(impasse: Impasse) -> str:
    obstacle = impasse.obstacle
    if impasse.first_pending.incoming.shape.gates:
        return ", behind a scheduling gate."
    if obstacle.volume_place:
        return f", and its volume is in {obstacle.volume_place} only. {obstacle.cause}".rstrip()
    if not obstacle.homes:
        return ": it is meant only for nodes that are being drained."
    return f". {obstacle.cause}".rstrip()


def _subject(impasse: Impasse, pods: list[Pod]) -> str:
    """With its verb. A StatefulSet's replacement has its predecessor's name, and any other's is not known yet."""
    owner = impasse.end.shape_of(pods[0]).owner
    are_replacements = all(pod.key in impasse.fates for pod in pods) and not (owner and owner.kind == "StatefulSet")
    if len(pods) == 1:
        return f"the replacement of {pods[0].name} is" if are_replacements else f"{pods[0].name} is"
    return f"the replacements of {_names(pods)} are" if are_replacements else f"{_names(pods)} are"


def _names(pods: list[Pod]) -> str:
    return listing((pod.name for pod in pods), most=2)
