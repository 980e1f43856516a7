"""Pod affinity terms: where the pods that one matches are, and where those that have it are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from scheduling.engine.indexes.domain_counts import DomainCounts
from scheduling.engine.indexes.pod_index import (
    leaving_matches,
    matches_own_labels,
    namespace_labels,
    placed_matches,
    shapes_matched,
    term_matches,
    term_matches_pod,
)
from scheduling.engine.indexes.term_parts import is_decidable, signed_parts
from scheduling.engine.model import features
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import Fork, Move, kept_up
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod, PodShape, PodTerm
from scheduling.engine.model.selectors import Requirement, Selector, matches

# Picks one sort of a pod's terms, each with its weight.
TermsOf = Callable[[PodShape], Mapping[PodTerm, int]]
# Nodes by a number that holds for their domain. A question's answer is the sum of several.
Tally = dict[int, NodeSet]
_Pair = tuple[str, str]
_Label = _Pair | None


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


def _follow_matches(fork: Fork, counts: DomainCounts, move: Move, terms: tuple[PodTerm, ...], key: str) -> None:
    if not (fork.takes_a_place(move.pod) and matches_own_labels(fork, terms[0], move.pod)):
        return
    if all(term_matches_pod(fork, term, move.pod) for term in terms[1:]):
        counts.change(move.pod.node, move.step)


@kept_up(_follow_matches, "namespaces", shapes=lambda fork, terms, key: shapes_matched(fork, terms[0]))
def match_counts(cluster: Cluster, terms: tuple[PodTerm, ...], key: str) -> DomainCounts:
    pods = placed_matches(cluster, terms[0])
    for term in terms[1:]:
        pods = [pod for pod in pods if term_matches_pod(cluster, term, pod)]
    return DomainCounts(cluster, key, pods)


def tallies_of_matches(cluster: Cluster, incoming: IncomingPod, term: PodTerm, weight: int = 1) -> list[Tally]:
    """They add up to the weight for each pod in the domain that matches the term, and stays."""
    key = term.topology_key
    tallies = [
        _scaled(match_counts(cluster, (part,), key), sign * weight)
        for part, sign in signed_parts(cluster, term).items()
    ]
    if gone := leaving_matches(cluster, incoming, [term]):
        tallies.append(_scaled(DomainCounts(cluster, key, gone), -weight))
    return tallies


def _scaled(counts: DomainCounts, factor: int) -> Tally:
    if factor == 1:
        return counts.nodes_by_count
    return {count * factor: nodes for count, nodes in counts.nodes_by_count.items() if factor}


@derived("shapes")
def _shapes_by_term(cluster: Cluster, terms_of: TermsOf) -> dict[PodTerm, dict[str, int]]:
    """By each part of a term: the digests, each with the weight that it gives the part."""
    by_term: dict[PodTerm, dict[str, int]] = defaultdict(dict)
    for digest, shape in cluster.objects.shapes.items():
        if shape.affinity or shape.anti_affinity or shape.prefers_pods:
            for term, weight in terms_of(shape).items():
                for part, sign in signed_parts(cluster, term).items():
                    weights = by_term[part]
                    weights[digest] = weights.get(digest, 0) + sign * weight
    return dict(by_term)


@derived("shapes")
def _terms_by_label(cluster: Cluster, terms_of: TermsOf) -> dict[str | _Label, dict[_Label, list[PodTerm]]]:
    """Every such part, filed under a namespace or a namespace's label, and a label, of its targets (None: any)."""
    terms = _shapes_by_term(cluster, terms_of)
    selectors = [selector for term in terms for selector in (term.selector, term.namespace_selector) if selector]
    uses = Counter(requirement for selector in selectors for requirement in selector)
    index: dict[str | _Label, dict[_Label, list[PodTerm]]] = defaultdict(lambda: defaultdict(list))
    for term in terms:
        scopes: Iterable[str | _Label] = set(term.namespaces)
        if term.namespace_selector is not None:
            is_by_labels_alone = not term.namespaces and is_decidable(cluster, term)
            scopes = _rarest_labels(term.namespace_selector, uses) if is_by_labels_alone else [None]
        labels = _rarest_labels(term.selector or (), uses)
        for scope in scopes:
            for label in labels:
                index[scope][label].append(term)
    return dict(index)


def _rarest_labels(selector: Selector, uses: Mapping[Requirement, int]) -> list[_Label]:
    """Whatever the selector matches has one of them."""
    wanted = [requirement for requirement in selector if requirement.operator == "In"]
    if not wanted:
        return [None]
    rarest = min(wanted, key=lambda requirement: uses[requirement])
    return [(rarest.key, value) for value in set(rarest.values)]


def terms_about(cluster: Cluster, terms_of: TermsOf, incoming: IncomingPod) -> list[PodTerm]:
    """The parts of other pods' terms that match the incoming pod, or may. Only their sum has a meaning."""
    if not _terms_by_label(cluster, terms_of):
        return []
    return _terms_about(cluster, terms_of, incoming.shape.namespace, tuple(incoming.labels.items()))


@derived("shapes", "namespaces")
def _terms_about(cluster: Cluster, terms_of: TermsOf, namespace: str, pairs: tuple[_Pair, ...]) -> list[PodTerm]:
    index = _terms_by_label(cluster, terms_of)
    labels = dict(pairs)
    return [
        term
        for scope in (namespace, None, *namespace_labels(cluster, namespace).items())
        if scope in index
        for label in (None, *pairs)
        for term in index[scope].get(label, ())
        if _may_match(cluster, term, namespace, labels)
    ]


def _may_match(cluster: Cluster, term: PodTerm, namespace: str, labels: Mapping[str, str]) -> bool:
    if not is_decidable(cluster, term):
        term = _in_any_namespace(term)
    return term_matches(cluster, term, namespace, labels)


def _in_any_namespace(term: PodTerm) -> PodTerm:
    return PodTerm(term.topology_key, term.selector, namespace_selector=())


def holders(cluster: Cluster, terms_of: TermsOf, term: PodTerm) -> list[Pod]:
    """The placed pods that have this part of a term."""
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
    """In each domain, the sum of the weights that its pods give this part of a term."""
    weight_by_shape = _shapes_by_term(cluster, terms_of)[term]
    weights = DomainCounts(cluster, term.topology_key)
    for pod in holders(cluster, terms_of, term):
        weights.change(pod.node, weight_by_shape[pod.shape])
    return weights


def tallies_of_holders(cluster: Cluster, incoming: IncomingPod, terms_of: TermsOf, part: PodTerm) -> list[Tally]:
    """They add up to `holder_weights` of the pods that stay."""
    tallies = [holder_weights(cluster, terms_of, part).nodes_by_count]
    if incoming.leaving:
        weight_by_shape = _shapes_by_term(cluster, terms_of)[part]
        gone = DomainCounts(cluster, part.topology_key)
        for node, pods in incoming.leaving.items():
            gone.change(node, -sum(weight_by_shape.get(pod.shape, 0) for pod in pods))
        tallies.append(gone.nodes_by_count)
    return tallies
