"""The mistakes that people make when they write where a pod should run, named with their place and their cure."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import msgspec

from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.engine.model.selectors import LABEL_KEY, LABEL_VALUE
from scheduling.engine.model.taints import EFFECTS, NO_EXECUTE, OPERATORS, Toleration

_TOLERATION_FIELDS = ("key", "operator", "value", "effect", "tolerationSeconds")
_PLACEMENT_FIELDS = ("tolerations", "nodeSelector", "affinity", "topologySpreadConstraints")
_AFFINITY_FIELDS = ("nodeAffinity", "podAffinity", "podAntiAffinity")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
# The fields that each of these may have. A misspelt one would be passed over, and the pod judged without it.
_KNOWN_FIELDS = {
    "affinity": _AFFINITY_FIELDS,
    **dict.fromkeys(_AFFINITY_FIELDS, (_REQUIRED, _PREFERRED)),
    "nodeSelectorTerms": ("matchExpressions", "matchFields"),
    "labelSelector": ("matchLabels", "matchExpressions"),
    "matchExpressions": ("key", "operator", "values"),
    "resources": ("requests", "limits", "claims"),
}
# These gain fields with new versions of Kubernetes, so only a name that is nearly one of these is a mistake.
_OPEN_FIELDS = {
    "spec": (*_PLACEMENT_FIELDS, "nodeName", "initContainers", "runtimeClassName", "schedulerName"),
    **dict.fromkeys(("containers", "initContainers"), ("resources",)),
    _REQUIRED: ("nodeSelectorTerms", "labelSelector", "topologyKey", "namespaces", "namespaceSelector"),
    "topologySpreadConstraints": ("maxSkew", "topologyKey", "whenUnsatisfiable", "labelSelector", "minDomains"),
}
# Below these the keys are the author's own, or belong to another schema.
_FREE_FORM = ("labels", "annotations", "matchLabels", "volumes", "volumeClaimTemplates", "managedFields", "status")


def mistakes_in(manifest: dict[str, Any]) -> Iterator[str]:
    if not (path := POD_SPEC_PATHS.get(manifest["kind"])):
        return
    pod_spec = ".".join(path)
    for place, key, value in _fields(manifest, ""):
        field = _join(place, key)
        if key in _PLACEMENT_FIELDS and place != pod_spec:
            yield f"{field} is at the wrong level, where Kubernetes does not read it: move it to {pod_spec}."
        elif place == pod_spec and key.lower() in ("toleration", "tolerations", "taints") and key != "tolerations":
            yield f"{field} is not a field: write tolerations."
        elif place == pod_spec and key in _AFFINITY_FIELDS:
            yield f"{field} is at the wrong level: move it to {pod_spec}.affinity."
        elif key == "tolerations":
            yield from _in_tolerations(field, value)
        elif key == "nodeSelector" and isinstance(value, dict):
            for label, text in value.items():
                yield from _unquoted(f"{place}.{key}.{label}", text)
        elif place.startswith(pod_spec):
            yield from _misspelt(place, key)


@lru_cache(maxsize=4096)
def toleration_mistakes(tolerations: tuple[Toleration, ...]) -> tuple[str, ...]:
    """For a template that is already stored."""
    return tuple(_in_tolerations("tolerations", list(msgspec.to_builtins(tolerations))))


def _misspelt(place: str, key: str) -> Iterator[str]:
    parent = place.rpartition(".")[2].partition("[")[0]
    fields = _KNOWN_FIELDS.get(parent) or _OPEN_FIELDS.get(parent, ())
    if key in fields:
        return
    if parent in _KNOWN_FIELDS or _is_nearly_one_of(key, fields):
        yield f"{place}.{key} is not a field: {_suggestion(key, fields)}."


def _is_nearly_one_of(key: str, fields: tuple[str, ...]) -> bool:
    return bool(get_close_matches(key[:64].lower(), [field.lower() for field in fields], n=1, cutoff=0.88))


def _join(place: str, key: str) -> str:
    return f"{place}.{key}" if place else key


def _fields(value: Any, place: str) -> Iterator[tuple[str, str, Any]]:
    """The place, key and value of each field, at any depth."""
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _fields(item, f"{place}[{position}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            if item is not None and key not in _FREE_FORM:
                yield place, key, item
                if key not in ("tolerations", "nodeSelector"):
                    yield from _fields(item, _join(place, key))


def _unquoted(place: str, value: Any) -> Iterator[str]:
    if isinstance(value, bool | int | float):
        text = json.dumps(value)
        yield f'{place} is an unquoted {text}, which YAML does not read as text: write "{text}".'


def _in_tolerations(place: str, tolerations: Any) -> Iterator[str]:
    if not isinstance(tolerations, list):
        yield f'{place} is not a list: start each toleration with "- ".'
        return
    for position, toleration in enumerate(tolerations):
        if isinstance(toleration, dict):
            fields = {key: value for key, value in toleration.items() if value is not None}
            yield from _in_toleration(f"{place}[{position}]", fields)
        else:
            yield f"{place}[{position}] is not a toleration: give it a key, operator, value and effect."


def _in_toleration(place: str, toleration: dict[str, Any]) -> Iterator[str]:
    for name in sorted(toleration.keys() - set(_TOLERATION_FIELDS)):
        yield f"{place}.{name} is not a field: {_suggestion(name, _TOLERATION_FIELDS)}."
    yield from _unquoted(f"{place}.key", toleration.get("key"))
    yield from _unquoted(f"{place}.value", toleration.get("value"))
    key = toleration.get("key")
    if isinstance(key, str) and key and not re.fullmatch(LABEL_KEY, key):
        yield f"{place}.key is {key[:80]}, which Kubernetes refuses: key, value and effect each have their own field."
    value = toleration.get("value")
    is_compared = toleration.get("operator", "") in ("", "Equal")
    if is_compared and isinstance(value, str) and not re.fullmatch(f"{LABEL_VALUE}?", value) and "{{" not in value:
        yield f"{place}.value is {value[:80]}, which Kubernetes refuses: write the taint's value, or use Exists."
    yield from _in_operator(place, toleration)
    yield from _in_effect(place, toleration)


def _in_operator(place: str, toleration: dict[str, Any]) -> Iterator[str]:
    operator = toleration.get("operator") or "Equal"
    if operator not in OPERATORS:
        yield f"{place}.operator is {operator}, which Kubernetes refuses: {_suggestion(str(operator), OPERATORS)}."
    elif operator == "Exists" and toleration.get("value", "") != "":
        yield f"{place} has a value with operator Exists: drop the value, or use Equal."
    elif operator != "Exists" and not toleration.get("key"):
        yield f'{place} has no key, which needs operator Exists. Is a stray "- " splitting one toleration in two?'


def _in_effect(place: str, toleration: dict[str, Any]) -> Iterator[str]:
    effect = toleration.get("effect", "")
    if effect not in ("", *EFFECTS):
        yield f"{place}.effect is {effect}, which Kubernetes refuses: {_suggestion(str(effect), EFFECTS)}."
    elif "tolerationSeconds" in toleration and effect != NO_EXECUTE:
        yield f"{place} has tolerationSeconds, which needs effect NoExecute."


def _suggestion(written: str, choices: tuple[str, ...]) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(written[:64].lower().replace("_", ""), by_lower, n=1)
    return f"write {by_lower[close[0]]}" if close else f"write one of {', '.join(choices)}"
