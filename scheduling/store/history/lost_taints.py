"""The taints that pools had lately and no longer have, though nobody took them off."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import Max, Q

from scheduling.engine.history.taint_purpose import has_no_known_purpose
from scheduling.engine.indexes.growable import empty_pools
from scheduling.engine.indexes.node_index import is_lasting, nodes_by_taint, nodes_with_any_taint, taints_by_key
from scheduling.engine.indexes.pools import pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES
from scheduling.engine.model.taints import Taint
from scheduling.models import Action, StoredCluster, TaintChange, TaintSpan

_RECENT = timedelta(days=14)
_MOST_ROWS_READ = 500


def still_missing(stored: StoredCluster, cluster: Cluster, at: datetime) -> dict[str, list[str]]:
    """By pool, the taints that its new nodes came up without, and that none of its nodes has at that time."""
    recent = Action.objects.filter(cluster=stored, change="lost", at__range=(at - _RECENT, at)).order_by("-at")
    changes = TaintChange.objects.filter(action__in=recent.values("pk")[:_MOST_ROWS_READ], at__lte=at)
    losses = changes.values_list("pool", "taint").annotate(last=Max("at")).order_by("pool", "taint")
    missing: dict[str, list[str]] = defaultdict(list)
    for pool, text, lost_at in losses:
        if _is_absent(cluster, pool, Taint.from_text(text)) and not _was_taken_off(stored, pool, text, lost_at, at):
            missing[pool].append(text)
    return dict(missing)


def gone_with_pool(stored: StoredCluster, cluster: Cluster, at: datetime) -> dict[str, list[str]]:
    """The lasting taints of pools that have lately lost their last node, as when an upgrade replaces a pool."""
    ended = TaintSpan.objects.filter(cluster=stored, node="", end__range=(at - _RECENT, at)).order_by("-end")
    latest: dict[tuple[str, str], TaintSpan] = {}
    for span in ended[:_MOST_ROWS_READ]:
        latest.setdefault((span.pool, span.taint), span)
    gone: dict[str, list[str]] = defaultdict(list)
    for (pool, text), span in latest.items():
        is_scaled_to_zero = any(each.name == pool for each in empty_pools(cluster))
        if pool not in pools(cluster) and not is_scaled_to_zero and _is_missed(cluster, span):
            assert span.end
            if not _was_taken_off(stored, pool, text, span.end, at):
                gone[pool].append(text)
    return dict(gone)


def _is_absent(cluster: Cluster, pool: str, lost: Taint) -> bool:
    """Another value in its place will do."""
    alike = [taint for taint in taints_by_key(cluster).get(lost.key, ()) if taint.effect == lost.effect]
    members = pools(cluster).get(pool, NO_NODES)
    return bool(members) and not members & nodes_with_any_taint(cluster, alike)


def _is_missed(cluster: Cluster, span: TaintSpan) -> bool:
    taint = Taint.from_text(span.taint)
    was_for_retiring = span.earliest_start is not None and has_no_known_purpose(cluster, taint)
    return is_lasting(cluster, taint) and taint not in nodes_by_taint(cluster) and not was_for_retiring


def _was_taken_off(stored: StoredCluster, pool: str, taint: str, since: datetime, until: datetime) -> bool:
    on_purpose = Q(change="removed", taint=taint) | Q(change="changed", previous=taint)
    return TaintChange.objects.filter(on_purpose, cluster=stored, pool=pool, at__range=(since, until)).exists()
