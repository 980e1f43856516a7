"""PodDisruptionBudgets."""

from typing import Literal

from scheduling.engine.model.records import Record, Resource
from scheduling.engine.model.selectors import Selector

# How its controller stands with it. Empty where the snapshot does not say.
BudgetSync = Literal["", "current", "behind", "failed"]


class BudgetSpec(Record, frozen=True):
    """An amount is a number of pods, or a percentage such as "25%"."""

    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    always_evicts_unready: bool = False  # unhealthyPodEvictionPolicy: AlwaysAllow

    @property
    def needs_scale(self) -> bool:
        """Whether it goes by how many pods their owners want."""
        return self.max_unavailable is not None or isinstance(self.min_available, str)

    def desired_healthy(self, expected: int) -> int:
        if self.max_unavailable is not None:
            return max(0, expected - _in_pods(self.max_unavailable, expected))
        return _in_pods(self.min_available or 0, expected)

    def __str__(self) -> str:
        if self.max_unavailable is not None:
            return f"maxUnavailable: {self.max_unavailable}"
        return "no limit set" if self.min_available is None else f"minAvailable: {self.min_available}"


class Budget(Resource, frozen=True):
    selector: Selector | None = None
    disruptions_allowed: int = 0  # as its controller counted
    disrupted_pods: tuple[str, ...] = ()  # evicted already, and so counted
    spec: BudgetSpec | None = None  # None where the snapshot does not say
    sync: BudgetSync = ""
    expected_pods: int = 0  # as its controller counted


def _in_pods(amount: int | str, total: int) -> int:
    """Kubernetes rounds both of a budget's percentages up."""
    if isinstance(amount, int):
        return amount
    return (int(amount.removesuffix("%")) * total + 99) // 100
