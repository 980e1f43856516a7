"""The changes that could lift each kind of reason."""

from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes.commands import nameable
from scheduling.engine.diagnosis.intent import corrected_requirement, nodes_with_forgotten_taint
from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.indexes.node_index import catalogue_entry, cordoned_nodes, nodes_by_taint, nodes_matching
from scheduling.engine.indexes.owners import template_of
from scheduling.engine.indexes.pools import KARPENTER_LABEL, PROVIDER_LABELS, describe_nodes, pool_by_node, pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node, PodShape
from scheduling.engine.model.quantity import in_scheduler_units, readable
from scheduling.engine.model.resources import total_requests
from scheduling.engine.model.selectors import NodeTerm, Requirement
from scheduling.engine.model.taints import CORDON, Taint, Toleration
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree import node_affinity
from scheduling.engine.plugins.in_tree.node_resources_fit import most_free
from scheduling.engine.plugins.in_tree.taint_toleration import tolerated_taints
from scheduling.engine.plugins.remedies import (
    EditNodeAffinity,
    EditNodeSelector,
    LowerRequest,
    TolerateOrRemove,
    Uncordon,
)

# Requests are lowered to round figures, and never to less than this share of what the author asked for.
_REQUEST_STEPS = {"cpu": 10, "memory": 2**20, "ephemeral-storage": 2**20}
_SMALLEST_SHARE = 0.25


class Edit(Struct, frozen=True):
    text: str
    cost: int  # lower is smaller, safer and likelier to be what was meant
    edit_shape: Callable[[PodShape], PodShape] | None = None
    edit_node: Callable[[Node], Node] | None = None
    node_command: tuple[str, ...] = ()  # kubectl's verb, and what follows the nodes
    by_hand: bool = False  # no command makes this change, so it can only be advice
    tolerates: Taint | None = None
    note: str = ""


def edits_for(evaluation: Evaluation, reason: Reason, nodes: NodeSet) -> list[Edit]:
    cluster, authored = evaluation.cluster, _authored(evaluation)
    match reason.remedy():
        case Uncordon():
            return [_uncordon(cluster, nodes)]
        case TolerateOrRemove(taint) if taint == CORDON and nodes & cordoned_nodes(cluster):
            return [_uncordon(cluster, nodes)]
        case TolerateOrRemove(taint):
            return list(_for_taint(evaluation, taint, nodes))
        case EditNodeSelector(requirement) if requirement in authored.node_selector:
            return [_for_selector(cluster, requirement, nodes)]
        case EditNodeAffinity(terms) if terms == authored.node_terms:
            return list(_for_terms(cluster, terms, nodes))
        case LowerRequest(resource):
            return list(_lower_request(evaluation, resource, nodes))
    return []


