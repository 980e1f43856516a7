"""Pod templates inside kinds that podfit does not know, found by their structure alone."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from scheduling.engine.workloads.rollouts import Scale
from scheduling.sources.wire.common import group_of

Parsed = dict[str, Any]

_TEMPLATE_KEYS = ("template", "templatespec")
_CONTAINER_NAME = re.compile(r"[a-z0-9][-a-z0-9]*")
_COUNT_KEYS = ("replicas", "parallelism", "count", "minReplicas")
_NAME_KEYS = ("name", "groupName")
# Fields by which an object asks an operator for pods, or for other manifests, with no template of its own.
_SIGNS_OF_PODS = frozenset(
    {
        *("containers", "image", "replicas", "instances", "requests", "storage", "serviceAccountName"),
        *("nodeSelector", "tolerations", "affinity", "podTemplate", "workloadRef"),
        *("chart", "repoURL", "sourceRef"),
    }
)


class FoundTemplate(NamedTuple):
    path: str  # such as spec.workerGroupSpecs[0].template
    group: str  # what tells it from the object's other templates
    template: Parsed
    replicas: int | None  # None where nothing above it gives a number


def is_custom(api_version: str) -> bool:
    group = group_of(api_version)
    return "." in group and not group.endswith(".k8s.io")


def pod_templates(item: Parsed) -> list[FoundTemplate]:
    return list(_templates_in(item.get("spec"), "spec", "", None))


def group_names(templates: list[FoundTemplate]) -> tuple[str, ...]:
    """Templates that would share a name go by their paths."""
    uses = Counter(found.group for found in templates)
    return tuple(found.group if uses[found.group] == 1 else found.path for found in templates)


def borrowed_workload(item: Parsed) -> tuple[str, str] | None:
    """The kind and name of the workload whose template it uses in place of its own."""
    match item:
        case {"spec": {"workloadRef": {"kind": str(kind), "name": str(name)}}}:
            return kind, name
    return None


def count_in(holder: Parsed) -> int | None:
    numbers: dict[str, int] = {key: value for key, value in holder.items() if type(value) is int}
    count = next((numbers[key] for key in _COUNT_KEYS if key in numbers), None)
    if count is None:
        return None
    return max(count, numbers.get("minReplicas", 0)) * numbers.get("numOfHosts", 1)


def with_strategy(scale: Scale, item: Parsed) -> Scale:
    """An object with a strategy starts new pods beside its old ones, as a Deployment does."""
    strategy = item["spec"].get("strategy")
    if not isinstance(strategy, dict) or strategy.get("type") == "Recreate":
        return scale
    fields = dict(_fields(strategy))
    keeps_stable_set = "trafficRouting" in fields and not fields.get("dynamicStableScale")
    if "blueGreen" in strategy or keeps_stable_set:
        return replace(scale, max_surge="100%", max_unavailable=0, switches_at_once=True)
    amounts = {key: value for key, value in _fields(strategy) if isinstance(value, int | str)}
    return replace(scale, max_surge=amounts.get("maxSurge", "25%"), max_unavailable=amounts.get("maxUnavailable"))


def may_make_pods(item: Parsed) -> bool:
    if not is_custom(str(item.get("apiVersion") or "")):
        return item["kind"] != "PodTemplate" and _has_containers(item)
    # With an empty spec, all is left to an operator's defaults.
    return item.get("spec") == {} or any(key in _SIGNS_OF_PODS for key, _ in _fields(item.get("spec")))


def _has_containers(item: Parsed) -> bool:
    """In a CRD's schema, `containers` is a mapping."""
    return any(key == "containers" and isinstance(value, list) for key, value in _fields(item))


def _fields(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for entry in value:
            yield from _fields(entry)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield key, inner
            yield from _fields(inner)


def _templates_in(value: Any, path: str, group: str, replicas: int | None) -> Iterator[FoundTemplate]:
    """Counts multiply on the way down, as where 2 replicas of a Job each run 3 pods."""
    if isinstance(value, list):
        for position, entry in enumerate(value):
            yield from _templates_in(entry, f"{path}[{position}]", _name_in(entry) or f"{group}-{position}", replicas)
    if not isinstance(value, dict):
        return
    if (own := count_in(value)) is not None:
        replicas = own if replicas is None else own * replicas
    for key, inner in value.items():
        inner_group = group if key in ("spec", "template") else key
        if key.lower().endswith(_TEMPLATE_KEYS) and _is_pod_template(inner):
            yield FoundTemplate(f"{path}.{key}", inner_group or key, inner, replicas)
        else:
            yield from _templates_in(inner, f"{path}.{key}", inner_group, replicas)


def _name_in(entry: Any) -> str:
    if not isinstance(entry, dict):
        return ""
    return next((entry[key] for key in _NAME_KEYS if isinstance(entry.get(key), str)), "")


def _is_pod_template(value: Any) -> bool:
    """A policy's pattern can look like one, but has wildcards for names."""
    match value:
        case {"spec": {"containers": [{"name": str(name)}, *_]}}:
            return bool(_CONTAINER_NAME.fullmatch(name))
    return False
