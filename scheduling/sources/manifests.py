"""Manifests that have not been applied yet, such as the output of helm template or kustomize."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any

import msgspec

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.owners import POD_SPEC_PATHS, controller_key
from scheduling.engine.manifest import Manifest
from scheduling.engine.mistakes import mistakes_in
from scheduling.engine.model.objects import Controller
from scheduling.engine.rollouts import Scale
from scheduling.engine.wording import count
from scheduling.sources.decoding import UNDECODABLE, decode_parsed, describe
from scheduling.sources.documents import UNRENDERED, documents
from scheduling.sources.intake import Intake, Progress, convert
from scheduling.sources.kinds import POD, Kind, find_kind
from scheduling.sources.limits import LARGEST_MANIFEST
from scheduling.sources.streams import blaming, read_bytes
from scheduling.sources.wire import controllers
from scheduling.sources.wire.common import Object

# What else in a manifest bears on where its pods can go.
_SUPPORTING_KINDS = ("RuntimeClass", "PersistentVolumeClaim", "Namespace")
_MOST_MISTAKES = 50


def read_manifests(
    files: Iterable[tuple[str, IO[bytes]]], namespace: str, warn: Progress = lambda text: None
) -> Manifest:
    """`namespace` is for objects that name none. `warn` hears of each workload whose kind podfit cannot judge."""
    intake, names = Intake(), []
    workloads: list[Controller] = []
    scales: dict[str, Scale] = {}
    mistakes: list[str] = []
    for name, stream in files:
        names.append(name)
        with blaming(name):
            for line, item in _objects(read_bytes(stream, LARGEST_MANIFEST)):
                place = f"{name}{f', document at line {line}' if line else ''}: {_title(item)}"
                kind = find_kind(item["kind"], str(item.get("apiVersion") or ""))
                if not kind or kind.name not in (*POD_SPEC_PATHS, *_SUPPORTING_KINDS):
                    if _makes_pods(item):
                        warn(f"{place} is not judged: podfit does not know this kind and apiVersion.")
                elif found := [f"{place}: {mistake}" for mistake in mistakes_in(item)]:
                    mistakes += found
                else:
                    try:
                        workloads += _read(kind, item, namespace, intake, scales)
                    except UNDECODABLE as error:
                        mistakes.append(f"{place}: {describe(error)}.")
    if mistakes:
        more = len(mistakes) - _MOST_MISTAKES
        raise InputError("\n".join(mistakes[:_MOST_MISTAKES] + [f"And {count(more, 'more mistake')}."] * (more > 0)))
    if not workloads:
        raise InputError(f"There is no pod or workload in {', '.join(names[:5]) or 'that folder'}: nothing to judge.")
    return Manifest(workloads, intake.objects, scales)


def _objects(data: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with the line at which its document starts, and with a kind even where only its list names one."""
    for document in documents(data):
        for position, raw in enumerate(document.items):
            try:
                item = msgspec.json.decode(raw)
            except UNDECODABLE as error:
                raise InputError(f"in {document.place_of(position)}, {describe(error)}") from error
            if isinstance(item, dict):
                yield document.line, item | {"kind": str(item.get("kind") or document.item_kind)}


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
    meta.name, meta.namespace, meta.owner_references = meta.name or meta.generate_name, meta.namespace or namespace, ()
    if not isinstance(wire, controllers.Controller):
        intake.add(kind, wire)
        return []
    workload = convert(partial(controllers.to_controller, kind.name), wire)
    if not (workload.name and workload.template and workload.template.containers):
        raise InputError(f"it needs a name, and containers under {'.'.join(POD_SPEC_PATHS[kind.name])}")
    # In quotes, a template's actions are valid YAML. Nothing that scheduling reads may hold braces.
    if b"{{" in msgspec.json.encode((workload.name, workload.template)):
        raise InputError(UNRENDERED)
    scales[controller_key(kind.name, workload.namespace, workload.name)] = controllers.to_scale(wire.spec)
    return [workload]
