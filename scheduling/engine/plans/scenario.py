"""A single what-if, as the command line and the API take it."""

from typing import Literal, get_args

from msgspec import Struct

from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.steps import Cordon, Drain, SetTaints, Step, Tolerate, Uncordon

Action = Literal["taint", "cordon", "uncordon", "drain", "tolerate"]
ACTIONS: tuple[Action, ...] = get_args(Action)


class Scenario(Struct, frozen=True):
    action: Action
    nodes: tuple[str, ...] = ()
    selector: str = ""
    pool: str = ""
    taints: tuple[str, ...] = ()  # as kubectl takes them: key=value:Effect adds or changes, key- removes
    workload: str = ""  # Kind/namespace/name, for "tolerate"

    def as_plan(self) -> Plan:
        return Plan((self._step(),))

    def _step(self) -> Step:
        if self.action == "tolerate":
            return Tolerate(workloads=(self.workload,), taints=self.taints)
        if self.action == "taint":
            return SetTaints(nodes=self.nodes, selector=self.selector, pool=self.pool, taints=self.taints)
        kinds: dict[str, type[Cordon | Uncordon | Drain]] = {"cordon": Cordon, "uncordon": Uncordon, "drain": Drain}
        return kinds[self.action](nodes=self.nodes, selector=self.selector, pool=self.pool)
