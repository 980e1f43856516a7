"""Pod affinity terms as sums of simpler ones.

Where each tenant avoids "every tenant but mine", no two terms are equal and each matches nearly every pod. Counted as
"every tenant" less "mine", they all share the large count, and each has only a small one of its own.
"""

from collections import Counter

from msgspec.structs import replace

from scheduling.engine.indexes.pod_index import NAMESPACE_NAME_LABEL
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import PodTerm
from scheduling.engine.model.selectors import Requirement, Selector

# Each doubles the parts.
_MOST_EXCLUSIONS_SPLIT = 3


def is_decidable(cluster: Cluster, term: PodTerm) -> bool:
    return "Namespace" not in cluster.facts.unknown or all(
        requirement.key == NAMESPACE_NAME_LABEL for requirement in term.namespace_selector or ()
    )


def signed_parts(cluster: Cluster, term: PodTerm) -> dict[PodTerm, int]:
    """For any pod, the signs of the parts that match it add up to 1 if the term does, and to 0 if not."""
    exclusions = _exclusions(term.selector) + _exclusions(term.namespace_selector)
    if not 0 < len(exclusions) <= _MOST_EXCLUSIONS_SPLIT or not is_decidable(cluster, term):
        return {term: 1}
    if _exclusions(term.selector):
        wider, excepted = (replace(term, selector=each) for each in _split(term.selector))
    elif not term.namespaces:
        wider, excepted = (replace(term, namespace_selector=each) for each in _split(term.namespace_selector))
    else:
        return {term: 1}
    parts = Counter(signed_parts(cluster, wider))
    parts.subtract(signed_parts(cluster, excepted))
    return parts


def _exclusions(selector: Selector | None) -> list[Requirement]:
    return [requirement for requirement in selector or () if requirement.operator == "NotIn"]


def _split(selector: Selector | None) -> tuple[Selector, Selector]:
    """Without its first exclusion, and narrowed to what that excludes."""
    exclusion = _exclusions(selector)[0]
    rest = tuple(requirement for requirement in selector or () if requirement != exclusion)
    return rest, (*rest, replace(exclusion, operator="In"))
