"""Splits a list in protobuf into its items, as its bytes arrive."""

from collections.abc import Callable, Iterator

import msgspec

_MAGIC = b"k8s\0"
_CHUNK = 2**19
# The first byte of a length-delimited field, by the field's number.
_FIRST, _SECOND = 0x0A, 0x12


class ListStream:
    """After the magic comes an envelope: the type, then the list. That holds its metadata, then the items."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._buffer = b""
        self._position = 0
        self._dropped = 0  # the bytes before the buffer
        if self._take(len(_MAGIC)) != _MAGIC:
            raise msgspec.DecodeError("not Kubernetes' protobuf")
        self._field(_FIRST)
        length = self._length_of(_SECOND)
        self._end = self._dropped + self._position + length
        self.metadata = self._field(_FIRST)

    def items(self) -> Iterator[bytes]:
        while self._dropped + self._position < self._end:
            yield self._field(_SECOND)
        # To its end, so that the connection can be used again.
        while self._read(_CHUNK):
            pass

    def _field(self, tag: int) -> bytes:
        return self._take(self._length_of(tag))

    def _length_of(self, tag: int) -> int:
        if self._take(1)[0] != tag:
            raise msgspec.DecodeError("not a list")
        length = 0
        for shift in range(0, 64, 7):
            byte = self._take(1)[0]
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return length

    def _take(self, size: int) -> bytes:
        while self._position + size > len(self._buffer):
            if not (more := self._read(_CHUNK)):
                raise msgspec.DecodeError("cut short")
            self._dropped += self._position
            self._buffer = self._buffer[self._position :] + more
            self._position = 0
        start = self._position
        self._position += size
        return self._buffer[start : self._position]
