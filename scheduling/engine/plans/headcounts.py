"""Follows a simulation's moves, to count each workload's and each budget's ready pods."""

from collections import defaultdict

from msgspec import Struct

from scheduling.engine.indexes.budget_index import budgets_of
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.workloads.grouping import workload_key
from scheduling.engine.workloads.replicas import is_ready


class Change(Struct):
    """In a number of ready pods, since the start."""

    now: int = 0
    lowest: int = 0

    def add(self, pods: int) -> None:
        self.now += pods
        self.lowest = min(self.lowest, self.now)


class Headcounts:
    def __init__(self) -> None:
        self.of_workload: dict[str, Change] = defaultdict(Change)
        self.of_budget: dict[str, Change] = defaultdict(Change)
        self.arrived: dict[str, dict[str, Pod]] = defaultdict(dict)  # by workload: made or placed, and still there
        self.superseded: set[str] = set()  # pods that arrived, and went again with no successor of their name
        self.nodes: set[str] = set()  # that a pod came to or left
        self._key_by_shape: dict[str, str] = {}

    def follow(self, fork: Fork, *, counts_budgets: bool) -> None:
        counts_budgets &= bool(fork.objects.budgets)
        for move in fork.moves:
            pod, key = move.pod, move.pod.key
            self.nodes.add(pod.node)
            workload = self.workload_of(fork, pod)
            # A static pod comes and goes with its node.
            if pod.terminating or pod.finished or pod.static:
                continue
            if move.step > 0:
                self.arrived[workload][key] = pod
                self.superseded.discard(key)
            elif self.arrived[workload].pop(key, None):
                self.superseded.add(key)
            if is_ready(pod):
                self.of_workload[workload].add(move.step)
                for budget in budgets_of(fork, pod) if counts_budgets else ():
                    self.of_budget[budget].add(move.step)

    def workload_of(self, fork: Fork, pod: Pod) -> str:
        """Its key. It is still known after a later step has dropped the pod's shape."""
        if pod.shape not in self._key_by_shape:
            shape = fork.shape_of(pod)
            self._key_by_shape[pod.shape] = workload_key(fork, pod, shape) if shape.owner else ""
        return self._key_by_shape[pod.shape] or WorkloadRef("Pod", pod.namespace, pod.name).key
