"""The settings that judging and collecting need. They work without Django, as `podfit explain` does."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from scheduling.engine.errors import InputError
from scheduling.engine.model.catalogue import KnownTaint, OwnEntry
from scheduling.engine.model.policy import Policy
from scheduling.engine.model.selectors import LABEL_KEY
from scheduling.sources.files.config_files import read_config

_LARGEST_NUMBER = 1e9


def words(name: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, os.environ.get(name, "").split(","))))


def number(name: str, default: float) -> float:
    try:
        value = float(os.environ.get(name) or default)
    except ValueError:
        value = 0
    if not 0 < value < _LARGEST_NUMBER:
        raise InputError(f"{name} must be a number above zero and below a billion, such as {default:g}.")
    return value


def flag(name: str) -> bool:
    try:
        return msgspec.convert((os.environ.get(name) or "false").lower(), bool, strict=False)
    except msgspec.ValidationError:
        raise InputError(f"{name} must be true or false.") from None


def api_timeout() -> float:
    return number("PODFIT_API_TIMEOUT", 60)


def policy() -> Policy:
    return Policy(
        pool_labels=words("PODFIT_POOL_LABELS"),
        scheduler_names=words("PODFIT_SCHEDULER_NAMES"),
        reserved_pools=words("PODFIT_RESERVED_POOLS"),
        known_taints=_own_catalogue(os.environ.get("PODFIT_TAINT_CATALOGUE", "")),
        extended_resource_toleration=flag("PODFIT_EXTENDED_RESOURCE_TOLERATION"),
        stuck_after_seconds=int(number("PODFIT_STUCK_AFTER_MINUTES", 60) * 60),
    )


def _own_catalogue(path: str) -> tuple[OwnEntry, ...]:
    if not path:
        return ()
    read = partial(read_config, Path(path), title="taint catalogue", advice="See docs/settings.md.")
    # The first reading checks the fields, and the second tells which of them were written.
    read(list[KnownTaint])
    written = [fields for document in read(list[dict[str, Any]]) for fields in document]
    entries = [OwnEntry(**fields, stated=frozenset(fields)) for fields in written]
    for entry in entries:
        if not re.fullmatch(LABEL_KEY, entry.key.replace("*", "x")):
            raise InputError(f"In the taint catalogue {path}, {entry.key!r} is no taint's key: check its spelling.")
        if entry.runbook and not entry.runbook.startswith(("https://", "http://")):
            raise InputError(f"In the taint catalogue {path}, the runbook of {entry.key} must be an http(s) address.")
    return tuple(entries)
