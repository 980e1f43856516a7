"""What an item in a file is, and whether an API server wrote it or a person did."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from scheduling.sources.files.documents import Document
from scheduling.sources.wire.kinds import NODE, POD, kind_meant

_NO_KIND = "no kind"


class _Header(Struct, rename="camel"):
    kind: Any = None
    api_version: Any = None


class _Marks(Struct, rename="camel"):
    uid: Any = None
    resource_version: Any = None


class _Marked(Struct):
    metadata: _Marks


_decode_header = msgspec.json.Decoder(_Header).decode
_decode_marked = msgspec.json.Decoder(_Marked).decode


def type_of(raw: Raw) -> tuple[str, str]:
    """The kind and apiVersion, both empty for what is no Kubernetes object."""
    with suppress(msgspec.ValidationError):
        header = _decode_header(raw)
        return str(header.kind or _kind_by_shape(msgspec.json.decode(raw))), str(header.api_version or "")
    return "", ""


def _kind_by_shape(item: dict[str, Any]) -> str:
    """Some collectors write objects that say nowhere what they are."""
    spec, status = item.get("spec"), item.get("status")
    if isinstance(spec, dict) and "containers" in spec:
        return POD.name
    if isinstance(status, dict) and not status.keys().isdisjoint(("nodeInfo", "allocatable")):
        return NODE.name
    return _NO_KIND if "metadata" in item else ""


def is_hand_written(documents: Iterable[Document]) -> bool:
    """Whether there are objects of kinds that podfit reads, and none has a uid or a resourceVersion."""
    has_objects = False
    for document in documents:
        for raw in document.items:
            name, api_version = (document.item_kind, document.api_version) if document.item_kind else type_of(raw)
            if kind_meant(name, api_version):
                if _was_served(raw):
                    return False
                has_objects = True
    return has_objects


def _was_served(raw: Raw) -> bool:
    try:
        marks = _decode_marked(raw).metadata
    except msgspec.ValidationError:
        return False
    return bool(marks.uid or marks.resource_version)
