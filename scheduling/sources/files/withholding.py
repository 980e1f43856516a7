"""What a server is not sent of a manifest's workloads.

A stored snapshot has no variable's or argument's value, so a server has nothing to compare them with.
"""

from typing import Any

from msgspec.structs import replace

from scheduling.sources.files.manifest_objects import ManifestObject, Part
from scheduling.sources.files.streams import blaming

_WITHHELD = "withheld"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def without_secrets(part: Part) -> Part:
    if not isinstance(part, ManifestObject):
        return part
    with blaming(part.source.file):
        return replace(part, item=_scrubbed(part.item))


def _scrubbed(value: Any) -> Any:
    match value:
        case {"kind": "Secret"}:  # A custom kind can have one inside it.
            return {"kind": "Secret"}
        case dict():
            return {key: _scrubbed_field(key, inner) for key, inner in value.items()}
        case list():
            return [_scrubbed(entry) for entry in value]
    return value


def _scrubbed_field(key: str, value: Any) -> Any:
    if key in ("env", "args", "command") and isinstance(value, list):
        return [_withheld(entry) for entry in value]
    return _withheld(value) if key == _LAST_APPLIED else _scrubbed(value)


def _withheld(value: Any) -> Any:
    """What is not text is a mistake, and must still show as one."""
    match value:
        case str():
            return _WITHHELD
        case {"value": str(text)} if text:
            return value | {"value": _WITHHELD}
    return value
