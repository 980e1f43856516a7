"""From stored snapshots back to clusters.

Each process keeps the clusters that it last used, and moves one forward by applying only what changed since.
"""

import threading
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from scheduling.engine.audit.finding import Sightings
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.delta import combined
from scheduling.models import Snapshot, StoredCluster, TaintSpan
from scheduling.store.snapshots.bodies import decode_delta
from scheduling.store.snapshots.footprint import Held, bytes_of_objects
from scheduling.store.snapshots.state_cache import StateCache
from scheduling.store.snapshots.stored_difference import delta_from

_STEPS_BACK = 12
_MOST_CHANGES_READ = 30

cache = StateCache()
# Twenty people who open the same cold cluster should load it once.
_loading: dict[UUID, threading.RLock] = defaultdict(threading.RLock)


def snapshot_at(stored: StoredCluster, time: datetime) -> Snapshot | None:
    return stored.snapshots.filter(taken_at__lte=time).defer("body").order_by("-taken_at", "-number").first()


def newest_state(stored: StoredCluster) -> Cluster:
    return state_of(stored, stored.head, stored.state)


def state_of(stored: StoredCluster, number: int, state: int) -> Cluster:
    if not number:
        return Cluster(settings.PODFIT_POLICY)
    if cluster := cache.get(stored.lineage, state):
        return cluster
    with _loading[stored.lineage]:
        _load_ahead_of_stepping_back(stored, state)
        return cache.get(stored.lineage, state) or _load(stored, number, state)


def _load_ahead_of_stepping_back(stored: StoredCluster, state: int) -> None:
    """Changes lead only forward, so each step back would read a whole snapshot, but for a state held further back."""
    near = [other for other in cache.held(stored.lineage) if abs(other - state) <= _STEPS_BACK]
    if not near or not state < min(near) < stored.state:
        return
    steps = stored.snapshots.filter(number__gte=state - _STEPS_BACK, number__lt=state)
    furthest = steps.order_by("number").values_list("number", "state").first()
    if furthest and not cache.get(stored.lineage, furthest[1]):
        with suppress(Snapshot.DoesNotExist):  # it has just been pruned
            _load(stored, *furthest)


def _load(stored: StoredCluster, number: int, state: int) -> Cluster:
    held = cache.held(stored.lineage)
    earlier = max((other for other in held if other < state), default=0)
    rows = _rows_leading_to(stored, number, state, after=earlier)
    bodies = [row["body"] for row in rows if row["body"]]
    if held and rows[0]["is_whole"]:
        nearest = min(held, key=lambda other: abs(other - state))
        base = held[nearest]
        delta = delta_from(base, bodies, _changes_between(stored, state, nearest))
    else:
        base = held.get(earlier) or Cluster(settings.PODFIT_POLICY)
        cache.get(stored.lineage, earlier)  # counts as a use, since the next step back needs it again
        delta = combined(map(decode_delta, bodies))
    cluster = base.apply(delta)
    in_place_of = earlier if state == stored.state else 0
    cache.put(stored.lineage, state, Held(cluster, bytes_of_objects(delta.put)), in_place_of)
    return cluster


def _rows_leading_to(stored: StoredCluster, number: int, state: int, after: int) -> list[dict[str, Any]]:
    """They begin with the last whole snapshot, where there is one."""
    snapshots = stored.snapshots.filter(number__gt=after, number__lte=number)
    # One query, so that pruning cannot take rows away between finding the whole snapshot and reading on from it.
    last_whole = Subquery(snapshots.filter(is_whole=True).order_by("-number").values("number")[:1])
    with_body = snapshots.filter(number__gte=Coalesce(last_whole, 0), body__isnull=False).order_by("number")
    rows = [dict(row) for row in with_body.values("is_whole", "state", "body")]
    # Where it has just been pruned, what is left before it would rebuild some other state.
    if not rows or rows[-1]["state"] != state:
        raise Snapshot.DoesNotExist
    return rows


def _changes_between(stored: StoredCluster, state: int, later: int) -> list[bytes] | None:
    """Their bodies. None where there are many, or they are not all stored as changes."""
    if not 0 < later - state <= _MOST_CHANGES_READ:
        return None
    between = stored.snapshots.filter(number__gt=state, number__lte=later, body__isnull=False)
    rows = list(between.order_by("number").values("is_whole", "state", "body"))
    # Pruning takes the newest first, so where the last is there, all are.
    if not rows or rows[-1]["state"] != later or any(row["is_whole"] for row in rows):
        return None
    return [bytes(row["body"]) for row in rows if row["body"]]


def remember(stored: StoredCluster, state: int, cluster: Cluster, in_place_of: int) -> None:
    cache.put(stored.lineage, state, Held(cluster, 0), in_place_of)


def keep_for_processing(stored: StoredCluster, state: int, cluster: Cluster) -> None:
    cache.keep_for_processing(stored.lineage, state, cluster)


def forget_unused(for_seconds: float) -> None:
    cache.forget_unused(for_seconds)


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
