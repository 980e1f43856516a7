from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from scheduling.engine.indexes.domain_counts import DomainCounts
from scheduling.engine.indexes.node_index import label_values, nodes_with_label, values_among
from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.indexes.pod_index import (
    leaving_matches,
    placed_matches,
    term_matches,
    term_matches_pod,
)
from scheduling.engine.indexes.pod_terms import (
    as_read,
    holder_weights,
    holders,
    is_decidable,
    match_counts,
    terms_about,
)
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod, PodShape, PodTerm
from scheduling.engine.model.selectors import describe
from scheduling.engine.plugins.base import Evidence, Outcome, Reason, Rejection, Unchecked, outcome, unknown_kind
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.plugins.preferences.pod_affinity import pod_affinity_scores
from scheduling.engine.plugins.remedies import Remedy, RunFewerReplicas
from scheduling.engine.plugins.scores import Scores

_PodFinder = Callable[[Cluster, PodTerm], list[Pod]]


class InterPodAffinity(Plugin):
    name = "InterPodAffinity"
    title = "Held back by pod affinity"
    meaning = "The pod must be beside the pods it needs, and away from those it must avoid."
    position = 120
    reads = Reads.NODE_LABELS | Reads.OTHER_PODS_LABELS
    weight = 2

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return outcome(_rejections(cluster, incoming))

    @staticmethod
    def score(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> Scores:
        return pod_affinity_scores(cluster, incoming, fitting)

    @staticmethod
    def merit(cluster: Cluster) -> str:
        return "neighbours that suit pod affinity better"


class _AffinityReason(Reason, frozen=True):
    rule = InterPodAffinity.name
    lasting_words = ("pod affinity/anti-affinity",)


class NoCompanion(_AffinityReason, frozen=True):
    message = "node(s) didn't match pod affinity rules"
    advice = "Start the pods that this one must run beside, or correct its pod affinity."
    seeks = "other pods"

    term: PodTerm

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        key = self.term.topology_key
        if not nodes & nodes_with_label(cluster, key):
            return Evidence(f"pod affinity goes by {key}, and there is no such label here")
        targets = " and ".join(dict.fromkeys(map(_describe_target, incoming.shape.affinity)))
        return Evidence(f"pod affinity needs {targets} in the same {key}, and there is none")


class AvoidsPod(_AffinityReason, frozen=True):
    message = "node(s) didn't match pod anti-affinity rules"
    advice = "Add nodes, or run fewer of the pods that it must avoid."
    daemon_advice = "Move the pods that it must avoid off its node."
    crowding = True

    term: PodTerm

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        term = self.term
        pods = _near(cluster, placed_matches, term, _nominated_matches(cluster, incoming, term), nodes)
        text = f"anti-affinity forbids {_describe_target(term)} in the same {term.topology_key}, and there is one"
        return Evidence(text, incoming.staying(pods))

    def remedy(self) -> Remedy:
        return RunFewerReplicas(self.term)


class AvoidedByPod(_AffinityReason, frozen=True):
    message = "node(s) didn't satisfy existing pods anti-affinity rules"
    advice = "Add nodes, or change this pod's labels or the other pods' anti-affinity."
    daemon_advice = "Change this pod's labels or the other pods' anti-affinity."
    crowding = True

    topology_key: str

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        key = self.topology_key
        pods = [
            pod
            for term in terms_avoiding(cluster, incoming)
            if term.topology_key == key
            for pod in _near(cluster, anti_affinity_holders, term, _nominated_holders(cluster, incoming, term), nodes)
        ]
        text = f"another pod's anti-affinity keeps this one out of its {key}"
        return Evidence(text, incoming.staying(pods))


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection | Unchecked]:
    shape = incoming.shape
    terms_against = terms_avoiding(cluster, incoming)
    if not (shape.affinity or shape.anti_affinity or terms_against):
        return
    lonely = _affinity(cluster, incoming) if shape.affinity else []
    # The scheduler first tries a node with its nominated pods, so where one is a companion, anti-affinity fails first.
    promised = _with_nominated_companion(cluster, incoming) if lonely else NO_NODES
    for reason, nodes in lonely:
        yield reason, nodes & ~promised
    yield from _anti_affinity(cluster, incoming)
    yield from _others_anti_affinity(cluster, incoming, terms_against)
    for reason, nodes in lonely:
        yield reason, nodes & promised
    if unknown := unknown_kind(cluster, InterPodAffinity.name, "Namespace"):
        terms = (*shape.affinity, *shape.anti_affinity, *terms_against)
        if not all(is_decidable(cluster, term) for term in terms):
            yield unknown


