"""PodDisruptionBudgets."""

from typing import Annotated

from msgspec import Meta, field

from scheduling.engine.model import budgets
from scheduling.sources.wire.common import Condition, Int32, LabelSelector, Wire, to_selector
from scheduling.sources.wire.controllers import ObjectWithGeneration

Percentage = Annotated[str, Meta(pattern=r"^[0-9]{1,9}%\Z")]


class BudgetSpec(Wire):
    selector: LabelSelector | None = None
    min_available: Int32 | Percentage | None = None
    max_unavailable: Int32 | Percentage | None = None
    unhealthy_pod_eviction_policy: str | None = None


class BudgetStatus(Wire):
    disruptions_allowed: Int32 = 0
    disrupted_pods: dict[str, str] = {}
    expected_pods: Int32 = 0
    observed_generation: int = 0
    conditions: tuple[Condition, ...] = ()


class PodDisruptionBudget(ObjectWithGeneration):
    spec: BudgetSpec = field(default_factory=BudgetSpec)
    status: BudgetStatus = field(default_factory=BudgetStatus)


def to_budget(item: PodDisruptionBudget) -> budgets.Budget:
    spec, status = item.spec, item.status
    always_evicts_unready = spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
    return budgets.Budget(
        to_selector(spec.selector),
        status.disruptions_allowed,
        tuple(sorted(status.disrupted_pods)),
        budgets.BudgetSpec(spec.min_available, spec.max_unavailable, always_evicts_unready),
        _sync(item),
        status.expected_pods,
    )


def _sync(item: PodDisruptionBudget) -> budgets.BudgetSync:
    if any(condition.reason == "SyncFailed" for condition in item.status.conditions):
        return "failed"
    if item.status.observed_generation < item.metadata.generation:
        return "behind"
    return "current" if item.status.observed_generation else ""
