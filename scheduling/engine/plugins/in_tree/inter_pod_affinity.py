from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from scheduling.engine.indexes.node_index import label_values, nodes_by_label_value, nodes_with_label, values_among
from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.indexes.pod_index import (
    NAMESPACE_NAME_LABEL,
    count_by_domain,
    leaving_matches,
    placed_matches,
    term_matches,
    term_matches_pod,
)
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Pod, PodTerm
from scheduling.engine.model.selectors import describe, matches
from scheduling.engine.plugins.base import Evidence, Outcome, Reason, Rejection, Unchecked, outcome, unknown_kind
from scheduling.engine.plugins.plugin import Plugin, Reads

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
        wanted = " and ".join(dict.fromkeys(map(_wanted, incoming.shape.affinity)))
        return Evidence(f"pod affinity needs {wanted} in the same {key}, and there is none")


class AvoidsPod(_AffinityReason, frozen=True):
    message = "node(s) didn't match pod anti-affinity rules"
    advice = "Add nodes, run fewer replicas, or make the anti-affinity preferred instead of required."
    crowding = True

    term: PodTerm

    def evidence(self, cluster: Cluster, incoming: IncomingPod, nodes: NodeSet) -> Evidence:
        term = self.term
        pods = _near(cluster, placed_matches, term, _nominated_matches(cluster, incoming, term), nodes)
        text = f"anti-affinity forbids {_wanted(term)} in the same {term.topology_key}, and there is one"
        return Evidence(text, incoming.staying(pods))


class AvoidedByPod(_AffinityReason, frozen=True):
    message = "node(s) didn't satisfy existing pods anti-affinity rules"
    advice = "Add nodes, or change this pod's labels or the other pods' anti-affinity."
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


def _wanted(term: PodTerm) -> str:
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
    by_value, values = defaultdict(list), label_values(cluster, term.topology_key)
    for pod in placed(cluster, term):
        by_value[values.get(pod.node)].append(pod)
    return dict(by_value)


def _rejections(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection | Unchecked]:
    shape = incoming.shape
    lonely = list(_affinity(cluster, incoming)) if shape.affinity else []
    # The scheduler first tries a node with its nominated pods, so where one is a companion, anti-affinity fails first.
    promised = _with_nominated_companion(cluster, incoming) if lonely else 0
    yield from ((reason, nodes & ~promised) for reason, nodes in lonely)
    for term in _as_read(cluster, shape.anti_affinity):
        if _is_decidable(cluster, term):
            counts = _match_counts(cluster, (term,), term.topology_key)
            present = _occupied(cluster, term.topology_key, counts, leaving_matches(cluster, incoming, [term]))
            yield AvoidsPod(term), present | _reserved(cluster, term, _nominated_matches(cluster, incoming, term))
    against: dict[str, NodeSet] = defaultdict(int)
    existing = _terms_against(cluster, incoming)
    # The scheduler skips this whole rule, nominated pods and all, unless a term of the pod or of a placed one applies.
    is_active = shape.affinity or shape.anti_affinity or any(_holder_counts(cluster, term) for term in existing)
    for term in existing if is_active else ():
        if _is_decidable(cluster, term):
            gone = [p for pods in incoming.leaving.values() for p in pods if term in cluster.shape_of(p).anti_affinity]
            against[term.topology_key] |= _occupied(cluster, term.topology_key, _holder_counts(cluster, term), gone)
            against[term.topology_key] |= _reserved(cluster, term, _nominated_holders(cluster, incoming, term))
    for key in sorted(against):
        yield AvoidedByPod(key), against[key]
    yield from ((reason, nodes & promised) for reason, nodes in lonely)
    unknown = unknown_kind(cluster, InterPodAffinity.name, "Namespace")
    if unknown and not all(_is_decidable(cluster, t) for t in (*shape.affinity, *shape.anti_affinity, *existing)):
        yield unknown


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


def _affinity(cluster: Cluster, incoming: IncomingPod) -> Iterator[Rejection]:
    """One pod must match every term. The first pod of a group that is drawn to itself may go anywhere."""
    terms = _as_read(cluster, incoming.shape.affinity)
    gone = leaving_matches(cluster, incoming, terms)
    keys = [term.topology_key for term in terms]
    present = {key: _occupied(cluster, key, _match_counts(cluster, terms, key), gone) for key in keys}
    is_first = not any(present.values()) and all(
        term_matches(cluster, term, incoming.shape.namespace, incoming.labels) for term in terms
    )
    anywhere = is_first or not all(_is_decidable(cluster, term) for term in terms)
    for key, term in dict(zip(keys, terms, strict=True)).items():
        yield NoCompanion(term), cluster.everywhere & ~(nodes_with_label(cluster, key) if anywhere else present[key])


