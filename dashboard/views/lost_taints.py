"""The taints that pools had lately and no longer have, at the time that is being looked at."""

from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.store.history import lost_taints


def still_missing(scoped: ScopedCluster) -> dict[str, list[str]]:
    return lost_taints.still_missing(scoped.stored, scoped.cluster, scoped.taken_at)


def gone_with_pool(scoped: ScopedCluster) -> dict[str, list[str]]:
    return lost_taints.gone_with_pool(scoped.stored, scoped.cluster, scoped.taken_at)
