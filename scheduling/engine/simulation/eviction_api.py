"""Which evictions the API server grants."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from scheduling.engine.indexes.budget_index import budgets_of
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.simulation.allowance import Allowance, count_allowance
from scheduling.engine.workloads.replicas import is_ready

HoldReason = Literal[
    "overlap",  # several budgets select the pod, which the API server never accepts
    "spent",  # its budget allows no disruption
    "unready",  # the same, and the policy does not let even this unready pod go
]


class Held(Struct, frozen=True, gc=False):
    pod: str
    node: str
    budget: str  # of several, the first
    reason: HoldReason


class EvictionApi:
    """It counts each budget anew in every round, unless the cluster `is_unchanging`."""

    def __init__(self, cluster: Cluster, *, is_unchanging: bool = False) -> None:
        self._is_unchanging = is_unchanging
        self._cluster = cluster
        self.first_counts: dict[str, Allowance] = {}  # of each budget that was asked

    def ask(self, pods: list[Pod]) -> tuple[list[Pod], list[Held]]:
        """One round, in which no replacement has started yet. Returns the pods that may go, and the others."""
        counts = self.first_counts if self._is_unchanging else {}
        charged: Counter[str] = Counter()
        granted, held = [], []
        for pod in pods:
            keys = [] if is_exempt(pod) else budgets_of(self._cluster, pod)
            if not keys:
                granted.append(pod)
                continue
            key = keys[0]
            if len(keys) > 1:
                held.append(Held(pod.key, pod.node, key, "overlap"))
                continue
            if key not in counts:
                counts[key] = self._count(key)
            if not is_ready(pod) and self._lets_unready_go(key, counts[key]):
                granted.append(pod)
            elif charged[key] < counts[key].disruptions:
                charged[key] += 1
                granted.append(pod)
            else:
                held.append(Held(pod.key, pod.node, key, "spent" if is_ready(pod) else "unready"))
        return granted, held

    def _count(self, key: str) -> Allowance:
        allowance = count_allowance(self._cluster, key)
        first = self.first_counts.setdefault(key, allowance)
        # What was guessed from the pods must not shrink as they go.
        return allowance._replace(desired=first.desired) if first.doubt else allowance

    def _lets_unready_go(self, key: str, allowance: Allowance) -> bool:
        spec = self._cluster.objects.budgets[key].spec
        return allowance.is_met or bool(spec and spec.always_evicts_unready)


def is_exempt(pod: Pod) -> bool:
    """No budget is asked about a pod that has not started, has ended or is going anyway."""
    return pod.phase == "Pending" or pod.finished or pod.terminating
