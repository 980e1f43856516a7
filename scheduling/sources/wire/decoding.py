"""Typed decoding as Kubernetes does it, and its failures in words for a person."""

import re
from typing import Any

import msgspec
import yaml

from scheduling.engine.errors import InputError
from scheduling.sources.limits import DEEPEST_NESTING, DEEPEST_SERVED

TOO_DEEP = f"it is nested more than {DEEPEST_NESTING} deep, which is the limit"
UNDECODABLE = (InputError, msgspec.DecodeError, yaml.YAMLError, UnicodeError)

_LABEL_MAPS = ("labels", "matchLabels", "nodeSelector")
# The API server accepts these years, and Python does not. Like any time before 1970, the stand-in counts as none.
_TIME_OUT_OF_RANGE = re.compile(r"(0000|-\d{4}|\d{5})-\d\d-\d\dT[\d:.]+Z")
_NO_TIME = "0001-01-01T00:00:00Z"
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[][{}]', re.DOTALL)
_WRONG_TYPE = re.compile(r"Expected `(\w+)[^`]*`, got `(\w+)`")
_TYPE_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a decimal number",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping",
    "datetime": "a time",
    "null": "empty",
}


def decode_at_any_depth[T](data: bytes, wire: type[T]) -> T:
    """For JSON that holds Kubernetes objects."""
    try:
        return msgspec.json.decode(data, type=wire)
    except RecursionError:
        return msgspec.json.decode(without_depths(data), type=wire)


def without_depths(data: bytes) -> bytes:
    """Empties JSON's deepest lists and mappings, in which is nothing that scheduling reads.

    The API server accepts managedFields that nest deeper than Python's stack goes.
    """
    kept = []
    start = 0
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[0] in (b"{", b"["):
            depth += 1
            if depth == DEEPEST_NESTING:
                kept.append(data[start : token.end()])
            elif depth > DEEPEST_SERVED:
                raise InputError(TOO_DEEP)
        elif token[0] in (b"}", b"]"):
            if depth == DEEPEST_NESTING:
                start = token.start()
            depth -= 1
    if depth < DEEPEST_NESTING:
        kept.append(data[start:])
    return b"".join(kept)


def decode_parsed[T](wire: type[T], value: Any) -> T:
    return msgspec.json.decode(msgspec.json.encode(_as_kubernetes_reads(value)), type=wire)


def _as_kubernetes_reads(value: Any, name: str = "") -> Any:
    """To Kubernetes a null field is an absent one, and a null label is an empty one."""
    if isinstance(value, list):
        return [_as_kubernetes_reads(item) for item in value]
    if isinstance(value, str) and _TIME_OUT_OF_RANGE.fullmatch(value):
        return _NO_TIME
    if not isinstance(value, dict):
        return value
    if name in _LABEL_MAPS:
        return {key: "" if item is None else item for key, item in value.items()}
    return {key: _as_kubernetes_reads(item, key) for key, item in value.items() if item is not None}


def describe(error: Exception) -> str:
    """The decoders' own texts speak of Python, and can quote secrets."""
    if isinstance(error, msgspec.ValidationError):
        return _describe_field(str(error))
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        # Newer builds of libyaml have a limit of their own, which their look-ahead can reach first.
        if "nesting depth" in str(error.problem):
            return TOO_DEEP
        return f"it is not valid YAML, or is cut short: line {error.problem_mark.line + 1}: {error.problem}"
    if isinstance(error, yaml.YAMLError | UnicodeError):
        return "it is not JSON or YAML text in UTF-8"
    return str(error)


def _describe_field(message: str) -> str:
    """msgspec tells the path and the types only in words. A test pins them."""
    problem, _, path = message.partition(" - at `$")
    place = path.strip(".`").replace("[...]", ".*") or "it"
    if not (types := _WRONG_TYPE.match(problem)):
        return f"{place} is not valid ({problem[:200]})"
    expected, actual = types.groups()
    mismatch = f"{place} is {_TYPE_WORDS.get(actual, actual)} where {_TYPE_WORDS.get(expected, expected)} belongs"
    if expected == "str" and actual in ("int", "float", "bool"):
        return f"{mismatch}: put it in quotes"
    return mismatch
