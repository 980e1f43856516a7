from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from scheduling.engine.indexes.node_index import label_values, nodes_with_label, values_among
from scheduling.engine.indexes.nominations import nominees
from scheduling.engine.indexes.pod_index import (
    leaving_matches,
    placed_matches,
    term_matches,
    term_matches_pod,
)
from scheduling.engine.indexes.pod_terms import (
    Tally,
    as_read,
    holder_weights,
    holders,
    match_counts,
    tallies_of_holders,
    tallies_of_matches,
    terms_about,
)
from scheduling.engine.indexes.term_parts import is_decidable
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod, PodShape, PodTerm
from scheduling.engine.model.selectors import describe
from scheduling.engine.plugins.base import Evidence, Outcome, Reason, Rejection, Unchecked, outcome, unknown_kind
from scheduling.engine.plugins.plugin import Plugin, Reads
from scheduling.engine.plugins.preferences.pod_affinity import pod_affinity_scores
from scheduling.engine.plugins.remedies import Remedy, RunFewerReplicas
from scheduling.engine.plugins.scores import Scores, summed

_PodFinder = Callable[[Cluster, PodTerm], list[Pod]]


class InterPodAffinity(Plugin):
    name = "InterPodAffinity"
    title = "Held back by pod affinity"
    word = "affinity"
    meaning = "The pod must be beside the pods it needs, and away from those it must avoid."
    position = 120
    spec_fields = ("affinity.podAntiAffinity", "affinity.podAffinity")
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
        text = f"anti-affinity forbids {_describe_target(term)} in the same {term.topology_key}, and there is one"
        return Evidence(text, _OnDemand(lambda: _avoided_near(cluster, incoming, term, nodes)))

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
        text = f"another pod's anti-affinity keeps this one out of its {key}"
        return Evidence(text, _OnDemand(lambda: _avoiding_near(cluster, incoming, key, nodes)))


class _OnDemand:
    """The pods in the way can be all of a cluster's, and many callers want only the sentence."""

    def __init__(self, find: Callable[[], list[Pod]]) -> None:
        self._find = find

    def __iter__(self) -> Iterator[Pod]:
        return iter(self._find())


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
            occupied = _above_zero(tallies_of_matches(cluster, incoming, term))
            reserved = _reserved(cluster, term.topology_key, _nominated_matches(cluster, incoming, term))
            yield AvoidsPod(term), occupied | reserved


def _others_anti_affinity(cluster: Cluster, incoming: IncomingPod, parts: list[PodTerm]) -> Iterator[Rejection]:
    tallies_by_key: dict[str, list[Tally]] = defaultdict(list)
    for part in parts:
        if is_decidable(cluster, part):
            tallies_by_key[part.topology_key] += tallies_of_holders(cluster, incoming, _anti_affinity_of, part)
    for key, tallies in sorted(tallies_by_key.items()):
        nominated = _avoiding(cluster, incoming, key, nominees(cluster, incoming))
        if nominated and _is_skipped(cluster, incoming, parts):
            nominated = []
        yield AvoidedByPod(key), _above_zero(tallies) | _reserved(cluster, key, nominated)


def _is_skipped(cluster: Cluster, incoming: IncomingPod, parts: list[PodTerm]) -> bool:
    """The scheduler skips this plugin, nominated pods and all, unless a term of the pod or a placed one applies."""
    if incoming.shape.affinity or incoming.shape.anti_affinity:
        return False
    return not _above_zero([holder_weights(cluster, _anti_affinity_of, part).nodes_by_count for part in parts])


def _above_zero(tallies: list[Tally]) -> NodeSet:
    """Of tallies whose sum is never below it."""
    raised = lowered = NO_NODES
    for tally in tallies:
        for count, nodes in tally.items():
            if count > 0:
                raised |= nodes
            else:
                lowered |= nodes
    if not lowered:
        return raised
    return raised & ~summed(lowered, tallies).get(0, NO_NODES)


