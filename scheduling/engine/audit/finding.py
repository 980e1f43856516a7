"""What the audit reports."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, get_args

from msgspec import Struct

from scheduling.engine.diagnosis.document import AboutPods
from scheduling.engine.model.references import ObjectRef
lazy from scheduling.engine.workloads.grouping import Workload

FindingId = Literal[
    "stranded",
    "daemonset-gap",
    "stuck-taint",
    "startup-taint",
    "blanket-toleration",
    "eviction-loop",
    "near-miss",
    "not-steered",
    "unguarded-pool",
    "pool-drift",
    "undrainable",
    "zone-loss",
    "tight-rollout",
]
FINDING_TITLES: dict[FindingId, str] = {
    "stranded": "Could not come back",
    "daemonset-gap": "DaemonSet kept off nodes",
    "stuck-taint": "Stuck taint or cordon",
    "startup-taint": "Start-up taint cannot clear",
    "blanket-toleration": "Tolerates every taint",
    "eviction-loop": "Evicted again and again",
    "near-miss": "Mistyped toleration",
    "not-steered": "Not sent to its pool",
    "unguarded-pool": "Pool open to any pod",
    "pool-drift": "Taint on part of a pool",
    "undrainable": "Drain would hang",
    "zone-loss": "Short if a zone fails",
    "tight-rollout": "No room to roll out",
}
FINDING_IDS: tuple[FindingId, ...] = get_args(FindingId)
Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")


class Finding(AboutPods, kw_only=True):
    """A problem that has made no pod Pending yet."""

    id: FindingId
    severity: Severity
    kind: str  # of the subject: a workload's kind, Node, Pool or PodDisruptionBudget
    subject: str
    remedy: str
    taint: str = ""
    # What tells this incident from another with the same key. A mute covers only those that it was made for.
    particulars: list[str] = []
    nodes: list[str] = []  # of a budget: those whose drain it would hold up
    commands: list[str] = []  # of the remedy

    @property
    def title(self) -> str:
        return FINDING_TITLES[self.id]

    @property
    def namespace(self) -> str:
        return "" if self.kind in ("Node", "Pool") else ObjectRef.parse(self.subject).namespace

    @property
    def key(self) -> str:
        """The same from one snapshot to the next, so that it can be muted."""
        return f"{self.id} {self.kind}/{self.subject} {self.taint}".strip()

    def is_about(self, workload_key: str) -> bool:
        return f"{self.kind}/{self.subject}" == workload_key


def most_severe_first(findings: Iterable[Finding]) -> list[Finding]:
    distinct = {finding.key: finding for finding in findings}.values()
    return sorted(distinct, key=lambda finding: (SEVERITIES.index(finding.severity), finding.id, finding.subject))


def tally(findings: Iterable[Finding]) -> list[tuple[FindingId, str, int]]:
    """The id, title and number of each kind, in the order that they come."""
    numbers = Counter(finding.id for finding in findings)
    return [(finding_id, FINDING_TITLES[finding_id], number) for finding_id, number in numbers.items()]


# By node and taint: when the history first had it, and whether it was already there in the first snapshot.
Sightings = dict[tuple[str, str], tuple[float, bool]]


class Clock(Struct, frozen=True):
    now: float
    first_seen: Sightings = {}


def workload_finding(
    workload: Workload,
    finding_id: FindingId,
    severity: Severity,
    text: str,
    remedy: str,
    *,
    taint: object = "",
    particulars: Iterable[object] = (),
) -> Finding:
    return Finding(
        id=finding_id,
        severity=severity,
        kind=workload.kind,
        subject=workload.subject,
        text=text,
        remedy=remedy,
        taint=str(taint),
        particulars=sorted(map(str, particulars)),
    )
