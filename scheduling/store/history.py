"""Reading the taint history."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, cast

from django.db.models import QuerySet
from msgspec import Struct

from scheduling.engine.changes.taint_changes import ChangeKind
from scheduling.models import Action, Consequence, StoredCluster, TaintChange
from scheduling.store.actions import LONGEST_ACTION
from scheduling.store.history_records import ChangeRecord, Harm
from scheduling.store.states import oldest_time

# A page of actions for a node or a pool is looked for among this many of its newest changes.
_CHANGES_SEARCHED = 10_000
_CONSEQUENCES_SEARCHED = 5_000
_ACTIONS_SEARCHED = 2_000


class Filters(Struct, frozen=True):
    node: str = ""
    pool: str = ""
    key: str = ""
    effect: str = ""
    change: str = ""
    since: datetime | None = None
    until: datetime | None = None


def _given(**conditions: object) -> dict[str, Any]:
    return {name: value for name, value in conditions.items() if value}


def changes(stored: StoredCluster, filters: Filters) -> QuerySet[TaintChange]:
    """Oldest first."""
    is_flapping = filters.change == Action.FLAPPING
    conditions = _given(
        node=filters.node,
        pool=filters.pool,
        action__key=filters.key,
        action__effect=filters.effect,
        action__change=is_flapping and filters.change,
        change=not is_flapping and filters.change,
        at__gte=filters.since,
        at__lte=filters.until,
    )
    return TaintChange.objects.filter(cluster=stored, **conditions).order_by("at", "pk")


def actions(stored: StoredCluster, filters: Filters) -> QuerySet[Action]:
    """Newest first."""
    if filters.node or filters.pool:
        matching = changes(stored, filters).reverse().values("action_id")[:_CHANGES_SEARCHED]
        return Action.objects.filter(pk__in=matching).order_by("-at", "-pk")
    conditions = _given(key=filters.key, effect=filters.effect, change=filters.change, at__lte=filters.until)
    if filters.since:
        # Flapping that began before the range can go on into it.
        conditions |= {"last_at__gte": filters.since, "at__gte": filters.since - LONGEST_ACTION}
    return Action.objects.filter(cluster=stored, **conditions).order_by("-at", "-pk")


def began(stored: StoredCluster) -> datetime | None:
    """When the history starts, as far as can be told quickly."""
    snapshot = oldest_time(stored) if stored.head else None
    action = Action.objects.filter(cluster=stored).order_by("at").values_list("at", flat=True).first()
    return min(filter(None, (snapshot, action)), default=None)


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


def _rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def harm_done(rows: QuerySet[TaintChange]) -> list[Harm]:
    """What the actions that these changes belong to evicted and stranded, oldest first."""
    done = Consequence.objects.filter(action__in=rows.order_by().values("action_id")).exclude(kind="unblocked")
    return [
        Harm(each.action_id or 0, each.kind, each.subject, each.taint, _rfc3339(each.at))
        for each in done.order_by("at", "pk")
    ]


def records(rows: QuerySet[TaintChange]) -> Iterator[ChangeRecord]:
    columns = rows.values_list("node", "change", "taint", "previous", "at", "after", "pool", "list_writer", "action_id")
    for node, change, taint, previous, at, after, pool, writer, action in columns.iterator():
        since = _rfc3339(after) if after else None
        yield ChangeRecord(
            node, cast(ChangeKind, change), taint, previous or None, _rfc3339(at), since, pool, writer or None, action
        )
