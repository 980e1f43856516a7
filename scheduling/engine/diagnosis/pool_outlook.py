"""Which growable pool a pod was meant for, and the words for what a pool would do about it."""

from scheduling.engine.diagnosis.intent import guards, is_selection, nodes_with_its_devices
from scheduling.engine.indexes.autoscaler_events import PROMISES, last_words
from scheduling.engine.indexes.growable import empty_pools
from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.indexes.node_index import nodes_matching
from scheduling.engine.model.controllers import Event
from scheduling.engine.model.karpenter_labels import ALIASES, well_known_labels
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.base import Evidence, Reason
from scheduling.engine.plugins.evaluation import Evaluation, permanently_rejected
from scheduling.engine.simulation.autoscaling.prospects import Prospect, heeding_refusal, prospect_in, prospects

# Both autoscalers give up on a machine that has not joined by then.
_PROMISE_SECONDS = 15 * 60


def outlooks(evaluation: Evaluation) -> list[Prospect]:
    """Every pool's, the most hopeful first."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    return sorted((heeding_refusal(cluster, each, incoming) for each in prospects(cluster, incoming)), key=_distance)


def _distance(prospect: Prospect) -> tuple[bool, bool, bool, int, bool]:
    reasons, _ = prospect.nearest or ((), 0)
    is_unselected = any(map(is_selection, reasons))
    return not prospect.grows, not prospect.is_unsure, is_unselected, len(reasons), bool(prospect.caveats)


def has_no_home(evaluation: Evaluation) -> bool:
    """Whether what the pod selects and the devices that it requests lead to no node but the system's."""
    cluster = evaluation.cluster
    home = cluster.everywhere & ~evaluation.rejected_for(is_selection)
    for nodes in nodes_with_its_devices(evaluation):
        home &= nodes
    return not home & ~guards(cluster, evaluation.incoming.shape.tolerations).system


def sought_pool(evaluation: Evaluation) -> Prospect | None:
    """The pool whose next node the pod was meant for, where that is not true of any node that exists."""
    if has_no_home(evaluation):
        return next((each for each in outlooks(evaluation) if _is_sought(evaluation, each)), None)
    cluster, incoming = evaluation.cluster, evaluation.incoming
    for pool in empty_pools(cluster):
        misses = [near_miss(cluster, incoming.shape.tolerations, taint) for taint in pool.taints if taint.blocks]
        if any(miss and miss.is_slip and not miss.is_placeholder for miss in misses):
            prospect = prospect_in(cluster, incoming, pool.name)
            if prospect.nearest and all(reason.untolerated_taint for reason in prospect.nearest[0]):
                return prospect
    return None


def _is_sought(evaluation: Evaluation, prospect: Prospect) -> bool:
    on_templates = prospect.evaluation
    suited = prospect.templates & ~on_templates.rejected_for(is_selection)
    if not suited:
        return _is_named(evaluation, prospect)
    selects_no_node = evaluation.rejected_for(is_selection) == evaluation.cluster.everywhere
    return selects_no_node or all(nodes & suited for nodes in nodes_with_its_devices(on_templates))


def _is_named(evaluation: Evaluation, prospect: Prospect) -> bool:
    """Whether it asks for a label of this pool's own, which no node has."""
    shape = evaluation.incoming.shape
    requirements = [*shape.node_selector, *(each for term in shape.node_terms or () for each in term.match_expressions)]
    return any(
        nodes_matching(prospect.evaluation.cluster, requirement) & prospect.templates
        for requirement in requirements
        if requirement.operator == "In"
        and ALIASES.get(requirement.key, requirement.key) not in well_known_labels("")
        and not nodes_matching(evaluation.cluster, requirement)
    )


def describe_refusal(prospect: Prospect, reason: Reason, nodes: NodeSet) -> Evidence:
    """A clause."""
    small = prospect.evaluation.cluster
    evidence = reason.evidence(small, prospect.evaluation.incoming, nodes)
    text = f"{evidence.text} beside its DaemonSets" if reason.used_up_resource else evidence.text
    return Evidence(reason.as_cause(small, nodes, text), evidence.pods)


def describe_prospect(prospect: Prospect) -> str:
    """A clause that follows the pool's name and a colon."""
    if prospect.nearest:
        reasons, nodes = prospect.nearest
        refusal = describe_refusal(prospect, reasons[0], nodes).text
        return f"{refusal}; besides, {prospect.obstacle}" if prospect.obstacle else refusal
    if not prospect.offers:
        return f"no node can be added: {prospect.obstacle or 'its requirements allow no machine that podfit knows'}"
    if prospect.obstacle:
        return f"no node can be added: {prospect.obstacle}"
    if prospect.doubt:
        return f"whether a node can be added is not known: {prospect.doubt}"
    but = f", but {'; '.join(prospect.caveats)}" if prospect.caveats else ""
    return f"a node could be provisioned{but}"


def promise(evaluation: Evaluation) -> Event | None:
    """An autoscaler's word that it is adding a node for this very pod."""
    cluster, pod = evaluation.cluster, evaluation.incoming.pod
    if pod.node or not pod.shape:
        return None
    for event in last_words(cluster, pod).values():
        # Karpenter also nominates a node that exists, and waits in vain where the scheduler disagrees.
        _, _, node = event.message.partition(" node/")
        if event.reason in PROMISES and not cluster.node_set([node]) & permanently_rejected(evaluation):
            return event
    return None


def has_lapsed(event: Event, now: float) -> bool:
    return now - event.at > _PROMISE_SECONDS
