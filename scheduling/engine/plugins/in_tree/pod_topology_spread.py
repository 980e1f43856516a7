from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.indexes.node_index import label_values, nodes_by_label_value, nodes_with_label, values_among
from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.indexes.pod_index import count_by_domain, leaving_matches, placed_matches, term_matches_pod
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import PodTerm, Spread
from scheduling.engine.model.selectors import matches
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, Rejection, outcome
from scheduling.engine.plugins.in_tree import node_affinity
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.wording import count, listing

_MESSAGE = "node(s) didn't match pod topology spread constraints"


class PodTopologySpread(Plugin):
    name = "PodTopologySpread"
    title = "Would be spread too unevenly"
    meaning = "The pod must not make its kind too uneven across zones or nodes."
    position = 110
    reads = Reads.TAINTS | Reads.NODE_LABELS | Reads.OTHER_PODS_LABELS

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return outcome(_rejections(cluster, incoming)) if incoming.shape.spread else PASSES


class TopologyLabelMissing(Reason, frozen=True):
    rule = PodTopologySpread.name
    message = f"{_MESSAGE} (missing required label)"
    advice = "Label the nodes with the constraint's topology key, or correct the key."

    key: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"the pod spreads over {self.key}, and there is no such label here")


class Skewed(Reason, frozen=True):
    rule = PodTopologySpread.name
    message = _MESSAGE
    advice = (
        "Make room in the emptiest domain, raise maxSkew, or set nodeTaintsPolicy: Honor so that domains which "
        "the pod cannot use stop counting."
    )
    crowding = True

    spread: Spread

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        spread, tally = self.spread, _tally(cluster, incoming, self.spread)
        eligible = values_among(cluster, spread.topology_key, tally.eligible)
        fullest = sorted(tally.counts, key=lambda value: (-tally.counts[value], value))
        empty = [value for value in eligible[: len(fullest) + 5] if value not in tally.counts]
        shown = [*fullest[: 4 if empty else 5], *empty][:5]
        counts = ", ".join(f"{value}: {tally.counts[value]}" for value in shown)
        counts += ", …" if len(eligible) > len(shown) else ""
        text = f"one more pod here would exceed maxSkew {spread.max_skew} over {spread.topology_key} ({counts})"
        if len(eligible) < spread.min_domains:
            text += f", as minDomains is {spread.min_domains} and there are {count(len(eligible), 'domain')}"
        elif unusable := _unusable(cluster, incoming, spread, empty):
            text += f"; {listing(unusable)} counts although the pod tolerates no node there"
        return Evidence(text)


class _Tally(Struct):
    term: PodTerm
    eligible: NodeSet
    counts: Counter[str]  # only domains with a matching pod


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection]:
    for spread in incoming.shape.spread:
        key, tally = spread.topology_key, _tally(cluster, incoming, spread)
        yield TopologyLabelMissing(key), cluster.everywhere & ~nodes_with_label(cluster, key)
        allowance = spread.max_skew - (spread.selector is not None and matches(spread.selector, incoming.labels))
        ceiling = _minimum(cluster, spread, tally.eligible, tally.counts) + allowance
        by_value = nodes_by_label_value(cluster, key)
        skewed = sum(by_value[value] for value, pods in tally.counts.items() if pods > ceiling)
        arriving = Counter(
            pod.nominated
            for pod in nominees(cluster, incoming)
            if pod.namespace == incoming.shape.namespace
            and cluster.bit[pod.nominated] & _nominees_count_on(cluster, incoming)
            and spread.selector is not None
            and term_matches_pod(cluster, tally.term, pod)
        )
        for node, pods in arriving.items():
            value = label_values(cluster, key)[node]
            counts = tally.counts + Counter({value: pods})
            if counts[value] > _minimum(cluster, spread, tally.eligible, counts) + allowance:
                skewed |= cluster.bit[node]
        yield Skewed(spread), skewed


def _fully_labelled(cluster: Cluster, incoming: IncomingPod) -> NodeSet:
    nodes = cluster.everywhere
    for spread in incoming.shape.spread:
        nodes &= nodes_with_label(cluster, spread.topology_key)
    return nodes


def _nominees_count_on(cluster: Cluster, incoming: IncomingPod) -> NodeSet:
    return _fully_labelled(cluster, incoming) & node_affinity.nodes_selected_by(cluster, incoming)


def _tally(cluster: Cluster, incoming: IncomingPod, spread: Spread) -> _Tally:
    eligible = _fully_labelled(cluster, incoming)
    if spread.honours_affinity:
        eligible &= node_affinity.nodes_selected_by(cluster, incoming)
    if spread.honours_taints:
        eligible &= ~TaintToleration.filter(cluster, incoming).rejected
    term = PodTerm(spread.topology_key, spread.selector, (incoming.shape.namespace,))
    if not spread.selector:
        return _Tally(term, eligible, Counter())
    counts = _counts(cluster, term, eligible)
    leaving = leaving_matches(cluster, incoming, [term])
    if gone := [pod for pod in leaving if not pod.terminating and cluster.bit[pod.node] & eligible]:
        counts = counts.copy()
        for value, pods in count_by_domain(cluster, term.topology_key, gone).items():
            if left := counts.pop(value) - pods:
                counts[value] = left
    return _Tally(term, eligible, counts)


@derived("pods", "namespaces")
def _counts(cluster: Cluster, term: PodTerm, eligible: NodeSet) -> Counter[str]:
    pods = [pod for pod in placed_matches(cluster, term) if not pod.terminating and cluster.bit[pod.node] & eligible]
    return count_by_domain(cluster, term.topology_key, pods)


def _minimum(cluster: Cluster, spread: Spread, eligible: NodeSet, counts: Counter[str]) -> int:
    total = len(values_among(cluster, spread.topology_key, eligible))
    return 0 if total < spread.min_domains or len(counts) < total else min(counts.values(), default=0)


def _unusable(cluster: Cluster, incoming: IncomingPod, spread: Spread, values: list[str]) -> list[str]:
    repelled = TaintToleration.filter(cluster, incoming).rejected
    return [value for value in values if not nodes_by_label_value(cluster, spread.topology_key)[value] & ~repelled]