def _affinity(cluster: Cluster, incoming: IncomingPod) -> list[Rejection]:
    """One pod must match every term. The first pod of a group that is drawn to itself may go anywhere."""
    terms = as_read(cluster, incoming.shape.affinity)
    gone = leaving_matches(cluster, incoming, terms)
    term_by_key = {term.topology_key: term for term in terms}
    allowed = {key: match_counts(cluster, terms, key).without(gone).occupied for key in term_by_key}
    is_first = not any(allowed.values()) and all(
        term_matches(cluster, term, incoming.shape.namespace, incoming.labels) for term in terms
    )
    if is_first or not all(is_decidable(cluster, term) for term in terms):
        allowed = {key: nodes_with_label(cluster, key) for key in term_by_key}
    return [(NoCompanion(term), cluster.everywhere & ~allowed[key]) for key, term in term_by_key.items()]


def _anti_affinity(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection]:
    for term in as_read(cluster, incoming.shape.anti_affinity):
        if is_decidable(cluster, term):
            counts = match_counts(cluster, (term,), term.topology_key)
            occupied = counts.without(leaving_matches(cluster, incoming, [term])).occupied
            reserved = _reserved(cluster, term, _nominated_matches(cluster, incoming, term))
            yield AvoidsPod(term), occupied | reserved


def _others_anti_affinity(cluster: Cluster, incoming: IncomingPod, terms: list[PodTerm]) -> Iterator[Rejection]:
    # The scheduler skips this whole plugin, nominated pods and all, unless a term of the pod or a placed one applies.
    has_own_terms = incoming.shape.affinity or incoming.shape.anti_affinity
    if not (has_own_terms or any(_holder_counts(cluster, term).occupied for term in terms)):
        return
    by_key: dict[str, NodeSet] = defaultdict(int)
    for term in terms:
        if is_decidable(cluster, term):
            key = term.topology_key
            gone = _leaving_holders(cluster, incoming, term)
            by_key[key] |= _holder_counts(cluster, term).without(gone).occupied
            by_key[key] |= _reserved(cluster, term, _nominated_holders(cluster, incoming, term))
    for key in sorted(by_key):
        yield AvoidedByPod(key), by_key[key]


def _with_nominated_companion(cluster: Cluster, incoming: IncomingPod) -> NodeSet:
    pods = nominees(cluster, incoming)
    nodes = cluster.everywhere
    for term in as_read(cluster, incoming.shape.affinity):
        pods = [pod for pod in pods if term_matches_pod(cluster, term, pod)]
        nodes &= _reserved(cluster, term, pods)
    return nodes


def _reserved(cluster: Cluster, term: PodTerm, pods: Iterable[Pod]) -> NodeSet:
    return cluster.node_set(pod.nominated for pod in pods) & nodes_with_label(cluster, term.topology_key)


def _nominated_matches(cluster: Cluster, incoming: IncomingPod, term: PodTerm) -> list[Pod]:
    return [pod for pod in nominees(cluster, incoming) if term_matches_pod(cluster, term, pod)]


def _nominated_holders(cluster: Cluster, incoming: IncomingPod, term: PodTerm) -> list[Pod]:
    return [pod for pod in nominees(cluster, incoming) if term in cluster.shape_of(pod).anti_affinity]


def _leaving_holders(cluster: Cluster, incoming: IncomingPod, term: PodTerm) -> list[Pod]:
    return [pod for pods in incoming.leaving.values() for pod in pods if term in cluster.shape_of(pod).anti_affinity]


def _anti_affinity_of(shape: PodShape) -> dict[PodTerm, int]:
    return dict.fromkeys(shape.anti_affinity, 1)


def terms_avoiding(cluster: Cluster, incoming: IncomingPod) -> list[PodTerm]:
    return terms_about(cluster, _anti_affinity_of, incoming)


def anti_affinity_holders(cluster: Cluster, term: PodTerm) -> list[Pod]:
    return holders(cluster, _anti_affinity_of, term)


def _holder_counts(cluster: Cluster, term: PodTerm) -> DomainCounts:
    return holder_weights(cluster, _anti_affinity_of, term)


def _describe_target(term: PodTerm) -> str:
    if term.selector is None:
        return "a pod matched by a missing selector"
    return f"a pod with {describe(term.selector)}" if term.selector else "any pod"


def _near(cluster: Cluster, placed: _PodFinder, term: PodTerm, nominated: list[Pod], nodes: NodeSet) -> list[Pod]:
    """The pods in the same domains as these nodes."""
    by_value = _by_domain(cluster, placed, term)
    pods = [pod for value in values_among(cluster, term.topology_key, nodes) for pod in by_value.get(value, ())]
    return pods + [pod for pod in nominated if cluster.bit[pod.nominated] & nodes]


@derived("pods", "namespaces")
def _by_domain(cluster: Cluster, placed: _PodFinder, term: PodTerm) -> dict[str | None, list[Pod]]:
    by_value = defaultdict(list)
    values = label_values(cluster, term.topology_key)
    for pod in placed(cluster, term):
        by_value[values.get(pod.node)].append(pod)
    return dict(by_value)
