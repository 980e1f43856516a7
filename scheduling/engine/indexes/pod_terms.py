"""Pod affinity terms: where the pods that one matches are, and where those that have it are."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from scheduling.engine.indexes.domain_counts import DomainCounts
from scheduling.engine.indexes.pod_index import (
    NAMESPACE_NAME_LABEL,
    placed_matches,
    shapes_matched,
    term_matches,
    term_matches_pod,
)
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod, PodShape, PodTerm
from scheduling.engine.model.selectors import matches

# Picks one sort of a pod's terms, each with its weight.
TermsOf = Callable[[PodShape], Mapping[PodTerm, int]]
_Label = tuple[str, str] | None


def as_read(cluster: Cluster, terms: tuple[PodTerm, ...]) -> tuple[PodTerm, ...]:
    """From 1.34 the scheduler also tries the incoming pod's namespaceSelector on no labels at all.

    So one that only excludes (NotIn, DoesNotExist) selects every namespace: kubernetes/kubernetes#141526.
    """
    if not terms or not features.NAMESPACE_SELECTOR_TRIED_ON_NO_LABELS.is_on(cluster.version):
        return terms
    return tuple(
        _in_any_namespace(term) if term.namespace_selector and matches(term.namespace_selector, {}) else term
        for term in terms
    )


def is_decidable(cluster: Cluster, term: PodTerm) -> bool:
    return "Namespace" not in cluster.facts.unknown or all(
        requirement.key == NAMESPACE_NAME_LABEL for requirement in term.namespace_selector or ()
    )


def _follow_matches(fork: Fork, counts: DomainCounts, move: Move, terms: tuple[PodTerm, ...], key: str) -> None:
    if fork.takes_a_place(move.pod) and all(term_matches_pod(fork, term, move.pod) for term in terms):
        counts.change(move.pod.node, move.step)


@kept_up(_follow_matches, "namespaces", shapes=lambda fork, terms, key: shapes_matched(fork, terms[0]))
def match_counts(cluster: Cluster, terms: tuple[PodTerm, ...], key: str) -> DomainCounts:
    pods = placed_matches(cluster, terms[0])
    for term in terms[1:]:
        pods = [pod for pod in pods if term_matches_pod(cluster, term, pod)]
    return DomainCounts(cluster, key, pods)


@derived("shapes")
def _shapes_by_term(cluster: Cluster, terms_of: TermsOf) -> dict[PodTerm, dict[str, int]]:
    """Their digests, each with the weight that it gives the term."""
    by_term: dict[PodTerm, dict[str, int]] = defaultdict(dict)
    for digest, shape in cluster.objects.shapes.items():
        if shape.affinity or shape.anti_affinity or shape.prefers_pods:
            for term, weight in terms_of(shape).items():
                by_term[term][digest] = weight
    return dict(by_term)


@derived("shapes")
def _terms_by_label(cluster: Cluster, terms_of: TermsOf) -> dict[tuple[str | None, _Label], list[PodTerm]]:
    """Every such term, filed under a namespace and a label that its targets must have (None: any)."""
    index = defaultdict(list)
    for term in _shapes_by_term(cluster, terms_of):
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


def terms_about(cluster: Cluster, terms_of: TermsOf, incoming: IncomingPod) -> list[PodTerm]:
    """The terms of other pods that match the incoming pod, or may."""
    index = _terms_by_label(cluster, terms_of)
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
    if not is_decidable(cluster, term):
        term = _in_any_namespace(term)
    return term_matches(cluster, term, namespace, labels)


def _in_any_namespace(term: PodTerm) -> PodTerm:
    return PodTerm(term.topology_key, term.selector, namespace_selector=())


def holders(cluster: Cluster, terms_of: TermsOf, term: PodTerm) -> list[Pod]:
    """The placed pods that have this term."""
    return [
        pod
        for digest in _shapes_by_term(cluster, terms_of)[term]
        for pod in cluster.pods_by_shape[digest].values()
        if cluster.takes_a_place(pod)
    ]


def _follow_holders(fork: Fork, weights: DomainCounts, move: Move, terms_of: TermsOf, term: PodTerm) -> None:
    if fork.takes_a_place(move.pod):
        weights.change(move.pod.node, move.step * _shapes_by_term(fork, terms_of)[term][move.pod.shape])


@kept_up(_follow_holders, shapes=lambda fork, terms_of, term: _shapes_by_term(fork, terms_of)[term])
def holder_weights(cluster: Cluster, terms_of: TermsOf, term: PodTerm) -> DomainCounts:
    """In each domain, the sum of the weights that its pods give this term."""
    weight_by_shape = _shapes_by_term(cluster, terms_of)[term]
    weights = DomainCounts(cluster, term.topology_key)
    for pod in holders(cluster, terms_of, term):
        weights.change(pod.node, weight_by_shape[pod.shape])
    return weights
