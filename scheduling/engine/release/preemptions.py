"""Whom a workload's pods evict on their way in."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis, Preemption
from scheduling.engine.diagnosis.preemption import with_preemption
from scheduling.engine.diagnosis.victims import describe_evicted, harm
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.release.running import Result
from scheduling.engine.release.stage import Stage
from scheduling.engine.simulation.preemption_aftermath import Replacement
from scheduling.engine.wording import count


def with_victims(diagnosis: Diagnosis, evaluation: Evaluation, stage: Stage, result: Result, now: float) -> Diagnosis:
    """`evaluation` is of its first pod, in today's cluster."""
    keys = sorted(pod.key for pod in result.victims)
    if result.workload.wanted == 1:
        alone = with_preemption(diagnosis, evaluation, now)
        if alone.preemption and alone.preemption.victims == keys:
            return alone
    fates = describe_evicted(evaluation.cluster, result.victims, _replacements(stage, result))
    nodes = list(dict.fromkeys(pod.node for pod in result.victims))
    notes = ["The scheduler may choose other victims where they tie, or where the pods come in another order."]
    preemption = Preemption(nodes[0], keys, len(keys), fates, notes=notes, other_nodes=len(nodes) - 1)
    evicts = f"It would evict {count(len(keys), 'pod')} of lower priority."
    headline = [evicts, *harm(fates)]
    if result.left_over:
        return replace(diagnosis, headline=" ".join([diagnosis.headline, *headline]), preemption=preemption)
    return replace(
        diagnosis,
        verdict="blocked",
        headline=" ".join(headline),
        preemption=preemption,
        resolves_by="preemption",
        fixes=[],
    )


def _replacements(stage: Stage, result: Result) -> dict[str, Replacement]:
    replacements = {}
    for victim in result.victims:
        if pod_set := stage.replacing.get(victim.key):
            node = next((pod.node for pod in pod_set.placed.values()), "")
            replacements[victim.key] = Replacement(node, len(pod_set.victims), bool(pod_set.unchecked))
    return replacements
