"""The audit's look ahead. A periodic task makes it, so it may be missing, or be from an earlier snapshot."""

from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from scheduling.engine.audit.ahead.forecast import Forecast, look_ahead
from scheduling.models import Lookahead, StoredCluster
from scheduling.store import codec
from scheduling.store.snapshots import states

_RENEWED_AFTER = timedelta(minutes=5)
_STALE_AFTER = 3 * _RENEWED_AFTER


class StoredForecast(NamedTuple):
    forecast: Forecast
    state: int
    taken_at: datetime  # of its snapshot

    def is_stale(self, stored: StoredCluster) -> bool:
        return self.state != stored.state and (stored.taken_at or self.taken_at) - self.taken_at > _STALE_AFTER


# By lineage, the last one that was decoded.
_newest: dict[UUID, StoredForecast] = {}


def newest_forecast(stored: StoredCluster) -> StoredForecast | None:
    """None where there is none that this version can read. One dump's says nothing of the next."""
    rows = Lookahead.objects.filter(cluster=stored, forecast__isnull=False)
    if not _is_live(stored):
        rows = rows.filter(state=stored.state)
    of_snapshot = rows.values_list("state", "taken_at").first()
    if not of_snapshot:
        return None
    if remembered := _remembered(stored, *of_snapshot):
        return remembered
    row = rows.first()
    if not (row and row.forecast and row.taken_at and (forecast := codec.decode_cached(row.forecast, Forecast))):
        return None
    _newest[stored.lineage] = StoredForecast(forecast, row.state, row.taken_at)
    return _newest[stored.lineage]


def newest_forecasts(clusters: list[StoredCluster]) -> list[StoredForecast | None]:
    """With one query for all the live ones that have not changed."""
    rows = Lookahead.objects.filter(cluster__in=list(filter(_is_live, clusters))).values_list(
        "cluster_id", "state", "taken_at"
    )
    of_snapshot = {cluster_id: (state, taken_at) for cluster_id, state, taken_at in rows}
    return [
        _remembered(stored, *of_snapshot.get(stored.pk, (0, None))) or newest_forecast(stored) for stored in clusters
    ]


def _remembered(stored: StoredCluster, state: int, taken_at: datetime | None) -> StoredForecast | None:
    remembered = _newest.get(stored.lineage)
    return remembered if remembered and (remembered.state, remembered.taken_at) == (state, taken_at) else None


def is_due(stored: StoredCluster, now: datetime) -> bool:
    return _is_due(stored, _last_run(stored), now)


def renew_if_due(stored: StoredCluster, now: datetime) -> None:
    """Of several workers that are asked at once, one does it."""
    last_run = _last_run(stored)
    if not (_is_due(stored, last_run, now) and _claim(stored, last_run, now)):
        return
    assert stored.taken_at
    forecast = look_ahead(states.newest_state(stored), stored.taken_at.timestamp())
    # Nothing is stored if the cluster has been cleared meanwhile, or a later run has begun.
    own_run = Lookahead.objects.filter(cluster=stored, cluster__lineage=stored.lineage, begun_at=now)
    own_run.update(forecast=codec.encode_cached(forecast), state=stored.state, taken_at=stored.taken_at)


def _last_run(stored: StoredCluster) -> Lookahead | None:
    return Lookahead.objects.filter(cluster=stored).defer("forecast").first()


def _is_due(stored: StoredCluster, last_run: Lookahead | None, now: datetime) -> bool:
    if not (stored.head and last_run):
        return bool(stored.head)
    if not _is_live(stored) and last_run.begun_state != stored.state:
        return True
    if now - last_run.begun_at < _RENEWED_AFTER:
        return False
    return last_run.taken_at != stored.taken_at or not newest_forecast(stored)


def _claim(stored: StoredCluster, last_run: Lookahead | None, now: datetime) -> bool:
    begun = {"begun_at": now, "begun_state": stored.state}
    if not last_run:
        return Lookahead.objects.get_or_create(cluster=stored, defaults=begun)[1]
    return bool(Lookahead.objects.filter(cluster=stored, begun_at=last_run.begun_at).update(**begun))


def _is_live(stored: StoredCluster) -> bool:
    return stored.source == StoredCluster.Source.LIVE
