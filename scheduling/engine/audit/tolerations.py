"""Findings about a workload's tolerations."""

from collections.abc import Iterator

from scheduling.engine.audit.finding import Finding, workload_finding
from scheduling.engine.diagnosis.intent import dedicated_taints
from scheduling.engine.diagnosis.roots import under_pressure, virtual_node, wrong_platform
from scheduling.engine.indexes.near_miss import NearMiss, near_miss, slip_suspects
from scheduling.engine.indexes.node_index import (
    is_lasting,
    nodes_by_taint,
    nodes_matching_any_term,
    nodes_with_any_taint,
)
from scheduling.engine.indexes.pools import describe_nodes, is_most_of_pool, uniform_pools_in
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet, is_one_node, is_subset, union
from scheduling.engine.model.taints import NO_EXECUTE, PREFER_NO_SCHEDULE, Taint, Toleration, eviction_seconds
from scheduling.engine.plugins.evaluation import Evaluation, permanently_rejected
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.plugins.in_tree.taint_toleration import tolerated_taints
from scheduling.engine.wording import duration
from scheduling.engine.workloads.daemon_sets import virtual_nodes
from scheduling.engine.workloads.grouping import Workload
from scheduling.engine.workloads.judging import Judged

Tolerations = tuple[Toleration, ...]


def _evaluations(judged: list[Judged]) -> list[Evaluation]:
    """Static pods are left out: the kubelet runs them whatever they tolerate."""
    return [part.evaluation for part in judged if not part.evaluation.incoming.pod.static]


