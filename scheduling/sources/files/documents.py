"""From a file's text to the Kubernetes objects in it, still undecoded."""

import re
from collections.abc import Iterator

import msgspec
import yaml
from msgspec import UNSET, Raw, Struct, UnsetType

from scheduling.engine.errors import InputError
from scheduling.sources.files.json_streams import JsonStream
from scheduling.sources.files.yaml_documents import NO_BREAK_SPACE, yaml_documents
from scheduling.sources.wire.decoding import UNDECODABLE, describe, without_depths

_LOGS_START = b"\n==== START logs for "
_LOGS_END = re.compile(rb"==== END logs for [^\n]{1,1000} ====")
_SEPARATOR = re.compile(rb"---\s")
_FENCE = re.compile(rb"\s*+(```\w*)[ \r]*\n")
_FAREWELL = b"Cluster info dumped to standard output"
_STRAY_BRACE = re.compile(rb'\s*+\{(?=\s*+\{\s*+"\w++"\s*+:)')
_JSON_START = re.compile(rb'\s*+(\{\s*+["}]|\[\s*+["{\[\]]|[{\[]\s*+$)')
# Prometheus and Vault have templates too, and those do occur in good dumps.
_HELM_ACTION = re.compile(rb'\{\{[^{}\n]{0,200}?(\.Values|\.Release|\.Chart|\binclude "|\btemplate ")')
# What people hand over in place of a dump.
_LOOKALIKES = (
    (re.compile(rb"\s*+$"), "it is empty"),
    (re.compile(rb"\s*+(NAMESPACE +)?NAME {2,}[A-Z]"), "it is kubectl's table, which has no taints or tolerations"),
    (re.compile(rb"\s*+Name: {2,}\S"), "it is the text of kubectl describe, which is not made for programs to read"),
    (
        re.compile(rb"\s*+(error: |Error from server|The connection to|Unable to connect|E\d{4} )"),
        "it holds an error message from kubectl",
    ),
    (
        re.compile(
            rb'\s*+\{(?=.{0,4000}"(Spec|Metadata|ObjectMeta|[rR]esourceVersion)")[^\[]{0,1000}?"Items"\s*:', re.DOTALL
        ),
        "its keys are capitalised (Items, Spec): that is the internal form which an old kubectl, such as 1.8, "
        "wrote for cluster-info dump, and not the API's",
    ),
    (re.compile(rb"PK\x03\x04|.{257}ustar[\0 ]", re.DOTALL), "it is an archive: unpack it first"),
)


class UnrenderedTemplate(InputError):
    def __init__(self) -> None:
        super().__init__("it is a Helm template that has not been rendered: run helm template first")


class Document(Struct):
    """A list, or a single object as a list of one."""

    item_kind: str  # "" where the list does not say
    api_version: str
    items: list[Raw]
    is_list: bool
    line: int  # 0 in JSON
    ends_open: bool = False  # YAML in which nothing follows the last object, so that a cut would not show

    def place_of(self, position: int) -> str:
        document = f"the document at line {self.line}" if self.line else "the document"
        return f"item {position + 1} of {document}" if self.is_list else document


class _Envelope(Struct, rename="camel"):
    kind: str | None = None
    api_version: str | None = None
    items: list[Raw] | UnsetType | None = UNSET


_decode_envelope = msgspec.json.Decoder(_Envelope | list[Raw]).decode


def documents(data: bytes) -> Iterator[Document]:
    for pattern, problem in _LOOKALIKES:
        if pattern.match(data):
            raise InputError(problem)
    data = without_fence(data)
    data = _without_logs(data)
    data = _without_wrapping(data)
    is_json = _JSON_START.match(data)
    try:
        yield from _from_json(data) if is_json else _from_yaml(data)
    except UNDECODABLE as error:
        if not is_json and _HELM_ACTION.search(data):
            raise UnrenderedTemplate from error
        raise InputError(describe(error) + invisible_cause(data, error)) from error


def after_broken_document(data: bytes, error: InputError) -> bytes:
    """The YAML documents after the one that `documents` failed on, at their own line numbers. Empty if none."""
    cause = error.__cause__
    if isinstance(error, UnrenderedTemplate):
        return b""
    if not (isinstance(cause, yaml.MarkedYAMLError) and cause.problem_mark):
        return b""
    lines = without_fence(data).splitlines(keepends=True)
    for number in range(cause.problem_mark.line, len(lines)):
        # A separator on the first line of text belongs to the broken document itself.
        if _SEPARATOR.match(lines[number]) and any(line.strip() for line in lines[:number]):
            return b"\n" * number + b"".join(lines[number:])
    return b""


