"""Which disruption budgets select a pod, and which pods a budget selects."""

from collections import defaultdict

from scheduling.engine.indexes.pod_index import pods_in_namespace
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.incoming_pod import labels_of
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import Selector, matches

_Label = tuple[str, str]


def budgets_of(cluster: Cluster, pod: Pod) -> list[str]:
    """Their keys, in order. An empty selector selects all of its namespace, and an absent one nothing."""
    return _budgets_of(cluster, pod.shape, pod.identity_labels)


def pods_under(cluster: Cluster, budget_key: str) -> list[Pod]:
    """The finished and terminating ones too."""
    selector = cluster.objects.budgets[budget_key].selector
    if selector is None:
        return []
    return list(pods_in_namespace(cluster, ObjectRef.parse(budget_key).namespace, selector))


@derived("shapes", "budgets")
def _budgets_of(cluster: Cluster, digest: str, identity_labels: tuple[_Label, ...]) -> list[str]:
    shape = cluster.objects.shapes[digest]
    by_label = _selectors_by_label(cluster).get(shape.namespace, {})
    labels = labels_of(Pod(shape.namespace, "", identity_labels=identity_labels), shape)
    worth_trying = (entry for label in (None, *labels.items()) for entry in by_label.get(label, {}).items())
    return sorted(key for key, selector in worth_trying if matches(selector, labels))


@derived("budgets")
def _selectors_by_label(cluster: Cluster) -> dict[str, dict[_Label | None, dict[str, Selector]]]:
    """By namespace, then by a label that the selector needs, or None, then by the budget's key."""
    index: dict[str, dict[_Label | None, dict[str, Selector]]] = defaultdict(lambda: defaultdict(dict))
    for key, budget in cluster.objects.budgets.items():
        if budget.selector is not None:
            for label in _one_is_needed(budget.selector):
                index[ObjectRef.parse(key).namespace][label][key] = budget.selector
    return index


def _one_is_needed(selector: Selector) -> list[_Label | None]:
    for requirement in selector:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in requirement.values]
    return [None]