def _with_nominated_companion(cluster: Cluster, incoming: IncomingPod) -> NodeSet:
    pods, nodes = nominees(cluster, incoming), cluster.everywhere
    for term in _as_read(cluster, incoming.shape.affinity):
        pods = [pod for pod in pods if term_matches_pod(cluster, term, pod)]
        nodes &= _reserved(cluster, term, pods)
    return nodes


@derived("pods", "namespaces")
def _match_counts(cluster: Cluster, terms: tuple[PodTerm, ...], key: str) -> Counter[str]:
    pods = placed_matches(cluster, terms[0])
    for term in terms[1:]:
        pods = [pod for pod in pods if term_matches_pod(cluster, term, pod)]
    return count_by_domain(cluster, key, pods)


def _occupied(cluster: Cluster, key: str, counts: Counter[str], gone: list[Pod]) -> NodeSet:
    by_value = nodes_by_label_value(cluster, key)
    vacated = [value for value, pods in count_by_domain(cluster, key, gone).items() if pods == counts[value]]
    return sum(map(by_value.__getitem__, counts)) - sum(map(by_value.__getitem__, vacated))


def _reserved(cluster: Cluster, term: PodTerm, pods: Iterable[Pod]) -> NodeSet:
    return cluster.node_set(pod.nominated for pod in pods) & nodes_with_label(cluster, term.topology_key)


def _nominated_matches(cluster: Cluster, incoming: IncomingPod, term: PodTerm) -> list[Pod]:
    return [pod for pod in nominees(cluster, incoming) if term_matches_pod(cluster, term, pod)]


def _nominated_holders(cluster: Cluster, incoming: IncomingPod, term: PodTerm) -> list[Pod]:
    return [pod for pod in nominees(cluster, incoming) if term in cluster.shape_of(pod).anti_affinity]


@derived("pods")
def _shapes_by_term(cluster: Cluster) -> dict[PodTerm, list[str]]:
    by_term = defaultdict(list)
    for digest, shape in cluster.objects.shapes.items():
        for term in set(shape.anti_affinity) if shape.anti_affinity else ():
            by_term[term].append(digest)
    return dict(by_term)


@derived("pods")
def _terms_by_label(cluster: Cluster) -> dict[tuple[str | None, _Label], list[PodTerm]]:
    """Every anti-affinity term, filed under a namespace and a label that its targets must have (None: any)."""
    index = defaultdict(list)
    for term in _shapes_by_term(cluster):
        needed = next((each for each in term.selector or () if each.operator == "In"), None)
        labels: list[_Label] = [(needed.key, value) for value in set(needed.values)] if needed else [None]
        for namespace in set(term.namespaces) if term.namespace_selector is None else [None]:
            for label in labels:
                index[namespace, label].append(term)
    return dict(index)


def _terms_against(cluster: Cluster, incoming: IncomingPod) -> list[PodTerm]:
    """The anti-affinity terms of other pods that match the incoming pod, or may."""
    index, namespace, labels = _terms_by_label(cluster), incoming.shape.namespace, incoming.labels
    if not index:
        return []
    return [
        term
        for scope in (namespace, None)
        for label in (None, *labels.items())
        for term in index.get((scope, label), ())
        if term_matches(cluster, term if _is_decidable(cluster, term) else _in_any_namespace(term), namespace, labels)
    ]


def _in_any_namespace(term: PodTerm) -> PodTerm:
    return PodTerm(term.topology_key, term.selector, namespace_selector=())


def _holders(cluster: Cluster, term: PodTerm) -> list[Pod]:
    return [
        pod
        for digest in _shapes_by_term(cluster)[term]
        for pod in cluster.pods_by_shape[digest].values()
        if pod.node in cluster.bit and not pod.finished
    ]


@derived("pods")
def _holder_counts(cluster: Cluster, term: PodTerm) -> Counter[str]:
    return count_by_domain(cluster, term.topology_key, _holders(cluster, term))
