from scheduling.models.entries import Backfill, Entry, Impact, NodeChange, Nowhere, Spell, TolerationSpan
from scheduling.models.history import Action, Consequence, DeviceTaintChange, Gap, Notification, TaintChange, TaintSpan
from scheduling.models.snapshots import Follower, Lookahead, Report, Snapshot, StoredCluster, Unprocessed

__all__ = [
    "Action",
    "Backfill",
    "Consequence",
    "DeviceTaintChange",
    "Entry",
    "Follower",
    "Gap",
    "Impact",
    "Lookahead",
    "NodeChange",
    "Notification",
    "Nowhere",
    "Report",
    "Snapshot",
    "Spell",
    "StoredCluster",
    "TaintChange",
    "TaintSpan",
    "TolerationSpan",
    "Unprocessed",
]
