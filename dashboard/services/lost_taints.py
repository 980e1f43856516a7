"""The taints that pools have lost, as the API and the command line list them."""

from dashboard.services.json_shapes import LostTaint
from scheduling.engine.indexes.pools import pool_by_node
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.taints import Taint
from scheduling.models import Action, StoredCluster, TaintSpan
from scheduling.store.history.lost_taints import gone_with_pool, still_missing
from scheduling.store.history.queries import Filters
from scheduling.store.snapshots import states


def lost_taints(stored: StoredCluster, filters: Filters) -> list[LostTaint]:
    """As of the newest snapshot, so only the filters of place and taint apply. A node stands for its pool."""
    if not stored.head or not stored.taken_at or not _may_have_lost(stored):
        return []
    cluster = states.newest_state(stored)
    lost = _listed(still_missing(stored, cluster, stored.taken_at), pool_gone=False)
    lost += _listed(gone_with_pool(stored, cluster, stored.taken_at), pool_gone=True)
    return [loss for loss in lost if _matches(cluster, loss, filters)]


def _may_have_lost(stored: StoredCluster) -> bool:
    """Spares loading a cluster where no node came up without a taint, and no pool's taint has ended."""
    losses = Action.objects.filter(cluster=stored, change="lost")
    ended = TaintSpan.objects.filter(cluster=stored, node="", end__isnull=False)
    return ended.exists() or losses.exists()


def _listed(taints_by_pool: dict[str, list[str]], *, pool_gone: bool) -> list[LostTaint]:
    return [
        LostTaint(pool, taint, pool_gone) for pool in sorted(taints_by_pool) for taint in sorted(taints_by_pool[pool])
    ]


def _matches(cluster: Cluster, loss: LostTaint, filters: Filters) -> bool:
    if filters.node:
        pool = pool_by_node(cluster).get(filters.node)
        if pool is None or pool.name != loss.pool:
            return False
    taint = Taint.from_text(loss.taint)
    return filters.pool in ("", loss.pool) and filters.key in ("", taint.key) and filters.effect in ("", taint.effect)
