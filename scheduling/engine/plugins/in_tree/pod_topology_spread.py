from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from scheduling.engine.indexes.domain_counts import DomainCounts
from scheduling.engine.indexes.node_index import nodes_by_label_value, nodes_with_label, values_among
from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.indexes.pod_index import term_matches_pod
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet, is_subset
from scheduling.engine.model.objects import PodTerm, Spread
from scheduling.engine.model.selectors import matches
from scheduling.engine.plugins.base import PASSES, Evidence, Outcome, Reason, Rejection, outcome
from scheduling.engine.plugins.in_tree import node_affinity
from scheduling.engine.plugins.in_tree.spread_counts import counted_pods, eligible_nodes, fully_labelled, spread_counts
from scheduling.engine.plugins.in_tree.spread_scores import spread_scores
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.plugins.remedies import CorrectTopologyKey, EditSpread, Remedy
from scheduling.engine.plugins.scores import Scores
from scheduling.engine.wording import count, listing

_MESSAGE = "node(s) didn't match pod topology spread constraints"
_MOST_DOMAINS_SHOWN = 5


class PodTopologySpread(Plugin):
    name = "PodTopologySpread"
    title = "Would be spread too unevenly"
    word = "spread"
    meaning = "The pod must not make its kind too uneven across zones or nodes."
    position = 110
    spec_fields = ("topologySpreadConstraints",)
    reads = Reads.TAINTS | Reads.NODE_LABELS | Reads.OTHER_PODS_LABELS
    weight = 2

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return outcome(_rejections(cluster, incoming)) if incoming.shape.spread else PASSES

    @staticmethod
    def score(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> Scores:
        return spread_scores(cluster, incoming, fitting)

    @staticmethod
    def merit(cluster: Cluster) -> str:
        return "fewer pods of its kind nearby"


class TopologyLabelMissing(Reason, frozen=True):
    rule = PodTopologySpread.name
    message = f"{_MESSAGE} (missing required label)"
    advice = "Label the nodes with the constraint's topology key, or correct the key."

    key: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        return Evidence(f"the pod spreads over {self.key}, and there is no such label here")

    def cause(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        if nodes_with_label(cluster, self.key):
            return super().cause(cluster, incoming, nodes)
        return Evidence(f"no node has the label {self.key}, which the pod spreads over")

    def remedy(self) -> Remedy:
        return CorrectTopologyKey(self.key)


class Skewed(Reason, frozen=True):
    rule = PodTopologySpread.name
    message = _MESSAGE
    advice = "Add a node that the pod can use where the fewest of its kind run, or run fewer replicas."
    crowding = True

    spread: Spread

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        spread = self.spread
        tally = _tally(cluster, incoming, spread)
        eligible = values_among(cluster, spread.topology_key, tally.eligible)
        empty = _first_empty(eligible, tally.counts.by_domain)
        counts = _describe_counts(tally.counts.by_domain, empty, len(eligible))
        text = f"one more pod here would exceed maxSkew {spread.max_skew} over {spread.topology_key} ({counts})"
        if len(eligible) < spread.min_domains:
            text += f", as minDomains is {spread.min_domains} and there are {count(len(eligible), 'domain')}"
        elif unusable := _unusable(cluster, incoming, spread, empty):
            text += f"; {listing(unusable)} counts although the pod tolerates no node there"
        return Evidence(text)

    def remedy(self) -> Remedy:
        return EditSpread(self.spread)


class _Tally(Struct):
    term: PodTerm
    eligible: NodeSet
    counts: DomainCounts


def pods_by_domain(cluster: Cluster, incoming: IncomingPod, spread: Spread) -> dict[str, int]:
    """The pods that a constraint counts, in each domain that it counts."""
    tally = _tally(cluster, incoming, spread)
    return {
        value: tally.counts.by_domain[value] for value in values_among(cluster, spread.topology_key, tally.eligible)
    }


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection]:
    for spread in incoming.shape.spread:
        key = spread.topology_key
        yield TopologyLabelMissing(key), cluster.everywhere & ~nodes_with_label(cluster, key)
        yield Skewed(spread), _skewed(cluster, incoming, spread)


def _skewed(cluster: Cluster, incoming: IncomingPod, spread: Spread) -> NodeSet:
    tally = _tally(cluster, incoming, spread)
    counts_itself = spread.selector is not None and matches(spread.selector, incoming.labels)
    allowance = spread.max_skew - 1 if counts_itself else spread.max_skew
    ceiling = _minimum(cluster, spread, tally.eligible, tally.counts) + allowance
    skewed = tally.counts.above(ceiling)
    for node, pods in _nominees_by_node(cluster, incoming, tally.term).items():
        counts = tally.counts.copy()
        counts.change(node, pods)
        if counts.above(_minimum(cluster, spread, tally.eligible, counts) + allowance) & cluster.bit[node]:
            skewed |= cluster.bit[node]
    return skewed


def _nominees_by_node(cluster: Cluster, incoming: IncomingPod, term: PodTerm) -> Counter[str]:
    return Counter(
        pod.nominated
        for pod in nominees(cluster, incoming)
        if term_matches_pod(cluster, term, pod) and cluster.bit[pod.nominated] & _nominees_count_on(cluster, incoming)
    )


def _nominees_count_on(cluster: Cluster, incoming: IncomingPod) -> NodeSet:
    return fully_labelled(cluster, incoming.shape.spread) & node_affinity.nodes_selected_by(cluster, incoming)


def _tally(cluster: Cluster, incoming: IncomingPod, spread: Spread) -> _Tally:
    eligible = eligible_nodes(cluster, incoming, spread) & fully_labelled(cluster, incoming.shape.spread)
    term = counted_pods(incoming, spread)
    return _Tally(term, eligible, spread_counts(cluster, incoming, term, eligible))


def _minimum(cluster: Cluster, spread: Spread, eligible: NodeSet, counts: DomainCounts) -> int:
    total = len(values_among(cluster, spread.topology_key, eligible))
    has_empty_domain = len(counts.by_domain) < total
    if has_empty_domain or total < spread.min_domains:
        return 0
    return min(counts.nodes_by_count, default=0)


def _first_empty(domains: list[str], counts: Counter[str]) -> list[str]:
    """Enough of the domains with no matching pod to fill a description. There may be thousands."""
    return [value for value in domains[: len(counts) + _MOST_DOMAINS_SHOWN] if value not in counts]


def _describe_counts(counts: Counter[str], empty: list[str], domain_count: int) -> str:
    """The fullest domains, and at least one empty one where there is any."""
    fullest = sorted(counts, key=lambda value: (-counts[value], value))
    if empty:
        fullest = fullest[: _MOST_DOMAINS_SHOWN - 1]
    domains = [*fullest, *empty][:_MOST_DOMAINS_SHOWN]
    text = ", ".join(f"{value}: {counts[value]}" for value in domains)
    return f"{text}, …" if domain_count > len(domains) else text


def _unusable(cluster: Cluster, incoming: IncomingPod, spread: Spread, values: list[str]) -> list[str]:
    repelled = TaintToleration.filter(cluster, incoming).rejected
    by_value = nodes_by_label_value(cluster, spread.topology_key)
    return [value for value in values if is_subset(by_value[value], repelled)]
