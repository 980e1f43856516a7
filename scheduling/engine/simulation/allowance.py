"""What a disruption budget allows, counted from the pods that there are now, as its controller counts."""

from collections.abc import Iterable
from typing import NamedTuple

from scheduling.engine.indexes.budget_index import budgets_of, pods_under
from scheduling.engine.indexes.owners import find_controller, owner_chain
from scheduling.engine.model.budgets import Budget, BudgetSpec
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import Owner, Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.simulation.remaking import is_unmade
from scheduling.engine.workloads.replicas import is_ready

_WITHOUT_SCALE = ("Job", "DaemonSet")


class Allowance(NamedTuple):
    healthy: int
    desired: int  # the healthy pods that it needs
    expected: int  # the pods that there should be
    unscalable: Owner | None = None  # its controller cannot count at all, since this owner has no scale
    doubt: str = ""  # a clause about the budget, where the count is a guess

    @property
    def disruptions(self) -> int:
        return max(0, self.healthy - self.desired) if self.expected else 0

    @property
    def is_met(self) -> bool:
        """The default policy lets an unready pod go only then. A budget that needs no pod is never met."""
        return self.healthy >= self.desired > 0


def is_healthy(pod: Pod) -> bool:
    return is_ready(pod) and not pod.terminating


def known_spec(budget: Budget) -> BudgetSpec | None:
    return None if budget.flaw and budget.flaw.touches("spec") else budget.spec


def count_allowance(cluster: Cluster, key: str) -> Allowance:
    """Where the spec is not known, it allows what its status last did."""
    budget = cluster.objects.budgets[key]
    pods = [pod for pod in pods_under(cluster, key) if not is_unmade(pod)]
    healthy = sum(map(is_healthy, pods))
    spec = known_spec(budget)
    if not spec:
        desired = max(0, healthy - budget.disruptions_allowed)
        return Allowance(healthy, desired, len(pods), doubt="has a spec that was not read, so its status stands in")
    if spec.needs_scale:
        allowance = _by_scale(cluster, key, spec, pods, healthy)
    else:
        expected = 0 if spec.min_available is None else len(pods)
        allowance = Allowance(healthy, spec.desired_healthy(expected), expected)
    if allowance.doubt or allowance.unscalable:
        return allowance
    return allowance._replace(doubt=_staleness(cluster, budget, pods, allowance))


def _by_scale(cluster: Cluster, key: str, spec: BudgetSpec, pods: list[Pod], healthy: int) -> Allowance:
    budget = cluster.objects.budgets[key]
    digests = dict.fromkeys([pod.shape for pod in pods])
    # A pod with no controller is left out of the expected ones, though it counts as healthy.
    owners = dict.fromkeys(owner for digest in digests if (owner := scaled_owner(cluster, digest)))
    scales = {owner: _scale(cluster, ObjectRef.parse(key).namespace, owner) for owner in owners}
    unread = [owner for owner, scale in scales.items() if scale is None]
    unscalable = [owner for owner in unread if owner.kind in _WITHOUT_SCALE]
    if unscalable or (unread and budget.sync == "failed"):
        return Allowance(healthy, desired=0, expected=0, unscalable=(unscalable or unread)[0])
    doubt = ""
    if not unread:
        expected = sum(scale or 0 for scale in scales.values())
    elif budget.sync == "current" and budget.expected_pods:
        expected = budget.expected_pods
    else:
        expected = sum(not (pod.finished or pod.terminating) for pod in pods)
        doubt = f"goes by the scale of {unread[0].kind} {unread[0].name}, which was not read, so its pods stand in"
    return Allowance(healthy, spec.desired_healthy(expected), expected, doubt=doubt)


@derived("shapes", "controllers")
def scaled_owner(cluster: Cluster, digest: str) -> Owner | None:
    """The owner whose scale a budget takes for such pods: their own controller, or its Deployment."""
    chain = owner_chain(cluster, cluster.objects.shapes[digest])
    if [owner.kind for owner in chain[:2]] == ["ReplicaSet", "Deployment"]:
        return chain[1]
    return chain[0] if chain else None


def _scale(cluster: Cluster, namespace: str, owner: Owner) -> int | None:
    controller = find_controller(cluster, namespace, owner)
    return controller.replicas if controller and owner.kind not in _WITHOUT_SCALE else None


def _staleness(cluster: Cluster, budget: Budget, pods: list[Pod], counted: Allowance) -> str:
    """Evictions go by the status. When a pod changes, the controller counts only one of its budgets again."""
    is_behind_its_pods = budget.sync == "current" and budget.disruptions_allowed < counted.disruptions
    if is_behind_its_pods and any(len(budgets_of(cluster, pod)) > 1 for pod in _one_of_each_sort(pods)):
        return "shares pods with another, so its status is not kept up, and allows less than its pods would"
    if budget.sync == "behind":
        return "has a status that is behind its spec, and refuses evictions until its controller catches up"
    return ""


def _one_of_each_sort(pods: list[Pod]) -> Iterable[Pod]:
    """No selector tells the others from these."""
    return {(pod.shape, pod.identity_labels): pod for pod in pods}.values()
