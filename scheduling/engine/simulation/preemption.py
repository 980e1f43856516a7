"""The scheduler's DefaultPreemption: the node on which a pod that fits none would evict others, and which."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.simulation.preemption_shortlist import shortlist
from scheduling.engine.simulation.preemption_victims import (
    Victims,
    of_lower_priority,
    select_victims,
    start_of,
    without,
)

# The scheduler stops looking once it has this many candidates, or this share of the nodes if that is more.
_FEWEST_CANDIDATES = 100
_CANDIDATES_PERCENT = 10
_SHORTEST_SEARCH = 25
_PRIORITY_OFFSET = 2**31  # makes every priority positive, so that one more victim never lowers their sum


class Candidate(Struct, frozen=True):
    node: str
    victims: list[Pod]  # most important first
    node_count: int = 1  # on which it was found to make room
    tied_nodes: tuple[str, ...] = ()  # the scheduler could as well choose these
    victims_may_differ: bool = False  # its order does not tell a victim from a pod that stays
    is_sampled: bool = False  # there are more candidates than it looks at
    is_under_way: bool = False  # the victims are terminating already

    @property
    def is_certain(self) -> bool:
        return not (self.tied_nodes or self.victims_may_differ or self.is_sampled)


class _Cost(NamedTuple):
    """The scheduler takes the least. Each field breaks the ties of the one before."""

    violations: int
    top_priority: int
    priority_sum: int
    victim_count: int
    seniority: float  # of the most important victim: the earlier its start, the higher


def find_preemption(evaluation: Evaluation) -> Candidate | None:
    """None where the pod fits as it is, may not preempt, or would gain nothing by it."""
    incoming = evaluation.incoming
    if evaluation.fits or incoming.node_name or incoming.shape.never_preempts:
        return None
    if terminating := _making_way(evaluation):
        return _once_they_have_left(evaluation, terminating)
    return _search(evaluation)


def _making_way(evaluation: Evaluation) -> list[Pod]:
    """The victims on its nominated node. While there are any, the scheduler preempts no others for it."""
    cluster, incoming = evaluation.cluster, evaluation.incoming
    node = incoming.pod.nominated
    if not cluster.node_set([node]) & ~evaluation.rejected_even_empty:
        return []
    terminating = [pod for pod in of_lower_priority(cluster, incoming, node) if pod.terminating]
    # A snapshot without start times does not say why a pod is terminating, either.
    is_waiting = any(pod.preempted or not pod.started for pod in terminating)
    return terminating if is_waiting else []


def _once_they_have_left(evaluation: Evaluation, terminating: list[Pod]) -> Candidate | None:
    cluster, node = evaluation.cluster, evaluation.incoming.pod.nominated
    later = evaluate(cluster, without(evaluation.incoming, node, terminating))
    if later.fits & cluster.bit[node]:
        return Candidate(node, terminating, is_under_way=True)
    candidate = _search(later)
    if candidate and candidate.node == node:
        return replace(candidate, victims=candidate.victims + terminating)
    return candidate


def _search(evaluation: Evaluation) -> Candidate | None:
    cluster = evaluation.cluster
    nodes = shortlist(evaluation)
    if not nodes:
        return None
    sample_size = max(_FEWEST_CANDIDATES, _resolvable(evaluation).bit_count() * _CANDIDATES_PERCENT // 100)
    found: dict[str, Victims] = {}
    spares_budgets = False
    for tried, node in enumerate(nodes):
        # Where the scheduler samples, its choice cannot be foretold, and a longer search would buy nothing.
        is_sure_to_sample = tried >= _SHORTEST_SEARCH and len(found) / tried * len(nodes) > 2 * sample_size
        if len(found) >= sample_size or (is_sure_to_sample and (spares_budgets or tried >= _FEWEST_CANDIDATES)):
            return _cheapest(cluster, found, is_sampled=True)
        if victims := select_victims(evaluation, node):
            found[node] = victims
            spares_budgets = spares_budgets or not victims.violations
    return _cheapest(cluster, found, is_sampled=False) if found else None


def _resolvable(evaluation: Evaluation) -> NodeSet:
    """The nodes whose first failing filter blames other pods."""
    resolvable = charged = NO_NODES
    for outcome in evaluation.outcomes:
        resolvable |= outcome.rejected & ~outcome.rejected_even_empty & ~charged
        charged |= outcome.rejected
    return resolvable


def _cheapest(cluster: Cluster, found: dict[str, Victims], *, is_sampled: bool) -> Candidate:
    costs = {node: _cost(cluster, victims) for node, victims in found.items()}
    least = min(costs.values())
    node, *tied = sorted(node for node, cost in costs.items() if cost == least)
    victims = found[node]
    return Candidate(
        node,
        victims.pods,
        node_count=len(found),
        tied_nodes=tuple(tied),
        victims_may_differ=victims.may_differ,
        is_sampled=is_sampled,
    )


def _cost(cluster: Cluster, victims: Victims) -> _Cost:
    priorities = [cluster.shape_of(pod).priority for pod in victims.pods]
    return _Cost(
        violations=victims.violations,
        top_priority=priorities[0],
        priority_sum=sum(priority + _PRIORITY_OFFSET for priority in priorities),
        victim_count=len(priorities),
        seniority=-start_of(victims.pods[0]),
    )
