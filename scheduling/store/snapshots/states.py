"""From stored snapshots back to clusters.

Each process keeps the clusters that it last used, and moves one forward by applying only what changed since.
"""

import threading
from collections import OrderedDict, defaultdict
from datetime import datetime
from time import monotonic
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from scheduling.engine.audit.finding import Sightings
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import combined
from scheduling.models import Snapshot, StoredCluster, TaintSpan
from scheduling.store.snapshots.bodies import decode_delta

_MOST_CACHED_OBJECTS = 500_000
_MOST_CACHED_STATES = 200
_LEAST_CACHED_STATES = 2

_states: OrderedDict[tuple[UUID, int], Cluster] = OrderedDict()
# By lineage, the state that processing goes on from. It shares most objects with a later one, so it is not counted.
_processed: dict[UUID, tuple[int, Cluster]] = {}
_used_at: dict[UUID, float] = {}
_cache_lock = threading.Lock()
# Twenty people who open the same cold cluster should load it once.
_loading: dict[UUID, threading.RLock] = defaultdict(threading.RLock)


def snapshot_at(stored: StoredCluster, time: datetime) -> Snapshot | None:
    return stored.snapshots.filter(taken_at__lte=time).defer("body").order_by("-taken_at", "-number").first()


def newest_state(stored: StoredCluster) -> Cluster:
    return state_of(stored, stored.head, stored.state)


def state_of(stored: StoredCluster, number: int, state: int) -> Cluster:
    if not number:
        return Cluster(settings.PODFIT_POLICY)
    if cluster := _cached(stored, state):
        return cluster
    with _loading[stored.lineage]:
        return _cached(stored, state) or _load(stored, number, state)


def _cached(stored: StoredCluster, state: int) -> Cluster | None:
    with _cache_lock:
        _used_at[stored.lineage] = monotonic()
        if (stored.lineage, state) in _states:
            _states.move_to_end((stored.lineage, state))
        return _held(stored.lineage).get(state)


def _held(lineage: UUID) -> dict[int, Cluster]:
    """By state."""
    held = {state: cluster for (of_lineage, state), cluster in _states.items() if of_lineage == lineage}
    if lineage in _processed:
        held.setdefault(*_processed[lineage])
    return held


def _load(stored: StoredCluster, number: int, state: int) -> Cluster:
    base_state, base = _nearest_cached_before(stored, state)
    snapshots = stored.snapshots.filter(number__gt=base_state, number__lte=number)
    # One query, so that pruning cannot take rows away between finding the whole snapshot and reading on from it.
    last_whole = Subquery(snapshots.filter(is_whole=True).order_by("-number").values("number")[:1])
    rows = snapshots.filter(number__gte=Coalesce(last_whole, 0), body__isnull=False).order_by("number")
    bodies = list(rows.values("is_whole", "state", "body"))
    # Where it has just been pruned, what is left before it would rebuild some other state.
    if not bodies or bodies[-1]["state"] != state:
        raise Snapshot.DoesNotExist
    if bodies[0]["is_whole"]:
        base = Cluster(settings.PODFIT_POLICY)
    cluster = base.apply(combined(decode_delta(row["body"]) for row in bodies if row["body"]))
    remember(stored, state, cluster, in_place_of=base_state if state == stored.state else 0)
    return cluster


def _nearest_cached_before(stored: StoredCluster, state: int) -> tuple[int, Cluster]:
    """That state's number and its cluster, or else 0 and an empty one."""
    with _cache_lock:
        held = _held(stored.lineage)
    nearest = max((number for number in held if number < state), default=0)
    return nearest, held.get(nearest) or Cluster(settings.PODFIT_POLICY)


def remember(stored: StoredCluster, state: int, cluster: Cluster, in_place_of: int) -> None:
    with _cache_lock:
        replaced = _states.pop((stored.lineage, in_place_of), None)
        _states[stored.lineage, state] = cluster
        _used_at[stored.lineage] = monotonic()
        _let_go(stored.lineage, replaced)
        while len(_states) > _LEAST_CACHED_STATES and _is_cache_too_full():
            _evict(*next(iter(_states)))


def keep_for_processing(stored: StoredCluster, state: int, cluster: Cluster) -> None:
    """Keeps it although a newer one replaces it, and lets go of the one that was kept until now."""
    with _cache_lock:
        earlier_state, earlier = _processed.get(stored.lineage, (0, None))
        if state > earlier_state:
            _processed[stored.lineage] = state, cluster
            _states.pop((stored.lineage, earlier_state), None)
            _let_go(stored.lineage, earlier)


def forget_unused(for_seconds: float) -> None:
    with _cache_lock:
        for lineage, used_at in list(_used_at.items()):
            if monotonic() - used_at > for_seconds:
                del _used_at[lineage]
                for state in _held(lineage):
                    _evict(lineage, state)


def _evict(lineage: UUID, state: int) -> None:
    evicted = _states.pop((lineage, state), None)
    if not any(of_lineage == lineage for of_lineage, _ in _states):
        _, kept = _processed.pop(lineage, (0, None))
        _let_go(lineage, kept)
    _let_go(lineage, evicted)


def _let_go(lineage: UUID, cluster: Cluster | None) -> None:
    if cluster and cluster not in _held(lineage).values():
        # Cached evaluations point back at their cluster, and would keep it until a full garbage collection.
        cluster.cache = {}


def _is_cache_too_full() -> bool:
    objects = sum(len(cluster.objects.pods) + len(cluster.names) for cluster in _states.values())
    return len(_states) > _MOST_CACHED_STATES or objects > _MOST_CACHED_OBJECTS


def oldest_time(stored: StoredCluster) -> datetime:
    return stored.snapshots.order_by("number").values_list("taken_at", flat=True)[0]


def spans_at(stored: StoredCluster, time: datetime) -> QuerySet[TaintSpan]:
    spans = TaintSpan.objects.filter(cluster=stored, start__lte=time).exclude(node="")
    if stored.taken_at and time >= stored.taken_at:
        return spans.filter(end=None)
    return spans.filter(Q(end=None) | Q(end__gt=time))


def first_seen(stored: StoredCluster, time: datetime) -> Sightings:
    rows = spans_at(stored, time).values_list("node", "taint", "start", "earliest_start")
    return {(node, taint): (start.timestamp(), earliest is None) for node, taint, start, earliest in rows}
