"""The history as scripts read it, from the command line, the API and CSV."""

from msgspec import Struct

from scheduling.engine.history.taint_changes import ChangeKind

# A pod that was found gone from a node whose taint would have evicted it. Anything else may have deleted it.
GONE = "gone"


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
