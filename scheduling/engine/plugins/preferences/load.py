"""How full a node is, and the form of a score that follows from it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct


class Load(Struct, gc=False):
    cpu: int
    memory: int
    cpu_used: int
    memory_used: int


class Arithmetic(NamedTuple):
    """A formula that uses these, and never branches on a load, can be run on whole columns of loads as well."""

    min: Callable[[Any, Any], Any]
    max: Callable[[Any, Any], Any]
    whole: Callable[[Any], int]


ON_NUMBERS = Arithmetic(min, max, int)
# From a node's load, and the CPU and memory that the pod requests.
Formula = Callable[[Arithmetic, Load, int, int], int]
