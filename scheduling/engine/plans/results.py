"""The parts of a plan's answer. Users' scripts read them as JSON: only add to them."""

from typing import Literal

from msgspec import Struct, field

State = Literal["good", "caveat", "bad"]
Outcome = Literal["completes", "hangs"]
WORST_FIRST: tuple[State, ...] = ("bad", "caveat", "good")


class Evicted(Struct, gc=False):
    pod: str
    after_seconds: int
    node: str
    note: str = ""


class Affected(Struct, gc=False):
    kind: str
    subject: str
    text: str
    pods: list[str] = []
    nodes: list[str] = []


class PodMove(Struct, gc=False):
    pod: str
    source: str = field(name="from")
    to: str  # empty for a preempted pod that finds no node, or is not replaced


class PodNote(Struct, gc=False):
    pod: str
    text: str


class HeldPod(Struct, gc=False):
    """Still on a drained node when nothing more can move."""

    pod: str
    budget: str
    node: str = ""


class Hang(Struct):
    """Why a step does not end. What it names is in the namespace of its subject."""

    kind: str  # PodDisruptionBudget, or a workload's kind where its rollout stalls
    subject: str
    text: str
    nodes: list[str] = []
    way_out: str = ""  # checked
    commands: list[str] = []  # of the way out


class WorkloadResult(Struct):
    kind: str
    subject: str
    ready_before: int
    ready_after: int
    lowest: int  # the fewest that are ready at any time
    state: State = "good"
    text: str = ""  # such as "1 Pending, 1 held" or "moves to general-v2"
    why: str = ""  # the others do not move, or do not come back
    to_pools: dict[str, int] = {}  # how many of its pods land in each
    pending: int = 0
    held: int = 0
    lost: int = 0  # nothing replaces them
    pods: list[str] = []  # those that the plan touches, as the answer's other lists name them


class Use(Struct, gc=False):
    """Of a pool's nodes. CPU is in thousandths, and memory in bytes."""

    nodes: int = 0
    cpu: int = 0  # requested
    cpu_allocatable: int = 0
    memory: int = 0
    memory_allocatable: int = 0

    @property
    def cpu_percent(self) -> int:
        return round(100 * self.cpu / self.cpu_allocatable) if self.cpu_allocatable else 0

    @property
    def memory_percent(self) -> int:
        return round(100 * self.memory / self.memory_allocatable) if self.memory_allocatable else 0


class PoolUse(Struct):
    pool: str
    before: Use
    after: Use


class Remark(Struct, frozen=True):
    """What the reader must know, and keeps the answer from being good."""

    text: str  # a clause, as it may stand in the headline
    namespace: str = ""  # whose names it holds


class Command(Struct):
    """A line of a runbook. One that starts with # is for a person to do."""

    text: str
    namespace: str = ""  # whose names it holds
