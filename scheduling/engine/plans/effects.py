"""What a plan, or one of its steps, would do. Users' scripts read it as JSON: only add to it."""

from msgspec import Struct

from scheduling.engine.audit.finding import Finding
from scheduling.engine.plans.results import (
    Affected,
    Command,
    Evicted,
    Hang,
    HeldPod,
    Outcome,
    PodMove,
    PodNote,
    PoolUse,
    Remark,
    WorkloadResult,
)


class Effects(Struct):
    summary: str
    changes_nothing: str = ""  # why, where all is so already
    is_reached: bool = True  # a step after one that hangs is not
    outcome: Outcome = "completes"
    hangs_at: list[str] = []  # the nodes that a drain cannot empty
    hangs: list[Hang] = []
    held: list[HeldPod] = []

    workloads: list[WorkloadResult] = []  # trouble first
    pools: list[PoolUse] = []  # those whose use changes
    new_nodes: dict[str, int] = {}  # by pool, those that autoscalers add
    stranded: list[Affected] = []
    unblocked: list[Affected] = []
    daemonset_gaps: list[Affected] = []
    let_in: list[Affected] = []  # by a taint that is taken away
    findings: list[Finding] = []  # that the audit would newly report

    evicted: list[Evicted] = []
    lost: list[PodNote] = []  # pods that nothing replaces
    displaced: list[str] = []  # evicted pods that a controller is to replace
    unplaced: list[str] = []  # of those, the ones whose replacement stays Pending, or is never made
    moves: list[PodMove] = []  # where the others land, if on another node
    returning: list[str] = []  # those that land where they are evicted again, or on a drained node
    preempting: list[str] = []  # those that find a place only by preempting
    preempted: list[PodMove] = []
    stuck: list[PodNote] = []  # pods that do not run again, though not for lack of a node
    unchecked: list[PodNote] = []  # those whose place rests on something that was not checked
    tight: list[str] = []  # one pod of each shape that has no place to spare
    nodes_may_differ: bool = False
    is_one_possible_end: bool = False

    remarks: list[Remark] = []
    notes: list[str] = []
    commands: list[Command] = []
