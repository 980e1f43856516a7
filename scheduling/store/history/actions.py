"""Files each taint change under an action, so that fifty nodes, or fifty flaps, are one entry."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Manager

from scheduling.engine.history.taint_changes import LONGEST_START_UP_SECONDS, TaintDifference
from scheduling.engine.indexes.pools import without_timestamp
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.taints import Taint
from scheduling.models import Action, DeviceTaintChange, Gap, StoredCluster, TaintChange

# kubectl works through many nodes at a few a second, so one action can span several snapshots.
_SAME_ACTION_WITHIN = timedelta(seconds=30)
_FLAPPING_WITHIN = timedelta(minutes=15)
_FLAPS_BEFORE_FOLDING = 2
LONGEST_ACTION = timedelta(days=1)
_NODES_NAMED = 5
_INTERVALS_THAT_MAKE_A_GAP = 3

Change = TaintChange | DeviceTaintChange


def longest_poll() -> timedelta:
    return timedelta(seconds=settings.PODFIT_INTERVAL * _INTERVALS_THAT_MAKE_A_GAP)


def _belongs_to(action: Action, change: Change, gaps: list[Gap]) -> bool:
    """A poll can cut one action in two, but what is found after a gap is an action of its own."""
    if action.change == Action.FLAPPING:
        return change.at - action.last_at <= _FLAPPING_WITHIN
    if any(gap.end == change.at for gap in gaps):
        return action.at == change.at
    return (change.after or change.at) - action.last_at <= _SAME_ACTION_WITHIN


class _ActionKey(NamedTuple):
    """What the changes of one action have in common."""

    change: str
    taint: str
    previous: str


def file_changes(stored: StoredCluster, cluster: Cluster, changes: Sequence[Change], gaps: list[Gap]) -> None:
    """They must all be on nodes, or all on devices."""
    if not changes:
        return
    rows: Manager[Any] = type(changes[0]).objects
    on_devices = isinstance(changes[0], DeviceTaintChange)
    carrier = "device" if on_devices else "node"
    since = changes[0].at - _FLAPPING_WITHIN
    latest = _ongoing_actions(stored, since, on_devices=on_devices)
    earlier = rows.filter(cluster=stored, node__in={change.node for change in changes})
    flips = Counter(earlier.filter(at__gte=since).exclude(change="lost").values_list(carrier, "action__taint"))
    members = set(earlier.filter(action__in=latest.values()).values_list("action_id", "node").distinct())
    touched = {}
    for change in changes:
        key = _action_key(cluster, change)
        if change.change != "lost":
            flips[getattr(change, carrier), key.taint] += 1
            if flips[getattr(change, carrier), key.taint] > _FLAPS_BEFORE_FOLDING:
                key = _ActionKey(Action.FLAPPING, key.taint, previous="")
        if key not in latest or not _belongs_to(latest[key], change, gaps):
            latest[key] = _begin_action(stored, key, change)
        action = latest[key]
        _add_change(action, change, is_on_new_node=bool(change.node) and (action.pk, change.node) not in members)
        members.add((action.pk, change.node))
        touched[action.pk] = action
    counted = ("last_at", "change_count", "unprocessed_count", "node_count", "nodes", "pools")
    Action.objects.bulk_update(touched.values(), counted, batch_size=100)
    rows.bulk_create(changes, batch_size=500)


def _ongoing_actions(stored: StoredCluster, since: datetime, *, on_devices: bool) -> dict[_ActionKey, Action]:
    ongoing = Action.objects.filter(cluster=stored, at__gte=since - LONGEST_ACTION, last_at__gte=since)
    ongoing = ongoing.filter(on_devices=on_devices)
    return {_ActionKey(action.change, action.taint, action.previous): action for action in ongoing.order_by("at")}


def _action_key(cluster: Cluster, change: Change) -> _ActionKey:
    def timeless(text: str) -> str:
        return str(without_timestamp(cluster, Taint.from_text(text))) if text else ""

    return _ActionKey(change.change, timeless(change.taint), timeless(change.previous))


def _begin_action(stored: StoredCluster, key: _ActionKey, first: Change) -> Action:
    taint = Taint.from_text(first.taint)
    return Action.objects.create(
        cluster=stored,
        change=key.change,
        key=taint.key,
        effect=taint.effect,
        taint=key.taint,
        previous=key.previous,
        at=first.at,
        last_at=first.at,
        after=first.after,
        on_devices=isinstance(first, DeviceTaintChange),
    )


def _add_change(action: Action, change: Change, *, is_on_new_node: bool) -> None:
    change.action = action
    action.change_count += 1
    action.unprocessed_count += 1
    action.last_at = change.at
    if is_on_new_node:
        action.node_count += 1
        action.nodes = [*action.nodes, change.node][:_NODES_NAMED]
        action.pools = sorted({*action.pools, change.pool})


def withdraw(stored: StoredCluster, start_up: list[TaintDifference], began: datetime, now: datetime) -> None:
    """Takes back the news that nodes joined with these taints, except where that hurt a pod."""
    if not start_up:
        return
    unwanted = {(change.node.name, change.node.uid, str(change.taint)) for change in start_up}
    since = began - timedelta(seconds=LONGEST_START_UP_SECONDS)
    recent = TaintChange.objects.filter(
        cluster=stored, change="added", at__range=(since, now), action__consequences=None
    )
    rows = [row for row in recent if (row.node, row.node_uid, row.taint) in unwanted]
    TaintChange.objects.filter(pk__in=[row.pk for row in rows]).delete()
    for action in Action.objects.filter(pk__in={row.action_id for row in rows}):
        _recount(action)


def _recount(action: Action) -> None:
    if not (changes := list(action.changes.order_by("at", "pk"))):
        action.delete()
        return
    nodes = list(dict.fromkeys(change.node for change in changes))
    action.at = changes[0].at
    action.after = changes[0].after
    action.last_at = changes[-1].at
    action.change_count = len(changes)
    action.node_count = len(nodes)
    action.nodes = nodes[:_NODES_NAMED]
    action.pools = sorted({change.pool for change in changes})
    action.save()
