"""What objects of every kind have in common, as the API serves them."""

from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from scheduling.engine.errors import InputError
from scheduling.engine.model.namespace_annotations import (
    DEFAULT_TOLERATIONS,
    PROJECT_SELECTOR,
    TOLERATION_WHITELIST,
    UPSTREAM_SELECTOR,
)
from scheduling.engine.model.objects import Owner
from scheduling.engine.model.quantity import in_scheduler_units, overflows, parse_millis
from scheduling.engine.model.selectors import NodeTerm, Selector, from_labels
from scheduling.sources.limits import LONGEST_NAME

Int32 = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Quantity = str | int | float
Quantities = dict[str, Quantity]

SURELY_SHORT = LONGEST_NAME // 4  # characters, of up to four bytes each

_BUILT_IN_GROUPS = ("", "apps", "batch", "extensions")
_BUILT_IN_OWNERS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "Node", "Pod")
_LAST_SECOND = 253_402_300_799  # of the year 9999
# The store holds 64 bits. CPU is summed in thousandths, so it needs room to spare.
_MOST_MILLIS = 2**63 - 1
_MOST_CPU_MILLIS = 2**48
_BACKSLASH = ord("\\")
_encode_json = msgspec.json.Encoder().encode


class Wire(Struct, rename="camel", gc=False, omit_defaults=True):
    """Each field that a pod can hold is `Annotated` with its number in Kubernetes' protobuf: see `protobuf.py`."""


class Numbered:
    """The numbers of a struct's fields, where they depend on what holds it."""

    def __init__(self, **numbers: int) -> None:
        self.numbers = numbers


class OwnerReference(Wire):
    kind: Annotated[str, 1]
    name: Annotated[str, 3]
    api_version: Annotated[str, 5] = ""
    uid: Annotated[str, 4] = ""
    controller: Annotated[bool, 6] = False


class Annotations(Wire):
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")
    revision: str = field(default="", name="deployment.kubernetes.io/revision")
    template_generation: str = field(default="", name="deprecated.daemonset.template.generation")
    helm_release: str = field(default="", name="meta.helm.sh/release-name")
    argo_tracking: str = field(default="", name="argocd.argoproj.io/tracking-id")
    bind_completed: str | None = field(default=None, name="pv.kubernetes.io/bind-completed")
    pod_claim_name: str = field(default="", name="resource.kubernetes.io/pod-claim-name")
    selected_node: str = field(default="", name="volume.kubernetes.io/selected-node")
    storage_class: str | None = field(default=None, name="volume.beta.kubernetes.io/storage-class")
    node_selector: str | None = field(default=None, name=UPSTREAM_SELECTOR.key)
    project_selector: str | None = field(default=None, name=PROJECT_SELECTOR.key)
    project_mark: str | None = field(default=None, name=PROJECT_SELECTOR.mark)
    default_tolerations: str = field(default="", name=DEFAULT_TOLERATIONS)
    toleration_whitelist: str = field(default="", name=TOLERATION_WHITELIST)


class Metadata(Wire):
    name: Annotated[str, 1] = ""
    generate_name: Annotated[str, 2] = ""
    namespace: Annotated[str, 3] = ""
    uid: Annotated[str, 5] = ""
    resource_version: Annotated[str, 6] = ""
    creation_timestamp: Annotated[datetime | None, 8] = None
    deletion_timestamp: Annotated[datetime | None, 9] = None
    labels: Annotated[dict[str, str], 11] = {}
    annotations: Annotated[Annotations, 12] = field(default_factory=Annotations)
    owner_references: Annotated[tuple[OwnerReference, ...], 13] = ()

    @property
    def key(self) -> str:
        return f"{self.namespace or 'default'}/{self.name}"

    @property
    def controller(self) -> OwnerReference | None:
        for reference in self.owner_references:
            if reference.controller:
                return reference
        return None


class Object(Wire, kw_only=True):
    kind: str = ""
    api_version: str = ""
    metadata: Annotated[Metadata, 1] = field(default_factory=Metadata)


class Condition(Wire):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class LabelSelector(Wire):
    match_labels: Annotated[dict[str, str], 1] = {}
    match_expressions: Annotated[Selector, 2] = ()


class NodeSelector(Wire):
    node_selector_terms: Annotated[tuple[NodeTerm, ...], 1] = ()


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def to_owner(reference: OwnerReference | None) -> Owner | None:
    if reference is None:
        return None
    check_length("its owner's name", reference.api_version, reference.kind, reference.name)
    # Other projects have a Job or a StatefulSet of their own, which kubectl must not take for the built-in one.
    group = group_of(reference.api_version)
    is_namesake = reference.kind in _BUILT_IN_OWNERS and group not in _BUILT_IN_GROUPS
    return Owner(f"{reference.kind}.{group}" if is_namesake else reference.kind, reference.name)


def to_selector(selector: LabelSelector | None) -> Selector | None:
    return None if selector is None else from_labels(selector.match_labels) + selector.match_expressions


def epoch(time: datetime | None) -> int:
    if not time:
        return 0
    if not time.tzinfo:
        time = time.replace(tzinfo=UTC)
    seconds = int(time.timestamp())
    return seconds if 0 <= seconds <= _LAST_SECOND else 0


def to_millis(quantities: Quantities) -> dict[str, int]:
    """A request for more than any node has, such as 1Ei, is valid. It is capped, and still fits nowhere."""
    amounts = {}
    for resource, quantity in quantities.items():
        millis = parse_millis(quantity)
        most = _MOST_CPU_MILLIS if resource == "cpu" else _MOST_MILLIS
        if millis > most and overflows(resource, millis):
            raise InputError(f"{str(quantity)[:40]} of {resource[:80]} is more than the scheduler can count")
        amounts[resource] = max(0, min(millis, most))
    return amounts


def to_capped_millis(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    """For limits and quotas, which the scheduler never counts, so that no amount is too large."""
    return {resource: max(0, min(parse_millis(quantity), _MOST_MILLIS)) for resource, quantity in quantities.items()}


def check_length(what: str, *texts: str) -> None:
    for text in texts:
        if len(text) > SURELY_SHORT and len(text.encode()) > LONGEST_NAME:
            raise InputError(f"{what} is longer than {LONGEST_NAME} bytes")


def to_bytes(quantity: Quantity) -> int:
    return in_scheduler_units("storage", parse_millis(quantity))


def disguised(identifier: str) -> str:
    """Disk identifiers are only compared, and can hold account names and addresses."""
    return blake2b(identifier.encode(), digest_size=8).hexdigest()


def without_nuls[T](record: T) -> T:
    """Postgres cannot hold a NUL, and the API server lets one into any message or annotation."""
    text = _encode_json(record)
    # The search for one byte is much the quicker, and nearly always settles it.
    if _BACKSLASH in text and b"\\u0000" in text:
        return msgspec.json.decode(text.replace(b"\\u0000", b"\\ufffd"), type=type(record))
    return record
