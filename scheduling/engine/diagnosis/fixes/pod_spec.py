"""The difference between two shapes, as a patch of a pod's spec and as YAML to paste."""

from typing import Any

import msgspec
import yaml

from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.taints import Toleration

Json = dict[str, Any]


def spec_changes(before: PodShape, after: PodShape, authored: list[Toleration]) -> Json:
    """`authored` are the tolerations that the patched object has, without those that admission added."""
    spec: Json = {}
    if after.tolerations != before.tolerations:
        spec |= tolerating(_edited_tolerations(before, after, authored))
    if after.node_selector != before.node_selector:
        spec["nodeSelector"] = _selector_changes(before, after)
    if after.node_terms != before.node_terms:
        spec["affinity"] = _node_affinity(after)
    return spec | _request_changes(before, after)


def tolerating(tolerations: list[Toleration]) -> Json:
    return {"tolerations": msgspec.to_builtins(tolerations)}


def within(kind: str, spec: Json) -> Json:
    """A pod's spec, at the place where an object of this kind has it."""
    body = spec
    for field in reversed(POD_SPEC_PATHS[kind]):
        body = {field: body}
    return body


def snippet(kind: str, spec: Json, after: PodShape) -> str:
    if "nodeSelector" in spec:
        # A patch lists what changes, but a person pastes the snippet over the whole selector.
        spec = spec | {"nodeSelector": {entry.key: entry.values[0] for entry in after.node_selector}}
    return yaml.safe_dump(within(kind, _without_nulls(spec)), sort_keys=False)


def _edited_tolerations(before: PodShape, after: PodShape, authored: list[Toleration]) -> list[Toleration]:
    """kubectl replaces this list whole, so the patch repeats the entries that stay."""
    dropped = set(before.tolerations) - set(after.tolerations)
    present = {*before.tolerations, *authored}
    kept = [toleration for toleration in authored if toleration not in dropped]
    added = [toleration for toleration in after.tolerations if toleration not in present]
    return kept + added


def _selector_changes(before: PodShape, after: PodShape) -> Json:
    dropped: Json = {entry.key: None for entry in before.node_selector if entry not in after.node_selector}
    added: Json = {entry.key: entry.values[0] for entry in after.node_selector if entry not in before.node_selector}
    return dropped | added


def _node_affinity(shape: PodShape) -> Json:
    required = None
    if shape.node_terms:
        # By way of JSON, so that tuples become the lists that YAML can write.
        required = {"nodeSelectorTerms": msgspec.json.decode(msgspec.json.encode(shape.node_terms))}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def _request_changes(before: PodShape, after: PodShape) -> Json:
    spec: Json = {}
    for old, new in zip(before.containers, after.containers, strict=True):
        requests = {
            resource: _quantity(resource, millis)
            for resource, millis in new.request_millis.items()
            if millis != old.request_millis.get(resource)
        }
        if requests:
            field = "containers" if new.role == "app" else "initContainers"
            spec.setdefault(field, []).append({"name": new.name, "resources": {"requests": requests}})
    return spec


def _quantity(resource: str, millis: int) -> str:
    return f"{millis}m" if resource == "cpu" else f"{millis // 1000 // 2**20}Mi"


def _without_nulls(body: Json) -> Json:
    kept: Json = {}
    for field, value in body.items():
        if isinstance(value, dict):
            kept[field] = _without_nulls(value)
        elif value is not None:
            kept[field] = value
    return kept
