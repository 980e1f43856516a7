"""From a file's bytes to the Kubernetes objects in it, still undecoded."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import IO

import msgspec
import yaml
from msgspec import UNSET, Raw, Struct, UnsetType

from scheduling.engine.errors import InputError
from scheduling.sources.limits import DEEPEST_NESTING, LARGEST_FILE
from scheduling.sources.yaml_documents import yaml_documents

_GZIP = b"\x1f\x8b"
_LOGS_START = b"==== START logs for "
_LOGS_END = re.compile(rb"==== END logs for [^\n]* ====")
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*["{\[\]]|[{\[]\s*$)')
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_HELM_ACTION = re.compile(rb"\{\{-?\s*(\.|\$|if |include |range |with |toYaml |template |define )")
# What people hand over in place of a dump.
_LOOKALIKES = (
    (re.compile(rb"\s*(NAMESPACE +)?NAME {2,}[A-Z]"), "it is kubectl's table, which leaves out taints and tolerations"),
    (re.compile(rb"\s*Name: {2,}\S"), "it is the text of kubectl describe, which is not made to be read by programs"),
    (
        re.compile(rb"\s*([Ee]rror|The connection to|Unable to connect|E\d{4} )"),
        "it holds an error message from kubectl",
    ),
    (re.compile(rb"PK\x03\x04|.{257}ustar", re.DOTALL), "it is an archive: unpack it and name the folder"),
)


class Document(Struct):
    """A list, or a single object as a list of one."""

    item_kind: str  # "" where the list does not say
    api_version: str
    items: list[Raw]
    line: int  # 0 in JSON


class _Envelope(Struct, rename="camel"):
    kind: str | None = None
    api_version: str | None = None
    items: list[Raw] | UnsetType | None = UNSET


_decode_envelope = msgspec.json.Decoder(_Envelope | list[Raw]).decode


def read_bytes(stream: IO[bytes], limit: int = LARGEST_FILE) -> bytes:
    """The stream's text as UTF-8, unzipped."""
    data = _read_at_most(stream, limit)
    try:
        if data.startswith(_GZIP):
            data = _read_at_most(gzip.GzipFile(fileobj=io.BytesIO(data)), limit)
        encoding = json.detect_encoding(data)
        return data if encoding == "utf-8" else data.decode(encoding).encode()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError("its gzip data is damaged or cut short") from error
    except UnicodeError as error:
        raise InputError("it is not text, or is cut short") from error


def _read_at_most(stream: IO[bytes] | gzip.GzipFile, limit: int) -> bytes:
    """Measures first where it can, so that too much is refused without being held."""
    if stream.seekable():
        size = stream.seek(limit + 1) if isinstance(stream, gzip.GzipFile) else stream.seek(0, io.SEEK_END)
        stream.seek(0)
        data = stream.read(size) if size <= limit else b""
    else:
        buffer = io.BytesIO()
        while buffer.tell() <= limit and (chunk := stream.read(2**24)):
            buffer.write(chunk)
        size, data = buffer.tell(), buffer.getvalue()
    if size > limit:
        raise InputError(f"it holds more than {limit / 2**20:,.0f} MiB, which is the limit")
    return data


def documents(data: bytes) -> Iterator[Document]:
    if not re.search(rb"\S", data):
        raise InputError("it is empty")
    for pattern, problem in _LOOKALIKES:
        if pattern.match(data):
            raise InputError(problem)
    data = _without_logs(data)
    try:
        yield from _json_documents(data) if _JSON_START.match(data) else _from_yaml(data)
    except RecursionError as error:
        raise InputError(f"it is nested more than {DEEPEST_NESTING} deep, which is the limit") from error
    except (InputError, yaml.YAMLError, msgspec.DecodeError, UnicodeError) as error:
        if not _JSON_START.match(data) and _HELM_ACTION.search(data):
            raise InputError("it is a Helm template that has not been rendered: run helm template first") from error
        raise InputError(_describe(error)) from error


def _describe(error: Exception) -> str:
    """The parsers' own texts can quote the file, which may hold secrets."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"it is not valid YAML, or is cut short: line {error.problem_mark.line + 1}: {error.problem}"
    if isinstance(error, yaml.YAMLError | UnicodeError):
        return "it is not JSON or YAML text"
    if "truncated" in str(error):
        return "it is cut short: its JSON ends in the middle"
    return str(error)


def _without_logs(data: bytes) -> bytes:
    """`kubectl cluster-info dump` puts containers' logs between its lists."""
    kept, position = [], 0
    while (start := data.find(b"\n" + _LOGS_START, position)) >= 0:
        kept.append(data[position : start + 1])
        if not (end := _LOGS_END.search(data, start)):
            raise InputError("it is cut short in the middle of a container's logs")
        position = end.end()
    return b"".join([*kept, data[position:]]) if kept else data


def _json_documents(data: bytes) -> Iterator[Document]:
    rest = memoryview(data)
    while rest:
        end = len(rest)
        try:
            envelope = _decode_envelope(rest)
        except msgspec.DecodeError as error:
            # msgspec reads one value. Where another follows, its error says where.
            if not (trailing := _TRAILING.search(str(error))):
                raise
            end = int(trailing[1]) - 1
            envelope = _decode_envelope(rest[:end])
        yield _document(envelope, rest[:end], 0)
        rest = rest[end:]


def _from_yaml(data: bytes) -> Iterator[Document]:
    for line, text in yaml_documents(data):
        if text.startswith((b"{", b"[")):
            yield _document(_decode_envelope(text), memoryview(text), line)


def _document(envelope: _Envelope | list[Raw], text: memoryview, line: int) -> Document:
    if isinstance(envelope, list):
        return Document("", "", envelope, line)
    kind = (envelope.kind or "").removesuffix("List")
    items = [Raw(text)] if envelope.items is UNSET else envelope.items or []
    return Document(kind, (envelope.api_version or "") if kind else "", items, line)
