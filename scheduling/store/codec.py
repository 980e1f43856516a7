"""The bytes of stored bodies: one byte of format version, then MessagePack, deflated."""

import zlib
from typing import TypeVar

import msgspec

from scheduling.engine.errors import Conflict

FORMAT = 1
T = TypeVar("T")


def encode(value: object) -> bytes:
    return bytes([FORMAT]) + zlib.compress(msgspec.msgpack.encode(value), 1)


def decode(body: bytes | memoryview, as_type: type[T]) -> T:
    if body[0] != FORMAT:
        raise Conflict(f"The database holds storage format {body[0]}, which needs a newer podfit.")
    return msgspec.msgpack.decode(zlib.decompress(memoryview(body)[1:]), type=as_type)