def line_of(error: InputError) -> int:
    """Where `documents` failed, or 0 if the parser does not say."""
    cause = error.__cause__
    while isinstance(cause, InputError):
        cause = cause.__cause__
    if isinstance(cause, yaml.MarkedYAMLError) and cause.problem_mark:
        return cause.problem_mark.line + 1
    return 0


def without_fence(data: bytes) -> bytes:
    """Text that was copied from an issue or a chat comes with Markdown's fence around it."""
    fence = _FENCE.match(data)
    if fence and data.rstrip().endswith(b"\n```"):
        return data.replace(fence[1], b"", 1).rstrip().removesuffix(b"```")
    return data


def invisible_cause(data: bytes, error: Exception) -> str:
    """What a person would not see on the line that the YAML parser complains of, or on the one before."""
    if not (isinstance(error, yaml.MarkedYAMLError) and error.problem_mark):
        return ""
    number = error.problem_mark.line
    for line in data.split(b"\n", number + 1)[max(0, number - 1) : number + 1]:
        if NO_BREAK_SPACE.encode() in line:
            return " (there is a no-break space near it, as in text copied from a web page: type a plain one)"
        if line.lstrip(b" ").startswith(b"\t"):
            return " (indent with spaces, not tabs)"
    return ""


def _without_logs(data: bytes) -> bytes:
    """`kubectl cluster-info dump` puts containers' logs between its lists."""
    kept = []
    position = 0
    while (start := data.find(_LOGS_START, position)) >= 0:
        if not (end := _LOGS_END.search(data, start)):
            raise InputError("it is cut short in the middle of a container's logs")
        # Their line ends stay, so that a line number in a message is the file's own.
        kept += [data[position:start], b"\n" * data.count(b"\n", start, end.end())]
        position = end.end()
    return b"".join([*kept, data[position:]]) if kept else data


def _without_wrapping(data: bytes) -> bytes:
    """Old kubectls end that dump with a sentence, and people put braces around it to make it look like JSON."""
    if _STRAY_BRACE.match(data):
        inside = data.replace(b"{", b" ", 1).rstrip()
        if not inside.endswith(b"}"):
            raise InputError("it starts with a stray { that nothing closes: take that out")
        data = inside.removesuffix(b"}")
    if data[-200:].rstrip().endswith(b"\n" + _FAREWELL):
        data = data.rstrip().removesuffix(_FAREWELL)
    return data


def _from_json(data: bytes) -> Iterator[Document]:
    stream = JsonStream(data)
    start = 0
    while start < len(data):
        try:
            document, start = _json_document_at(start, data, stream)
        except RecursionError:
            shallow = without_depths(data[start:])
            if len(shallow) == len(data) - start:
                raise
            yield from _from_json(shallow)
            return
        yield document


def _json_document_at(start: int, data: bytes, stream: JsonStream) -> tuple[Document, int]:
    """The document, and where it ends."""
    for end in stream.possible_ends(start):
        if document := _one_json_document(memoryview(data)[start:end]):
            return document, end
    # Python's reader lets through what msgspec does not, such as half of a surrogate pair.
    line = data.count(b"\n", 0, start) + 1
    raise InputError(f"it is not valid JSON: the document at line {line} has an escape that is no character")


def _one_json_document(text: memoryview) -> Document | None:
    """None unless the text is exactly one JSON value."""
    try:
        envelope = _decode_envelope(text)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return None
    return _document(envelope, text, line=0)


def _from_yaml(data: bytes) -> Iterator[Document]:
    for line, text in yaml_documents(data):
        if text.startswith((b"{", b"[")):
            envelope = _decode_envelope(text)
            if isinstance(envelope, _Envelope) and _is_unfinished_list(envelope, text):
                raise InputError(f"it is cut short: the list at line {line} does not end in kind: List")
            document = _document(envelope, memoryview(text), line)
            document.ends_open = not document.is_list or text.endswith((b"]", b"]}"))
            yield document


def _is_unfinished_list(envelope: _Envelope, text: bytes) -> bool:
    """YAML stays valid when lines are lost from its end, but kubectl writes apiVersion, items and then kind."""
    if (envelope.kind or "").endswith("List") or not text.startswith(b'{"apiVersion":'):
        return False
    keys = list(msgspec.json.decode(text, type=dict[str, Raw]))
    return keys == ["apiVersion", "items", "kind"][: len(keys)]


def _document(envelope: _Envelope | list[Raw], text: memoryview, line: int) -> Document:
    if isinstance(envelope, list):
        return Document("", "", envelope, is_list=True, line=line)
    kind = envelope.kind or ""
    api_version = envelope.api_version or ""
    if envelope.items is UNSET or (kind and not kind.endswith("List")):
        return Document(kind, api_version, [Raw(text)], is_list=False, line=line)
    return Document(kind.removesuffix("List"), api_version, envelope.items or [], is_list=True, line=line)
