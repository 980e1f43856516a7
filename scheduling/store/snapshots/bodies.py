"""A snapshot's body: a delta, and which kinds the version that wrote it could read."""

from msgspec.structs import replace

from scheduling.engine.model.delta import Delta
from scheduling.sources.wire.kinds import KINDS, with_later_kinds_unknown
from scheduling.store import codec

# Release 0.1.0 did not write down the kinds that it read. Never add to these.
_FIRST_KINDS = (
    *("Node", "Pod", "Namespace", "Event", "RuntimeClass", "MutatingWebhookConfiguration", "NodePool"),
    *("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicationController"),
    *("PersistentVolumeClaim", "PersistentVolume", "StorageClass"),
    *("CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment"),
)


class Body(Delta):
    kinds: tuple[str, ...] = _FIRST_KINDS  # each was read, unless the facts say why not


def encode_delta(delta: Delta) -> bytes:
    # A workload's pods are nearly alike, and deflate far better side by side.
    delta = replace(delta, put=replace(delta.put, pods=dict(sorted(delta.put.pods.items()))))
    if delta.facts is None:
        return codec.encode(delta)
    return codec.encode(Body(delta.put, delta.gone, delta.facts, tuple(KINDS)))


def decode_delta(stored: bytes | memoryview) -> Delta:
    """A kind that was added since is unknown, not empty."""
    body = codec.decode(stored, Body)
    facts = with_later_kinds_unknown(body.facts, body.kinds) if body.facts else None
    return Delta(body.put, body.gone, facts)
