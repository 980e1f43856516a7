"""The items of a large YAML list, read several times quicker than `yaml_documents` can.

The quick parser knows neither podfit's limits nor kubectl's scalars. So it gets only items in which those play no
part, as nearly all of kubectl's are. Whatever it leaves, or fails on, stays in the text at its own line.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import batched
from typing import NamedTuple
lazy from concurrent.futures import ThreadPoolExecutor

import msgspec
lazy import yamlrocks

_SMALLEST_WORTHWHILE = 2**18
_THREADS = 2
_ITEMS_A_BATCH = 200
_LIST_START = re.compile(rb"\nitems:\r?\n( *)- ")
_DISPUTED_SCALAR = rb"""
      [yY](?:es|ES) | [nN][oO] | [oO](?:n|N|ff|FF)
    | -?0[0-9xo][0-9a-fA-F.]*+ | [-+]?\.[\w+-]++ | \+[0-9.]++
    | [-+]?[0-9]++(?: \. | \.?[0-9]*+[eE][-+]?[0-9]++ ) | -?[0-9.]{19}[0-9.]*+
"""
# What a value may start with, that only the careful reader gets right: a tag, a flow collection, a list in a list.
_SPECIAL_VALUE = rb"[ ]++(?=[-+.!\[{0-9yYnNoO])(?: ! | [\[{][^\]}] | -[ ] | (?:%s)[ ]*+[#\r\n] )" % _DISPUTED_SCALAR
# Each starts with a literal, which is what makes a search quick.
_NEEDS_CARE = (
    re.compile(b":" + _SPECIAL_VALUE, re.VERBOSE),
    re.compile(b"-" + _SPECIAL_VALUE, re.VERBOSE),
    re.compile(rb"\*(?<![^\s\[{,]\*)\S"),  # an alias
    re.compile(rb"&(?<=\s&)\w"),  # an anchor
    re.compile(rb"\n {150}"),  # nesting near the limit
    re.compile("\N{NO-BREAK SPACE}".encode()),
)
_MANAGED_FIELDS = re.compile(rb"\n    managedFields:\r?(?:\n    [ -] [^\n]*+)++")
_OTHER_LINE_ENDS = (re.compile(rb"\r(?!\n)"), re.compile(rb"\xc2\x85"), re.compile(rb"\xe2\x80[\xa8\xa9]"))


class _Item(NamedTuple):
    start: int
    end: int
    json: msgspec.Raw


class Shortened(NamedTuple):
    text: bytes  # with a bare ~ in place of each item that was read
    items: dict[int, msgspec.Raw]  # their JSON, by their line from 0


def read_plain_items(data: bytes) -> Shortened:
    if len(data) < _SMALLEST_WORTHWHILE or _has_other_line_ends(data):
        return Shortened(data, {})
    pieces = []
    items = {}
    position = line = 0
    for start, end, item in _plain_items(data):
        line += data.count(b"\n", position, start)
        items[line] = item
        line_ends = data.count(b"\n", start, end)
        indent = data[start : data.index(b"-", start)]
        pieces += [data[position:start], indent, b"- ~", b"\n" * line_ends]
        line += line_ends
        position = end
    return Shortened(b"".join([*pieces, data[position:]]), items)


def _has_other_line_ends(data: bytes) -> bool:
    """PyYAML counts these as well, so its lines would not be ours."""
    return any(pattern.search(data) for pattern in _OTHER_LINE_ENDS)


def _plain_items(data: bytes) -> Iterator[_Item]:
    # The parser lets other threads run.
    with ThreadPoolExecutor(_THREADS) as threads:
        batches = batched(_item_spans(data), _ITEMS_A_BATCH, strict=False)
        for items in threads.map(partial(_read_batch, data), batches):
            yield from items


def _read_batch(data: bytes, spans: Iterable[tuple[int, int]]) -> list[_Item]:
    items = []
    for start, end in spans:
        text = _without_managed_fields(data[start:end])
        if any(pattern.search(text) for pattern in _NEEDS_CARE):
            continue
        if (json := _as_json(text)) is None:
            break  # it may be no whole item, and then neither is the next
        items.append(_Item(start, end, json))
    return items


def _item_spans(data: bytes) -> Iterator[tuple[int, int]]:
    """The items of each top-level `items`, but for one that ends the file and so may be cut short."""
    position = 0
    while found := _LIST_START.search(data, position):
        indent = found[1]
        position = found.start(1)
        line_outside_the_item = re.compile(rb"\n(?= {0,%d}[^\s#])" % len(indent))
        while data.startswith(indent + b"- ", position) and (end := line_outside_the_item.search(data, position)):
            yield position, end.end()
            position = end.end()


def _without_managed_fields(item: bytes) -> bytes:
    """A pod's can be half of it, and are never read."""
    return _MANAGED_FIELDS.sub(b"", item, 1) if b"\n  kind: Pod" in item else item


def _as_json(text: bytes) -> msgspec.Raw | None:
    try:
        [item] = yamlrocks.loads(text)
        return msgspec.Raw(msgspec.json.encode(item))
    except yamlrocks.YAMLRocksError, TypeError, ValueError:
        return None
