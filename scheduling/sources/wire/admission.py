"""Namespaces, and what admission applies to new pods."""

import msgspec
from msgspec import field

from scheduling.engine.errors import InputError
from scheduling.engine.model import admission as admission_model
from scheduling.engine.model.namespace_annotations import (
    DEFAULT_TOLERATIONS,
    SELECTOR_ANNOTATIONS,
    TOLERATION_WHITELIST,
)
from scheduling.engine.model.selectors import Selector, from_labels, parse_selector
from scheduling.engine.model.taints import Toleration
from scheduling.sources.wire.common import Object, Quantities, Wire, to_millis


def to_namespace(item: Object) -> admission_model.Namespace:
    meta = item.metadata
    written = msgspec.to_builtins(meta.annotations)
    selector_keys = (annotation.key for annotation in SELECTOR_ANNOTATIONS if annotation.key in written)
    selector_key = next(selector_keys, "")
    distributions = (annotation.distribution for annotation in SELECTOR_ANNOTATIONS if annotation.mark in written)
    return admission_model.Namespace(
        meta.uid,
        meta.labels,
        terminating=meta.deletion_timestamp is not None,
        node_selector=_node_selector(written.get(selector_key, "")),
        selector_annotation=selector_key,
        distribution=next(distributions, ""),
        default_tolerations=_tolerations(written.get(DEFAULT_TOLERATIONS, "")),
        toleration_whitelist=_tolerations(written.get(TOLERATION_WHITELIST, "")),
    )


def _node_selector(text: str) -> Selector:
    """Nothing checks an annotation until a plugin reads it, so a malformed one is no flaw of the namespace."""
    try:
        requirements = parse_selector(text)
    except InputError:
        return ()
    return from_labels({entry.key: entry.values[0] for entry in requirements if entry.operator == "In"})


def _tolerations(text: str) -> tuple[Toleration, ...]:
    try:
        tolerations = msgspec.json.decode(text, type=tuple[Toleration, ...])
    except msgspec.DecodeError, RecursionError:
        return ()
    fit_64_bits = all(abs(toleration.toleration_seconds or 0) < 2**63 for toleration in tolerations)
    return tolerations if fit_64_bits else ()


class Scheduling(Wire):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class Overhead(Wire):
    pod_fixed: Quantities = {}


class RuntimeClass(Object):
    scheduling: Scheduling = field(default_factory=Scheduling)
    overhead: Overhead = field(default_factory=Overhead)


def to_runtime_class(item: RuntimeClass) -> admission_model.RuntimeClass:
    scheduling = item.scheduling
    return admission_model.RuntimeClass(
        from_labels(scheduling.node_selector), scheduling.tolerations, to_millis(item.overhead.pod_fixed)
    )
