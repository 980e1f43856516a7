"""The pod is right to ask for what no node has: a pool would make such a node, but for something else."""

import re
from functools import partial

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause, Fix, pod_names
from scheduling.engine.diagnosis.fixes.patches import patch_owner
from scheduling.engine.diagnosis.fixes.pools import fixes_for_pool
from scheduling.engine.diagnosis.pool_outlook import describe_refusal, has_lapsed, has_no_home, promise, sought_pool
from scheduling.engine.diagnosis.roots.root import Root
from scheduling.engine.indexes.autoscaler_events import CLUSTER_AUTOSCALER, REFUSALS, last_words
from scheduling.engine.indexes.growable import growable_pools
from scheduling.engine.indexes.node_index import taints_by_key
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.autoscaling.prospects import RULE, Prospect, may_get_a_node
from scheduling.engine.wording import listing, sentence

_NAMED_TAINT = re.compile(r"taint \{([\w./-]+): ?([\w.-]*)\}")


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    if evaluation.fits or not cause or any(reason.before_filters for reason, _ in evaluation.rejections):
        return None
    prospect = sought_pool(evaluation) if may_get_a_node(evaluation.cluster, evaluation.incoming) else None
    if not prospect:
        return _told_by_cluster_autoscaler(evaluation, cause)
    word = promise(evaluation)
    if word and not has_lapsed(word, now):
        prospect = replace(prospect, obstacle="", doubt="")
    return Root(_cause(prospect, cause), partial(fixes_for_pool, evaluation, prospect), keeps_other_fixes=False)


def _cause(prospect: Prospect, of_filters: Cause) -> Cause:
    lacks = f"Pool {prospect.pool.name} has no {'such node' if prospect.pool.nodes else 'nodes'}"
    if prospect.nearest:
        reasons, nodes = prospect.nearest
        refusal = describe_refusal(prospect, reasons[0], nodes)
        pods, pod_count = pod_names(refusal.pods)
        taint = reasons[0].untolerated_taint
        return Cause(
            rule=reasons[0].rule,
            text=f"{lacks}. {sentence(refusal.text)}",
            pods=pods,
            pod_count=pod_count,
            horizon=of_filters.horizon,
            taint=str(taint) if taint else None,
        )
    if prospect.grows:
        return Cause(rule=RULE, text=f"{lacks} just now.", horizon="not now")
    if prospect.is_unsure:
        return Cause(rule=RULE, text=f"{lacks}, and may be unable to add one: {prospect.doubt}.")
    why = prospect.obstacle or "its requirements allow no machine that podfit knows"
    return Cause(rule=RULE, text=f"{lacks}, and cannot add one: {why}.", horizon=of_filters.horizon)


def _told_by_cluster_autoscaler(evaluation: Evaluation, cause: Cause) -> Root | None:
    """Its refusal names the taints of pools that podfit has never seen, though not their labels."""
    cluster, pod = evaluation.cluster, evaluation.incoming.pod
    word = last_words(cluster, pod).get(CLUSTER_AUTOSCALER)
    if pod.node or not word or word.reason not in REFUSALS or not has_no_home(evaluation):
        return None
    known = {
        *taints_by_key(cluster),
        *(taint.key for pool in growable_pools(cluster).values() for taint in pool.taints),
    }
    unseen = [Taint(key, value) for key, value in sorted(set(_NAMED_TAINT.findall(word.message))) if key not in known]
    if not unseen:
        return None
    tainted = listing((str(taint).removesuffix(":") for taint in unseen), conjunction="or")
    told = f"{CLUSTER_AUTOSCALER} has a pool with no nodes that is tainted {tainted}, which the pod does not tolerate."
    return Root(
        replace(cause, text=f"{cause.text} {told}"), lambda: [_tolerate(evaluation, taint) for taint in unseen[:2]]
    )


def _tolerate(evaluation: Evaluation, taint: Taint) -> Fix:
    shape = evaluation.incoming.shape
    toleration = Toleration.of(taint)
    patch = patch_owner(
        evaluation.cluster, evaluation.incoming, replace(shape, tolerations=(*shape.tolerations, toleration))
    )
    note = "Describe the pool in PODFIT_POOLS_FILE, and podfit can check this."
    text = f"If that is the pool that it is meant for, add a toleration for {str(taint).removesuffix(':')}."
    return Fix(text, patch.commands, snippet=patch.snippet, notes=[note, *patch.notes])
