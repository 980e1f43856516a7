"""Files each taint change under an action, so that fifty nodes, or fifty flaps, are one entry."""

from collections import Counter
from datetime import datetime, timedelta

from django.conf import settings

from scheduling.engine.history.taint_changes import LONGEST_START_UP_SECONDS, TaintDifference
from scheduling.engine.indexes.pools import without_timestamp
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.taints import Taint
from scheduling.models import Action, Gap, StoredCluster, TaintChange

# kubectl works through many nodes at a few a second, so one action can span several snapshots.
_SAME_ACTION_WITHIN = timedelta(seconds=30)
_FLAPPING_WITHIN = timedelta(minutes=15)
_FLAPS_BEFORE_FOLDING = 2
LONGEST_ACTION = timedelta(days=1)
_NODES_NAMED = 5
_INTERVALS_THAT_MAKE_A_GAP = 3


def longest_poll() -> timedelta:
    return timedelta(seconds=settings.PODFIT_INTERVAL * _INTERVALS_THAT_MAKE_A_GAP)


def _belongs_to(action: Action, change: TaintChange, gaps: list[Gap]) -> bool:
    """A poll can cut one action in two, but what is found after a gap is an action of its own."""
    if action.change == Action.FLAPPING:
        return change.at - action.last_at <= _FLAPPING_WITHIN
    if any(gap.end == change.at for gap in gaps):
        return action.at == change.at
    return (change.after or change.at) - action.last_at <= _SAME_ACTION_WITHIN


def file_changes(stored: StoredCluster, cluster: Cluster, changes: list[TaintChange], gaps: list[Gap]) -> None:
    if not changes:
        return
    since = changes[0].at - _FLAPPING_WITHIN
    ongoing = Action.objects.filter(cluster=stored, at__gte=since - LONGEST_ACTION, last_at__gte=since).order_by("at")
    latest = {(action.change, action.taint, action.previous): action for action in ongoing}
    earlier = TaintChange.objects.filter(cluster=stored, node__in={change.node for change in changes})
    flips = Counter(earlier.filter(at__gte=since).exclude(change="lost").values_list("node", "action__taint"))
    members = set(earlier.filter(action__in=latest.values()).values_list("action_id", "node").distinct())
    touched = {}
    for change in changes:
        taint = without_timestamp(cluster, Taint.from_text(change.taint))
        previous = change.previous and str(without_timestamp(cluster, Taint.from_text(change.previous)))
        is_flap = flips[change.node, str(taint)] >= _FLAPS_BEFORE_FOLDING and change.change != "lost"
        flips[change.node, str(taint)] += change.change != "lost"
        key = (Action.FLAPPING, str(taint), "") if is_flap else (change.change, str(taint), previous)
        action = latest.get(key)
        if not (action and _belongs_to(action, change, gaps)):
            action = latest[key] = Action.objects.create(
                cluster=stored,
                change=key[0],
                key=taint.key,
                effect=taint.effect,
                taint=key[1],
                previous=key[2],
                at=change.at,
                last_at=change.at,
                after=change.after,
            )
        if (action.pk, change.node) not in members:
            members.add((action.pk, change.node))
            action.node_count += 1
            action.nodes = [*action.nodes, change.node][:_NODES_NAMED]
            action.pools = sorted({*action.pools, change.pool})
        action.change_count += 1
        action.last_at, change.action, touched[action.pk] = change.at, action, action
    Action.objects.bulk_update(touched.values(), ("last_at", "change_count", "node_count", "nodes", "pools"), 100)
    TaintChange.objects.bulk_create(changes, 500)


def withdraw(stored: StoredCluster, start_up: list[TaintDifference], now: datetime) -> None:
    """Takes back the news that nodes joined with these taints, except where that hurt a pod."""
    if not start_up:
        return
    unwanted = {(change.node.name, change.node.uid, str(change.taint)) for change in start_up}
    since = now - timedelta(seconds=LONGEST_START_UP_SECONDS)
    recent = TaintChange.objects.filter(cluster=stored, change="added", at__gte=since, action__consequences=None)
    rows = [row for row in recent if (row.node, row.node_uid, row.taint) in unwanted]
    TaintChange.objects.filter(pk__in=[row.pk for row in rows]).delete()
    for action in Action.objects.filter(pk__in={row.action_id for row in rows}):
        _recount(action)


def _recount(action: Action) -> None:
    if not (changes := list(action.changes.order_by("at", "pk"))):
        action.delete()
        return
    nodes = list(dict.fromkeys(change.node for change in changes))
    action.at, action.after, action.last_at = changes[0].at, changes[0].after, changes[-1].at
    action.change_count, action.node_count, action.nodes = len(changes), len(nodes), nodes[:_NODES_NAMED]
    action.pools = sorted({change.pool for change in changes})
    action.save()
