"""How full a node is, and the form of a score that follows from it."""

from collections.abc import Callable
from functools import lru_cache
from operator import floordiv
from typing import Any, NamedTuple

from msgspec import Struct

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod


class Size(Struct, frozen=True, gc=False):
    """What a node has, and what formulas would otherwise work out from that for every pod."""

    cpu: int
    memory: int
    cpu_divisor: int
    memory_divisor: int
    resources_counted: int  # those of the two that it has, and at least 1
    has_both: int


@lru_cache(maxsize=4096)
def size_of(cpu: int, memory: int) -> Size:
    cpu, memory = max(0, cpu), max(0, memory)
    has_both = int(cpu > 0 and memory > 0)
    return Size(cpu, memory, max(1, cpu), max(1, memory), 1 + has_both, has_both)


class Load(Struct, gc=False):
    size: Size
    cpu_used: int
    memory_used: int


class Arithmetic(NamedTuple):
    """A formula that uses these, and never branches on a load, can be run on whole columns of loads as well."""

    min: Callable[[Any, Any], Any]
    max: Callable[[Any, Any], Any]
    whole: Callable[[Any], int]
    quotient: Callable[[Any, Any], int]  # rounded down


ON_NUMBERS = Arithmetic(min, max, int, floordiv)


class LoadScore(Struct, frozen=True, gc=False):
    """How a plugin scores any node for one pod."""

    formula: Callable[[Arithmetic, Load, int, int], int]  # from the node's load, and the pod's CPU and memory
    cpu: int
    memory: int
    non_zero: bool  # containers that request nothing count as if they requested a little

    def of(self, math: Arithmetic, load: Load) -> int:
        return self.formula(math, load, self.cpu, self.memory)


# Several scores to add up, each with its weight.
LoadScores = list[tuple[int, LoadScore]]


class ScoresByLoad:
    """A plugin whose score follows from a node's load alone declares this in place of `score`."""

    @staticmethod
    def load_score(cluster: Cluster, incoming: IncomingPod) -> LoadScore | None:
        """None where it skips the pod."""
        raise NotImplementedError
