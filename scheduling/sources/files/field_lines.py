"""The line on which a field of a YAML document stands. It is looked up only for problems, as it parses again."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import yaml

MOST_LOCATED = 50  # problems of one sort: no more are shown
_MOST_EVENTS = 200_000
_FIELD = re.compile(r"\b(?:spec|metadata)(?:\.\w+|\[\d+\])+")


def fields_named_in(text: str) -> list[str]:
    """Such as spec.containers[0].name."""
    return _FIELD.findall(text)


class FieldLines:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._by_document: dict[int, dict[str, int]] = {}

    def find(self, document_line: int, paths: Iterable[str]) -> int:
        """That of the first of these paths which the document has, or else the document's own."""
        if document_line and document_line not in self._by_document:
            self._by_document[document_line] = self._read(document_line)
        lines = self._by_document.get(document_line, {})
        return next((lines[path] for path in paths if path in lines), document_line)

    def _read(self, document_line: int) -> dict[str, int]:
        text = self._data.split(b"\n", document_line - 1)[-1]
        events = islice(yaml.parse(text, Loader=yaml.CSafeLoader), _MOST_EVENTS)
        lines: dict[str, int] = {}
        with suppress(yaml.YAMLError):
            for path, offset in _fields(events):
                lines.setdefault(path, document_line + offset)
        return lines


class _Collection:
    def __init__(self, path: str, *, is_mapping: bool) -> None:
        self.path = path
        self.is_mapping = is_mapping
        self.children = 0  # a mapping's keys and values alike
        self.key = ""

    def path_of(self, child: yaml.NodeEvent) -> str:
        """A key and its value have the same."""
        position = self.children
        self.children += 1
        if not self.is_mapping:
            return f"{self.path}[{position}]"
        if position % 2 == 0:
            self.key = getattr(child, "value", "")
        return f"{self.path}.{self.key}".removeprefix(".")


def _fields(events: Iterable[yaml.Event]) -> Iterator[tuple[str, int]]:
    """Of the first document."""
    around: list[_Collection] = []
    for event in events:
        if isinstance(event, yaml.DocumentEndEvent):
            return
        if isinstance(event, yaml.CollectionEndEvent):
            around.pop()
        if isinstance(event, yaml.NodeEvent) and event.start_mark:
            path = around[-1].path_of(event) if around else ""
            yield path, event.start_mark.line
            if isinstance(event, yaml.CollectionStartEvent):
                around.append(_Collection(path, is_mapping=isinstance(event, yaml.MappingStartEvent)))
