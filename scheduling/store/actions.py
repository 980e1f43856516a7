"""Files each taint change under an action, so that fifty nodes, or fifty flaps, are one entry."""

from collections import Counter
from datetime import timedelta

from scheduling.engine.cluster import Cluster
from scheduling.engine.pools import without_timestamp
from scheduling.engine.taints import Taint
from scheduling.models import Action, StoredCluster, TaintChange

# kubectl works through many nodes at a few a second, so one action can span several snapshots.
_SAME_ACTION_WITHIN = timedelta(seconds=30)
_FLAPPING_WITHIN = timedelta(minutes=15)
_FLAPS_BEFORE_FOLDING = 2
_LONGEST_ACTION = timedelta(days=1)
_NODES_NAMED = 5


def file_changes(stored: StoredCluster, cluster: Cluster, changes: list[TaintChange]) -> None:
    if not changes:
        return
    since = changes[0].at - _FLAPPING_WITHIN
    recent = TaintChange.objects.filter(cluster=stored, at__gte=since).values_list("node", "taint", "action_id")
    flips = Counter((node, taint) for node, taint, _ in recent)
    members = {(action, node) for node, _, action in recent}
    ongoing = Action.objects.filter(cluster=stored, at__gte=since - _LONGEST_ACTION, last_at__gte=since).order_by("at")
    latest = {(action.change, action.taint, action.previous): action for action in ongoing}
    touched = {}
    for change in changes:
        taint = without_timestamp(cluster, Taint.from_text(change.taint))
        is_flap = flips[change.node, change.taint] >= _FLAPS_BEFORE_FOLDING and change.change != "lost"
        flips[change.node, change.taint] += 1
        key = (Action.FLAPPING, str(taint), "") if is_flap else (change.change, str(taint), change.previous)
        action = latest.get(key)
        if not action or change.at - action.last_at > (_FLAPPING_WITHIN if is_flap else _SAME_ACTION_WITHIN):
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
