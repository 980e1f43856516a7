"""The part of a diagnosis that says whether an autoscaler will add a node for a blocked pod."""

from msgspec.structs import replace

from scheduling.engine.diagnosis import headlines
from scheduling.engine.diagnosis.document import Diagnosis, Fix, Provisioning
from scheduling.engine.diagnosis.fixes.pools import advice_on_pool, wait_for
from scheduling.engine.diagnosis.intent import intended_nodes
from scheduling.engine.diagnosis.pool_outlook import (
    describe_prospect,
    has_lapsed,
    has_no_home,
    outlooks,
    promise,
    sought_pool,
)
from scheduling.engine.diagnosis.siblings import waiting_alike
from scheduling.engine.indexes.autoscaler_events import PROMISES, REFUSALS, last_words
from scheduling.engine.model.controllers import Event
from scheduling.engine.plugins.base import Unchecked
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.autoscaling.offers import places_within
from scheduling.engine.simulation.autoscaling.prospects import RULE, Prospect
from scheduling.engine.wording import duration, sentence

# In any other state the pod does not reach the scheduler, and so no autoscaler sees it.
_SCHEDULING_STATES = ("unscheduled", "template", "starting", "running")


def with_scale_up(diagnosis: Diagnosis, evaluation: Evaluation, now: float) -> Diagnosis:
    if evaluation.fits or diagnosis.state == "finished":
        return diagnosis
    prospects = outlooks(evaluation)
    if prospects:
        diagnosis = replace(diagnosis, provisioning=_describe_pools(evaluation, prospects))
        diagnosis = _with_other_pools_folded(diagnosis, evaluation)
    incoming = evaluation.incoming
    if (
        diagnosis.state not in _SCHEDULING_STATES
        or incoming.shape.gates
        or (incoming.pod.node and incoming.pod.waiting)
    ):
        return diagnosis
    if word := promise(evaluation):
        return _as_promised(diagnosis, word, evaluation.cluster.facts.made_at or now)
    if prospects and prospects[0].grows:
        return _as_growing(diagnosis, evaluation, [each for each in prospects if each.grows])
    diagnosis = _with_advice_on_its_pool(diagnosis, evaluation, prospects)
    words = last_words(evaluation.cluster, incoming.pod).values() if diagnosis.state == "unscheduled" else ()
    if refusers := [REFUSALS[word.reason] for word in words if word.reason in REFUSALS]:
        return replace(diagnosis, headline=f"{diagnosis.headline} {refusers[0]} has refused to add one.")
    return diagnosis


def with_pools(diagnosis: Diagnosis, evaluation: Evaluation) -> Diagnosis:
    """For a pod that is left over once the pools have grown as far as they can."""
    prospects = [] if evaluation.fits else outlooks(evaluation)
    diagnosis = replace(diagnosis, provisioning=_describe_pools(evaluation, prospects) if prospects else [])
    return _with_advice_on_its_pool(diagnosis, evaluation, prospects)


def _describe_pools(evaluation: Evaluation, prospects: list[Prospect]) -> list[Provisioning]:
    intended = intended_nodes(evaluation)
    return [
        Provisioning(
            pool=each.pool.name,
            admits=each.grows,
            text=describe_prospect(each),
            autoscaler=each.pool.autoscaler,
            matters=bool(each.offers or (each.pool.nodes & intended and each.pool.obstacle)),
        )
        for each in prospects
    ]


def _with_other_pools_folded(diagnosis: Diagnosis, evaluation: Evaluation) -> Diagnosis:
    """It was meant for a node that is not there, so the nearest of the others is evidence enough."""
    if not (has_no_home(evaluation) and sought_pool(evaluation)):
        return diagnosis
    others = [replace(group, unwanted=True) for group in diagnosis.rejections[1:]]
    return replace(diagnosis, rejections=[*diagnosis.rejections[:1], *others])


def _as_promised(diagnosis: Diagnosis, word: Event, now: float) -> Diagnosis:
    autoscaler = PROMISES[word.reason]
    if has_lapsed(word, now):
        late = f"{autoscaler} began to add one {duration(now - word.at)} ago, and none has come."
        fix = Fix(f"Look in {autoscaler}'s log for a machine that could not be launched, or that never joined.")
        others = [other for other in diagnosis.fixes if other.commands]
        return replace(diagnosis, headline=f"{diagnosis.headline} {late}", fixes=[fix, *others])
    return _resolved(diagnosis, f"No node fits yet, but {autoscaler} is adding one.", [Fix("Wait for the new node.")])


def _as_growing(diagnosis: Diagnosis, evaluation: Evaluation, growing: list[Prospect]) -> Diagnosis:
    best, shape = growing[0], evaluation.incoming.shape
    waiting = len(waiting_alike(evaluation.cluster, evaluation.incoming))
    places = sum(places_within(each.offers, shape, waiting, each.pool.headroom) for each in growing)
    if places < waiting:
        room = f"Its pool's limits leave room for only {places:,} of the {waiting:,} pods like it."
        fix = advice_on_pool(evaluation.cluster, replace(best, is_at_limit=True))
        others = [other for other in diagnosis.fixes if other != wait_for(best.pool)]
        return replace(diagnosis, headline=f"{diagnosis.headline} {room}", fixes=[fix, *others])
    headline = headlines.of_scale_up(evaluation, diagnosis.state, best.pool)
    caveats = [sentence(caveat) for caveat in best.caveats]
    edits = [fix for fix in diagnosis.fixes if fix.commands or fix.snippet]
    diagnosis = _resolved(diagnosis, " ".join([headline, *caveats]), [wait_for(best.pool), *edits])
    unchecked = [Unchecked(RULE, f"Pool {best.pool.name}: {caveat}.") for caveat in best.caveats]
    return replace(
        diagnosis, unchecked=list(dict.fromkeys([*diagnosis.unchecked, *best.evaluation.unchecked, *unchecked]))
    )


def _resolved(diagnosis: Diagnosis, headline: str, fixes: list[Fix]) -> Diagnosis:
    cause = replace(diagnosis.cause, horizon="not now") if diagnosis.cause else None
    return replace(diagnosis, headline=headline, cause=cause, resolves_by="scale-up", fixes=fixes)


def _with_advice_on_its_pool(diagnosis: Diagnosis, evaluation: Evaluation, prospects: list[Prospect]) -> Diagnosis:
    """Where only the pool's own state keeps it from adding a node, that is the capacity to add."""
    held_back = next((each for each in prospects if each.offers and each.obstacle), None)
    if not held_back or (fix := advice_on_pool(evaluation.cluster, held_back)) in diagnosis.fixes:
        return diagnosis
    if diagnosis.cause and not diagnosis.cause.taint:
        return replace(diagnosis, fixes=[fix, *diagnosis.fixes])
    return replace(diagnosis, fixes=[*diagnosis.fixes, fix])
