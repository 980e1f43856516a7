"""Label selectors and node selector terms."""

import re
from collections.abc import Mapping

from msgspec import Struct

from scheduling.engine.errors import InputError

LABEL_VALUE = r"(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)"
LABEL_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{LABEL_VALUE}"

_INTEGER = re.compile(r"[+-]?[0-9]{1,63}")
_CLAUSE = re.compile(
    rf"\s*(?:!\s*(?P<absent>{LABEL_KEY})|(?P<key>{LABEL_KEY})"
    rf"(?:\s*(?P<sign>==|=|!=|>|<)\s*(?P<value>{LABEL_VALUE}?)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)"
    r"\s*(?:,(?!\s*$)|$)"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}
_LONGEST_SELECTOR = 4096


def as_int64(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


class Requirement(Struct, frozen=True, omit_defaults=True, gc=False):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    @property
    def is_valid(self) -> bool:
        if self.operator in ("Gt", "Lt"):
            return len(self.values) == 1 and as_int64(self.values[0]) is not None and _are_label_values(self.values)
        if self.operator in ("In", "NotIn"):
            return bool(self.values) and _are_label_values(self.values)
        return self.operator in ("Exists", "DoesNotExist") and not self.values

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value (None: no such label) meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number = as_int64(value or "")
        bound = as_int64(self.values[0]) if self.values else None
        if number is None or bound is None:
            return False
        return number > bound if self.operator == "Gt" else number < bound

    def __str__(self) -> str:
        sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}.get(self.operator)
        if sign and len(self.values) == 1:
            return f"{self.key}{sign}{self.values[0]}"
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


def _are_label_values(values: tuple[str, ...]) -> bool:
    return all(re.fullmatch(f"{LABEL_VALUE}?", value) for value in values)


# Every requirement must hold. Where a selector is optional, None matches nothing and () everything.
Selector = tuple[Requirement, ...]


class NodeTerm(Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    match_expressions: Selector = ()
    match_fields: Selector = ()

    def __str__(self) -> str:
        return describe(self.match_expressions + self.match_fields) or "an empty term"


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    for requirement in selector:  # noqa: SIM110 (`all` takes twice as long, and every placement comes here)
        if not requirement.accepts(labels.get(requirement.key)):
            return False
    return True


def values_allowed(selector: Selector, key: str) -> set[str] | None:
    """The values that every In requirement on this key lists, or None where there is no such requirement."""
    lists = [
        set(requirement.values) for requirement in selector if requirement.key == key and requirement.operator == "In"
    ]
    return set.intersection(*lists) if lists else None


def from_labels(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def describe(selector: Selector) -> str:
    return ",".join(map(str, dict.fromkeys(selector)))


def parse_selector(text: str) -> Selector:
    """Reads kubectl's -l syntax."""
    text = text.strip()
    if len(text) > _LONGEST_SELECTOR:
        raise InputError(f"A label selector may have at most {_LONGEST_SELECTOR:,} characters.")
    requirements = []
    position = 0
    while position < len(text):
        clause = _CLAUSE.match(text, position)
        if not clause or not (requirement := _requirement(clause)).is_valid:
            raise InputError(f"{text[:200]!r} is not a label selector: write it like pool=gpu,zone in (a,b),!spot.")
        requirements.append(requirement)
        position = clause.end()
    return tuple(requirements)


def _requirement(clause: re.Match[str]) -> Requirement:
    if clause["absent"]:
        return Requirement(clause["absent"], "DoesNotExist")
    if clause["sign"]:
        return Requirement(clause["key"], _OPERATORS[clause["sign"]], (clause["value"],))
    if clause["word"]:
        values = tuple(value.strip() for value in clause["values"].split(","))
        return Requirement(clause["key"], _OPERATORS[clause["word"]], values)
    return Requirement(clause["key"], "Exists")