def blanket_toleration(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    if harm := _blanket_onto_wrong_platform(cluster, workload) or _blanket_into_pressure(cluster, workload, judged):
        yield harm
        return
    if workload.kind == "DaemonSet":
        yield from _blanket_onto_virtual_nodes(cluster, workload, judged)
        return
    for evaluation in _evaluations(judged):
        for toleration in evaluation.incoming.shape.tolerations:
            if toleration.key or not _is_harmful_blanket(cluster, evaluation.incoming, toleration):
                continue
            taints = f"{toleration.effect} taint" if toleration.effect else "taint"
            if toleration.effect == NO_EXECUTE:
                text = f"It tolerates every {taints}, so it stays on a dead node."
            else:
                text = f"It tolerates every {taints}, so it can land on cordoned and reserved nodes."
            remedy = "Tolerate only the taints that it needs, by key."
            yield workload_finding(workload, "blanket-toleration", "medium", text, remedy, particulars=[toleration])


def _blanket_onto_wrong_platform(cluster: Cluster, workload: Workload) -> Finding | None:
    # Only a dump tells the time here, so in a live cluster a pod that is merely slow to start does not count.
    for astray in wrong_platform.pods_astray(cluster, workload.key, cluster.facts.made_at):
        if astray.taints:
            text = str(astray)
            remedy = f"Add the nodeSelector {astray.platform.selector}, or tolerate only the taints that it needs."
            return workload_finding(workload, "blanket-toleration", "high", text, remedy, particulars=astray.taints)
    return None


def _blanket_onto_virtual_nodes(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    if not virtual_nodes(cluster):
        return
    passed = (virtual_node.taint_passed(cluster, pod) for part in judged for pod in part.pods)
    if taint := next(filter(None, passed), None):
        text = virtual_node.describe(taint)
        remedy = "Exclude those nodes by node affinity."
        yield workload_finding(workload, "blanket-toleration", "high", text, remedy, particulars=[taint])


def _blanket_into_pressure(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Finding | None:
    loop = under_pressure.loops(cluster).get(workload.key)
    if not loop:
        return None
    for evaluation in _evaluations(judged):
        toleration = loop.toleration_in(evaluation.incoming.shape)
        if toleration and not toleration.key and not evaluation.incoming.node_name:
            text = loop.describe(toleration)
            remedy = f"Narrow its tolerations to the keys that it needs, leaving out {loop.taint.key}."
            return workload_finding(workload, "blanket-toleration", "high", text, remedy, particulars=[loop.taint])
    return None


def _is_harmful_blanket(cluster: Cluster, incoming: IncomingPod, blanket: Toleration) -> bool:
    if blanket.effect == PREFER_NO_SCHEDULE or blanket.toleration_seconds is not None:
        return False
    # A pod that is tied to one node, like a DaemonSet's, has nowhere else to be sent.
    selects_one_node = len(cluster.names) > 1 and is_one_node(nodes_selected_by(cluster, incoming))
    return not (incoming.node_name or selects_one_node)


def eviction_loop(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    for evaluation in _evaluations(judged):
        for taint, seconds in _time_limits(cluster, evaluation.incoming.shape.tolerations).items():
            # Where something else keeps the pod from coming back, it is evicted only once.
            if nodes := nodes_by_taint(cluster)[taint] & ~permanently_rejected(evaluation):
                text = (
                    f"It tolerates {taint} for only {duration(seconds)}, and that taint stays: on "
                    f"{describe_nodes(cluster, nodes)} it is placed, evicted and placed again."
                )
                remedy = "Drop tolerationSeconds, or drop the toleration."
                yield workload_finding(workload, "eviction-loop", "high", text, remedy, taint=taint)


@derived("nodes", "node_pools")
def _time_limits(cluster: Cluster, tolerations: Tolerations) -> dict[Taint, int]:
    """The lasting taints that are tolerated for only so many seconds."""
    limits = {}
    for taint in sorted(tolerated_taints(cluster, tolerations)):
        seconds = eviction_seconds(tolerations, [taint])
        if seconds is not None and is_lasting(cluster, taint):
            limits[taint] = seconds
    return limits


def near_misses(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    for evaluation in _evaluations(judged):
        for taint, miss in _slips(cluster, evaluation.incoming.shape.tolerations).items():
            if nodes := nodes_by_taint(cluster)[taint] & nodes_selected_by(cluster, evaluation.incoming):
                where = describe_nodes(cluster, nodes)
                text = f"It tolerates {miss.toleration}, but the taint on {where} is {taint}: {miss.difference}."
                remedy = f"Tolerate {Toleration.of(taint)}."
                yield workload_finding(workload, "near-miss", "medium", text, remedy, taint=taint)


@derived("nodes", "node_pools")
def _slips(cluster: Cluster, tolerations: Tolerations) -> dict[Taint, NearMiss]:
    """The lasting taints that a toleration was meant for, and misses."""
    suspects = {taint for toleration in tolerations for taint in slip_suspects(cluster, toleration)}
    slips = {}
    for taint in sorted(suspects - tolerated_taints(cluster, tolerations)):
        if taint.blocks and is_lasting(cluster, taint):
            miss = near_miss(cluster, tolerations, taint)
            if miss and miss.is_slip:
                slips[taint] = miss
    return slips


def not_steered(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    if workload.kind == "DaemonSet":
        return
    for part in judged:
        incoming = part.evaluation.incoming
        taints = dedicated_taints(cluster, incoming.shape.tolerations)
        if taints and not incoming.node_name:
            yield from _unsteered(workload, part.evaluation, taints)


def _unsteered(workload: Workload, evaluation: Evaluation, taints: list[Taint]) -> Iterator[Finding]:
    """`taints` are those of the dedicated pools that it tolerates."""
    cluster = evaluation.cluster
    tainted = nodes_with_any_taint(cluster, taints)
    if is_subset(evaluation.fits, tainted):
        return
    dedicated = tainted & ~permanently_rejected(evaluation)
    if not dedicated:
        return
    taint = next(taint for taint in taints if nodes_by_taint(cluster)[taint] & dedicated)
    elsewhere = evaluation.fits & ~dedicated & ~_pools_mostly_with(cluster, taint)
    if not elsewhere or _is_steered(cluster, evaluation.incoming, dedicated):
        return
    text = (
        f"It tolerates {taint}, but nothing sends it to {describe_nodes(cluster, dedicated)}: "
        f"it can as well land on {describe_nodes(cluster, elsewhere)}."
    )
    remedy = "Add a nodeSelector or node affinity for the pool: a toleration permits and does not attract."
    yield workload_finding(workload, "not-steered", "low", text, remedy, particulars=[taint])


@derived("nodes")
def _pools_mostly_with(cluster: Cluster, taint: Taint) -> NodeSet:
    """A node of theirs that lacks the taint is the pool's drift, and no fault of a workload's."""
    carriers = nodes_by_taint(cluster)[taint]
    pools = uniform_pools_in(cluster, carriers)
    return union(pool for pool in pools if is_most_of_pool((pool & carriers).bit_count(), pool.bit_count()))


def _is_steered(cluster: Cluster, incoming: IncomingPod, dedicated: NodeSet) -> bool:
    """Whether its selectors keep it to the pools that these nodes are in, or it prefers some of the nodes."""
    selected = nodes_selected_by(cluster, incoming)
    if selected != cluster.everywhere and is_subset(selected, union(uniform_pools_in(cluster, dedicated))):
        return True
    preferred = nodes_matching_any_term(cluster, incoming.shape.prefers_nodes)
    return bool(preferred & dedicated)
