"""Findings about a workload's tolerations."""

from collections.abc import Iterator

from scheduling.engine.audit.finding import Finding, workload_finding
from scheduling.engine.diagnosis.intent import dedicated_taints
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
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.taints import NO_EXECUTE, PREFER_NO_SCHEDULE, Taint, Toleration, eviction_seconds
from scheduling.engine.plugins.evaluation import Evaluation, permanently_rejected
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.plugins.in_tree.taint_toleration import tolerated_taints
from scheduling.engine.wording import duration
from scheduling.engine.workloads.grouping import Workload
from scheduling.engine.workloads.judging import Judged

Tolerations = tuple[Toleration, ...]


def _incoming_pods(judged: list[Judged]) -> list[IncomingPod]:
    """Static pods are left out: the kubelet runs them whatever they tolerate."""
    return [each.evaluation.incoming for each in judged if not each.evaluation.incoming.pod.static]


def blanket_toleration(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    for incoming in _incoming_pods(judged) if workload.kind != "DaemonSet" else ():
        for each in incoming.shape.tolerations:
            if each.key or each.effect == PREFER_NO_SCHEDULE or each.toleration_seconds is not None:
                continue
            # A pod that is tied to one node, like a DaemonSet's, has nowhere else to be sent.
            if incoming.node_name or (len(cluster.names) > 1 and nodes_selected_by(cluster, incoming).bit_count() == 1):
                continue
            harm = "stays on a dead node" if each.effect == NO_EXECUTE else "can land on cordoned and reserved nodes"
            text = f"It tolerates every {each.effect + ' ' if each.effect else ''}taint, so it {harm}."
            remedy = "Tolerate only the taints that it needs, by key."
            yield workload_finding(workload, "blanket-toleration", "medium", text, remedy, particulars=[each])


@derived("nodes", "node_pools")
def _timed(cluster: Cluster, tolerations: Tolerations) -> list[tuple[Taint, int]]:
    lasting = [taint for taint in sorted(tolerated_taints(cluster, tolerations)) if is_lasting(cluster, taint)]
    return [(taint, seconds) for taint in lasting if (seconds := eviction_seconds(tolerations, [taint])) is not None]


def eviction_loop(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    for evaluation in (each.evaluation for each in judged if not each.evaluation.incoming.pod.static):
        for taint, seconds in _timed(cluster, evaluation.incoming.shape.tolerations):
            # Where something else keeps the pod from coming back, it is evicted only once.
            if nodes := nodes_by_taint(cluster)[taint] & ~permanently_rejected(evaluation):
                text = (
                    f"It tolerates {taint} for only {duration(seconds)}, and that taint stays: on "
                    f"{describe_nodes(cluster, nodes)} it is placed, evicted and placed again."
                )
                remedy = "Drop tolerationSeconds, or drop the toleration."
                yield workload_finding(workload, "eviction-loop", "high", text, remedy, taint)


@derived("nodes", "node_pools")
def _slips(cluster: Cluster, tolerations: Tolerations) -> list[tuple[Taint, NearMiss]]:
    suspects = {taint for toleration in tolerations for taint in slip_suspects(cluster, toleration)}
    unmatched = [
        taint for taint in sorted(suspects - tolerated_taints(cluster, tolerations)) if is_lasting(cluster, taint)
    ]
    return [(t, miss) for t in unmatched if t.blocks and (miss := near_miss(cluster, tolerations, t)) and miss.is_slip]


def near_misses(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    for incoming in _incoming_pods(judged):
        for taint, miss in _slips(cluster, incoming.shape.tolerations):
            if nodes := nodes_by_taint(cluster)[taint] & nodes_selected_by(cluster, incoming):
                where = describe_nodes(cluster, nodes)
                text = f"It tolerates {miss.toleration}, but the taint on {where} is {taint}: {miss.difference}."
                yield workload_finding(
                    workload, "near-miss", "medium", text, f"Tolerate {Toleration.of(taint)}.", taint
                )


@derived("nodes")
def _pools_mostly_with(cluster: Cluster, taint: Taint) -> NodeSet:
    """A node of theirs that lacks the taint is the pool's drift, and no fault of a workload's."""
    carriers = nodes_by_taint(cluster)[taint]
    alike = uniform_pools_in(cluster, carriers)
    return sum(members for members in alike if is_most_of_pool((members & carriers).bit_count(), members.bit_count()))


def _selects_their_pools(evaluation: Evaluation, dedicated: NodeSet) -> bool:
    """Whether its selectors keep it to the pools that these nodes are in."""
    cluster = evaluation.cluster
    selected = nodes_selected_by(cluster, evaluation.incoming)
    return selected != cluster.everywhere and not selected & ~sum(uniform_pools_in(cluster, dedicated))


def not_steered(cluster: Cluster, workload: Workload, judged: list[Judged]) -> Iterator[Finding]:
    for evaluation in (each.evaluation for each in judged if workload.kind != "DaemonSet"):
        shape = evaluation.incoming.shape
        taints = dedicated_taints(cluster, shape.tolerations)
        if not (taints and evaluation.fits & ~nodes_with_any_taint(cluster, taints)) or evaluation.incoming.node_name:
            continue
        dedicated = nodes_with_any_taint(cluster, taints) & ~permanently_rejected(evaluation)
        if not (taint := next((each for each in taints if nodes_by_taint(cluster)[each] & dedicated), None)):
            continue
        elsewhere = evaluation.fits & ~dedicated & ~_pools_mostly_with(cluster, taint)
        if _selects_their_pools(evaluation, dedicated):
            continue
        if elsewhere and not nodes_matching_any_term(cluster, shape.prefers_nodes, False) & dedicated:
            text = (
                f"It tolerates {taint}, but nothing sends it to {describe_nodes(cluster, dedicated)}: "
                f"it can as well land on {describe_nodes(cluster, elsewhere)}."
            )
            remedy = "Add a nodeSelector or node affinity for the pool: a toleration permits and does not attract."
            yield workload_finding(workload, "not-steered", "low", text, remedy, particulars=[taint])
