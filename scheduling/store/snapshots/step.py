"""What a list, a watch or a file hands to the store."""

from datetime import datetime

from msgspec import Struct

from scheduling.engine.model.delta import Delta


class Step(Struct):
    """Something seen at one instant. A watch gives a step for each event, so that brief taints are kept."""

    at: datetime
    delta: Delta
    lists_nodes: bool = False  # its changes to nodes happened at some time since they were last seen
    follows_break: bool = False  # a watch was down until now, however briefly
    last_seen: datetime | None = None  # when the nodes were last seen, where that is later than the store knows
    pods_last_seen: datetime | None = None  # where its changes to pods were not watched, but happened since this
    lists_devices: bool = False  # its changes to device taints were not watched either
