"""Kubernetes quantities, parsed exactly."""

import re
from functools import lru_cache

from scheduling.engine.errors import InputError

_QUANTITY = re.compile(
    r"([+-]?)(?=\.?[0-9])([0-9]{0,2000})(?:\.([0-9]{0,2000}))?"
    r"(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?[0-9]{1,19}))?"
)
_DECIMAL_EXPONENTS = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY_FACTORS = {f"{letter}i": 1024 ** (power + 1) for power, letter in enumerate("KMGTPE")}
_LARGEST_INT64 = 2**63 - 1
_LARGEST_MILLIS = _LARGEST_INT64 * 1000
# Past these, one more power of ten changes nothing: the amount is too large, or rounds up to one thousandth.
_HIGHEST_POWER = 30
_LOWEST_POWER = -4100


@lru_cache(maxsize=65536)
def parse_millis(quantity: str | float) -> int:
    """Thousandths of a unit, rounded away from zero as the API server does. Amounts past 64 bits are all alike."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if not match:
        raise InputError(f"{str(quantity)[:80]!r} is not a quantity: write it like 500m, 2 or 128Mi")
    sign, whole, fraction, binary, decimal, exponent = match.groups("")
    power = 3 - len(fraction) + _DECIMAL_EXPONENTS.get(decimal, 0) + int(exponent or 0)
    power = max(_LOWEST_POWER, min(power, _HIGHEST_POWER))
    digits = int(whole + fraction) * _BINARY_FACTORS.get(binary, 1)
    millis: int = digits * 10**power if power >= 0 else _divide_rounding_up(digits, 10**-power)
    # Kubernetes caps an amount with a binary suffix. Any other it lets overflow.
    millis = min(millis, _LARGEST_MILLIS if binary else _LARGEST_MILLIS + 1)
    return -millis if sign == "-" else millis


def _divide_rounding_up(number: int, divisor: int) -> int:
    return -(-number // divisor)


def in_scheduler_units(resource: str, millis: int) -> int:
    """The scheduler counts CPU in thousandths and everything else in whole units."""
    return millis if resource == "cpu" else _divide_rounding_up(millis, 1000)


def overflows(resource: str, millis: int) -> bool:
    """The API server accepts such an amount, and the scheduler then counts some other number, often zero."""
    return in_scheduler_units(resource, millis) > _LARGEST_INT64


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")


def readable(resource: str, amount: int) -> str:
    """An amount in scheduler units, for a person."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if is_bytes(resource):
        for suffix, factor in reversed(_BINARY_FACTORS.items()):
            if amount >= factor:
                return f"{round(amount / factor, 2):g} {suffix}"
    return str(amount)