def _authored(evaluation: Evaluation) -> PodShape:
    """What an edit of the workload can reach: not what a webhook or a RuntimeClass adds to each pod."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    shape = (incoming.applied and template_of(cluster, incoming.shape)) or incoming.shape
    runtime = cluster.objects.runtime_classes.get(shape.runtime_class)
    imposed = runtime.node_selector if runtime else ()
    return replace(shape, node_selector=tuple(each for each in shape.node_selector if each not in imposed))


def advice_for(cluster: Cluster, reason: Reason) -> str:
    """What is left to say where no change lifts the reason."""
    if not (taint := reason.untolerated_taint):
        return reason.advice
    entry = catalogue_entry(cluster, taint)
    return f"{entry.meaning} {entry.remedy}".strip() or f"Ask whoever set {taint.key} to take it off."


def _where(cluster: Cluster, nodes: NodeSet) -> str:
    return describe_nodes(cluster, nameable(cluster, nodes))


def _without(taint: Taint) -> Callable[[Node], Node]:
    return lambda node: replace(node, taints=tuple(each for each in node.taints if each != taint))


def _uncordon(cluster: Cluster, nodes: NodeSet) -> Edit:
    return Edit(
        f"uncordon {_where(cluster, nodes)}",
        2,
        edit_node=lambda node: replace(_without(CORDON)(node), unschedulable=False),
        node_command=("uncordon",),
        note="First make sure that whoever cordoned it has finished.",
    )


def _for_taint(evaluation: Evaluation, taint: Taint, nodes: NodeSet) -> Iterator[Edit]:
    cluster = evaluation.cluster
    entry, where = catalogue_entry(cluster, taint), _where(cluster, nodes)
    if entry.tolerable and not entry.transient:
        yield _tolerate(evaluation, taint, is_stale=_is_stale(cluster, taint, nodes))
    clears = (entry.transient and not entry.leaving) or taint == CORDON
    if not clears and (entry.automatic or not entry.tolerable):
        return
    if clears:
        what = (
            f"repair the {entry.condition} condition of {where}"
            if entry.condition
            else f"wait for {taint.key} to clear from {where}"
        )
        note = f"{entry.meaning} {entry.remedy}".strip()
        yield Edit(what, 3, edit_node=_without(taint), node_command=("describe",), by_hand=True, note=note)
    elif source := _declared_by(cluster, taint, nodes):
        note = "Taken off a node by hand, the taint would come back."
        yield Edit(f"remove {taint} from {source}", 9, edit_node=_without(taint), by_hand=True, note=note)
    elif not entry.system or nodes_by_taint(cluster)[taint] == cluster.everywhere:
        yield Edit(
            f"remove the taint {taint} from {where}",
            2 if _is_stale(cluster, taint, nodes) else 6,
            edit_node=_without(taint),
            node_command=("taint", f"{taint}-"),
            note="That opens the way to every other pod too. If the node's pool declares the taint, change it there.",
        )


def _tolerate(evaluation: Evaluation, taint: Taint, *, is_stale: bool) -> Edit:
    cluster, right = evaluation.cluster, Toleration.of(taint)
    miss = near_miss(cluster, evaluation.incoming.shape.tolerations, taint)
    entry = catalogue_entry(cluster, taint)
    wrong = miss.toleration if miss and miss.is_slip and not tolerated_taints(cluster, (miss.toleration,)) else None

    def edit(shape: PodShape) -> PodShape:
        return replace(shape, tolerations=(*(each for each in shape.tolerations if each != wrong), right))

    text = f"correct the toleration {wrong} to {right}" if wrong else f"add a toleration for {taint}"
    cost = 1 if wrong else 8 if entry.system or is_stale else 3
    return Edit(text, cost, edit, tolerates=taint, note=f"{entry.meaning} {entry.remedy}".strip())


def _is_stale(cluster: Cluster, taint: Taint, nodes: NodeSet) -> bool:
    return not nodes & ~nodes_with_forgotten_taint(cluster, taint)


def _declared_by(cluster: Cluster, taint: Taint, nodes: NodeSet) -> str:
    pool = pool_by_node(cluster)[cluster.first_in(nodes).name]
    if pool.label == KARPENTER_LABEL and (declared := cluster.objects.node_pools.get(pool.name)):
        return f"the NodePool {pool.name}" if taint in declared.taints else ""
    is_everywhere = not pools(cluster)[pool.name] & ~nodes_by_taint(cluster)[taint]
    is_declared = pool.label in PROVIDER_LABELS and is_everywhere and not _is_stale(cluster, taint, nodes)
    return f"the definition of pool {pool.name}" if is_declared else ""


def steering(evaluation: Evaluation, plan: tuple[Edit, ...], nodes: NodeSet) -> Edit | None:
    """A toleration permits and does not attract: a selector that keeps the pod to the tainted nodes."""
    cluster, shape = evaluation.cluster, evaluation.incoming.shape
    taint = next((edit.tolerates for edit in plan if edit.tolerates), None)
    if taint is None or (shape.owner and shape.owner.kind == "DaemonSet"):
        return None
    others = cluster.everywhere & ~nodes_by_taint(cluster)[taint]
    node = cluster.first_in(nodes)
    if not others & node_affinity.nodes_selected_by(cluster, evaluation.incoming):
        return None
    for key in (taint.key, pool_by_node(cluster)[node.name].label):
        requirement = Requirement(key, "In", (node.labels.get(key, ""),))
        is_free = all(each.key != key for each in shape.node_selector)
        if key in node.labels and is_free and not nodes_matching(cluster, requirement) & others:
            note = "A toleration only permits: the selector keeps the pod on these nodes."
            return Edit(f"select {requirement}", 1, _selecting(None, requirement), note=note)
    return None


def _selecting(old: Requirement | None, new: Requirement | None) -> Callable[[PodShape], PodShape]:
    def edit(shape: PodShape) -> PodShape:
        kept = [each for each in shape.node_selector if each != old]
        return replace(shape, node_selector=(*kept, new) if new else tuple(kept))

    return edit


def _correction(cluster: Cluster, requirement: Requirement, nodes: NodeSet) -> Requirement | None:
    right = corrected_requirement(cluster, requirement)
    return right if right and nodes_matching(cluster, right) & nodes else None


def _for_selector(cluster: Cluster, requirement: Requirement, nodes: NodeSet) -> Edit:
    if right := _correction(cluster, requirement, nodes):
        return Edit(f"correct the nodeSelector {requirement} to {right}", 1, _selecting(requirement, right))
    note = "Do so only if the pod does not need what that label stands for."
    return Edit(f"drop {requirement} from the nodeSelector", 7, _selecting(requirement, None), note=note)


def _for_terms(cluster: Cluster, terms: tuple[NodeTerm, ...], nodes: NodeSet) -> Iterator[Edit]:
    for term in terms:
        unmet = [
            each for each in term.match_expressions if not (each.is_valid and nodes_matching(cluster, each) & nodes)
        ]
        if len(unmet) != 1 or term.match_fields:
            continue
        right = _correction(cluster, unmet[0], nodes)
        kept = tuple(each for each in (right if each in unmet else each for each in term.match_expressions) if each)
        edited = tuple(NodeTerm(kept) if each == term else each for each in terms) if kept else None
        text = f"correct {unmet[0]} to {right} in" if right else f"drop {unmet[0]} from"
        yield Edit(f"{text} the node affinity", 1 if right else 7, _requiring(edited))


def _requiring(terms: tuple[NodeTerm, ...] | None) -> Callable[[PodShape], PodShape]:
    return lambda shape: replace(shape, node_terms=terms)


def _lower_request(evaluation: Evaluation, resource: str, nodes: NodeSet) -> Iterator[Edit]:
    shape, step = evaluation.incoming.shape, _REQUEST_STEPS.get(resource)
    own_names = {container.name for container in _authored(evaluation).containers}
    editable = [container for container in shape.containers if container.name in own_names]
    if not step or resource in shape.pod_request_millis or not editable:
        return
    largest = max(editable, key=lambda container: container.request_millis.get(resource, 0))
    asked = in_scheduler_units(resource, largest.request_millis.get(resource, 0))
    excess = shape.requests[resource] - most_free(evaluation.cluster, evaluation.incoming, resource, nodes)
    lowered = (asked - excess) // step * step
    if lowered <= 0 or lowered < asked * _SMALLEST_SHARE:
        return

    def edit(shape: PodShape) -> PodShape:
        millis = {resource: lowered if resource == "cpu" else lowered * 1000}
        containers = tuple(
            replace(each, request_millis=each.request_millis | millis) if each.name == largest.name else each
            for each in shape.containers
        )
        requests = total_requests(containers, shape.pod_request_millis, shape.overhead_millis)
        return replace(shape, containers=containers, requests=requests)

    amounts = f"from {readable(resource, asked)} to {readable(resource, lowered)}"
    note = "Lower a request only if the container can really live with less."
    yield Edit(f"lower the {resource} request of container {largest.name} {amounts}", 5, edit, note=note)
