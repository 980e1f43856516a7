"""PodDisruptionBudgets."""

from msgspec import field

from scheduling.engine.model.budgets import Budget
from scheduling.sources.wire.common import Int32, LabelSelector, Object, Wire, to_selector


class BudgetSpec(Wire):
    selector: LabelSelector | None = None


class BudgetStatus(Wire):
    disruptions_allowed: Int32 = 0
    disrupted_pods: dict[str, str] = {}


class PodDisruptionBudget(Object):
    spec: BudgetSpec = field(default_factory=BudgetSpec)
    status: BudgetStatus = field(default_factory=BudgetStatus)


def to_budget(item: PodDisruptionBudget) -> Budget:
    status = item.status
    return Budget(to_selector(item.spec.selector), status.disruptions_allowed, tuple(sorted(status.disrupted_pods)))
