"""Pods. This is the hot path: everything that equal pods share is worked out once."""

from datetime import datetime
from sys import intern
from typing import Annotated, get_args

import msgspec
from msgspec import field

from scheduling.engine.model import objects
from scheduling.engine.model.resizes import Reported, Resize
from scheduling.sources.wire.common import (
    SURELY_SHORT,
    Object,
    OwnerReference,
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
_LONGEST_REASON = 100
_PHASES: dict[str, objects.Phase] = {phase: phase for phase in get_args(objects.Phase)}

# `Pod.held` and `Pod.held_by_totals`.
_Held = tuple[objects.Resources | None, objects.Resources | None]
_AS_REQUESTED = (None, None)


class Waiting(Wire):
    reason: Annotated[str, 1] = ""


class ContainerState(Wire):
    waiting: Annotated[Waiting | None, 1] = None


class ContainerStatus(Wire):
    name: Annotated[str, 1] = ""
    resources: Annotated[Resources | None, 11] = None
    allocated_resources: Annotated[Quantities, 10] = {}
    state: Annotated[ContainerState | None, 2] = None


class PodCondition(Wire):
    """Decoded for each of a pod's five or so conditions, so its time stays text until it is needed."""

    type: Annotated[str, 1] = ""
    status: Annotated[str, 2] = ""
    reason: Annotated[str, 5] = ""
    message: Annotated[str, 6] = ""
    last_transition_time: Annotated[msgspec.Raw, 4] = msgspec.Raw(b"null")


class PodStatus(Wire):
    phase: Annotated[str, 1] = ""
    reason: Annotated[str, 4] = ""
    conditions: Annotated[tuple[PodCondition, ...], 2] = ()
    nominated_node_name: Annotated[str, 11] = ""
    container_statuses: Annotated[tuple[ContainerStatus, ...], 8] = ()
    init_container_statuses: Annotated[tuple[ContainerStatus, ...], 10] = ()
    resize: Annotated[str, 14] = ""
    resources: Annotated[Resources | None, 20] = None
    allocated_resources: Annotated[Quantities, 19] = {}
    start_time: Annotated[datetime | None, 7] = None


class Pod(Object):
    spec: Annotated[PodSpec, 2] = field(default_factory=PodSpec)
    status: Annotated[PodStatus, 3] = field(default_factory=PodStatus)


class PodReader:
    def __init__(self, shapes: dict[str, objects.PodShape]) -> None:
        self._shapes = shapes
        self._digests: dict[bytes, str] = {}
        self._held: dict[bytes, _Held] = {}

    def read(self, pod: Pod) -> objects.Pod:
        """Takes out of `pod` what is its alone, so that the rest is the same for its siblings.

        `protobuf_pods.py` names the fields that differ between siblings, and must know what is made of them.
        """
        meta, spec, status = pod.metadata, pod.spec, pod.status
        namespace = intern(meta.namespace or "default")
        node = intern(spec.node_name)
        if len(meta.name) > SURELY_SHORT or len(node) > SURELY_SHORT:
            check_length("its name, or its node's,", meta.name, node)

        controller = meta.controller
        controller_kind = controller.kind if controller else ""
        is_static = meta.annotations.mirror is not None or controller_kind == "Node"

        identity = _take_identity_labels(meta.labels)
        claims = _take_claims(spec, meta.name) if spec.volumes else ()
        pin = _take_pin(spec) if controller_kind == "DaemonSet" else ""
        spec.node_name = ""
        digest = self._shape_digest(namespace, meta.labels, None if is_static else controller, spec)

        phase = _PHASES.get(status.phase or ("Running" if node else "Pending"), "Unknown")
        reasons = [condition.reason for condition in status.conditions if condition.reason]
        is_ready = _is_ready(status.conditions)
        held, held_by_totals = self._held_resources(digest, status, reasons) if node else _AS_REQUESTED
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
            static=is_static,
            terminating=meta.deletion_timestamp is not None,
            evicted_by_taint="DeletionByTaintManager" in reasons,
            evicted_by_device_taint="DeletionByDeviceTaintManager" in reasons,
            held=held,
            held_by_totals=held_by_totals,
            nominated="" if node else status.nominated_node_name,
            refusal=None if node else _refusal(status.conditions),
            waiting="" if is_ready else _waiting(status),
            ready=is_ready,
            failure=status.reason[:_LONGEST_REASON] if phase == "Failed" else "",
            started=epoch(status.start_time),
            preempted="PreemptionByScheduler" in reasons,
        )

    def _shape_digest(
        self, namespace: str, labels: dict[str, str], controller: OwnerReference | None, spec: PodSpec
    ) -> str:
        """Makes and files the shape, if this is the first pod to have it."""
        key = _encode((namespace, labels, controller, spec))
        if digest := self._digests.get(key):
            return digest
        check_length("its namespace", namespace)
        shape = to_shape(namespace, labels, to_owner(controller), spec)
        digest = shape.digest()
        self._digests[key] = digest
        self._shapes[digest] = shape
        return digest

    def _held_resources(self, digest: str, status: PodStatus, reasons: list[str]) -> _Held:
        statuses = status.container_statuses + status.init_container_statuses
        if not (statuses or status.resources):
            return _AS_REQUESTED
        infeasible = status.resize == "Infeasible" or "Infeasible" in reasons
        key = _encode((digest, infeasible, statuses, status.resources, status.allocated_resources))
        if key not in self._held:
            containers = {each.name: _reported(each) for each in statuses if each.resources or each.allocated_resources}
            self._held[key] = _resized(Resize(self._shapes[digest], containers, _reported(status), infeasible))
        return self._held[key]


