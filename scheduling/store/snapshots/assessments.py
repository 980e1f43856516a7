"""What is stuck and what the audit finds, stored so that overview pages need no cluster in memory.

It is a cache: one that this version cannot read is worked out again from the snapshot.
"""

import threading
from collections import defaultdict
from datetime import datetime
from hashlib import blake2b
from uuid import UUID

from scheduling.engine.audit.assessment import Assessment, assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.model.cluster import Cluster
from scheduling.models import Report, Snapshot, StoredCluster
from scheduling.store import codec, outbox
from scheduling.store.snapshots import kept_assessments, states

_NOTHING = Assessment([], [], {}, 0)
# By lineage: the last one used, and the digest or the snapshot's number that it is of.
_newest: dict[UUID, tuple[str, Assessment]] = {}
_past: dict[UUID, tuple[int, Assessment]] = {}
_assessing: dict[UUID, threading.Lock] = defaultdict(threading.Lock)


def assess_at(stored: StoredCluster, cluster: Cluster, time: datetime) -> Assessment:
    return assess(cluster, Clock(time.timestamp(), states.first_seen(stored, time)))


def newest_assessment(stored: StoredCluster) -> Assessment:
    return stored_assessment(stored) or _rebuild(stored)


def newest_assessments(clusters: list[StoredCluster]) -> list[Assessment]:
    """With one query for all those that have not changed."""
    digests = dict(Report.objects.filter(cluster__in=clusters).values_list("cluster_id", "digest"))
    return [_remembered(stored, digests.get(stored.pk)) or newest_assessment(stored) for stored in clusters]


def _remembered(stored: StoredCluster, digest: str | None) -> Assessment | None:
    remembered_digest, remembered = _newest.get(stored.lineage, (None, None))
    return remembered if remembered_digest == digest else None


def stored_assessment(stored: StoredCluster) -> Assessment | None:
    """None where it cannot be read, or the first snapshot is not processed yet."""
    reports = Report.objects.filter(cluster=stored)
    digest = reports.values_list("digest", flat=True).first()
    if digest is None:
        return _NOTHING
    if remembered := _remembered(stored, digest):
        return remembered
    digest, body = reports.values_list("digest", "assessment").get()
    if assessment := codec.decode_cached(body, Assessment):
        _newest[stored.lineage] = digest, assessment
    return assessment


def save(stored: StoredCluster, assessment: Assessment) -> None:
    """Inside the transaction that processes its snapshot."""
    earlier = stored_assessment(stored) if stored.processed else _NOTHING
    if assessment != earlier or not stored.processed:
        Report.objects.filter(cluster=stored).update(**_report_fields(assessment))
        # Without the earlier one, every stuck taint would pass for new.
        outbox.announce_stuck_taints(stored, earlier or assessment, assessment)


def _report_fields(assessment: Assessment) -> dict[str, object]:
    body = codec.encode_cached(assessment)
    return {"digest": blake2b(body, digest_size=16).hexdigest(), "assessment": body}


def _rebuild(stored: StoredCluster) -> Assessment:
    with _assessing[stored.lineage]:
        if rebuilt_meanwhile := stored_assessment(stored):
            return rebuilt_meanwhile
        if not stored.taken_at:
            return _NOTHING
        assessment = assess_at(stored, states.newest_state(stored), stored.taken_at)
        # A worker that has processed a snapshot meanwhile has stored its own.
        Report.objects.filter(cluster=stored, cluster__processed=stored.processed).update(**_report_fields(assessment))
        return assessment


def past_assessment(stored: StoredCluster, snapshot: Snapshot) -> Assessment:
    with _assessing[stored.lineage]:
        remembered_number, remembered = _past.get(stored.lineage, (None, None))
        if remembered and remembered_number == snapshot.number:
            return remembered
        assessment = kept_assessments.find(stored, snapshot)
        if not assessment:
            cluster = states.state_of(stored, snapshot.number, snapshot.state)
            assessment = assess_at(stored, cluster, snapshot.taken_at)
        _past[stored.lineage] = snapshot.number, assessment
        return assessment
