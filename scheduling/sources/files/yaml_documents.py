"""YAML, turned into JSON so that everything is decoded one way.

It works on the parser's events rather than its finished trees: that is what lets it refuse deep nesting and
alias bombs before building them, and hold a large list one item at a time.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from scheduling.engine.errors import InputError
from scheduling.sources.files.yaml_lists import read_plain_items
from scheduling.sources.limits import DEEPEST_NESTING, LARGEST_ALIAS_EXPANSION

# Plain scalars as kubectl reads them, with dates as text. So are y and n, which other writers leave unquoted.
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys(("true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"), True),
    **dict.fromkeys(("false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"), False),
}
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]{1,18})?")


def yaml_documents(data: bytes, *, allows_repeats: bool = True) -> Iterator[tuple[int, bytes]]:
    """Each document's first line, and its JSON. Of a repeated key, the last counts."""
    shortened = read_plain_items(data)
    events = yaml.parse(shortened.text, Loader=yaml.CSafeLoader)
    builder = _Builder(events, shortened.items, allows_repeats=allows_repeats)
    for event in events:
        if isinstance(event, yaml.MappingStartEvent):
            yield from builder.top_level_mappings(event)
        elif isinstance(event, yaml.NodeEvent) and (value := builder.value(event, 0)) is not None:
            yield _line(event), msgspec.json.encode(value)


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 0


class _Builder:
    def __init__(self, events: Iterator[Any], items_read: dict[int, msgspec.Raw], *, allows_repeats: bool) -> None:
        self._items_read = items_read
        self._allows_repeats = allows_repeats
        self._events = events
        self._anchors: dict[str, Any] = {}
        self._expansion = 0

    def top_level_mappings(self, start: yaml.MappingStartEvent) -> Iterator[tuple[int, bytes]]:
        """A key that comes twice starts a new document: `kubectl get -o yaml >>` writes no separator."""
        line = _line(start)
        document: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._key(event, document)
            if key in document and key in ("apiVersion", "kind", "items"):
                yield line, msgspec.json.encode(document)
                line = _line(event)
                document = {}
            event = next(self._events)
            if key == "items" and isinstance(event, yaml.SequenceStartEvent) and not event.anchor:
                document[key] = list(self._encoded_items())
            else:
                self._assign(document, key, self.value(event, 1))
        yield line, msgspec.json.encode(document)

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        value: Any
        if kind is yaml.ScalarEvent:
            value = _plain(event.value) if event.implicit[0] else event.value
        elif depth >= DEEPEST_NESTING:
            raise _too_deep(event)
        elif kind is yaml.AliasEvent:
            return self._expand(event, depth)
        elif kind is yaml.SequenceStartEvent:
            value = list(self._items(depth + 1))
        else:
            value = {}
            while type(inner := next(self._events)) is not yaml.MappingEndEvent:
                key = self._key(inner, value)
                self._assign(value, key, self.value(next(self._events), depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _encoded_items(self) -> Iterator[msgspec.Raw]:
        while type(event := next(self._events)) is not yaml.SequenceEndEvent:
            if event.start_mark.line in self._items_read:
                yield self._items_read.pop(event.start_mark.line)
            else:
                yield msgspec.Raw(msgspec.json.encode(self.value(event, 2)))

    def _items(self, depth: int) -> Iterator[Any]:
        while type(event := next(self._events)) is not yaml.SequenceEndEvent:
            yield self.value(event, depth)

    def _key(self, event: Any, mapping: dict[str, Any]) -> str:
        if type(event) is not yaml.ScalarEvent:
            raise InputError(f"line {_line(event)} has a key that is not plain text")
        # To YAML it is part of the key, so the field would silently be missing.
        if event.value.startswith(NO_BREAK_SPACE):
            raise InputError(f"line {_line(event)} is indented with no-break spaces: type plain ones")
        if not self._allows_repeats and event.value in mapping:
            raise InputError(f"line {_line(event)} repeats the key {event.value[:60]!r}")
        return str(event.value)

    @staticmethod
    def _assign(mapping: dict[str, Any], key: str, value: Any) -> None:
        if key != "<<":
            mapping[key] = value
            return
        sources = value if isinstance(value, list) else [value]
        for source in sources:
            if isinstance(source, dict):
                for name, item in source.items():
                    mapping.setdefault(name, item)

    def _expand(self, event: yaml.AliasEvent, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise InputError(f"line {_line(event)} uses an alias that is not defined above it")
        value = self._anchors[event.anchor]
        self._expansion += len(msgspec.json.encode(value))
        if self._expansion > LARGEST_ALIAS_EXPANSION:
            raise InputError(
                f"its YAML aliases expand to more than {LARGEST_ALIAS_EXPANSION >> 20} MiB, which is the limit"
            )
        if depth + _nesting_of(value) > DEEPEST_NESTING:
            raise _too_deep(event)
        return value


def _nesting_of(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return 1 + max(map(_nesting_of, value), default=0)
    return 0


def _too_deep(event: yaml.Event) -> InputError:
    return InputError(f"line {_line(event)} is nested more than {DEEPEST_NESTING} deep, which is the limit")


def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[2] else int(text)
    return text