def _take_identity_labels(labels: dict[str, str]) -> tuple[tuple[str, str], ...]:
    if objects.IDENTITY_LABELS.isdisjoint(labels):
        return ()
    keys = sorted(objects.IDENTITY_LABELS & labels.keys())
    return tuple((key, labels.pop(key)) for key in keys)


def _take_claims(spec: PodSpec, pod_name: str) -> tuple[objects.ClaimUse, ...]:
    """Of the volumes, only disks, inline CSI volumes and emptyDirs stay: no other kind bears on the shape."""
    claims = to_claims(spec, pod_name)
    spec.volumes = [volume for volume in spec.volumes if volume.disk or volume.csi or volume.empty_dir]
    return claims


def _take_pin(spec: PodSpec) -> str:
    """Takes out the node affinity by which the DaemonSet controller ties each pod to its node."""
    affinity = spec.affinity.node_affinity if spec.affinity else None
    if not affinity or not affinity.required:
        return ""
    terms = affinity.required.node_selector_terms
    if len(terms) != 1 or terms[0].match_expressions or len(terms[0].match_fields) != 1:
        return ""
    requirement = terms[0].match_fields[0]
    if requirement.key != "metadata.name" or requirement.operator != "In" or len(requirement.values) != 1:
        return ""
    affinity.required = None
    return intern(requirement.values[0])


def _reported(status: ContainerStatus | PodStatus) -> Reported:
    allocated = to_millis(status.allocated_resources) if status.allocated_resources else {}
    if status.resources is None:
        return Reported(allocated)
    is_settled = status.resources.requests == status.allocated_resources
    return Reported(allocated, allocated if is_settled else to_millis(status.resources.requests))


def _resized(resize: Resize) -> _Held:
    if resize.is_as_requested:
        return _AS_REQUESTED
    held, by_totals = resize.held_by_containers(), resize.held_by_totals()
    if held != by_totals:
        return held, by_totals
    return _AS_REQUESTED if held == resize.shape.requests else (held, None)


def _is_ready(conditions: tuple[PodCondition, ...]) -> bool | None:
    for condition in conditions:
        if condition.type == "Ready":
            return condition.status == "True"
    return None


def _refusal(conditions: tuple[PodCondition, ...]) -> objects.Condition | None:
    for condition in conditions:
        is_unscheduled = condition.type == "PodScheduled" and condition.status == "False"
        if is_unscheduled and condition.reason not in ("", "SchedulingGated"):
            message = condition.message[:_LONGEST_MESSAGE]
            return objects.Condition(condition.status, condition.reason, message, _since(condition))
    return None


def _since(condition: PodCondition) -> int:
    try:
        return epoch(msgspec.json.decode(condition.last_transition_time, type=datetime | None))
    except msgspec.ValidationError:
        # No verdict rests on this time, and the API server accepts years that Python does not.
        return 0


def _waiting(status: PodStatus) -> str:
    for container in status.init_container_statuses + status.container_statuses:
        if container.state and container.state.waiting:
            return container.state.waiting.reason
    return ""
