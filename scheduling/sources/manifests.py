"""Manifests that have not been applied yet, such as the output of helm template or kustomize."""

import json
from collections.abc import Iterable
from typing import IO, Any

import msgspec

from scheduling.engine.errors import InputError
from scheduling.engine.manifest import Manifest
from scheduling.engine.mistakes import mistakes_in
from scheduling.engine.objects import Controller
from scheduling.engine.owners import POD_SPEC_PATHS
from scheduling.sources.documents import documents, read_bytes
from scheduling.sources.files import blaming
from scheduling.sources.intake import Intake, decode
from scheduling.sources.kinds import KINDS
from scheduling.sources.wire import controllers

LARGEST_MANIFEST = 64 * 2**20
# What else in a manifest bears on where its pods can go.
_SUPPORTING_KINDS = ("RuntimeClass", "PersistentVolumeClaim", "Namespace")


def read_manifests(files: Iterable[tuple[str, IO[bytes]]], namespace: str) -> Manifest:
    intake = Intake()
    workloads: list[Controller] = []
    mistakes: list[str] = []
    names = []
    for name, stream in files:
        names.append(name)
        with blaming(name):
            for document in documents(read_bytes(stream, LARGEST_MANIFEST)):
                for raw in document.items:
                    item = msgspec.json.decode(raw)
                    if not isinstance(item, dict):
                        continue
                    item["kind"] = str(item.get("kind") or document.item_kind)
                    place = f"{name}{f', document at line {document.line}' if document.line else ''}: {_title(item)}"
                    found = list(mistakes_in(item)) if _is_read(item) else []
                    mistakes += [f"{place}: {mistake}" for mistake in found]
                    if _is_read(item) and not found:
                        try:
                            workloads += _read(item, namespace, intake)
                        except (msgspec.ValidationError, InputError) as error:
                            mistakes.append(f"{place}: {error}.")
    if mistakes:
        raise InputError("\n".join(mistakes))
    if not workloads:
        raise InputError(f"There is no pod or workload in {', '.join(names) or 'that folder'}: nothing to judge.")
    return Manifest(workloads, intake.objects)


def _is_read(item: dict[str, Any]) -> bool:
    is_wanted = item["kind"] in (*POD_SPEC_PATHS, *_SUPPORTING_KINDS)
    return is_wanted and KINDS[item["kind"]].is_served_as(str(item.get("apiVersion") or ""))


def _title(item: dict[str, Any]) -> str:
    meta = item.get("metadata")
    return f"{item['kind']} {meta.get('name') or meta.get('generateName')}" if isinstance(meta, dict) else item["kind"]


def _read(item: dict[str, Any], namespace: str, intake: Intake) -> list[Controller]:
    name = item["kind"]
    if name == "Pod":
        # A pod is its own template.
        item = {"metadata": item.get("metadata"), "spec": {"template": item}}
    kind = KINDS["Deployment" if name == "Pod" else name]
    wire = decode(kind, json.dumps(item).encode())
    meta = wire.metadata
    meta.name, meta.namespace, meta.owner_references = meta.name or meta.generate_name, meta.namespace or namespace, ()
    if not isinstance(wire, controllers.Controller):
        intake.add(kind, wire)
        return []
    workload = controllers.to_controller(name, wire)
    if not (workload.name and workload.template and workload.template.containers):
        raise InputError(f"it needs a name, and containers under {'.'.join(POD_SPEC_PATHS[name])}")
    return [workload]
