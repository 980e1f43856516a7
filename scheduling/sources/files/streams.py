"""From the paths that people name to the text in them."""

import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from scheduling.engine.errors import InputError
from scheduling.sources.limits import LARGEST_ZIP_RATIO
from scheduling.sources.wire.decoding import TOO_DEEP

_GZIP = b"\x1f\x8b"
_ALWAYS_UNZIPPED = 64 * 2**20
_DATA_SUFFIXES = (".json", ".yaml", ".yml")


@contextmanager
def blaming(name: str, advice: str = "") -> Iterator[None]:
    """Names the file in whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        problem = f"Cannot read {error.filename or name}: {error.strerror or error}"
        raise InputError(f"{problem}. Check the path and its permissions.") from error
    except (InputError, RecursionError) as error:
        problem = TOO_DEEP if isinstance(error, RecursionError) else str(error)
        raise InputError(f"Cannot use {name}: {problem}. {advice}".strip()) from error


class OpenFile(NamedTuple):
    name: str
    stream: IO[bytes]
    in_folder: bool  # it was not named itself


def open_paths(paths: Iterable[str]) -> Iterator[OpenFile]:
    for path in paths:
        if path == "-":
            yield OpenFile("standard input", sys.stdin.buffer, in_folder=False)
            continue
        if not path:
            raise InputError("A path is empty: name a file, a folder, or - for standard input.")
        with blaming(path):
            is_folder = Path(path).is_dir()
            files = sorted(_files_in(path)) if is_folder else [Path(path)]
        for file in files:
            with blaming(str(file)):
                stream = file.open("rb")
            with stream:
                yield OpenFile(str(file), stream, in_folder=is_folder)


def _files_in(folder: str) -> Iterator[Path]:
    """Hidden ones, such as .git and macOS's ._ files, are left out. A folder that cannot be listed is an error."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files_in(entry.path)
            elif entry.is_file():
                yield Path(entry.path)


def is_named_as_data(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_DATA_SUFFIXES)


def read_bytes(stream: IO[bytes], limit: int) -> bytes:
    """The stream's text as UTF-8, unzipped."""
    data, _ = read_unzipped(stream, limit)
    return as_text(data)


def read_unzipped(stream: IO[bytes], limit: int) -> tuple[bytes, int]:
    """With the size that it came in."""
    data = _read_at_most(stream, limit)
    return _unzip(data, limit) if data.startswith(_GZIP) else data, len(data)


def as_text(data: bytes) -> bytes:
    try:
        return _as_utf8(data)
    except UnicodeError as error:
        raise InputError("it is not text, or is cut short") from error


def _unzip(zipped: bytes, limit: int) -> bytes:
    """Measures first, so that too much is refused without being held."""
    size = 0
    source = io.BytesIO(zipped)
    with _unzipped(source) as inner:
        for chunk in _chunks(inner, limit):
            size += len(chunk)
            check_ratio(size, source.tell())
        check_size(size, limit)
        inner.seek(0)
        return inner.read(size)


def peek(stream: IO[bytes], size: int = 2**16) -> bytes:
    """How read_bytes would begin, for a file that may be huge or no text at all."""
    head = stream.read(size)
    stream.seek(0)
    if head.startswith(_GZIP):
        with _unzipped(stream) as inner:
            head = inner.read(size)
        stream.seek(0)
    return _as_utf8(head, "replace")


def _as_utf8(data: bytes, errors: str = "strict") -> bytes:
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding, errors).encode()


@contextmanager
def _unzipped(stream: IO[bytes]) -> Iterator[gzip.GzipFile]:
    try:
        yield gzip.GzipFile(fileobj=stream, mode="rb")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError("its gzip data is damaged or cut short") from error


def _read_at_most(stream: IO[bytes], limit: int) -> bytes:
    if stream.seekable():
        size = stream.seek(0, os.SEEK_END)
        check_size(size, limit)
        stream.seek(0)
        return stream.read(size)
    buffer = io.BytesIO()
    buffer.writelines(_chunks(stream, limit))
    check_size(buffer.tell(), limit)
    return buffer.getvalue()


def check_ratio(size: int, zipped_size: int) -> None:
    if size > zipped_size * LARGEST_ZIP_RATIO + _ALWAYS_UNZIPPED:
        raise InputError(f"it unzips to more than {LARGEST_ZIP_RATIO} times its size, which is the limit")


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"it holds more than {limit / 2**20:,g} MiB, which is the limit")


def _chunks(stream: IO[bytes] | gzip.GzipFile, limit: int) -> Iterator[bytes]:
    """Stops once past the limit."""
    while limit >= 0 and (chunk := stream.read(2**18)):
        limit -= len(chunk)
        yield chunk
