"""From a manifest's files to its objects. Of one with no bearing on pods, such as a Secret, only the name is kept."""

from collections.abc import Iterator
from typing import IO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.sources.files import custom_kinds
from scheduling.sources.files.autoscalers import autoscaler_in
from scheduling.sources.files.custom_kinds import Parsed
from scheduling.sources.files.documents import Document, after_broken_document, documents, line_of
from scheduling.sources.files.field_lines import FieldLines
from scheduling.sources.files.manifest_contents import HelmSources, Skipped, Source
from scheduling.sources.files.streams import blaming, read_bytes
from scheduling.sources.limits import LARGEST_MANIFEST
from scheduling.sources.wire.common import without_nuls
from scheduling.sources.wire.decoding import UNDECODABLE, describe
from scheduling.sources.wire.kinds import Kind, find_kind

# What else in a manifest bears on where its pods can go.
_SUPPORTING_KINDS = (
    "RuntimeClass",
    "PersistentVolumeClaim",
    "Namespace",
    "ResourceQuota",
    "LimitRange",
    "PriorityClass",
    "MutatingWebhookConfiguration",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "StorageClass",
    "PersistentVolume",
    "NodePool",
    "DeviceClass",
    "DeviceTaintRule",
    "ResourceClaim",
    "ResourceClaimTemplate",
)
_MOST_BROKEN_DOCUMENTS = 10


class ManifestObject(Struct, tag=True):
    source: Source
    item: Parsed

    def __post_init__(self) -> None:
        self.item["kind"] = str(self.item.get("kind") or "")


class PassedOver(Struct, tag=True):
    entry: Skipped


class Unparsed(Struct, tag=True):
    source: Source
    text: str
    place: str = ""


Part = ManifestObject | PassedOver | Unparsed


def parts_of(name: str, stream: IO[bytes], field_lines: dict[str, FieldLines]) -> Iterator[Part]:
    """It adds the file to `field_lines`."""
    try:
        with blaming(name):
            data = read_bytes(stream, LARGEST_MANIFEST)
            field_lines[name] = FieldLines(data)
            yield from _parts_of_text(name, data)
    except InputError as error:
        yield Unparsed(Source(name, line_of(error)), str(error))


def _parts_of_text(name: str, data: bytes) -> Iterator[Part]:
    """After a document that is not valid YAML, it goes on with the next."""
    helm = HelmSources(data)
    for broken in range(_MOST_BROKEN_DOCUMENTS + 1):
        try:
            for document in documents(data):
                yield from _parts_of_document(Source(name, document.line, helm.template_at(document.line)), document)
            return
        except InputError as error:
            if broken == _MOST_BROKEN_DOCUMENTS or not (data := after_broken_document(data, error)):
                raise
            line = line_of(error)
            yield Unparsed(Source(name, line, helm.template_at(line)), f"{error}.", name)


def _parts_of_document(source: Source, document: Document) -> Iterator[Part]:
    for position, raw in enumerate(document.items):
        try:
            item = msgspec.json.decode(raw)
        except UNDECODABLE as error:
            yield Unparsed(source, f"in {document.place_of(position)}, {describe(error)}.", source.file)
            continue
        if not isinstance(item, dict):
            continue
        # Its list may be the only one to name its kind.
        item["kind"] = str(item.get("kind") or document.item_kind)
        own = replace(source, item=f"items[{position}].") if document.is_list else source
        yield from _as_parts(own, item)


def _as_parts(source: Source, item: Parsed) -> list[Part]:
    try:
        if _is_needed(item):
            return [ManifestObject(source, item)]
        entry = skipped_entry(source, item)
    except UNDECODABLE:
        return [ManifestObject(source, item)]  # Its reader says what is wrong.
    return [PassedOver(entry)] if item["kind"] or entry.may_make_pods else []


def _is_needed(item: Parsed) -> bool:
    if kind_to_read(item) or autoscaler_in(item, usual_namespace=""):
        return True
    is_custom = custom_kinds.is_custom(str(item.get("apiVersion") or ""))
    return is_custom and bool(custom_kinds.pod_templates(item) or custom_kinds.borrowed_workload(item))


def kind_to_read(item: Parsed) -> Kind | None:
    kind = find_kind(item["kind"], str(item.get("apiVersion") or ""))
    return kind if kind and kind.name in (*POD_SPEC_PATHS, *_SUPPORTING_KINDS) else None


def skipped_entry(source: Source, item: Parsed) -> Skipped:
    return without_nuls(Skipped(item["kind"] or "Object", name_of(item), source, custom_kinds.may_make_pods(item)))


def name_of(item: Parsed) -> str:
    meta = item.get("metadata")
    name = (meta.get("name") or meta.get("generateName")) if isinstance(meta, dict) else None
    return name if isinstance(name, str) else ""
