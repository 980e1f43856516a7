"""Which findings an administrator has muted."""

import hashlib
from collections.abc import Iterable

from dashboard.models import Mute
from scheduling.engine.audit.finding import Finding
from scheduling.models import StoredCluster
from scheduling.store.snapshots import assessments


class Mutes:
    """Those of one cluster."""

    def __init__(self, mutes: Iterable[Mute]) -> None:
        self._by_key = {mute.finding: mute for mute in mutes}

    @classmethod
    def of(cls, stored: StoredCluster) -> Mutes:
        return cls(Mute.objects.filter(cluster=stored))

    @classmethod
    def of_each(cls, clusters: list[StoredCluster]) -> list[Mutes]:
        rows = list(Mute.objects.filter(cluster__in=clusters))
        return [cls(mute for mute in rows if mute.cluster_id == stored.pk) for stored in clusters]

    def covering(self, finding: Finding) -> Mute | None:
        mute = self._by_key.get(finding.key) if self._by_key else None
        return mute if mute and mute.covers(finding) else None

    def idle(self, findings: list[Finding]) -> list[Mute]:
        """Those that hide none of these findings, and would hide theirs if it came back."""
        in_use = {finding.key for finding in findings if self.covering(finding)}
        return [mute for key, mute in sorted(self._by_key.items()) if key not in in_use]


def incident_of(finding: Finding) -> str:
    """A form carries it, so that nobody mutes an incident that began after their page was drawn."""
    return hashlib.sha256(repr(finding.particulars).encode()).hexdigest()


def bind_unbound_mutes(**_: object) -> None:
    """Release 0.1.0 stored no particulars. After an upgrade, each of its mutes covers what it was hiding then."""
    for mute in Mute.objects.filter(particulars__isnull=True).select_related("cluster"):
        findings = {finding.key: finding for finding in assessments.newest_assessment(mute.cluster).findings}
        mute.particulars = findings[mute.finding].particulars if mute.finding in findings else []
        mute.save(update_fields=["particulars"])
