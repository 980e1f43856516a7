"""The one door by which objects come in, from a list, a watch or a file."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw

from scheduling.engine.delta import Objects
from scheduling.sources.kinds import KINDS, Kind
from scheduling.sources.wire.common import Object
from scheduling.sources.wire.pods import PodReader

Progress = Callable[[str], None]

_DECODERS = {name: msgspec.json.Decoder(kind.wire) for name, kind in KINDS.items()}


def decode(kind: Kind, raw: Raw | bytes) -> Object:
    try:
        return _DECODERS[kind.name].decode(raw)
    except msgspec.ValidationError:
        # To Kubernetes a null field is an absent one. They are rare enough to be worth a second pass.
        return _DECODERS[kind.name].decode(msgspec.json.encode(_without_nulls(msgspec.json.decode(raw))))


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


class Intake:
    def __init__(self) -> None:
        self.objects = Objects()
        self._pods = PodReader(self.objects.profiles)

    def add(self, kind: Kind, item: Object) -> None:
        converted = (kind.convert or self._pods.read)(item)  # type: ignore[arg-type]
        if converted is not None:
            self.objects.table(kind.table)[kind.key(item.metadata)] = converted
