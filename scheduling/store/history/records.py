"""The history as scripts read it, from the command line, the API and CSV."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from scheduling.engine.history.taint_changes import ChangeKind
from scheduling.engine.wording import count

# A pod that was found gone from a node whose taint would have evicted it. Anything else may have deleted it.
GONE = "gone"


def rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class ChangeRecord(Struct, gc=False):
    """A stored change, as scripts read it. Times are RFC 3339."""

    node: str
    change: ChangeKind
    taint: str
    previous: str | None
    at: str
    after: str | None  # where it was not watched: it happened between this and `at`
    pool: str
    last_list_writer: str | None
    action: int  # shared by the changes of one entry in the history


class DeviceChangeRecord(Struct, gc=False):
    device: str  # driver/pool/name
    node: str | None  # null for a device that several nodes reach
    change: ChangeKind
    taint: str
    previous: str | None
    rule: str | None  # the DeviceTaintRule, or null where the driver set the taint
    at: str
    after: str | None
    pool: str | None  # the node's
    action: int


class Harm(Struct, gc=False):
    action: int
    kind: str  # evicted, gone or stranded; in a list of its own, unblocked
    subject: str
    taint: str
    at: str
    after: str | None = None  # where it was not watched: it happened between this and `at`


class TolerationRecord(Struct, gc=False):
    workload: str
    change: Literal["added", "removed", "changed"]
    toleration: str  # key=value:Effect, without the parts that it leaves open
    previous: str | None
    at: str
    after: str | None  # where it was not watched: it happened between this and `at`
    operator: str
    seconds: int | None
    revision: str | None
    entry: int


class EntryRecord(Struct):
    entry: int
    kind: str  # template, label, cordon, uncordon, nodes or preemption
    text: str
    at: str
    last_at: str
    after: str | None
    workload: str | None
    node_count: int
    pools: list[str]
    stranded: list[str]
    unblocked: list[str]
    displaced: list[str]
    preempted: list[str]

    @property
    def impacts(self) -> dict[str, list[str]]:
        return {kind: getattr(self, kind) for kind in ("stranded", "unblocked", "displaced", "preempted")}


class SpellRecord(Struct):
    spell: int
    workload: str
    start: str
    end: str | None  # null while it lasts
    lacking: int  # pods, at its worst
    wanted: int | None
    blocked: bool
    rule: str
    cause: str
    began_after: str | None
    ending: str | None
    ended_when: str | None

    @property
    def shortfall(self) -> str:
        """Such as "2 of 6 pods"."""
        if self.wanted and self.lacking <= self.wanted:
            return f"{self.lacking:,} of {count(self.wanted, 'pod')}"
        return count(max(1, self.lacking), "pod")
