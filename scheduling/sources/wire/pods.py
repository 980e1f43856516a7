"""Pods. This is the hot path: everything that equal pods share is worked out once."""

from contextlib import suppress
from datetime import datetime
from sys import intern
from typing import get_args

import msgspec
from msgspec import field
from msgspec.structs import replace

from scheduling.engine.model import objects
from scheduling.engine.model.resources import largest, total_requests
from scheduling.sources.wire.common import (
    SURELY_SHORT,
    Object,
    Quantities,
    Wire,
    check_length,
    epoch,
    to_millis,
    to_owner,
)
from scheduling.sources.wire.pod_spec import PodSpec, Resources, to_claims, to_shape

_encode = msgspec.msgpack.Encoder().encode
_LONGEST_MESSAGE = 20_000
_PHASES: dict[str, objects.Phase] = {phase: phase for phase in get_args(objects.Phase)}


class Waiting(Wire):
    reason: str = ""


class ContainerState(Wire):
    waiting: Waiting | None = None


class ContainerStatus(Wire):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: Quantities = {}
    state: ContainerState | None = None


class PodCondition(Wire):
    """Decoded for each of a pod's five or so conditions, so its time stays text until it is needed."""

    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: msgspec.Raw = msgspec.Raw(b"null")


class PodStatus(Wire):
    phase: str = ""
    conditions: tuple[PodCondition, ...] = ()
    nominated_node_name: str = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resize: str = ""


class Pod(Object):
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)


class PodReader:
    def __init__(self, shapes: dict[str, objects.PodShape]) -> None:
        self._shapes = shapes
        self._digests: dict[bytes, str] = {}
        self._held: dict[bytes, objects.Resources | None] = {}

    def read(self, pod: Pod) -> objects.Pod:
        meta, spec, status = pod.metadata, pod.spec, pod.status
        namespace, node, labels = intern(meta.namespace or "default"), intern(spec.node_name), meta.labels
        if len(meta.name) > SURELY_SHORT or len(node) > SURELY_SHORT:
            check_length("its name, or its node's,", meta.name, node)
        identity: tuple[tuple[str, str], ...] = ()
        if not objects.IDENTITY_LABELS.isdisjoint(labels):
            identity = tuple((key, labels.pop(key)) for key in sorted(objects.IDENTITY_LABELS & labels.keys()))
        claims = to_claims(spec, meta.name) if spec.volumes else ()
        reference = meta.controller
        static = meta.annotations.mirror is not None or (reference is not None and reference.kind == "Node")
        pin = _take_pin(spec) if reference and reference.kind == "DaemonSet" else ""
        spec.node_name, spec.volumes = "", [volume for volume in spec.volumes if volume.disk]
        shared = _encode((namespace, labels, None if static else reference, spec))
        if not (digest := self._digests.get(shared)):
            check_length("its namespace", namespace)
            shape = to_shape(namespace, labels, None if static else to_owner(reference), spec)
            digest = self._digests[shared] = shape.digest()
            self._shapes[digest] = shape
        phase = _PHASES.get(status.phase or ("Running" if node else "Pending"), "Unknown")
        notable = [each for each in status.conditions if each.reason]
        return objects.Pod(
            namespace,
            meta.name,
            digest,
            node,
            phase,
            epoch(meta.creation_timestamp),
            identity,
            claims,
            uid=meta.uid if claims and any(use.ephemeral for use in claims) else "",
            pin=pin,
            static=static,
            terminating=meta.deletion_timestamp is not None,
            evicted_by_taint=bool(notable) and any(each.reason == "DeletionByTaintManager" for each in notable),
            held=self._held_resources(digest, status, notable) if node else None,
            nominated="" if node else status.nominated_node_name,
            refusal=None if node else _refusal(notable),
            waiting=_waiting(status) if phase == "Pending" else "",
        )

    def _held_resources(self, digest: str, status: PodStatus, notable: list[PodCondition]) -> objects.Resources | None:
        statuses = status.container_statuses + status.init_container_statuses
        if not statuses:
            return None
        infeasible = status.resize == "Infeasible" or any(each.reason == "Infeasible" for each in notable)
        key = _encode((digest, infeasible, statuses))
        if key not in self._held:
            self._held[key] = _resized(self._shapes[digest], statuses, infeasible)
        return self._held[key]


def _take_pin(spec: PodSpec) -> str:
    """Takes out the node affinity by which the DaemonSet controller ties each pod to its node."""
    affinity = spec.affinity and spec.affinity.node_affinity
    terms = affinity.required.node_selector_terms if affinity and affinity.required else ()
    if not affinity or len(terms) != 1 or terms[0].match_expressions or len(terms[0].match_fields) != 1:
        return ""
    name = terms[0].match_fields[0]
    if (name.key, name.operator, len(name.values)) != ("metadata.name", "In", 1):
        return ""
    affinity.required = None
    return intern(name.values[0])


def _resized(
    shape: objects.PodShape, statuses: tuple[ContainerStatus, ...], infeasible: bool
) -> objects.Resources | None:
    """During an in-place resize a container holds the largest of what it asks for, was given and has."""
    actual = {
        each.name: largest(to_millis(each.resources.requests), to_millis(each.allocated_resources))
        for each in statuses
        if each.resources is not None
    }
    if all(actual.get(each.name) in (None, each.request_millis) for each in shape.containers):
        return None
    containers = [
        replace(each, request_millis=largest(actual[each.name], {} if infeasible else each.request_millis))
        if each.name in actual and each.role != "init"
        else each
        for each in shape.containers
    ]
    held = total_requests(containers, shape.pod_request_millis, shape.overhead_millis)
    return None if held == shape.requests else held


def _refusal(conditions: list[PodCondition]) -> objects.Condition | None:
    for each in conditions:
        if each.type == "PodScheduled" and each.status == "False" and each.reason != "SchedulingGated":
            since = 0
            # No verdict rests on this time, and the API server accepts years that Python does not.
            with suppress(msgspec.ValidationError):
                since = epoch(msgspec.json.decode(each.last_transition_time, type=datetime | None))
            return objects.Condition(each.status, each.reason, each.message[:_LONGEST_MESSAGE], since)
    return None


def _waiting(status: PodStatus) -> str:
    states = (each.state for each in status.init_container_statuses + status.container_statuses)
    return next((state.waiting.reason for state in states if state and state.waiting), "")
