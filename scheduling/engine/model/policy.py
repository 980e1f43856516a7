"""What a team tells podfit about its clusters."""

from typing import Literal

from msgspec import Struct

from scheduling.engine.model.autoscaling import DeclaredPool
from scheduling.engine.model.catalogue import OwnEntry

ScoringStrategy = Literal["LeastAllocated", "MostAllocated"]


class Policy(Struct, frozen=True):
    pool_labels: tuple[str, ...] = ()
    scheduler_names: tuple[str, ...] = ()  # those that behave as the default scheduler
    reserved_pools: tuple[str, ...] = ()
    declared_pools: tuple[DeclaredPool, ...] = ()
    known_taints: tuple[OwnEntry, ...] = ()
    extended_resource_toleration: bool = False
    stuck_after_seconds: int = 3600
    pools_grow: bool = True  # in a simulation; a plan turns it off unless it says `grow`
    scoring_strategy: ScoringStrategy = "LeastAllocated"  # NodeResourcesFit's
