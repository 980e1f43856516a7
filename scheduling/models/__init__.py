from scheduling.models.history import Action, Consequence, DeviceTaintChange, Gap, Notification, TaintChange, TaintSpan
from scheduling.models.snapshots import Lookahead, Report, Snapshot, StoredCluster

__all__ = [
    "Action",
    "Consequence",
    "DeviceTaintChange",
    "Gap",
    "Lookahead",
    "Notification",
    "Report",
    "Snapshot",
    "StoredCluster",
    "TaintChange",
    "TaintSpan",
]
