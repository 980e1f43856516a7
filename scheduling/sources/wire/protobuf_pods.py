"""Pods from protobuf. A placed pod that differs from an earlier one only in its name, node and times is copied."""

import re
from sys import intern
from typing import Any

import msgspec
from google.protobuf.message import DecodeError
from msgspec.structs import replace

from scheduling.engine.model import objects
from scheduling.sources.wire.common import Metadata, epoch
from scheduling.sources.wire.decoding import UNDECODABLE
from scheduling.sources.wire.intake import Intake, add_or_salvage
from scheduling.sources.wire.kinds import POD
from scheduling.sources.wire.pod_spec import PodSpec
from scheduling.sources.wire.pods import Pod, PodCondition, PodStatus
from scheduling.sources.wire.protobuf import Schema, text, time_of

_SECTIONS = {(Pod, "metadata"), (Pod, "spec"), (Pod, "status")}
_OWN = {
    (Metadata, "name"),
    (Metadata, "uid"),
    (Metadata, "creation_timestamp"),
    (PodSpec, "node_name"),
    (PodStatus, "start_time"),
}
# `PodReader` has no use for these in a placed pod, unless it is a static pod's mirror.
_UNUSED = {
    (Metadata, "generate_name"),
    (Metadata, "resource_version"),
    (Metadata, "annotations"),
    (PodCondition, "last_transition_time"),
}
_MIRROR = b"kubernetes.io/config.mirror"
# The volume that admission adds under a random name, and of whose source nothing is read.
_TOKEN_VOLUME = re.compile(rb"\n\x15kube-api-access-\w{5}\x12\x00")
# A list is in order of names, so siblings come together.
_MOST_MODELS = 2000


class ProtobufPodReader:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._whole = Schema(Pod)
        self._own = Schema(Pod, only=_SECTIONS | _OWN)
        self._shared = Schema(Pod, without=_OWN | _UNUSED)
        self._models: dict[bytes, objects.Pod] = {}

    def add(self, raw: bytes) -> None:
        try:
            self._add(raw)
        except DecodeError as error:
            raise msgspec.DecodeError(str(error)) from error

    def _add(self, raw: bytes) -> None:
        own = self._own.parse(raw)
        node = own.spec.node_name
        if not node or _MIRROR in raw:
            self._add_whole(raw)
            return
        shared = self._shared.parse(raw)
        shared.DiscardUnknownFields()
        with_pin = _TOKEN_VOLUME.sub(b"", shared.SerializeToString())
        likeness = with_pin.replace(b"\x02In\x1a%c%s" % (len(node) % 256, node), b"", 1)
        is_pinned = len(likeness) < len(with_pin)
        if model := self._models.get(likeness):
            pod = _copy(model, own, is_pinned=is_pinned)
            self._intake.objects.pods[pod.key] = pod
            return
        try:
            pod = self._add_new(self._shared.read(shared), own)
        except UNDECODABLE:
            self._add_whole(raw)
            return
        if not pod.claims and is_pinned == (pod.pin == pod.node):
            self._remember(likeness, pod)

    def _add_new(self, pod: Pod, own: Any) -> objects.Pod:
        pod.metadata.name = text(own.metadata.name)
        pod.metadata.uid = text(own.metadata.uid)
        pod.metadata.creation_timestamp = time_of(own.metadata.creation_timestamp)
        pod.spec.node_name = text(own.spec.node_name)
        pod.status.start_time = time_of(own.status.start_time)
        self._intake.add(POD, pod)
        return self._intake.objects.pods[pod.metadata.key]

    def _add_whole(self, raw: bytes) -> None:
        """By way of JSON, in which what cannot be read is salvaged."""
        pod = self._whole.read(self._whole.parse(raw))
        add_or_salvage(self._intake, POD, msgspec.Raw(msgspec.json.encode(pod)))

    def _remember(self, likeness: bytes, pod: objects.Pod) -> None:
        if len(self._models) > _MOST_MODELS:
            self._models.clear()
        self._models[likeness] = pod


def _copy(model: objects.Pod, own: Any, *, is_pinned: bool) -> objects.Pod:
    """A DaemonSet's pod is pinned to its node by an affinity, which is no part of its likeness."""
    metadata = own.metadata
    node = intern(text(own.spec.node_name))
    return replace(
        model,
        name=text(metadata.name),
        node=node,
        pin=node if is_pinned else model.pin,
        created=epoch(time_of(metadata.creation_timestamp)),
        started=epoch(time_of(own.status.start_time)),
    )
