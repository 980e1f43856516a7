"""Taints, tolerations, and when one tolerates the other."""

import re
from collections.abc import Iterable

from msgspec import Struct

from scheduling.engine.errors import InputError
from scheduling.engine.model.selectors import LABEL_KEY, LABEL_VALUE, as_int64

NO_SCHEDULE = "NoSchedule"
PREFER_NO_SCHEDULE = "PreferNoSchedule"
NO_EXECUTE = "NoExecute"
EFFECTS = (NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE)
BLOCKING_EFFECTS = (NO_SCHEDULE, NO_EXECUTE)
OPERATORS = ("Equal", "Exists", "Gt", "Lt")

_TAINT = re.compile(rf"({LABEL_KEY})(?:=({LABEL_VALUE}?))?(?::(\w+))?")
_STRICT_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
# Past this the controller's nanosecond clock overflows; such a toleration is meant as "for ever".
_LONGEST_TOLERATION_SECONDS = 2**63 // 10**9


class Taint(Struct, frozen=True, order=True, omit_defaults=True, gc=False, forbid_unknown_fields=True):
    key: str
    value: str = ""
    effect: str = ""

    @property
    def blocks(self) -> bool:
        return self.effect in BLOCKING_EFFECTS

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"

    @classmethod
    def from_text(cls, text: str) -> Taint:
        """The inverse of str(), for text that podfit wrote."""
        rest, _, effect = text.rpartition(":")
        key, _, value = rest.partition("=")
        return cls(key, value, effect)


CORDON = Taint("node.kubernetes.io/unschedulable", "", NO_SCHEDULE)


class Toleration(Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    @classmethod
    def of(cls, taint: Taint) -> Toleration:
        return cls(taint.key, "Equal" if taint.value else "Exists", taint.value, taint.effect)

    def tolerates(self, taint: Taint) -> bool:
        return self.key in ("", taint.key) and self.covers_effect(taint) and self.covers_value(taint)

    def covers_effect(self, taint: Taint) -> bool:
        return self.effect in ("", taint.effect)

    def covers_value(self, taint: Taint) -> bool:
        if self.operator in ("", "Equal"):
            return self.value == taint.value
        if self.operator in ("Gt", "Lt") and _is_int64(self.value) and _is_int64(taint.value):
            excess = int(taint.value) - int(self.value)
            return excess > 0 if self.operator == "Gt" else excess < 0
        return self.operator == "Exists"

    def __str__(self) -> str:
        text = self._key_and_value()
        if self.effect:
            reads_like_a_taint = self.key and self.value and self.operator != "Exists"
            text += f":{self.effect}" if reads_like_a_taint else f" {self.effect}"
        if self.toleration_seconds is not None:
            text += f" for {self.toleration_seconds} s"
        return text

    def _key_and_value(self) -> str:
        if self.operator == "Exists":
            return f"{self.key} (any value)" if self.key else "every key"
        if not self.value:
            return f"{self.key} (empty value)"
        sign = {"Gt": ">", "Lt": "<"}.get(self.operator, "=")
        return f"{self.key}{sign}{self.value}"


def _is_int64(text: str) -> bool:
    return bool(_STRICT_INTEGER.fullmatch(text)) and as_int64(text) is not None


def first_match(tolerations: Iterable[Toleration], taint: Taint) -> Toleration | None:
    return next((toleration for toleration in tolerations if toleration.tolerates(taint)), None)


def eviction_seconds(tolerations: tuple[Toleration, ...], taints: Iterable[Taint]) -> int | None:
    """How long the taint-eviction controller lets a pod stay under these taints; None is for ever."""
    limits = []
    for taint in taints:
        if taint.effect == NO_EXECUTE:
            match = first_match(tolerations, taint)
            seconds = match.toleration_seconds if match else 0
            if seconds is not None and seconds <= _LONGEST_TOLERATION_SECONDS:
                limits.append(max(0, seconds))
    return min(limits, default=None)


def parse_taint(text: str, *, needs_effect: bool = True) -> Taint:
    """Reads kubectl's key=value:Effect."""
    match = _TAINT.fullmatch(text.strip())
    if not match:
        raise InputError(f"{text[:200]!r} is not a taint: write it like dedicated=gpu:NoSchedule.")
    taint = Taint(*match.groups(""))
    if taint.effect not in EFFECTS and (taint.effect or needs_effect):
        raise InputError(f"The taint {text[:200]!r} must end in :NoSchedule, :PreferNoSchedule or :NoExecute.")
    return taint
