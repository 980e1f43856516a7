from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from scheduling.engine.indexes.domain_counts import DomainCounts
from scheduling.engine.indexes.node_index import label_values, nodes_with_label, values_among
from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.indexes.pod_index import (
    NAMESPACE_NAME_LABEL,
    leaving_matches,
    placed_matches,
    term_matches,
    term_matches_pod,
)
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod, PodTerm
from scheduling.engine.model.selectors import describe, matches
from scheduling.engine.plugins.base import Evidence, Outcome, Reason, Rejection, Unchecked, outcome, unknown_kind
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.plugins.remedies import Remedy, RunFewerReplicas

_PodFinder = Callable[[Cluster, PodTerm], list[Pod]]
_Label = tuple[str, str] | None


class InterPodAffinity(Plugin):
    name = "InterPodAffinity"
    title = "Held back by pod affinity"
    meaning = "The pod must be beside the pods it needs, and away from those it must avoid."
    position = 120
    reads = Reads.NODE_LABELS | Reads.OTHER_PODS_LABELS

    @staticmethod
    def filter(cluster: Cluster, incoming: IncomingPod) -> Outcome:
        return outcome(_rejections(cluster, incoming))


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
            for term in _terms_against(cluster, incoming)
            if term.topology_key == key
            for pod in _near(cluster, _holders, term, _nominated_holders(cluster, incoming, term), nodes)
        ]
        text = f"another pod's anti-affinity keeps this one out of its {key}"
        return Evidence(text, incoming.staying(pods))


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection | Unchecked]:
    shape = incoming.shape
    terms_against = _terms_against(cluster, incoming)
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
        if not all(_is_decidable(cluster, term) for term in terms):
            yield unknown


def _affinity(cluster: Cluster, incoming: IncomingPod) -> list[Rejection]:
    """One pod must match every term. The first pod of a group that is drawn to itself may go anywhere."""
    terms = _as_read(cluster, incoming.shape.affinity)
    gone = leaving_matches(cluster, incoming, terms)
    term_by_key = {term.topology_key: term for term in terms}
    allowed = {key: _match_counts(cluster, terms, key).without(gone).occupied for key in term_by_key}
    is_first = not any(allowed.values()) and all(
        term_matches(cluster, term, incoming.shape.namespace, incoming.labels) for term in terms
    )
    if is_first or not all(_is_decidable(cluster, term) for term in terms):
        allowed = {key: nodes_with_label(cluster, key) for key in term_by_key}
    return [(NoCompanion(term), cluster.everywhere & ~allowed[key]) for key, term in term_by_key.items()]


def _anti_affinity(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection]:
    for term in _as_read(cluster, incoming.shape.anti_affinity):
        if _is_decidable(cluster, term):
            counts = _match_counts(cluster, (term,), term.topology_key)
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
        if _is_decidable(cluster, term):
            key = term.topology_key
            gone = _leaving_holders(cluster, incoming, term)
            by_key[key] |= _holder_counts(cluster, term).without(gone).occupied
            by_key[key] |= _reserved(cluster, term, _nominated_holders(cluster, incoming, term))
    for key in sorted(by_key):
        yield AvoidedByPod(key), by_key[key]


def _as_read(cluster: Cluster, terms: tuple[PodTerm, ...]) -> tuple[PodTerm, ...]:
    """From 1.34 the scheduler also tries the incoming pod's namespaceSelector on no labels at all.

    So one that only excludes (NotIn, DoesNotExist) selects every namespace: kubernetes/kubernetes#141526.
    """
    if not terms or not (1, 34) <= cluster.version < (1, 38):
        return terms
    return tuple(
        _in_any_namespace(term) if term.namespace_selector and matches(term.namespace_selector, {}) else term
        for term in terms
    )


def _is_decidable(cluster: Cluster, term: PodTerm) -> bool:
    return "Namespace" not in cluster.facts.unknown or all(
        requirement.key == NAMESPACE_NAME_LABEL for requirement in term.namespace_selector or ()
    )


def _with_nominated_companion(cluster: Cluster, incoming: IncomingPod) -> NodeSet:
    pods = nominees(cluster, incoming)
    nodes = cluster.everywhere
    for term in _as_read(cluster, incoming.shape.affinity):
        pods = [pod for pod in pods if term_matches_pod(cluster, term, pod)]
        nodes &= _reserved(cluster, term, pods)
    return nodes


