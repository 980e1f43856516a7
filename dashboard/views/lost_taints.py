"""The taints that pools had lately, and no longer have."""

from collections import defaultdict
from datetime import timedelta

from dashboard.viewpoint import Viewpoint
from scheduling.engine.indexes.node_index import carrying, is_lasting, tainted, taints_by_key
from scheduling.engine.indexes.pools import pools
from scheduling.engine.model.taints import Taint
from scheduling.models import TaintSpan
from scheduling.store import history

_RECENT, _MOST_ROWS_READ = timedelta(days=14), 500


def still_missing(v: Viewpoint) -> dict[str, list[str]]:
    """The taints that each pool's new nodes came up without, and that have not been put back or changed since."""
    recent = history.actions(v.stored, history.Filters(change="lost", since=v.taken_at - _RECENT, until=v.at))
    missing: dict[str, list[str]] = defaultdict(list)
    losses = {(pool, action.taint) for action in recent[:_MOST_ROWS_READ] for pool in action.pools}
    for pool, text in sorted(losses):
        lost = Taint.from_text(text)
        kept = carrying(v.cluster, [t for t in taints_by_key(v.cluster).get(lost.key, ()) if t.effect == lost.effect])
        if pools(v.cluster).get(pool, 0) and not pools(v.cluster)[pool] & kept:
            missing[pool].append(text)
    return dict(missing)


def gone_with_pool(v: Viewpoint) -> dict[str, list[str]]:
    """The lasting taints of pools that have lately lost their last node, as when an upgrade replaces a pool."""
    ended = TaintSpan.objects.filter(cluster=v.stored, node="", end__range=(v.taken_at - _RECENT, v.taken_at))
    gone: dict[str, list[str]] = defaultdict(list)
    for pool, text in ended.order_by("-end").values_list("pool", "taint")[:_MOST_ROWS_READ]:
        taint = Taint.from_text(text)
        is_elsewhere = taint in tainted(v.cluster)
        if (
            pool not in pools(v.cluster)
            and is_lasting(v.cluster, taint)
            and not is_elsewhere
            and text not in gone[pool]
        ):
            gone[pool].append(text)
    return dict(gone)
