"""A drain, as kubectl does it with every flag that it needs: cordon, then evict until nothing more moves."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from scheduling.engine.model.objects import Node, Pod
from scheduling.engine.model.selectors import Selector
from scheduling.engine.model.taints import CORDON
from scheduling.engine.simulation.drain_doubts import Doubt, is_a_race, order_doubts, unread_doubts
from scheduling.engine.simulation.drain_objections import Objection, is_unreachable, objections, pods_to_evict
from scheduling.engine.simulation.eviction_api import EvictionApi, Held
from scheduling.engine.simulation.outlook import Outlook
from scheduling.engine.simulation.resettler import Fate, Resettler
from scheduling.engine.simulation.simulator import Simulator

__all__ = ["Doubt", "Drain", "Fate", "Held", "Objection", "cordoned", "drain"]

# Called with the pods that have been evicted so far, and all that there are to evict.
Progress = Callable[[int, int], None]


class Drain(Struct):
    nodes: list[str]
    at_a_time: int = 0
    pod_selector: Selector = ()
    fates: list[Fate] = []  # of the evicted pods, and of those that their replacements preempt
    held: list[Held] = []
    not_reached: list[str] = []  # the nodes whose turn never comes; they are cordoned
    objections: list[Objection] = []
    doubts: list[Doubt] = []
    outlook: Outlook = field(default_factory=Outlook)

    @property
    def outcome(self) -> Literal["completes", "hangs"]:
        return "hangs" if self.held else "completes"

    @property
    def hangs_at(self) -> str:
        return self.held[0].node if self.held else ""


def drain(
    simulator: Simulator,
    nodes: Sequence[str],
    at_a_time: int = 0,
    progress: Progress | None = None,
    pod_selector: Selector = (),
    namespace: str = "",
) -> Drain:
    """Cordons all the nodes, then drains them in this order, in batches. With no `at_a_time` they are one batch.

    kubectl cannot keep to one `namespace`: that is for trying one budget's pods alone.
    """
    fork = simulator.fork
    result = Drain(list(nodes), at_a_time, pod_selector)
    simulator.put_nodes([cordoned(fork.objects.nodes[name]) for name in nodes])
    pods = pods_to_evict(fork, nodes, pod_selector, namespace)
    result.objections = [objection for pod in pods for objection in objections(fork, pod)]

    evictor = _Evictor(simulator, progress, len(pods))
    for batch in batched(nodes, at_a_time or len(nodes) or 1, strict=False):
        if result.held:
            result.not_reached += batch
        else:
            result.held = evictor.evict_all(pods_to_evict(fork, batch, pod_selector, namespace))

    evictor.resettler.settle()
    result.fates = list(evictor.resettler.fates.values())
    result.outlook = evictor.resettler.outlook()
    if is_a_race(fork, result.fates):
        result.outlook = replace(result.outlook, is_one_possible_end=True)
    doubts = [*unread_doubts(fork, pods, evictor.api.first_counts), *order_doubts(fork, result.fates, result.held)]
    result.doubts = list(dict.fromkeys(doubts))
    return result


def cordoned(node: Node) -> Node:
    taints = node.taints if CORDON in node.taints else (CORDON, *node.taints)
    return replace(node, taints=taints, unschedulable=True)


class _Evictor:
    def __init__(self, simulator: Simulator, progress: Progress | None, total: int) -> None:
        self._fork = simulator.fork
        self.api = EvictionApi(simulator.fork)
        self.resettler = Resettler(simulator)
        self._progress = progress
        self._total = total
        self._evicted = 0

    def evict_all(self, pods: list[Pod]) -> list[Held]:
        """kubectl lists a node's pods once, so it leaves alone a replacement that comes back to it."""
        while pods:
            granted, held = self.api.ask(pods)
            if granted:
                self._evict(granted)
                # Workloads restart at their own pace. One budget at a time is an order like another, and the quickest.
                for waiting in _by_budget(pods, held):
                    self._evict_while_allowed(waiting)
            elif not self.resettler.settle():
                return held
            pods = self._still_there(pods)
        return []

    def _evict_while_allowed(self, pods: list[Pod]) -> None:
        while granted := self.api.ask(self._still_there(pods))[0]:
            self._evict(granted)

    def _still_there(self, pods: list[Pod]) -> list[Pod]:
        """Neither evicted nor preempted."""
        return [pod for pod in pods if self._fork.objects.pods.get(pod.key) is pod]

    def _evict(self, pods: list[Pod]) -> None:
        nodes = self._fork.objects.nodes
        self.resettler.delete([pod for pod in pods if not is_unreachable(nodes[pod.node])])
        self.resettler.delete([pod for pod in pods if is_unreachable(nodes[pod.node])], lingering=True)
        # The pods that waited before the drain are ahead in the queue. Trying them in every round would be slow.
        self.resettler.settle(only_new=self._evicted > 0)
        self._evicted += len(pods)
        if self._progress:
            self._progress(min(self._evicted, self._total), self._total)


def _by_budget(pods: list[Pod], held: list[Held]) -> list[list[Pod]]:
    by_key = {pod.key: pod for pod in pods}
    by_budget = defaultdict(list)
    for entry in held:
        by_budget[entry.budget].append(by_key[entry.pod])
    return list(by_budget.values())
