"""Where each value ends in a file of several JSON values, and what is wrong with a file that is not JSON.

msgspec reads exactly one value, and promises no position in its errors. The standard library gives both, more slowly,
so it is asked only once msgspec has refused the likely ends.
"""

import json
import re
from collections.abc import Iterator
from functools import cached_property

from scheduling.engine.errors import InputError

# Only positions are wanted. So each mapping is dropped for its length as soon as it is read, and numbers stay text.
_SCANNER = json.JSONDecoder(object_pairs_hook=len, parse_int=str, parse_float=str)
# kubectl and jq start each value on a new line, and indent what is inside it.
_VALUE_ON_A_NEW_LINE = re.compile(rb"\n[{\[]")
_WHITESPACE = re.compile(r"[ \t\r\n]*+")
_UNFINISHED_TOKEN = re.compile(
    r"""
      "(?:[^"\\]++|\\.)*+\\?                     # a string
    | \\?u[0-9a-fA-F]{0,4}                       # an escape in a string
    | -|\.|[eE][-+]?                             # a number
    | t|tr|tru|f|fa|fal|fals|n|nu|nul            # true, false or null
    """,
    re.VERBOSE,
)


class JsonStream:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._starts_values_on_lines = True

    @cached_property
    def _text(self) -> str:
        # In Latin-1 a character is a byte, so a position in the text is one in the data.
        text = self._data.decode("latin-1")
        # Python takes these two words for numbers, and JSON does not.
        return text.replace("NaN", "???").replace("Infinity", "????????")

    def possible_ends(self, start: int) -> Iterator[int]:
        """Where the value at `start` may end, the cheapest guess first. The last is certain."""
        yield len(self._data)
        if self._starts_values_on_lines and (next_value := _VALUE_ON_A_NEW_LINE.search(self._data, start)):
            yield next_value.start() + 1
        # A search that fails can cost the whole file, so there is no second one.
        self._starts_values_on_lines = False
        yield self._end_of_value(start)

    def _end_of_value(self, start: int) -> int:
        """Where the next value starts, or else the end of the data."""
        try:
            _, end = _SCANNER.raw_decode(self._text, self._after_whitespace(start))
        except json.JSONDecodeError as error:
            raise InputError(self._problem(error)) from error
        return self._after_whitespace(end)

    def _after_whitespace(self, position: int) -> int:
        whitespace = _WHITESPACE.match(self._text, position)
        return whitespace.end() if whitespace else position

    def _problem(self, error: json.JSONDecodeError) -> str:
        if error.pos == len(self._text) or _UNFINISHED_TOKEN.fullmatch(self._text, error.pos):
            return "it is cut short: its JSON ends in the middle"
        reason = error.msg.lower().removesuffix(" at")
        return f"it is not valid JSON: line {error.lineno}: {reason}"
