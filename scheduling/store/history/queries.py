"""Reading the taint history."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any, cast, get_args

from django.db.models import Min, Q, QuerySet
from msgspec import Struct

from scheduling.engine.history.taint_changes import ChangeKind
from scheduling.engine.model.taints import Taint
from scheduling.models import (
    Action,
    Consequence,
    DeviceTaintChange,
    NodeChange,
    StoredCluster,
    TaintChange,
    TaintSpan,
    TolerationSpan,
)
from scheduling.store.history.actions import LONGEST_ACTION
from scheduling.store.history.records import GONE, ChangeRecord, DeviceChangeRecord, Harm, rfc3339

CHANGES = (*get_args(ChangeKind), Action.FLAPPING)
# A page of actions for a node or a pool is looked for among this many of its newest changes.
_CHANGES_SEARCHED = 10_000
_CONSEQUENCES_SEARCHED = 5_000
_ACTIONS_SEARCHED = 2_000
# So many are sorted in a few tens of milliseconds.
_FEW_ACTIONS = 2_000
_FEW_CHANGES = 10_000


class Filters(Struct, frozen=True):
    node: str = ""
    pool: str = ""
    key: str = ""
    effect: str = ""
    change: str = ""
    since: datetime | None = None
    until: datetime | None = None
    action: int = 0

    @property
    def location(self) -> dict[str, str]:
        """The node and the pool, as far as they are given."""
        return _given(node=self.node, pool=self.pool)


EVERYTHING = Filters()


def _given(**conditions: object) -> dict[str, Any]:
    return {name: value for name, value in conditions.items() if value}


def _matching(filters: Filters) -> QuerySet[TaintChange]:
    """In any cluster."""
    return TaintChange.objects.filter(**_conditions(filters))


def _conditions(filters: Filters) -> dict[str, Any]:
    is_flapping = filters.change == Action.FLAPPING
    return _given(
        node=filters.node,
        pool=filters.pool,
        action_id=filters.action,
        action__key=filters.key,
        action__effect=filters.effect,
        action__change=filters.change if is_flapping else "",
        change="" if is_flapping else filters.change,
        at__gte=filters.since,
        at__lte=filters.until,
    )


def device_changes(stored: StoredCluster, filters: Filters) -> QuerySet[DeviceTaintChange]:
    """Oldest first."""
    return DeviceTaintChange.objects.filter(cluster=stored, **_conditions(filters)).order_by("at", "pk")


def changes(stored: StoredCluster, filters: Filters) -> QuerySet[TaintChange]:
    """On nodes, oldest first."""
    return _on_nodes_and_pools(stored, filters).exclude(node="")


def pool_changes(stored: StoredCluster, filters: Filters) -> QuerySet[TaintChange]:
    """To NodePools themselves, oldest first."""
    return _matching(filters).filter(cluster=stored, node="").order_by("at", "pk")


def _on_nodes_and_pools(stored: StoredCluster, filters: Filters) -> QuerySet[TaintChange]:
    # Given the changes' own cluster, the database reads all of them in order of time, however few match.
    if filters.action:
        in_cluster = Q(action__cluster=stored)
    elif (few_actions := _few_possible_actions(stored, filters)) is not None:
        in_cluster = Q(action__in=few_actions)
    else:
        in_cluster = Q(cluster=stored)
    return _matching(filters).filter(in_cluster).order_by("at", "pk")


def _few_possible_actions(stored: StoredCluster, filters: Filters) -> QuerySet[Action] | None:
    """The actions that matching changes can belong to. None where starting from those would be no quicker."""
    if filters.node or not (filters.key or filters.effect or filters.change):
        return None
    possible = Action.objects.filter(cluster=stored, **_given(key=filters.key, effect=filters.effect))
    if filters.change == "lost":
        possible = possible.filter(change="lost")
    elif filters.change:
        # Any other kind of change can be part of a run of flapping.
        possible = possible.filter(change__in=(filters.change, Action.FLAPPING))
    sizes = list(possible.values_list("change_count", flat=True)[:_FEW_ACTIONS])
    is_few = len(sizes) < _FEW_ACTIONS and sum(sizes) < _FEW_CHANGES
    return possible if is_few else None


def actions(stored: StoredCluster, filters: Filters) -> QuerySet[Action]:
    """Newest first."""
    if filters.node or filters.pool:
        matching = _on_nodes_and_pools(stored, filters).reverse().values("action_id")[:_CHANGES_SEARCHED]
        on_devices = device_changes(stored, filters).reverse().values("action_id")[:_CHANGES_SEARCHED]
        # An OR of two subqueries is slow, and most clusters need only one.
        either = Q(pk__in=matching) | Q(pk__in=on_devices) if on_devices.exists() else Q(pk__in=matching)
        return Action.objects.filter(either).order_by("-at", "-pk")
    conditions = _given(
        pk=filters.action, key=filters.key, effect=filters.effect, change=filters.change, at__lte=filters.until
    )
    if filters.since:
        # Flapping that began before the range can go on into it.
        conditions |= {"last_at__gte": filters.since, "at__gte": filters.since - LONGEST_ACTION}
    return Action.objects.filter(cluster=stored, **conditions).order_by("-at", "-pk")


def began(stored: StoredCluster) -> datetime | None:
    """When the history starts, as far as can be told quickly."""
    oldest = stored.snapshots.order_by("number").values_list("number", "taken_at").first()
    if not oldest:
        return None
    number, taken_at = oldest
    first_action_at = Action.objects.filter(cluster=stored).order_by("at").values_list("at", flat=True).first()
    times = [taken_at, first_action_at]
    if number > 1:
        # The first snapshots are pruned, but the taints that they had still say when they were first seen.
        times.append(TaintSpan.objects.filter(cluster=stored, node="", end=None).aggregate(at=Min("start"))["at"])
    return min(filter(None, times))


def mentions(stored: StoredCluster, **location: str) -> bool:
    """Whether this node or pool is in the history."""
    return (
        TaintChange.objects.filter(cluster=stored, **location).exists()
        or TaintSpan.objects.filter(cluster=stored, **location).exists()
        or NodeChange.objects.filter(cluster=stored, **location).exists()
    )


def tainted_pools(stored: StoredCluster) -> set[str]:
    """It steps through the index from each pool to the next, where DISTINCT would read every span."""
    in_order = TaintSpan.objects.filter(cluster=stored).order_by("pool").values_list("pool", flat=True)
    pools = set()
    pool = in_order.first()
    while pool is not None:
        pools.add(pool)
        pool = in_order.filter(pool__gt=pool).first()
    return pools


def keys(stored: StoredCluster) -> set[str]:
    """Of every taint that a node has had."""
    taints = TaintSpan.objects.filter(cluster=stored, node="").values_list("taint", flat=True).distinct()
    return {Taint.from_text(text).key for text in taints}


def tolerated_keys(stored: StoredCluster, namespaces: Collection[str] | None) -> set[str]:
    """Of every toleration that a workload of these namespaces has had. None is every namespace."""
    spans = TolerationSpan.objects.filter(cluster=stored).exclude(key="")
    if namespaces is not None:
        spans = spans.filter(namespace__in=namespaces)
    return set(spans.values_list("key", flat=True).distinct())


def next_snapshot_time(stored: StoredCluster, time: datetime) -> datetime | None:
    return stored.snapshots.filter(taken_at__gte=time).order_by("taken_at").values_list("taken_at", flat=True).first()


def recent_evictions(stored: StoredCluster) -> QuerySet[Consequence]:
    """Newest first, and few enough to search by part of a name."""
    newest = Consequence.objects.filter(cluster=stored).order_by("-at").values("pk")[:_CONSEQUENCES_SEARCHED]
    return Consequence.objects.filter(pk__in=newest, kind=Consequence.Kind.EVICTED).order_by("-at")


def recent_taints(stored: StoredCluster, text: str) -> list[str]:
    """Those with this text in them, newest first."""
    newest = Action.objects.filter(cluster=stored).order_by("-at").values_list("taint", flat=True)[:_ACTIONS_SEARCHED]
    return [taint for taint in dict.fromkeys(newest) if text.lower() in taint.lower()]


def on_nodes_of(rows: QuerySet[Consequence], among: QuerySet[Any]) -> QuerySet[Consequence]:
    """Leaves out the pods that the same actions took from other nodes. A workload's stranding has no one node."""
    return rows.filter(Q(node="") | Q(node__in=among.order_by().values("node")))


