"""The answer for a plan, or for one of its steps."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.audit.finding import Finding
from scheduling.engine.model.references import ObjectRef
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
    State,
    WorkloadResult,
)
from scheduling.engine.simulation.outlook import ONE_POSSIBLE_END, TIGHT
from scheduling.engine.wording import count, listing

__all__ = ["Affected", "Evicted", "Preview"]

_MOST_UNCHECKED_SHOWN = 3


class Preview(Struct):
    summary: str
    evicted: list[Evicted] = []
    stranded: list[Affected] = []
    unblocked: list[Affected] = []
    daemonset_gaps: list[Affected] = []
    displaced: list[str] = []  # evicted pods that a controller will replace
    unplaced: list[str] = []  # of those, the ones whose replacement stays Pending
    moves: list[PodMove] = []  # where the others land
    returning: list[str] = []  # those that land on one of the very nodes that evict them
    preempting: list[str] = []  # those that find a place only by preempting
    preempted: list[PodMove] = []
    unchecked: list[PodNote] = []  # those whose place rests on something that was not checked
    tight: list[str] = []  # one pod of each shape that has no place to spare
    nodes_may_differ: bool = False
    is_one_possible_end: bool = False
    notes: list[str] = []
    headline: str = ""
    state: State = "good"
    outcome: Outcome = "completes"
    held: list[HeldPod] = []
    hangs: list[Hang] = []
    hangs_at: list[str] = []  # the nodes that a drain cannot empty
    lost: list[PodNote] = []  # pods that nothing replaces
    workloads: list[WorkloadResult] = []  # trouble first
    pools: list[PoolUse] = []  # those whose use changes
    let_in: list[Affected] = []  # by a taint that is taken away
    findings: list[Finding] = []  # that the audit would newly report
    remarks: list[Remark] = []
    commands: list[Command] = []
    steps: list[Preview] = []  # of a whole plan; they have none of their own
    is_reached: bool = True  # a step after one that hangs is not

    @property
    def is_harmful(self) -> bool:
        return bool(self.evicted or self.stranded or self.daemonset_gaps)

    @property
    def goes_well(self) -> bool:
        """Whether every displaced pod has a checked place of its own, elsewhere."""
        return not (self.unplaced or self.returning or self.preempting or self.preempted or self.unchecked)

    def within(self, may_see: Callable[[str], bool]) -> Preview:
        def is_visible(key: str) -> bool:
            return may_see(ObjectRef.parse(key).namespace)

        return replace(
            self,
            evicted=[entry for entry in self.evicted if is_visible(entry.pod)],
            stranded=[entry for entry in self.stranded if is_visible(entry.subject)],
            unblocked=[entry for entry in self.unblocked if is_visible(entry.subject)],
            daemonset_gaps=[entry for entry in self.daemonset_gaps if is_visible(entry.subject)],
            displaced=list(filter(is_visible, self.displaced)),
            unplaced=list(filter(is_visible, self.unplaced)),
            moves=[move for move in self.moves if is_visible(move.pod)],
            returning=list(filter(is_visible, self.returning)),
            preempting=list(filter(is_visible, self.preempting)),
            preempted=[move for move in self.preempted if is_visible(move.pod)],
            unchecked=[entry for entry in self.unchecked if is_visible(entry.pod)],
            tight=list(filter(is_visible, self.tight)),
        )

    @property
    def room(self) -> str:
        """What becomes of the displaced pods."""
        if not self.displaced:
            return ""
        pods = count(len(self.displaced), "displaced pod")
        if len(self.unplaced) == len(self.displaced):
            return f"There is no place elsewhere for the {pods}."
        if self.unplaced:
            return f"{len(self.unplaced):,} of the {pods} would find no place once the others have moved."
        if self.returning:
            return f"{count(len(self.returning), 'displaced pod')} would come back to the same nodes."
        if self.preempting:
            return f"{count(len(self.preempting), 'displaced pod')} would find a place only by preempting others."
        if self.unchecked:
            return f"It is not known whether there is room elsewhere for the {pods}."
        return f"There is room elsewhere for the {pods} together."

    @property
    def reservations(self) -> list[str]:
        """What the reader must know before relying on `room`."""
        pods_by_text: dict[str, list[str]] = {}
        for entry in self.unchecked:
            pods_by_text.setdefault(entry.text, []).append(entry.pod)
        sentences = [f"Not checked for {listing(pods, 2)}: {text}" for text, pods in pods_by_text.items()]
        del sentences[_MOST_UNCHECKED_SHOWN:]
        if self.tight:
            sentences.append(TIGHT)
        if self.displaced and self.is_one_possible_end:
            sentences.append(ONE_POSSIBLE_END)
        elif self.moves and self.nodes_may_differ:
            sentences.append("The scheduler may choose other nodes than these.")
        return sentences

    @property
    def destinations(self) -> dict[str, str]:
        """By displaced pod, in a few words."""
        return {move.pod: f"moves to {move.to}" for move in self.moves} | dict.fromkeys(self.unplaced, "stays Pending")
