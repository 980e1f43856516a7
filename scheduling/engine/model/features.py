"""All that depends on the version of Kubernetes: its feature gates' defaults, and changes that had no gate.

A cluster does not show its gates. Where its objects prove that one is on, the code that reads them goes by that.
"""

import re

from msgspec import Struct

Version = tuple[int, ...]

NEWEST_KNOWN = (1, 37)
_VERSION = re.compile(r"v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})")


class Feature(Struct, frozen=True):
    since: Version | None  # None where no known version has it by default
    until: Version | None = None  # the first version without it

    def is_on(self, version: Version) -> bool:
        if self.since is None or version < self.since:
            return False
        return self.until is None or version < self.until


class NodeFeature(Feature, frozen=True, kw_only=True):
    """A gate that kubelets declare, and that some pods need."""

    needed_for: str
    is_dropped: bool = False  # with the gate off, the API server drops the field and takes the pod


def parse_version(text: str) -> Version | None:
    match = _VERSION.match(text)
    return tuple(map(int, match.groups())) if match else None


def caveats_of(version: Version) -> list[str]:
    if version[:2] <= NEWEST_KNOWN:
        return []
    return [
        f"Kubernetes {_minor(version)} is judged by the rules of {_minor(NEWEST_KNOWN)} (the newest that podfit knows)"
    ]


def _minor(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


# Feature gates, under upstream's names, from the version that turns each on by default.
DRA_CONSUMABLE_CAPACITY = Feature((1, 36))
DRA_DEVICE_BINDING_CONDITIONS = Feature((1, 36))
DRA_DEVICE_TAINT_RULES = Feature((1, 37))
DRA_DEVICE_TAINTS = Feature((1, 36))
DRA_EXTENDED_RESOURCE = Feature((1, 36))
DRA_PARTITIONABLE_DEVICES = Feature((1, 36))
MUTATING_ADMISSION_POLICY = Feature((1, 36))
NODE_DECLARED_FEATURES = Feature((1, 36))
NOMINATED_NODE_NAME_FOR_EXPECTATION = Feature((1, 35))
POD_LEVEL_RESOURCES_FIX_DEFAULTING = Feature((1, 37))
STORAGE_CAPACITY_SCORING = Feature((1, 37))
TAINT_TOLERATION_COMPARISON_OPERATORS = Feature(None)
VOLUME_LIMIT_SCALING = Feature((1, 37))
NODE_FEATURES = {
    "RestartAllContainersOnContainerExits": NodeFeature((1, 36), needed_for="a RestartAllContainers rule"),
    "UserNamespacesHostNetworkSupport": NodeFeature(None, needed_for="hostNetwork with hostUsers: false"),
    "VolumeBindMountOptions": NodeFeature(None, needed_for="bindMountOptions", is_dropped=True),
}

# Changes in what the scheduler does. Numbers are those of kubernetes/kubernetes.
LOCAL_VOLUMES_NARROW_NODES = Feature((1, 27), until=(1, 32))
VOLUME_LIMITS_COUNT_ATTACHMENTS = Feature((1, 32))
BALANCE_SKIPS_BEST_EFFORT = Feature((1, 33))  # 130260
SIDECARS_HOLD_HOST_PORTS = Feature((1, 34))
NAMESPACE_SELECTOR_TRIED_ON_NO_LABELS = Feature((1, 34), until=(1, 38))  # 141526
ALLOCATION_KEEPS_TOLERATIONS = Feature((1, 35))  # before, a NoExecute device taint evicts even those who tolerate it
ALLOCATOR_SKIPS_UNSETTLED_POOLS = Feature((1, 35))
ALLOCATOR_MIXES_UP_ALL = Feature((1, 33), until=(1, 36))  # with the other alternatives of its firstAvailable
FIRST_AVAILABLE_IS_SCORED = Feature((1, 35))
ZERO_ALLOCATABLE_GOES_TO_DRA = Feature((1, 35))
BALANCE_SCORES_THE_CHANGE = Feature((1, 36))  # 135573
RESIZE_COMPARES_TOTALS = Feature((1, 37))

# Changes in what its message says.
MESSAGE_NAMES_TAINT = Feature((1, 18))
MESSAGE_SAYS_UNTOLERATED = Feature((1, 24))
MESSAGE_COUNTS_NARROWED_NODES = Feature((1, 32))
MESSAGE_NAMES_VOLUME_AFFINITY = Feature((1, 33))
MESSAGE_SAYS_CLAIM_UNAVAILABLE = Feature((1, 34))
MESSAGE_HIDES_TAINT = Feature((1, 34, 2))

# The API server encodes a list an item at a time.
LISTS_ARE_STREAMED = Feature((1, 33))