def _caused_by(rows: QuerySet[TaintChange]) -> QuerySet[Consequence]:
    of_actions = Consequence.objects.filter(action__in=rows.order_by().values("action_id"))
    return on_nodes_of(of_actions, rows).order_by("at", "pk")


def consequences(stored: StoredCluster, filters: Filters) -> QuerySet[Consequence]:
    """Of the changes that match, oldest first."""
    of_actions = Consequence.objects.filter(cluster=stored, action__on_devices=False)
    if filters == EVERYTHING:
        return of_actions.order_by("at", "pk")
    # Few actions have consequences, so starting from those spares a pass over a whole pool's changes.
    return _caused_by(_matching(filters).filter(action__in=of_actions.values("action_id")))


def device_consequences(stored: StoredCluster, filters: Filters) -> QuerySet[Consequence]:
    """Of the changes on devices that match, oldest first."""
    of_actions = Consequence.objects.filter(action__in=device_changes(stored, filters).order_by().values("action_id"))
    on_node = of_actions.filter(node__in=(filters.node, "")) if filters.node else of_actions
    return on_node.order_by("at", "pk")


def device_harm(stored: StoredCluster, filters: Filters) -> QuerySet[Consequence]:
    return device_consequences(stored, filters).exclude(kind=Consequence.Kind.UNBLOCKED)


def harm_record(row: Consequence) -> Harm:
    is_presumed = row.kind == Consequence.Kind.EVICTED and not row.confirmed
    kind = GONE if is_presumed else row.kind
    after = rfc3339(row.after) if row.after else None
    return Harm(row.action_id or 0, kind, row.subject, row.taint, rfc3339(row.at), after)


def records(rows: QuerySet[TaintChange]) -> Iterator[ChangeRecord]:
    columns = rows.values_list("node", "change", "taint", "previous", "at", "after", "pool", "list_writer", "action_id")
    for node, change, taint, previous, at, after, pool, writer, action in columns.iterator():
        since = rfc3339(after) if after else None
        yield ChangeRecord(
            node, cast(ChangeKind, change), taint, previous or None, rfc3339(at), since, pool, writer or None, action
        )


def device_records(rows: Iterable[DeviceTaintChange]) -> list[DeviceChangeRecord]:
    return [
        DeviceChangeRecord(
            device=row.device,
            node=row.node or None,
            change=cast(ChangeKind, row.change),
            taint=row.taint,
            previous=row.previous or None,
            rule=row.rule or None,
            at=rfc3339(row.at),
            after=rfc3339(row.after) if row.after else None,
            pool=row.pool or None,
            action=row.action_id,
        )
        for row in rows
    ]