def _follow_matches(fork: Fork, counts: DomainCounts, move: Move, terms: tuple[PodTerm, ...], key: str) -> None:
    if fork.takes_a_place(move.pod) and all(term_matches_pod(fork, term, move.pod) for term in terms):
        counts.change(move.pod.node, move.step)


@kept_up(_follow_matches, "namespaces")
def _match_counts(cluster: Cluster, terms: tuple[PodTerm, ...], key: str) -> DomainCounts:
    pods = placed_matches(cluster, terms[0])
    for term in terms[1:]:
        pods = [pod for pod in pods if term_matches_pod(cluster, term, pod)]
    return DomainCounts(cluster, key, pods)


def _reserved(cluster: Cluster, term: PodTerm, pods: Iterable[Pod]) -> NodeSet:
    return cluster.node_set(pod.nominated for pod in pods) & nodes_with_label(cluster, term.topology_key)


def _nominated_matches(cluster: Cluster, incoming: IncomingPod, term: PodTerm) -> list[Pod]:
    return [pod for pod in nominees(cluster, incoming) if term_matches_pod(cluster, term, pod)]


def _nominated_holders(cluster: Cluster, incoming: IncomingPod, term: PodTerm) -> list[Pod]:
    return [pod for pod in nominees(cluster, incoming) if term in cluster.shape_of(pod).anti_affinity]


def _leaving_holders(cluster: Cluster, incoming: IncomingPod, term: PodTerm) -> list[Pod]:
    return [pod for pods in incoming.leaving.values() for pod in pods if term in cluster.shape_of(pod).anti_affinity]


@derived("shapes")
def _shapes_by_term(cluster: Cluster) -> dict[PodTerm, list[str]]:
    by_term = defaultdict(list)
    for digest, shape in cluster.objects.shapes.items():
        if shape.anti_affinity:
            for term in set(shape.anti_affinity):
                by_term[term].append(digest)
    return dict(by_term)


@derived("shapes")
def _terms_by_label(cluster: Cluster) -> dict[tuple[str | None, _Label], list[PodTerm]]:
    """Every anti-affinity term, filed under a namespace and a label that its targets must have (None: any)."""
    index = defaultdict(list)
    for term in _shapes_by_term(cluster):
        namespaces = set(term.namespaces) if term.namespace_selector is None else [None]
        labels = _labels_to_file_under(term)
        for namespace in namespaces:
            for label in labels:
                index[namespace, label].append(term)
    return dict(index)


def _labels_to_file_under(term: PodTerm) -> list[_Label]:
    for requirement in term.selector or ():
        if requirement.operator == "In":
            return [(requirement.key, value) for value in set(requirement.values)]
    return [None]


def _terms_against(cluster: Cluster, incoming: IncomingPod) -> list[PodTerm]:
    """The anti-affinity terms of other pods that match the incoming pod, or may."""
    index = _terms_by_label(cluster)
    if not index:
        return []
    namespace = incoming.shape.namespace
    labels = incoming.labels
    return [
        term
        for scope in (namespace, None)
        for label in (None, *labels.items())
        for term in index.get((scope, label), ())
        if _may_match(cluster, term, namespace, labels)
    ]


def _may_match(cluster: Cluster, term: PodTerm, namespace: str, labels: Mapping[str, str]) -> bool:
    if not _is_decidable(cluster, term):
        term = _in_any_namespace(term)
    return term_matches(cluster, term, namespace, labels)


def _in_any_namespace(term: PodTerm) -> PodTerm:
    return PodTerm(term.topology_key, term.selector, namespace_selector=())


def _holders(cluster: Cluster, term: PodTerm) -> list[Pod]:
    """The placed pods that have this anti-affinity term."""
    return [
        pod
        for digest in _shapes_by_term(cluster)[term]
        for pod in cluster.pods_by_shape[digest].values()
        if cluster.takes_a_place(pod)
    ]


def _follow_holders(fork: Fork, counts: DomainCounts, move: Move, term: PodTerm) -> None:
    if fork.takes_a_place(move.pod) and term in fork.shape_of(move.pod).anti_affinity:
        counts.change(move.pod.node, move.step)


@kept_up(_follow_holders)
def _holder_counts(cluster: Cluster, term: PodTerm) -> DomainCounts:
    return DomainCounts(cluster, term.topology_key, _holders(cluster, term))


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
