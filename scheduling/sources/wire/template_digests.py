"""Digests that tell whether a template has changed in what scheduling does not read.

Variables, arguments and annotations can hold secrets, and a plain digest would let a short one be guessed. So the
stored outline has none of their values, and the digest of the values has a key that dies with the process.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from threading import Event
from typing import Any, NamedTuple

import msgspec

from scheduling.sources.wire.common import Wire
from scheduling.sources.wire.pod_spec import Container, Named

_KEY = secrets.token_bytes()
_reads_values = Event()
# Tools set these on a live template to restart its pods, and applying a manifest leaves them there.
_RESTART_MARK = re.compile(r"/restartedAt|^STAKATER_|reloader\.stakater\.com/last|cattle\.io/timestamp|keel\.sh/update")


class Reference(Wire):
    name: str = ""
    key: str = ""
    field_path: str = ""
    resource: str = ""


class ValueSource(Wire):
    """A generated Secret's name ends in a hash of what it holds, so names count as values."""

    config_map_key_ref: Reference | None = None
    secret_key_ref: Reference | None = None
    field_ref: Reference | None = None
    resource_field_ref: Reference | None = None


class Variable(Wire):
    name: str = ""
    value: Any = ""
    value_from: ValueSource | None = None


class VariableSet(Wire):
    prefix: str = ""
    config_map_ref: Named | None = None
    secret_ref: Named | None = None


class TemplateContainer(Container):
    """Only fields to which the API server gives no default, so that a manifest's equal a live template's."""

    image: str = ""
    command: tuple[Any, ...] = ()
    args: tuple[Any, ...] = ()
    env: tuple[Variable, ...] = ()
    env_from: tuple[VariableSet, ...] = ()


class SecretVolume(Wire):
    secret_name: str = ""


class Settings(NamedTuple):
    containers: tuple[TemplateContainer, ...]
    annotations: dict[str, Any]
    mounted: list[Named | SecretVolume | None]  # each volume's ConfigMap or Secret


def digest(value: object, key: bytes = b"") -> str:
    return blake2b(msgspec.json.encode(value, order="deterministic"), digest_size=8, key=key).hexdigest()


def outline_digest(settings: Settings) -> str:
    containers = [
        (
            [variable.name for variable in _variables(container)],
            [len(each) for each in (container.command, container.args, container.env_from, container.volume_mounts)],
        )
        for container in settings.containers
    ]
    return digest((containers, sorted(_annotations(settings))))


def values_digest(settings: Settings) -> str:
    containers = [(each.command, each.args, _variables(each), each.env_from) for each in settings.containers]
    return digest((containers, _annotations(settings), settings.mounted), _KEY)


def live_values_digest(settings: Settings) -> str:
    return values_digest(settings) if _reads_values.is_set() else ""


@contextmanager
def comparing_values() -> Iterator[None]:
    """For a command that reads a cluster only to judge a manifest against it, and stores nothing."""
    _reads_values.set()
    try:
        yield
    finally:
        _reads_values.clear()


def _variables(container: TemplateContainer) -> list[Variable]:
    return [variable for variable in container.env if not _RESTART_MARK.search(variable.name)]


def _annotations(settings: Settings) -> dict[str, Any]:
    return {key: value for key, value in settings.annotations.items() if not _RESTART_MARK.search(key)}
