"""Whom the scheduler would evict from one node. Every question about fit goes to the real filters."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import IncomingPod, labels_of
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import Selector, matches
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.registry import SCHEDULER_PLUGINS

_FitsWithout = Callable[[list[Pod]], bool]


class Victims(NamedTuple):
    pods: list[Pod]  # most important first
    violations: int  # how many of them a budget does not allow to go
    may_differ: bool


def select_victims(evaluation: Evaluation, node: str) -> Victims | None:
    """Takes off every pod of lower priority, and puts back each that it can: first those that a budget guards."""
    cluster = evaluation.cluster
    incoming = replace(evaluation.incoming, is_preempting=True)
    bit = cluster.bit[node]

    def rank(pod: Pod) -> tuple[int, float]:
        return -cluster.shape_of(pod).priority, start_of(pod)

    lower = of_lower_priority(cluster, incoming, node)
    if not lower or not evaluate(cluster, without(incoming, node, lower)).fits & bit:
        return None
    # A filter that passes with all of them, and with none, passes with any.
    outcomes = zip(SCHEDULER_PLUGINS, evaluation.outcomes, strict=False)
    objecting = tuple(plugin for plugin, outcome in outcomes if outcome.rejected & bit)

    def fits_without(pods: list[Pod]) -> bool:
        trial = evaluate(cluster, without(incoming, node, pods), objecting)
        return bool((trial.fits | trial.unjudged) & bit)

    lower.sort(key=lambda pod: (rank(pod), pod.created, pod.namespace, pod.name))
    overdrawn = overdrawn_budgets(cluster, lower)
    guarded_first = sorted(lower, key=lambda pod: pod.key not in overdrawn) if overdrawn else lower
    victims = sorted(_not_reprieved(guarded_first, fits_without), key=rank)
    if not victims:
        return None
    victim_ranks = {rank(pod) for pod in victims}
    return Victims(
        victims,
        violations=sum(pod.key in overdrawn for pod in victims),
        may_differ=sum(rank(pod) in victim_ranks for pod in lower) > len(victims),
    )


def start_of(pod: Pod) -> float:
    """The scheduler takes a pod that has not started for the youngest."""
    return pod.started or inf


def without(incoming: IncomingPod, node: str, pods: list[Pod]) -> IncomingPod:
    """The incoming pod, to be judged as if these pods had left this node."""
    return replace(incoming, leaving={**incoming.leaving, node: [*incoming.leaving.get(node, ()), *pods]})


def of_lower_priority(cluster: Cluster, incoming: IncomingPod, node: str) -> list[Pod]:
    shapes, priority = cluster.objects.shapes, incoming.shape.priority
    lower = [pod for pod in cluster.pods_on(node) if shapes[pod.shape].priority < priority and not pod.finished]
    return incoming.staying(lower) if node in incoming.leaving else lower


def _not_reprieved(pods: list[Pod], fits_without: _FitsWithout) -> list[Pod]:
    """The pods go back in this order, and each that leaves no room for the incoming pod is a victim."""
    # A pod that goes back never makes room, so a bisection finds how many can before the first victim.
    first = bisect_left(range(len(pods)), True, key=lambda position: not fits_without(pods[position + 1 :]))
    victims = pods[first : first + 1]
    for position in range(first + 1, len(pods)):
        if not fits_without(victims + pods[position + 1 :]):
            victims.append(pods[position])
    return victims


def overdrawn_budgets(cluster: Cluster, pods: list[Pod]) -> dict[str, list[str]]:
    """Charges the pods to their budgets in turn. For each pod that takes some below zero, their keys."""
    budgets = cluster.objects.budgets
    if not budgets:
        return {}
    charged: Counter[str] = Counter()
    overdrawn = defaultdict(list)
    for pod in pods:
        for key in _budgets_selecting(cluster, pod.shape, pod.identity_labels):
            if pod.name not in budgets[key].disrupted_pods:
                charged[key] += 1
                if charged[key] > budgets[key].disruptions_allowed:
                    overdrawn[pod.key].append(key)
    return dict(overdrawn)


@derived("shapes", "budgets")
def _budgets_selecting(cluster: Cluster, digest: str, identity_labels: tuple[tuple[str, str], ...]) -> list[str]:
    """Unlike in an eviction, an empty selector matches nothing, and nothing matches a pod without labels."""
    shape = cluster.objects.shapes[digest]
    labels = labels_of(Pod(shape.namespace, "", identity_labels=identity_labels), shape)
    if not labels:
        return []
    selectors = _selectors_by_namespace(cluster).get(shape.namespace, {})
    return [key for key, selector in selectors.items() if matches(selector, labels)]


@derived("budgets")
def _selectors_by_namespace(cluster: Cluster) -> dict[str, dict[str, Selector]]:
    by_namespace: dict[str, dict[str, Selector]] = defaultdict(dict)
    for key, budget in cluster.objects.budgets.items():
        if budget.selector:
            by_namespace[ObjectRef.parse(key).namespace][key] = budget.selector
    return dict(by_namespace)
