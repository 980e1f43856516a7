"""What Kubernetes adds to CEL for device selectors: quantities, semantic versions, optionals and string functions."""

import operator
import re
from collections.abc import Callable
from typing import Any

from celpy.celtypes import BoolType, IntType, ListType, MapType, StringType
from celpy.evaluation import CELEvalError
from msgspec import Struct
from semver import Version

from scheduling.engine.errors import InputError
from scheduling.engine.model.quantity import parse_millis

_LONGEST_TEXT = 10_000
_UNREAD_FRACTION = re.compile(r"[nu]$|\.[0-9]{4}|\.[0-9]+m$|[eE]-")


class Unsupported(Exception):
    """The scheduler has an answer, and podfit cannot work it out."""


class Quantity(Struct, frozen=True, order=True):
    millis: int


class Optional(Struct, frozen=True):
    values: tuple[Any, ...] = ()  # one or none


class Domains(MapType):
    """device.attributes and device.capacity, in which an unknown domain is empty and not an error."""

    def __missing__(self, domain: str) -> MapType:
        return MapType()


class OptionalFields(Struct, frozen=True):
    """What `x.?` and `x[?` look into."""

    holder: Any


def look_up(holder: Any, key: Any) -> Any:
    """`holder.key` and `holder[key]`."""
    if isinstance(holder, OptionalFields):
        holder = holder.holder if isinstance(holder.holder, Optional) else Optional((holder.holder,))
    if not isinstance(holder, Optional):
        return holder[key]
    try:
        return Optional(tuple(value[key] for value in holder.values))
    except LookupError:
        return Optional()


def quantity(text: str) -> Quantity:
    if _UNREAD_FRACTION.search(text):
        raise Unsupported("it has a quantity finer than a thousandth")
    try:
        return Quantity(parse_millis(str(text)))
    except InputError:
        raise ValueError(f"{text!s} is not a quantity") from None


def _semver(text: str, normalize: bool = False) -> Version:
    if not normalize:
        return Version.parse(str(text))
    without_zeros = re.sub(r"(^|\.)0+(?=[0-9])", r"\1", text.removeprefix("v"), count=3)
    return Version.parse(without_zeros, optional_minor_and_patch=True)


def _is_accepted_by(parse: Callable[..., object]) -> Callable[..., BoolType]:
    def is_accepted(*arguments: Any) -> BoolType:
        try:
            parse(*arguments)
        except ValueError:
            return BoolType(False)
        return BoolType(True)

    return is_accepted


def _compare(one: Any, other: Any) -> IntType:
    if type(one) is not type(other) or not isinstance(one, Quantity | Version):
        raise TypeError("no such overload")
    return IntType((one > other) - (one < other))


def _millis(amount: Any) -> int:
    return amount.millis if isinstance(amount, Quantity) else int(amount) * 1000


def _as_integer(amount: Quantity) -> IntType:
    if amount.millis % 1000:
        raise ValueError("the quantity is not a whole number")
    return IntType(amount.millis // 1000)


def _native(value: Any) -> tuple[str, Any]:
    """Its kind, and a value for Python to compare. The library refuses to compare across types, and CEL does not."""
    if isinstance(value, BoolType):
        return "bool", int(value)
    if isinstance(value, int):
        return "number", int(value)
    if isinstance(value, float):
        return "number", float(value)
    if isinstance(value, str):
        return "string", str(value)
    if value is None or isinstance(value, Quantity | Version):
        return type(value).__name__, value
    raise Unsupported("it compares whole lists, maps or optionals")


def _equal(one: Any, other: Any) -> BoolType:
    if isinstance(one, Quantity | Version) and type(one) is not type(other):
        raise TypeError("no such overload")
    return BoolType(_native(one) == _native(other))


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], BoolType]:
    def ordered(one: Any, other: Any) -> BoolType:
        (kind, left), (other_kind, right) = _native(one), _native(other)
        if kind != other_kind or kind not in ("bool", "number", "string"):
            raise TypeError("no such overload")
        return BoolType(compare(left, right))

    return ordered


def _is_in(value: Any, container: Any) -> BoolType:
    if not isinstance(container, list | dict):
        raise TypeError("no such overload")
    return BoolType(any(_native(value) == _native(each) for each in container))


def _only_value(optional: Optional) -> Any:
    if not optional.values:
        raise ValueError("optional.none() dereference")
    return optional.values[0]


def _substring(text: str, start: int, end: int | None = None) -> StringType:
    end = len(text) if end is None else end
    if not 0 <= int(start) <= int(end) <= len(text):
        raise ValueError("index out of range")
    return StringType(text[start:end])


def _split(text: str, separator: str, *limit: int) -> ListType:
    if limit or not separator:
        raise Unsupported("it splits with a limit, or at every character")
    return ListType(map(StringType, str.split(text, separator)))


def _replace(text: str, old: str, new: str, limit: int = -1) -> StringType:
    if str.count(text, old) * len(new) > _LONGEST_TEXT:
        raise Unsupported("it builds very long text")
    return StringType(str.replace(text, old, new, limit))


def _index_of(text: Any, part: Any, *start: int) -> IntType:
    if start or not isinstance(text, str):
        raise Unsupported("it searches a list, or from an offset")
    return IntType(text.find(part))


def _passing_on_errors(function: Callable[..., Any]) -> Callable[..., Any]:
    """The library hands errors around as values."""

    def strict(*arguments: Any) -> Any:
        error = next((each for each in arguments if isinstance(each, CELEvalError)), None)
        return function(*arguments) if error is None else error

    return strict


_ADDED: dict[str, Callable[..., Any]] = {
    "_[_]": look_up,
    "_==_": _equal,
    "_!=_": lambda one, other: BoolType(not _equal(one, other)),
    "_<_": _ordering(operator.lt),
    "_<=_": _ordering(operator.le),
    "_>_": _ordering(operator.gt),
    "_>=_": _ordering(operator.ge),
    "_in_": _is_in,
    "quantity": quantity,
    "isQuantity": _is_accepted_by(quantity),
    "sign": lambda amount: _compare(amount, Quantity(0)),
    "add": lambda amount, other: Quantity(amount.millis + _millis(other)),
    "sub": lambda amount, other: Quantity(amount.millis - _millis(other)),
    "isInteger": _is_accepted_by(_as_integer),
    "asInteger": _as_integer,
    "semver": _semver,
    "isSemver": _is_accepted_by(_semver),
    "major": lambda version: IntType(version.major),
    "minor": lambda version: IntType(version.minor),
    "patch": lambda version: IntType(version.patch),
    "compareTo": _compare,
    "isGreaterThan": lambda one, other: BoolType(int(_compare(one, other)) > 0),
    "isLessThan": lambda one, other: BoolType(int(_compare(one, other)) < 0),
    "optionalFields": OptionalFields,
    "hasValue": lambda optional: BoolType(bool(optional.values)),
    "value": _only_value,
    "orValue": lambda optional, default: optional.values[0] if optional.values else default,
    "contains": lambda text, part: BoolType(str.__contains__(text, part)),
    "lowerAscii": lambda text: StringType(str.encode(text).lower().decode()),
    "upperAscii": lambda text: StringType(str.encode(text).upper().decode()),
    "trim": lambda text: StringType(str.strip(text)),
    "substring": _substring,
    "split": _split,
    "replace": _replace,
    "indexOf": _index_of,
}
FUNCTIONS = {name: _passing_on_errors(function) for name, function in _ADDED.items()}
