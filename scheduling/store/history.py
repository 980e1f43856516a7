"""Reading the taint history."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, cast

from django.db.models import QuerySet
from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.changes.taint_changes import ChangeKind, ChangeRecord
from scheduling.engine.explaining.diagnosis import Diagnosis
from scheduling.engine.indexes.pools import NO_POOL
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.taints import NO_EXECUTE, Taint, eviction_seconds
from scheduling.engine.wording import count, listing, moment
from scheduling.models import Action, Consequence, StoredCluster, TaintChange
from scheduling.store.actions import LONGEST_ACTION
from scheduling.store.states import spans_at

# A page of actions for a node or a pool is looked for among this many of its newest changes.
_CHANGES_SEARCHED = 10_000
_CONSEQUENCES_SEARCHED = 5_000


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
    snapshot = stored.snapshots.order_by("number").values_list("taken_at", flat=True).first()
    action = Action.objects.filter(cluster=stored).order_by("at").values_list("at", flat=True).first()
    return min(filter(None, (snapshot, action)), default=None)


def next_snapshot_time(stored: StoredCluster, time: datetime) -> datetime | None:
    return stored.snapshots.filter(taken_at__gte=time).order_by("taken_at").values_list("taken_at", flat=True).first()


def recent_evictions(stored: StoredCluster) -> QuerySet[Consequence]:
    """Newest first, and few enough to search by part of a name."""
    newest = Consequence.objects.filter(cluster=stored).order_by("-at").values("pk")[:_CONSEQUENCES_SEARCHED]
    return Consequence.objects.filter(pk__in=newest, kind=Consequence.Kind.EVICTED).order_by("-at")


def _rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def records(rows: QuerySet[TaintChange]) -> Iterator[ChangeRecord]:
    columns = rows.values_list("node", "change", "taint", "previous", "at", "after", "pool", "list_writer")
    for node, change, taint, previous, at, after, pool, writer in columns.iterator():
        since = _rfc3339(after) if after else None
        yield ChangeRecord(
            node, cast(ChangeKind, change), taint, previous or None, _rfc3339(at), since, pool, writer or None
        )


def where(action: Action) -> str:
    pools = [pool for pool in action.pools if pool != NO_POOL]
    nodes = f"node {action.nodes[0]}" if action.node_count == 1 else count(action.node_count, "node")
    return f"{nodes} of {'pool' if len(pools) == 1 else 'pools'} {listing(pools)}" if pools else nodes


def describe(action: Action) -> str:
    """As a clause, such as "k=v:NoSchedule was added to 6 nodes of pool payments"."""
    return {
        "added": f"{action.taint} was added to {where(action)}",
        "removed": f"{action.taint} was removed from {where(action)}",
        "changed": f"{action.previous} became {action.taint} on {where(action)}",
        "lost": f"{where(action)} came up without {action.taint}",
        Action.FLAPPING: f"{action.taint} flapped on {where(action)}",
    }[action.change]


def _when(at: datetime, after: datetime | None) -> str:
    if after is None or (at - after).total_seconds() < 1:
        return moment(at.timestamp())
    return f"some time between {moment(after.timestamp())} and {moment(at.timestamp())}"


def with_history(stored: StoredCluster, cluster: Cluster, diagnosis: Diagnosis, at: datetime) -> Diagnosis:
    """Adds since when the pod is blocked and after what, and when a countdown on it should end."""
    since = _since(stored, cluster, diagnosis, at) if diagnosis.cause else ""
    deadline = _deadline(stored, cluster, diagnosis, at) if diagnosis.node else ""
    return replace(diagnosis, since=since, notes=[*diagnosis.notes, deadline] if deadline else diagnosis.notes)


def _since(stored: StoredCluster, cluster: Cluster, diagnosis: Diagnosis, at: datetime) -> str:
    turns = Consequence.objects.filter(cluster=stored, workload=diagnosis.workload, at__lte=at).exclude(kind="evicted")
    turn = turns.select_related("action").order_by("-at", "-pk").first()
    reasons = [reason for group in diagnosis.rejections for reason in group.reasons]
    if turn and turn.action and turn.kind == "stranded" and any(reason.taint == turn.taint for reason in reasons):
        until = _when(turn.action.at, turn.action.after)
        return f"It fitted {count(turn.fitted, 'node')} until {until}, when {describe(turn.action)}."
    taint = diagnosis.cause.taint if diagnosis.cause else None
    nodes = next((g.nodes for g in diagnosis.rejections if any(reason.taint == taint for reason in g.reasons)), [])
    if not taint or not (
        span := spans_at(stored, at).filter(node__in=nodes[:50], taint=taint).order_by("-start").first()
    ):
        return ""
    if span.earliest_start is None:
        return f"The taint was already there when podfit first looked, at {moment(span.start.timestamp())}."
    return f"The taint has been there since {_when(span.start, span.earliest_start)}."


def _deadline(stored: StoredCluster, cluster: Cluster, diagnosis: Diagnosis, at: datetime) -> str:
    pod, node = cluster.objects.pods[diagnosis.pod], cluster.objects.nodes.get(diagnosis.node)
    tolerations = cluster.profile_of(pod).tolerations
    if pod.static or not (node and eviction_seconds(tolerations, node.taints)):
        return ""
    # The countdown that began first keeps its deadline, whatever is added later.
    for span in spans_at(stored, at).filter(node=node.name, taint__endswith=NO_EXECUTE).order_by("start"):
        if seconds := eviction_seconds(tolerations, [Taint.from_text(span.taint)]):
            began = max(node.tainted_at.get(span.taint) or span.start.timestamp(), pod.created)
            return (
                f"Estimated eviction: {moment(began + seconds)}. The controller counts from when it saw the pod and "
                "the taint together, and starts again if it restarts."
            )
    return ""
