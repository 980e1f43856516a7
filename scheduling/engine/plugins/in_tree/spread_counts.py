"""What a topology spread constraint counts, for the filter and the score alike."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.engine.indexes.domain_counts import DomainCounts
from scheduling.engine.indexes.node_index import nodes_with_label
from scheduling.engine.indexes.pod_index import leaving_matches, matches_own_labels, placed_matches, shapes_matched
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.fork import Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod, PodTerm, Spread
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration


def fully_labelled(cluster: Cluster, constraints: Iterable[Spread]) -> NodeSet:
    nodes = cluster.everywhere
    for spread in constraints:
        nodes &= nodes_with_label(cluster, spread.topology_key)
    return nodes


def eligible_nodes(cluster: Cluster, incoming: IncomingPod, spread: Spread) -> NodeSet:
    """By the constraint's nodeAffinityPolicy and nodeTaintsPolicy."""
    eligible = nodes_selected_by(cluster, incoming) if spread.honours_affinity else cluster.everywhere
    if spread.honours_taints:
        eligible &= ~TaintToleration.filter(cluster, incoming).rejected
    return eligible


def counted_pods(incoming: IncomingPod, spread: Spread) -> PodTerm:
    return PodTerm(spread.topology_key, spread.selector, (incoming.shape.namespace,))


def spread_counts(
    cluster: Cluster, incoming: IncomingPod, term: PodTerm, eligible: NodeSet, *, by_node: bool = False
) -> DomainCounts:
    """The matching pods that stay on these nodes. Unlike in pod affinity, an empty selector matches none."""
    key = None if by_node else term.topology_key
    if not term.selector:
        return DomainCounts(cluster, key)
    counts = _counts(cluster, term, eligible, key)
    if not incoming.leaving:
        return counts
    leaving = leaving_matches(cluster, incoming, [term])
    if incoming.is_preempting:
        # The scheduler takes a terminating victim off the count, although it never counted it.
        leaving = [replace(pod, terminating=False) for pod in leaving]
    gone = [pod for pod in leaving if _is_counted(cluster, pod, eligible)]
    return counts.without(gone)


def _is_counted(cluster: Cluster, pod: Pod, eligible: NodeSet) -> bool:
    return not pod.terminating and bool(cluster.bit[pod.node] & eligible)


def _follow_counts(
    fork: Fork, counts: DomainCounts, move: Move, term: PodTerm, eligible: NodeSet, key: str | None
) -> None:
    pod = move.pod
    if fork.takes_a_place(pod) and matches_own_labels(fork, term, pod) and _is_counted(fork, pod, eligible):
        counts.change(pod.node, move.step)


@kept_up(_follow_counts, "namespaces", shapes=lambda fork, term, eligible, key: shapes_matched(fork, term))
def _counts(cluster: Cluster, term: PodTerm, eligible: NodeSet, key: str | None) -> DomainCounts:
    pods = [pod for pod in placed_matches(cluster, term) if _is_counted(cluster, pod, eligible)]
    return DomainCounts(cluster, key, pods)
