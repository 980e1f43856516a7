"""Reads settings from the environment. It works without Django set up, as `podfit explain` does."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
lazy import environ

from scheduling.engine.errors import InputError
from scheduling.engine.model.catalogue import KnownTaint, OwnEntry
from scheduling.engine.model.policy import Policy, ScoringStrategy
from scheduling.engine.model.selectors import LABEL_KEY
from scheduling.sources.files.config_files import read_config
from scheduling.sources.files.declared_pools import read_declared_pools

_LARGEST_NUMBER = 1e9


def _read[T](name: str, cast: Callable[[str], T], default: T) -> T:
    """An empty variable is an unset one."""
    written = os.environ.get(name)
    if not written:
        return default

    env = environ.Env()
    # Unescaped, a value that starts with $ would be taken for the name of another variable.
    env.escape_proxy = True
    env.ENVIRON = {name: written.replace("$", r"\$")}
    value: T = env.get_value(name, cast)
    return value


def text(name: str, default: str = "") -> str:
    return _read(name, str, default)


def secret(name: str) -> str:
    """From the variable, or else from the file that NAME_FILE names.

    environ.FileAwareEnv would put the file first, and refuse a key of random bytes.
    """
    value = text(name)
    path = text(f"{name}_FILE")
    if value or not path:
        return value
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError as error:
        raise InputError(f"{name}_FILE names {path}, which cannot be read ({error.strerror}).") from None


def words(name: str) -> tuple[str, ...]:
    entries: list[str] = _read(name, list, default=[])
    return tuple(entry.strip() for entry in entries if entry.strip())


def number(name: str, default: float) -> float:
    advice = f"must be a number above zero and below a billion, such as {default:g}"
    return _checked(name, _positive_number, float(default), advice)


def count(name: str, advice: str, default: int = 0) -> int:
    return _checked(name, _whole_number, default, advice)


def flag(name: str) -> bool:
    return _checked(name, _true_or_false, default=False, advice="must be true or false")


def _checked[T](name: str, cast: Callable[[str], T], default: T, advice: str) -> T:
    """The library's own casts refuse too little: to them 5m is 5, and a mistyped "true" is false."""
    try:
        return _read(name, cast, default)
    except ValueError, msgspec.ValidationError:
        raise InputError(f"{name} {advice}.") from None


def _positive_number(written: str) -> float:
    value = float(written)
    if not 0 < value < _LARGEST_NUMBER:
        raise ValueError(written)
    return value


def _whole_number(written: str) -> int:
    if not written.isdecimal():
        raise ValueError(written)
    return int(written)


def _true_or_false(written: str) -> bool:
    return msgspec.convert(written.lower(), bool, strict=False)


def api_timeout() -> float:
    return number("PODFIT_API_TIMEOUT", 60)


def policy() -> Policy:
    pools_file = text("PODFIT_POOLS_FILE")
    return Policy(
        pool_labels=words("PODFIT_POOL_LABELS"),
        scheduler_names=words("PODFIT_SCHEDULER_NAMES"),
        reserved_pools=words("PODFIT_RESERVED_POOLS"),
        declared_pools=read_declared_pools(Path(pools_file)) if pools_file else (),
        known_taints=_own_catalogue(text("PODFIT_TAINT_CATALOGUE")),
        extended_resource_toleration=flag("PODFIT_EXTENDED_RESOURCE_TOLERATION"),
        stuck_after_seconds=int(number("PODFIT_STUCK_AFTER_MINUTES", 60) * 60),
        scoring_strategy=_scoring_strategy(),
    )


def _scoring_strategy() -> ScoringStrategy:
    def known_strategy(written: str) -> ScoringStrategy:
        strategy: ScoringStrategy = msgspec.convert(written.strip(), ScoringStrategy)
        return strategy

    advice = "must be LeastAllocated or MostAllocated"
    return _checked("PODFIT_SCORING_STRATEGY", known_strategy, Policy().scoring_strategy, advice)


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
