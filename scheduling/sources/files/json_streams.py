"""Where each value ends in a file of several JSON values, and what is wrong with a file that is not JSON.

msgspec reads exactly one value, and promises no position in its errors. The standard library gives both, more slowly,
so it is asked only once msgspec has refused.
"""

import json
import re
from functools import cached_property

from scheduling.engine.errors import InputError

# Only positions are wanted. So each mapping is dropped for its length as soon as it is read, and numbers stay text.
_SCANNER = json.JSONDecoder(object_pairs_hook=len, parse_int=str, parse_float=str)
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

    @cached_property
    def _text(self) -> str:
        # In Latin-1 a character is a byte, so a position in the text is one in the data.
        text = self._data.decode("latin-1")
        # Python takes these two words for numbers, and JSON does not.
        return text.replace("NaN", "???").replace("Infinity", "????????")

    def end_of_value(self, start: int) -> int:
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
