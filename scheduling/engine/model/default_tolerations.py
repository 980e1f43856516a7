"""The tolerations that Kubernetes itself adds to pods."""

from msgspec.structs import replace

from scheduling.engine.model.taints import NO_EXECUTE, NO_SCHEDULE, Toleration

_PREFIX = "node.kubernetes.io/"

OUTAGES = (f"{_PREFIX}not-ready", f"{_PREFIX}unreachable")

DEFAULT_SECONDS = 300

FOR_DAEMONS = (
    *(Toleration(key, "Exists", effect=NO_EXECUTE) for key in OUTAGES),
    *(
        Toleration(_PREFIX + name, "Exists", effect=NO_SCHEDULE)
        for name in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
    ),
)

FOR_HOST_NETWORK = Toleration(f"{_PREFIX}network-unavailable", "Exists", effect=NO_SCHEDULE)


def default_for(outage: str) -> Toleration:
    return Toleration(outage, "Exists", "", NO_EXECUTE, DEFAULT_SECONDS)


def is_default(toleration: Toleration) -> bool:
    return toleration.key in OUTAGES and toleration == default_for(toleration.key)


def is_added_by_kubernetes(toleration: Toleration) -> bool:
    return toleration.key.startswith(_PREFIX) and untimed(toleration) in (*FOR_DAEMONS, FOR_HOST_NETWORK)


def untimed(toleration: Toleration) -> Toleration:
    return replace(toleration, toleration_seconds=None)
