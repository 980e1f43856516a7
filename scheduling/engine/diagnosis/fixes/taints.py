"""Edits that lift a taint or a cordon."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from scheduling.engine.diagnosis.fixes.edit import Cost, Edit, describe_targets
from scheduling.engine.diagnosis.intent import is_kept_for_others, nodes_with_forgotten_taint
from scheduling.engine.indexes.near_miss import NearMiss, near_miss
from scheduling.engine.indexes.node_index import catalogue_entry, cordoned_nodes, nodes_by_taint
from scheduling.engine.indexes.pools import KARPENTER_LABEL, PROVIDER_LABELS, describe_nodes, pool_by_node, pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet, is_subset
from scheduling.engine.model.objects import Node, PodShape
from scheduling.engine.model.taints import CORDON, Taint, Toleration
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.taint_toleration import guards_the_only_nodes, tolerated_taints


def uncordon(cluster: Cluster, nodes: NodeSet) -> Edit:
    return Edit(
        f"uncordon {describe_targets(cluster, nodes)}",
        Cost.UNCORDON,
        edit_node=lambda node: replace(_without(CORDON)(node), unschedulable=False),
        node_command=("uncordon",),
        note="First make sure that whoever cordoned it has finished.",
    )


def edits_for_taint(evaluation: Evaluation, taint: Taint, nodes: NodeSet) -> Iterator[Edit]:
    cluster = evaluation.cluster
    if taint == CORDON and nodes & cordoned_nodes(cluster):
        yield uncordon(cluster, nodes)
        return
    entry = catalogue_entry(cluster, taint)
    if entry.tolerable and not entry.transient:
        yield _tolerate(evaluation, taint, nodes)
    clears_by_itself = (entry.transient and not entry.leaving) or taint == CORDON
    if clears_by_itself:
        yield _wait_or_repair(cluster, taint, nodes)
    elif entry.tolerable and not entry.automatic:
        for removal in _remove(cluster, taint, nodes):
            yield replace(removal, gives_up=_reservation(evaluation, taint, nodes))


def catalogue_advice(cluster: Cluster, taint: Taint) -> str:
    entry = catalogue_entry(cluster, taint)
    return f"{entry.meaning} {entry.remedy}".strip()


def _tolerate(evaluation: Evaluation, taint: Taint, nodes: NodeSet) -> Edit:
    cluster = evaluation.cluster
    right = Toleration.of(taint)
    miss = useless_toleration(evaluation, taint)
    wrong = miss.toleration if miss else None

    def edit_shape(shape: PodShape) -> PodShape:
        kept = [toleration for toleration in shape.tolerations if toleration != wrong]
        return replace(shape, tolerations=(*kept, right))

    note = catalogue_advice(cluster, taint)
    if miss:
        if miss.is_placeholder:
            note = "To tolerate every taint, a toleration has operator Exists and no key at all."
        text = f"correct the toleration {wrong} to {right}"
        return Edit(text, Cost.CORRECT_A_SLIP, edit_shape, tolerates=taint, note=note)
    is_unwise = catalogue_entry(cluster, taint).system or _looks_forgotten(cluster, taint, nodes)
    cost = Cost.TOLERATE_SYSTEM_OR_FORGOTTEN_TAINT if is_unwise else Cost.TOLERATE
    gives_up = _reservation(evaluation, taint, nodes)
    if guards_the_only_nodes(cluster, taint) and not is_daemon(evaluation.incoming.shape):
        gives_up = "keeping it off the control plane once there are workers"
    return Edit(f"add a toleration for {taint}", cost, edit_shape, tolerates=taint, note=note, gives_up=gives_up)


def _reservation(evaluation: Evaluation, taint: Taint, nodes: NodeSet) -> str:
    """What is given up by letting the pod onto these nodes, if they are somebody else's."""
    if not is_kept_for_others(evaluation, taint, nodes):
        return ""
    return f"keeping {describe_nodes(evaluation.cluster, nodes)} for the workloads that it is set aside for"


def useless_toleration(evaluation: Evaluation, taint: Taint) -> NearMiss | None:
    """One that was meant to match this taint, and is of no use for any other."""
    miss = near_miss(evaluation.cluster, evaluation.incoming.shape.tolerations, taint)
    if miss and (miss.is_slip or miss.is_placeholder) and not tolerated_taints(evaluation.cluster, (miss.toleration,)):
        return miss
    return None


def _wait_or_repair(cluster: Cluster, taint: Taint, nodes: NodeSet) -> Edit:
    where = describe_targets(cluster, nodes)
    if condition := catalogue_entry(cluster, taint).condition:
        text = f"repair the {condition} condition of {where}"
    else:
        text = f"wait for {taint.key} to clear from {where}"
    return Edit(
        text,
        Cost.WAIT_OR_REPAIR,
        edit_node=_without(taint),
        node_command=("describe",),
        by_hand=True,
        note=catalogue_advice(cluster, taint),
    )


def _remove(cluster: Cluster, taint: Taint, nodes: NodeSet) -> Iterator[Edit]:
    if source := _declared_by(cluster, taint, nodes):
        note = "Taken off a node by hand, the taint would come back."
        text = f"remove {taint} from {source}"
        yield Edit(text, Cost.REDEFINE_POOL, edit_node=_without(taint), by_hand=True, note=note)
    elif not catalogue_entry(cluster, taint).system or _leaves_no_node(cluster, taint):
        yield Edit(
            f"remove the taint {taint} from {describe_targets(cluster, nodes)}",
            Cost.REMOVE_FORGOTTEN_TAINT if _looks_forgotten(cluster, taint, nodes) else Cost.REMOVE_TAINT,
            edit_node=_without(taint),
            node_command=("taint", f"{taint}-"),
            note="That opens the way to every other pod too. If the node's pool declares the taint, change it there.",
        )


def _leaves_no_node(cluster: Cluster, taint: Taint) -> bool:
    return nodes_by_taint(cluster)[taint] == cluster.everywhere or guards_the_only_nodes(cluster, taint)


def _declared_by(cluster: Cluster, taint: Taint, nodes: NodeSet) -> str:
    """What would put the taint back, if anything would."""
    pool = pool_by_node(cluster)[cluster.first_in(nodes).name]
    node_pool = cluster.objects.node_pools.get(pool.name)
    if pool.label == KARPENTER_LABEL and node_pool:
        return f"the NodePool {pool.name}" if taint in node_pool.taints else ""
    is_on_whole_pool = is_subset(pools(cluster)[pool.name], nodes_by_taint(cluster)[taint])
    if pool.label in PROVIDER_LABELS and is_on_whole_pool and not _looks_forgotten(cluster, taint, nodes):
        return f"the definition of pool {pool.name}"
    return ""


def _looks_forgotten(cluster: Cluster, taint: Taint, nodes: NodeSet) -> bool:
    return is_subset(nodes, nodes_with_forgotten_taint(cluster, taint))


def _without(taint: Taint) -> Callable[[Node], Node]:
    return lambda node: replace(node, taints=tuple(each for each in node.taints if each != taint))
