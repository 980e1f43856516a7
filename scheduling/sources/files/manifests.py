"""Manifests that have not been applied yet, such as the output of helm template or kustomize."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any

import msgspec

from scheduling.engine.admission.manifest_lint import mistakes_in
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.release import Manifest, first_mistakes
from scheduling.engine.workloads.rollouts import Scale
from scheduling.sources.files.documents import Document, UnrenderedTemplate, after_broken_document, documents
from scheduling.sources.files.streams import blaming, read_bytes
from scheduling.sources.limits import LARGEST_MANIFEST
from scheduling.sources.wire import controllers
from scheduling.sources.wire.common import Object
from scheduling.sources.wire.decoding import UNDECODABLE, decode_parsed, describe
from scheduling.sources.wire.intake import Intake, Progress, convert, read_in_part
from scheduling.sources.wire.kinds import KINDS, POD, Kind, find_kind

# What else in a manifest bears on where its pods can go.
_SUPPORTING_KINDS = (
    "RuntimeClass",
    "PersistentVolumeClaim",
    "Namespace",
    "ResourceQuota",
    "LimitRange",
    "PriorityClass",
    "StorageClass",
    "PersistentVolume",
)
_CLAIM = KINDS["PersistentVolumeClaim"]
_MOST_BROKEN_DOCUMENTS = 10


def read_manifests(
    files: Iterable[tuple[str, IO[bytes]]], namespace: str, warn: Progress = lambda text: None
) -> Manifest:
    """`namespace` is for objects that name none. `warn` hears of each workload whose kind podfit cannot judge.

    A mistake costs only its own object, document or file. It raises where that leaves nothing to judge.
    """
    reader = _Reader(namespace, warn)
    names = []
    for name, stream in files:
        names.append(name)
        reader.add_file(name, stream)
    manifest = reader.manifest
    if manifest.mistakes and not manifest.workloads:
        raise InputError("\n".join(first_mistakes(manifest.mistakes)))
    if not manifest.workloads:
        raise InputError(f"There is no pod or workload in {', '.join(names[:5]) or 'that folder'}: nothing to judge.")
    return manifest


class _Reader:
    def __init__(self, namespace: str, warn: Progress) -> None:
        self._namespace = namespace
        self._warn = warn
        self._intake = Intake()
        self.manifest = Manifest([], self._intake.objects)

    def add_file(self, name: str, stream: IO[bytes]) -> None:
        try:
            with blaming(name):
                for document in self._documents(name, read_bytes(stream, LARGEST_MANIFEST)):
                    self._add_document(name, document)
        except InputError as error:
            self.manifest.mistakes.append(str(error))

    def _documents(self, name: str, data: bytes) -> Iterator[Document]:
        """After a document that is not valid YAML, it goes on with the next."""
        for _ in range(_MOST_BROKEN_DOCUMENTS):
            try:
                yield from documents(data)
                return
            except InputError as error:
                if not (data := after_broken_document(data, error)):
                    raise
                self.manifest.mistakes.append(f"{name}: {error}.")
        yield from documents(data)

    def _add_document(self, name: str, document: Document) -> None:
        where = f"{name}, document at line {document.line}" if document.line else name
        for position, raw in enumerate(document.items):
            try:
                item = msgspec.json.decode(raw)
            except UNDECODABLE as error:
                self.manifest.mistakes.append(f"{name}: in {document.place_of(position)}, {describe(error)}.")
                continue
            if isinstance(item, dict):
                # Its list may be the only one to name its kind.
                item["kind"] = str(item.get("kind") or document.item_kind)
                place = f"{where}: {_title(item)}"
                self.manifest.mistakes += [f"{place}: {mistake}" for mistake in self._add_object(place, item)]

    def _add_object(self, place: str, item: dict[str, Any]) -> list[str]:
        """Returns its mistakes. With any, it is left out."""
        try:
            kind = find_kind(item["kind"], str(item.get("apiVersion") or ""))
            if not kind or kind.name not in (*POD_SPEC_PATHS, *_SUPPORTING_KINDS):
                if _makes_pods(item):
                    self._warn(f"{place} is not judged: podfit does not know this kind and apiVersion.")
                return []
            if mistakes := list(mistakes_in(item)):
                return mistakes
            self.manifest.workloads += _read(kind, item, self._namespace, self._intake, self.manifest.scales)
        except UNDECODABLE as error:
            self._keep_place_of_claim(item, describe(error))
            return [f"{describe(error)}."]
        return []

    def _keep_place_of_claim(self, item: dict[str, Any], problem: str) -> None:
        """So that the workload which mounts it is not told that there is no such claim."""
        if item["kind"] == _CLAIM.name:
            salvaged, flaw = read_in_part(_CLAIM, msgspec.Raw(msgspec.json.encode(item)), problem)
            salvaged.metadata.namespace = salvaged.metadata.namespace or self._namespace
            self._intake.add_stand_in(_CLAIM, salvaged, flaw)


def _title(item: dict[str, Any]) -> str:
    meta = item.get("metadata")
    name = (meta.get("name") or meta.get("generateName")) if isinstance(meta, dict) else None
    return f"{item['kind'] or 'an object with no kind'} {name if isinstance(name, str) else ''}".strip()


def _makes_pods(value: Any) -> bool:
    """Whether a list of containers lies anywhere inside. In a CRD's schema, `containers` is a mapping."""
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(_makes_pods, value.values()))
    return isinstance(value, list) and any(map(_makes_pods, value))


def _read(
    kind: Kind, item: dict[str, Any], namespace: str, intake: Intake, scales: dict[str, Scale]
) -> list[Controller]:
    wire: Object
    if kind is POD:
        # A pod is its own template.
        template = decode_parsed(controllers.Template, item)
        wire = controllers.Controller(controllers.ControllerSpec(template), metadata=template.metadata)
    else:
        wire = decode_parsed(kind.wire, item)
    meta = wire.metadata
    meta.name = meta.name or meta.generate_name
    meta.namespace = meta.namespace or namespace
    meta.owner_references = ()
    if not isinstance(wire, controllers.Controller):
        intake.add(kind, wire)
        return []
    workload = convert(partial(controllers.to_controller, kind.name), wire)
    if not (workload.name and workload.template and workload.template.containers):
        raise InputError(f"it needs a name, and containers under {'.'.join(POD_SPEC_PATHS[kind.name])}")
    # In quotes, a template's actions are valid YAML. Nothing that scheduling reads may hold braces.
    if b"{{" in msgspec.json.encode((workload.name, workload.template)):
        raise UnrenderedTemplate
    scales[WorkloadRef(kind.name, workload.namespace, workload.name).key] = controllers.to_scale(kind.name, wire)
    return [workload]
