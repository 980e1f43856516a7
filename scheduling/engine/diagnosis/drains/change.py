"""A way out that has yet to be tried."""

from collections.abc import Callable
from typing import NamedTuple

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.simulation.simulator import Simulator


class Change(NamedTuple):
    fix: Fix
    make: Callable[[Simulator], object]  # does to a simulation what the fix does to the cluster
