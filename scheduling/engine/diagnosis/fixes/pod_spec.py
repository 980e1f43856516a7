"""The difference between two shapes, as a patch of a pod's spec and as YAML to paste."""

from typing import Any

import msgspec
import yaml
from msgspec.structs import replace

from scheduling.engine.indexes.near_miss import key_difference
from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.engine.model.objects import PodShape, Spread
from scheduling.engine.model.taints import Toleration

Json = dict[str, Any]
_CONSTRAINTS = "topologySpreadConstraints"


def spec_changes(before: PodShape, after: PodShape, authored: list[Toleration]) -> Json:
    """`authored` are the tolerations that the patched object has, without those that admission added."""
    spec: Json = {}
    if after.tolerations != before.tolerations:
        spec |= tolerating(_edited_tolerations(before, after, authored))
    if after.node_selector != before.node_selector:
        spec["nodeSelector"] = _selector_changes(before, after)
    if after.node_terms != before.node_terms:
        spec["affinity"] = _node_affinity(after)
    if constraints := _spread_changes(before, after):
        spec[_CONSTRAINTS] = constraints
    if after.priority_class != before.priority_class:
        # Admission refuses a pod whose own figures differ from its class's.
        spec |= {"priorityClassName": after.priority_class, "priority": None, "preemptionPolicy": None}
    return spec | _request_changes(before, after)


def renamed_topology_keys(before: PodShape, after: PodShape) -> dict[str, str]:
    """No patch can say these: kubectl tells spread constraints apart by that key."""
    old_keys = {spread.topology_key for spread in before.spread}
    new_keys = {spread.topology_key for spread in after.spread}
    dropped = [spread for spread in before.spread if spread.topology_key not in new_keys]
    renamed = {}
    for new in after.spread:
        sources = [old for old in dropped if replace(old, topology_key=new.topology_key) == new]
        if new.topology_key not in old_keys and sources:
            source = max(sources, key=lambda old: bool(key_difference(old.topology_key, new.topology_key)))
            renamed[source.topology_key] = new.topology_key
    return renamed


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


def _spread_changes(before: PodShape, after: PodShape) -> list[Json]:
    """Only the fields that change. kubectl merges them in, so selectors and the other constraints stay as written."""
    renamed = renamed_topology_keys(before, after)
    by_key = {spread.topology_key: spread for spread in after.spread}
    changes = []
    for old in before.spread:
        new = by_key.get(old.topology_key)
        if new == old or old.topology_key in renamed:
            continue
        if new is None:
            fields: Json = {"whenUnsatisfiable": "ScheduleAnyway", "minDomains": None}
        else:
            old_fields = _spread_fields(old)
            fields = {name: value for name, value in _spread_fields(new).items() if value != old_fields[name]}
            # Were this merged into a soft constraint with the same key, the API server would refuse the duplicate.
            fields["whenUnsatisfiable"] = "DoNotSchedule"
        changes.append({"topologyKey": old.topology_key, **fields})
    return changes


def split_off_twins(before: PodShape, spec: Json) -> tuple[Json, list[Json]]:
    """kubectl merges constraints by their key, so one that shares it with a soft one is changed by a JSON patch.

    Returns the rest of the changes, and that patch's operations, with paths from the pod's spec.
    """
    positions = {spread.topology_key: spread.position_beside_twin for spread in before.spread}
    merged, by_position = [], {}
    for change in spec.get(_CONSTRAINTS, []):
        if (position := positions.get(change["topologyKey"])) is None:
            merged.append(change)
        else:
            by_position[position] = change
    rest = {field: value for field, value in spec.items() if field != _CONSTRAINTS}
    if merged:
        rest[_CONSTRAINTS] = merged
    operations = []
    for position in sorted(by_position, reverse=True):  # a removal moves those after it
        operations += _operations_at(f"/{_CONSTRAINTS}/{position}", by_position[position])
    return rest, operations


def _operations_at(path: str, change: Json) -> list[Json]:
    expected = {"topologyKey": change["topologyKey"], "whenUnsatisfiable": "DoNotSchedule"}
    tests = [{"op": "test", "path": f"{path}/{field}", "value": value} for field, value in expected.items()]
    if change["whenUnsatisfiable"] == "ScheduleAnyway":
        # The API server refuses a second soft constraint with the same key.
        return [*tests, {"op": "remove", "path": path}]
    changed = {field: value for field, value in change.items() if field not in expected}
    return tests + [{"op": "add", "path": f"{path}/{field}", "value": value} for field, value in changed.items()]


def _spread_fields(spread: Spread) -> Json:
    return {
        "maxSkew": spread.max_skew,
        "minDomains": spread.min_domains,
        "nodeTaintsPolicy": "Honor" if spread.honours_taints else "Ignore",
        "nodeAffinityPolicy": "Honor" if spread.honours_affinity else "Ignore",
    }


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
        elif isinstance(value, list):
            kept[field] = [_without_nulls(item) if isinstance(item, dict) else item for item in value]
        elif value is not None:
            kept[field] = value
    return kept
