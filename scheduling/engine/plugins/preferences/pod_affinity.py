"""InterPodAffinity's score: by the pod's preferred terms, and by other pods' terms that match it."""

from collections import Counter
from collections.abc import Iterator

from scheduling.engine.indexes.pod_terms import as_read, tallies_of_holders, tallies_of_matches, terms_about
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import PodShape, PodTerm
from scheduling.engine.plugins.scores import MAX_SCORE, Scores, merged, summed

_HARD_POD_AFFINITY_WEIGHT = 1


def pod_affinity_scores(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> Scores:
    parts = [*_by_own_terms(cluster, incoming), *_by_others_terms(cluster, incoming)]
    if not any(parts):
        return {}
    sums = summed(fitting, parts)
    least, most = min(sums), max(sums)
    if least == most:
        return {0: fitting}
    # In floating point and in this order, as upstream: whole numbers would sometimes give one more.
    return merged((int(MAX_SCORE * ((total - least) / (most - least))), nodes) for total, nodes in sums.items())


def _by_own_terms(cluster: Cluster, incoming: IncomingPod) -> Iterator[Scores]:
    for preferred in incoming.shape.prefers_pods:
        [term] = as_read(cluster, (preferred.term,))
        yield from tallies_of_matches(cluster, incoming, term, preferred.weight)


def _by_others_terms(cluster: Cluster, incoming: IncomingPod) -> Iterator[Scores]:
    for part in terms_about(cluster, _scored_terms, incoming):
        yield from tallies_of_holders(cluster, incoming, _scored_terms, part)


def _scored_terms(shape: PodShape) -> Counter[PodTerm]:
    """The terms by which a placed pod draws or repels others."""
    weights: Counter[PodTerm] = Counter()
    for preferred in shape.prefers_pods:
        weights[preferred.term] += preferred.weight
    for term in shape.affinity:
        weights[term] += _HARD_POD_AFFINITY_WEIGHT
    return weights
