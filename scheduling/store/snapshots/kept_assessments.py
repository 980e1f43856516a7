"""A large cluster's past assessments, kept beside its snapshots, since making one again takes seconds.

They are a cache. One is much like the next, so most are compressed against an earlier one that is stored whole.
"""

from compression import zstd
from hashlib import blake2b

from django.conf import settings
from django.db.models import F
from msgspec import Struct, msgpack

from scheduling.engine.audit.assessment import Assessment
from scheduling.models import Snapshot, StoredCluster
from scheduling.store import codec

# Fewer are assessed in a tenth of a second.
_LEAST_WORKLOADS = 1000
_SNAPSHOTS_WITH_ONE_BASE = 100


class _Base(Struct):
    assessment: Assessment
    policy: str  # the digest of the one that it was made under


def keep(stored: StoredCluster, number: int, assessment: Assessment) -> None:
    if sum(workloads for workloads, _ in assessment.sizes.values()) < _LEAST_WORKLOADS:
        return
    recent = stored.snapshots.filter(number__range=(number - _SNAPSHOTS_WITH_ONE_BASE, number - 1))
    bases = recent.filter(assessment_base=F("number")).order_by("-number")
    base_number = bases.values_list("number", flat=True).first()
    if base := _read_base(stored, base_number):
        body = zstd.compress(msgpack.encode(assessment), zstd_dict=_as_prefix(base))
    else:
        base_number, body = number, codec.encode_cached(_Base(assessment, _policy_digest()))
    stored.snapshots.filter(number=number).update(assessment=body, assessment_base=base_number)


def find(stored: StoredCluster, snapshot: Snapshot) -> Assessment | None:
    """None where none was kept, its base is pruned, or another version or policy made it."""
    base = _read_base(stored, snapshot.assessment_base)
    if not (base and snapshot.assessment) or snapshot.assessment_base == snapshot.number:
        return base
    return msgpack.decode(zstd.decompress(snapshot.assessment, zstd_dict=_as_prefix(base)), type=Assessment)


def _read_base(stored: StoredCluster, number: int | None) -> Assessment | None:
    if number is None:
        return None
    body = stored.snapshots.filter(number=number).values_list("assessment", flat=True).first()
    base = codec.decode_cached(body, _Base) if body else None
    return base.assessment if base and base.policy == _policy_digest() else None


def _as_prefix(base: Assessment) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(msgpack.encode(base, order="deterministic"), is_raw=True).as_prefix


def _policy_digest() -> str:
    return blake2b(msgpack.encode(settings.PODFIT_POLICY, order="deterministic"), digest_size=8).hexdigest()
