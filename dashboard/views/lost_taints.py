"""The taints that pools had lately and no longer have, at the time that is being looked at."""

from dashboard.services.scoped_cluster import Viewpoint
from scheduling.store.history import lost_taints


def still_missing(v: Viewpoint) -> dict[str, list[str]]:
    return lost_taints.still_missing(v.stored, v.cluster, v.taken_at)


def gone_with_pool(v: Viewpoint) -> dict[str, list[str]]:
    return lost_taints.gone_with_pool(v.stored, v.cluster, v.taken_at)
