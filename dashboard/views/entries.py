"""The history's entries as lists show them: each action, and what it did that the viewer may see."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.db.models import Count, Max, QuerySet
from msgspec import Struct

from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine.model.taints import Taint
from scheduling.models import Action, Consequence, TaintChange
from scheduling.store.history import queries
from scheduling.store.history.queries import Filters
from scheduling.store.snapshots import states


class Flapping(Struct):
    fewest: int  # flips on one node
    most: int
    nodes: int
    carriers: int  # how many of those nodes have the taint in the snapshot shown
    last_at: datetime


class Tally(Struct):
    evicted: int = 0  # pods
    gone: int = 0  # pods that were only found to be gone
    stranded: int = 0  # workloads
    unblocked: int = 0
    flapping: Flapping | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.evicted or self.gone or self.stranded or self.unblocked)


Entry = tuple[Action, Tally]


def changes_of(actions: list[Action], place: Filters) -> QuerySet[TaintChange]:
    """Only those on the place's node or pool, if it has one."""
    return TaintChange.objects.filter(action__in=actions, **place.location)


def consequences_of(scoped: ScopedCluster, actions: list[Action], place: Filters) -> QuerySet[Consequence]:
    rows = scoped.scope.narrow(Consequence.objects.filter(action__in=actions))
    return queries.on_nodes_of(rows, changes_of(actions, place)) if place.location else rows


def entries(scoped: ScopedCluster, actions: Iterable[Action], place: Filters = queries.EVERYTHING) -> list[Entry]:
    listed = list(actions)
    tallies = {each.pk: Tally() for each in listed}
    groups = consequences_of(scoped, listed, place).values_list("action_id", "kind", "confirmed").order_by()
    for action_id, kind, confirmed, pods, workloads in groups.annotate(Count("pk"), Count("workload", distinct=True)):
        tally = tallies[action_id]
        if kind == Consequence.Kind.STRANDED:
            tally.stranded = workloads
        elif kind == Consequence.Kind.UNBLOCKED:
            tally.unblocked = workloads
        elif confirmed:
            tally.evicted = pods
        else:
            tally.gone = pods
    if flapping := [each for each in listed if each.change == Action.FLAPPING]:
        for action_id, flaps in _flapping(scoped, flapping, place).items():
            tallies[action_id].flapping = flaps
    return [(each, tallies[each.pk]) for each in listed]


def _flapping(scoped: ScopedCluster, actions: list[Action], place: Filters) -> dict[int, Flapping]:
    changes = changes_of(actions, place)
    flips: dict[int, dict[str, int]] = defaultdict(dict)
    latest: dict[int, datetime] = {}
    for action_id, node, number, at in changes.values_list("action_id", "node").annotate(Count("pk"), Max("at")):
        flips[action_id][node] = number
        latest[action_id] = max(at, latest.get(action_id, at))
    # By the changes' own text, since an action leaves out a value that is a timestamp.
    spans = states.spans_at(scoped.stored, scoped.taken_at).filter(
        node__in=changes.values("node"), taint__in=changes.values("taint")
    )
    carriers: dict[Taint, set[str]] = defaultdict(set)
    for node, text in spans.values_list("node", "taint"):
        taint = Taint.from_text(text)
        carriers[taint].add(node)
        carriers[Taint(taint.key, "", taint.effect)].add(node)
    found = {}
    for action in actions:
        if by_node := flips.get(action.pk):
            carrying = carriers[Taint.from_text(action.taint)].intersection(by_node)
            found[action.pk] = Flapping(
                min(by_node.values()), max(by_node.values()), len(by_node), len(carrying), latest[action.pk]
            )
    return found