def _with_nominated_companion(cluster: Cluster, incoming: IncomingPod) -> NodeSet:
    pods = nominees(cluster, incoming)
    nodes = cluster.everywhere
    for term in as_read(cluster, incoming.shape.affinity):
        pods = [pod for pod in pods if term_matches_pod(cluster, term, pod)]
        nodes &= _reserved(cluster, term.topology_key, pods)
    return nodes


def _reserved(cluster: Cluster, topology_key: str, pods: Iterable[Pod]) -> NodeSet:
    return cluster.node_set(pod.nominated for pod in pods) & nodes_with_label(cluster, topology_key)


def _nominated_matches(cluster: Cluster, incoming: IncomingPod, term: PodTerm) -> list[Pod]:
    return [pod for pod in nominees(cluster, incoming) if term_matches_pod(cluster, term, pod)]


def _avoiding(cluster: Cluster, incoming: IncomingPod, topology_key: str, pods: Iterable[Pod]) -> list[Pod]:
    """Those of the pods whose anti-affinity by this key matches the incoming one."""

    def avoids(digest: str) -> bool:
        terms = [term for term in cluster.objects.shapes[digest].anti_affinity if term.topology_key == topology_key]
        known = [term for term in terms if is_decidable(cluster, term)]
        return any(term_matches(cluster, term, incoming.shape.namespace, incoming.labels) for term in known)

    pods = list(pods)
    digests = set(filter(avoids, {pod.shape for pod in pods}))
    return [pod for pod in pods if pod.shape in digests]


def _anti_affinity_of(shape: PodShape) -> dict[PodTerm, int]:
    return dict.fromkeys(shape.anti_affinity, 1)


def terms_avoiding(cluster: Cluster, incoming: IncomingPod) -> list[PodTerm]:
    return terms_about(cluster, _anti_affinity_of, incoming)


def anti_affinity_holders(cluster: Cluster, term: PodTerm) -> list[Pod]:
    return holders(cluster, _anti_affinity_of, term)


def _describe_target(term: PodTerm) -> str:
    if term.selector is None:
        return "a pod matched by a missing selector"
    return f"a pod with {describe(term.selector)}" if term.selector else "any pod"


def _avoided_near(cluster: Cluster, incoming: IncomingPod, term: PodTerm, nodes: NodeSet) -> list[Pod]:
    placed = _near(cluster, placed_matches, term, nodes)
    nominated = _nominated_to(cluster, nodes, _nominated_matches(cluster, incoming, term))
    return incoming.staying(placed + nominated)


def _avoiding_near(cluster: Cluster, incoming: IncomingPod, topology_key: str, nodes: NodeSet) -> list[Pod]:
    parts = [part for part in terms_avoiding(cluster, incoming) if part.topology_key == topology_key]
    placed = {pod.key: pod for part in parts for pod in _near(cluster, anti_affinity_holders, part, nodes)}
    nominated = _nominated_to(cluster, nodes, nominees(cluster, incoming))
    return incoming.staying(_avoiding(cluster, incoming, topology_key, [*placed.values(), *nominated]))


def _near(cluster: Cluster, placed: _PodFinder, term: PodTerm, nodes: NodeSet) -> list[Pod]:
    """The pods in the same domains as these nodes."""
    by_value = _by_domain(cluster, placed, term)
    return [pod for value in values_among(cluster, term.topology_key, nodes) for pod in by_value.get(value, ())]


def _nominated_to(cluster: Cluster, nodes: NodeSet, pods: Iterable[Pod]) -> list[Pod]:
    return [pod for pod in pods if cluster.bit[pod.nominated] & nodes]


@derived("pods", "namespaces")
def _by_domain(cluster: Cluster, placed: _PodFinder, term: PodTerm) -> dict[str | None, list[Pod]]:
    by_value = defaultdict(list)
    values = label_values(cluster, term.topology_key)
    for pod in placed(cluster, term):
        by_value[values.get(pod.node)].append(pod)
    return dict(by_value)
