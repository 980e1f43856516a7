"""The settings file that describes Cluster Autoscaler's pools."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from scheduling.engine.errors import InputError
from scheduling.engine.model.autoscaling import DeclaredPool
from scheduling.engine.model.selectors import LABEL_KEY, LABEL_VALUE
from scheduling.engine.model.taints import parse_taint
from scheduling.sources.files.config_files import read_config
from scheduling.sources.wire.common import Quantities
from scheduling.sources.wire.nodes import to_resources


class _Entry(Struct, rename="kebab", forbid_unknown_fields=True):
    name: str
    labels: dict[str, str] = {}
    taints: tuple[str, ...] | None = None
    allocatable: Quantities = {}
    zones: tuple[str, ...] = ()
    max_nodes: Annotated[int, Meta(ge=0)] | None = None


def read_declared_pools(path: Path) -> tuple[DeclaredPool, ...]:
    documents = read_config(path, list[_Entry], title="pools file", advice="See docs/autoscaling.md.")
    entries = [entry for document in documents for entry in document]
    for name, times in Counter(entry.name for entry in entries).items():
        if times > 1:
            raise InputError(f"The pools file {path} describes pool {name[:63]!r} twice: keep one.")
    pools = []
    for entry in entries:
        try:
            pools.append(_pool(entry))
        except InputError as error:
            problem = str(error).removesuffix(".")
            raise InputError(f"In the pools file {path}, pool {entry.name[:63]!r}: {problem}.") from None
    return tuple(pools)


def _pool(entry: _Entry) -> DeclaredPool:
    _check(LABEL_VALUE, "value", entry.name, *entry.zones, *filter(None, entry.labels.values()))
    _check(LABEL_KEY, "key", *entry.labels)
    allocatable = to_resources(entry.allocatable)
    if allocatable and not allocatable.keys() >= {"cpu", "memory"}:
        raise InputError("allocatable must give both cpu and memory")
    taints = None if entry.taints is None else tuple(map(parse_taint, entry.taints))
    return DeclaredPool(entry.name, entry.labels, taints, allocatable, entry.zones, entry.max_nodes)


def _check(pattern: str, part: str, *texts: str) -> None:
    for text in texts:
        if not re.fullmatch(pattern, text):
            raise InputError(f"{text[:80]!r} cannot be a label's {part}")
