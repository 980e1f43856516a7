"""The one door by which objects come in, from a list, a watch or a file."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from scheduling.engine.errors import InputError
from scheduling.engine.model.delta import Objects
from scheduling.sources.decoding import decode_parsed
from scheduling.sources.kinds import KINDS, Kind
from scheduling.sources.wire.common import Object, without_nuls
from scheduling.sources.wire.pods import Pod, PodReader

Progress = Callable[[str], None]
T = TypeVar("T")

_DECODERS = {name: msgspec.json.Decoder(kind.wire) for name, kind in KINDS.items()}


def decode(kind: Kind, raw: Raw) -> Object:
    try:
        return _DECODERS[kind.name].decode(raw)
    except msgspec.ValidationError:
        # Nulls are rare enough to be worth a second pass.
        return decode_parsed(kind.wire, msgspec.json.decode(raw))


def convert(reader: Callable[[Any], T], item: Object) -> T:
    """The engine's form of an object, as the store can hold it."""
    try:
        converted = reader(item)
        # A pod's numbers have been through this already, for its profile's digest.
        if not isinstance(item, Pod):
            msgspec.msgpack.encode(converted)
        return without_nuls(converted)
    except OverflowError as error:
        raise InputError("a number is too large") from error


class Intake:
    def __init__(self) -> None:
        self.objects = Objects()
        self._pods = PodReader(self.objects.profiles)

    def add(self, kind: Kind, item: Object) -> None:
        converted = convert(kind.convert or self._pods.read, item)
        if converted is not None:
            self.objects.table(kind.table)[kind.key(item.metadata).replace("\0", "\ufffd")] = converted
