"""The JSON that the command line prints and the API returns. Users' scripts depend on it: only add to it."""

from msgspec import Struct

from scheduling.engine.audit.finding import Finding
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.store.history.records import (
    ChangeRecord,
    DeviceChangeRecord,
    EntryRecord,
    Harm,
    SpellRecord,
    TolerationRecord,
)


class Freshness(Struct):
    """How far the stored snapshot behind an answer can be trusted."""

    taken_at: str | None  # null before the first snapshot
    stale: bool  # the cluster has gone unseen since, collection is failing or has ended, or processing is overdue
    error: str | None  # why collection is failing
    source: str
    dated: bool  # false for a dump that does not show when it was made: `taken_at` is then its import
    unprocessed_since: str | None = None  # the audit and consequences lack what changed from this time on


class Explanation(Struct):
    diagnoses: list[Diagnosis]


class ManifestEntry(Struct):
    """An object of a manifest, and where it is."""

    kind: str
    subject: str
    file: str
    line: int  # where its document starts; 0 in JSON
    template: str  # from Helm's Source comment
    path: str  # of a pod template inside a custom kind


class SkippedEntry(ManifestEntry):
    may_make_pods: bool


class LostTaint(Struct):
    """A taint that a pool had lately and has on no node, though nobody took it off."""

    pool: str
    taint: str
    pool_gone: bool  # the pool has no node left, as when an upgrade replaces it


class History(Struct):
    changes: list[ChangeRecord]
    harm: list[Harm]
    snapshot: Freshness
    lost: list[LostTaint]
    device_changes: list[DeviceChangeRecord] = []  # `changes` and `harm` are only ever of nodes' taints
    device_harm: list[Harm] = []
    pool_changes: list[ChangeRecord] = []  # to a NodePool, so `node` is empty
    toleration_changes: list[TolerationRecord] = []
    entries: list[EntryRecord] = []  # every change that is not a taint's
    spells: list[SpellRecord] = []


class Audit(Struct):
    findings: list[Finding]
