"""How old the snapshot behind an answer is, and whether it can be trusted to show the cluster as it is."""

from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.utils import timezone

from dashboard.services.json_shapes import Freshness
from scheduling.engine.wording import duration, moment
from scheduling.models import StoredCluster
from scheduling.store.snapshots import assessments

_INTERVALS_UNTIL_STALE = 3
_LONGEST_USUAL_LAG = timedelta(seconds=30)


def stamp(time: datetime | None) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z") if time else ""


def is_overdue(taken_at: datetime, asked_for: datetime) -> bool:
    """Whether a working collector would have taken another snapshot between the two."""
    return asked_for - taken_at > timedelta(seconds=max(60, settings.PODFIT_INTERVAL * _INTERVALS_UNTIL_STALE))


def is_processing_overdue(stored: StoredCluster) -> bool:
    """Whether a working worker would have processed the oldest snapshot that waits."""
    return stored.unprocessed_since is not None and timezone.now() - stored.unprocessed_since > _LONGEST_USUAL_LAG


def is_behind(stored: StoredCluster) -> bool:
    """Whether the audit and the consequences may lack something. A moment's wait over no change does not count."""
    has_changed = stored.processed_state != stored.state
    return stored.unprocessed_since is not None and (has_changed or is_processing_overdue(stored))


def dump_time(made_at: int) -> datetime | None:
    return datetime.fromtimestamp(made_at, UTC) if made_at else None


def _made_at(stored: StoredCluster) -> datetime | None:
    """When the newest snapshot was true of the cluster, where that is known."""
    if stored.source == StoredCluster.Source.FILES:
        return dump_time(assessments.newest_assessment(stored).made_at)
    return stored.taken_at


def of_newest(stored: StoredCluster) -> Freshness:
    made_at = _made_at(stored)
    is_live = stored.source == StoredCluster.Source.LIVE
    has_lapsed = is_live and (made_at is None or is_overdue(made_at, timezone.now()))
    has_stopped = bool(stored.error) or stored.source == StoredCluster.Source.RETIRED
    return Freshness(
        taken_at=stamp(made_at or stored.taken_at) or None,
        stale=has_lapsed or has_stopped or is_processing_overdue(stored),
        error=stored.error or None,
        source=stored.source,
        dated=made_at is not None,
        unprocessed_since=stamp(stored.unprocessed_since) if is_behind(stored) else None,
    )


def in_words(freshness: Freshness) -> str:
    failure = f" Collection is failing: {freshness.error}" if freshness.error else ""
    if not freshness.taken_at:
        return f"There is no snapshot yet.{failure}"
    taken_at = datetime.fromisoformat(freshness.taken_at)
    when = moment(taken_at.timestamp())
    if not freshness.dated:
        return f"As of a dump imported at {when}, of unknown age."
    what = "dump made at" if freshness.source == StoredCluster.Source.FILES else "snapshot of"
    clause = f"the {what} {when}, {duration((timezone.now() - taken_at).total_seconds())} ago"
    if freshness.source == StoredCluster.Source.RETIRED:
        return f"This cluster is retired: nothing is known after {clause}."
    if freshness.unprocessed_since:
        since = moment(datetime.fromisoformat(freshness.unprocessed_since).timestamp())
        lag = f"consequences and the audit are not worked out from {since} on"
        return f"{'Stale' if freshness.stale else 'Catching up'}: {lag}, and nothing is known after {clause}.{failure}"
    if freshness.stale:
        return f"Stale: nothing is known after {clause}.{failure}"
    return f"As of {clause}."
