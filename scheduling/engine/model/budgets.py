"""PodDisruptionBudgets."""

from scheduling.engine.model.records import Resource
from scheduling.engine.model.selectors import Selector


class Budget(Resource, frozen=True):
    selector: Selector | None = None
    disruptions_allowed: int = 0  # as its controller counted
    disrupted_pods: tuple[str, ...] = ()  # evicted already, and so counted
