"""One budget that holds up a drain, as things stand once nothing more moves."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from scheduling.engine.diagnosis.drains.obstacle import Obstacle, find_obstacle
from scheduling.engine.diagnosis.fixes.ranking import find_fixes
from scheduling.engine.diagnosis.fixes.trial import Proposal
from scheduling.engine.indexes.budget_index import budgets_of, pods_under
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.simulation.allowance import count_allowance, is_healthy, known_spec
from scheduling.engine.simulation.autoscaling.prospects import first_to_grow
from scheduling.engine.simulation.drain import Drain, Fate, Held
from scheduling.engine.simulation.remaking import is_unmade
from scheduling.engine.workloads.incoming import incoming_for_pod


class Impasse:
    def __init__(self, end: Cluster, drain: Drain, held: list[Held], fates: dict[str, Fate]) -> None:
        self.end = end
        self.drain = drain
        self.fates = fates  # of the budget's pods that have been evicted
        self.key = held[0].budget
        self.reference = ObjectRef.parse(self.key)
        self.budget = end.objects.budgets[self.key]
        self.spec = known_spec(self.budget)
        self.allowance = count_allowance(end, self.key)
        self.held = [end.objects.pods[entry.pod] for entry in held]
        self.nodes = list(dict.fromkeys(entry.node for entry in held))
        self.overlapping = budgets_of(end, self.held[0]) if held[0].reason == "overlap" else []

    @cached_property
    def pods(self) -> list[Pod]:
        """The budget's, by name, but for those that have finished."""
        return sorted((pod for pod in pods_under(self.end, self.key) if not pod.finished), key=lambda pod: pod.name)

    @cached_property
    def pending(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.unscheduled and not is_unmade(pod)]

    @cached_property
    def unready(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.node and not (is_healthy(pod) or pod.terminating)]

    @cached_property
    def first_pending(self) -> Evaluation:
        return evaluate(self.end, incoming_for_pod(self.end, self.pending[0]))

    @cached_property
    def obstacle(self) -> Obstacle:
        """Of the first Pending pod."""
        return find_obstacle(self.first_pending, closed=self.end.node_set(self.drain.nodes))

    @cached_property
    def growing_pool(self) -> str:
        """One whose autoscaler would add a node for the first Pending pod."""
        prospect = first_to_grow(self.end, self.first_pending.incoming) if self.pending else None
        return prospect.pool.name if prospect else ""

    @cached_property
    def fixes_for_pending(self) -> list[Proposal]:
        """The checked ones of its own diagnosis, but for any that would let it onto a drained node."""
        if not (self.pending and self.obstacle.homes):
            return []
        proposals = find_fixes(self.first_pending, among=self.obstacle.homes)
        draining = set(self.drain.nodes)
        return [each for each in proposals if each.shape and each.fix.checked and draining.isdisjoint(each.fix.opens)]


def impasses(end: Cluster, drain: Drain) -> Iterable[Impasse]:
    """In the order of their nodes."""
    by_budgets: dict[tuple[str, ...], list[Held]] = defaultdict(list)
    for entry in drain.held:
        by_budgets[tuple(budgets_of(end, end.objects.pods[entry.pod]))].append(entry)
    fates: dict[str, dict[str, Fate]] = defaultdict(dict)
    for fate in drain.fates if drain.held else ():
        for key in budgets_of(end, fate.pod):
            fates[key][fate.pod.key] = fate
    return (Impasse(end, drain, held, fates[held[0].budget]) for held in by_budgets.values())
