"""The bytes of stored bodies: one byte of format version, then MessagePack, deflated."""

import zlib
from collections.abc import Hashable
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from typing import cast

import msgspec

from scheduling.engine.errors import Conflict

FORMAT = 1
# No format has this number, so no release takes a cached result for data.
_CACHED = 0
# Levels of deflation. The second saves a sixth, and takes three times as long.
_QUICK = 1
_SMALL = 6


def encode(value: object) -> bytes:
    return bytes([FORMAT]) + _pack(value, _SMALL)


def decode[T](body: bytes | memoryview, as_type: type[T]) -> T:
    if body[0] != FORMAT:
        raise Conflict(f"The database holds storage format {body[0]}, which needs a newer podfit.")
    try:
        return _unpack(memoryview(body)[1:], as_type)
    except msgspec.ValidationError as error:
        raise Conflict(
            f"The database holds what this version cannot read ({error}): it needs a newer podfit."
        ) from None


def encode_cached(value: object) -> bytes:
    """For a result that can be worked out again."""
    return _stamp(cast(Hashable, type(value))) + _pack(value, _QUICK)


def decode_cached[T](body: bytes | memoryview, as_type: type[T]) -> T | None:
    """None where another version of podfit wrote it, or it is damaged."""
    stamp = _stamp(cast(Hashable, as_type))
    if bytes(body[: len(stamp)]) != stamp:
        return None
    try:
        return _unpack(memoryview(body)[len(stamp) :], as_type)
    except msgspec.DecodeError, zlib.error:
        return None


@cache
def _stamp(cached_type: Hashable) -> bytes:
    """Changes with every release, and with any field or allowed value of the type."""
    description = msgspec.json.encode([version("podfit"), msgspec.json.schema(cached_type)])
    return bytes([_CACHED]) + blake2b(description, digest_size=8).digest()


def _pack(value: object, level: int) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), level)


def _unpack[T](packed: memoryview, as_type: type[T]) -> T:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=as_type)
