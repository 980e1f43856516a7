"""The labels that Karpenter gives a node although its NodePool does not mention them.

They are `WellKnownLabels` and `NormalizedLabels` in the labels.go of Karpenter and of each provider.
"""

from functools import cache

from scheduling.engine.model.autoscaling import ZONE

REGION = "topology.kubernetes.io/region"
ZONE_ID = "topology.k8s.aws/zone-id"
OS = "kubernetes.io/os"
ARCH = "kubernetes.io/arch"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
CAPACITY_TYPE = "karpenter.sh/capacity-type"

ON_EVERY_NODE = (ZONE, REGION, OS, ARCH, CAPACITY_TYPE)
_EVERY_VALUE = {ARCH: ("amd64", "arm64"), CAPACITY_TYPE: ("on-demand", "spot", "reserved")}
ONCE_STARTED = {"karpenter.sh/registered": "true", "karpenter.sh/initialized": "true"}
# Each has the value of the label that it stands for.
ALIASES = {
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "topology.ebs.csi.aws.com/zone": ZONE,
    "topology.disk.csi.azure.com/zone": ZONE,
}

_AWS, _AUTO_MODE, _AZURE = "karpenter.k8s.aws", "eks.amazonaws.com", "karpenter.azure.com"
_OF_AN_EC2_TYPE = (
    *("category", "family", "generation", "size", "hypervisor", "capability-flex", "local-nvme", "memory"),
    *("cpu", "cpu-manufacturer", "cpu-sustained-clock-speed-mhz"),
    *("ebs-bandwidth", "network-bandwidth", "encryption-in-transit-supported"),
    *("gpu-name", "gpu-manufacturer", "gpu-count", "gpu-memory"),
    *("accelerator-name", "accelerator-manufacturer", "accelerator-count"),
)
_OF_AN_EC2_LAUNCH = (
    *("capacity-reservation-id", "capacity-reservation-type", "capacity-reservation-interruptible"),
    *("instance-tenancy", "placement-group-id", "placement-group-partition"),
)
_OF_AN_AZURE_SIZE = (
    *("name", "family", "series", "version", "cpu", "memory", "networking-accelerated"),
    *("storage-premium-capable", "storage-ephemeralos-maxsize", "gpu-name", "gpu-manufacturer", "gpu-count"),
)
_OF_AN_AKS_NODE = ("cluster", "mode", "scalesetpriority", "priority", "os-sku", "fips_enabled")

# By the API group of the pool's node class.
_OF_THE_MACHINE = {
    _AWS: {"nvidia.com/gpu.present", *(f"{_AWS}/instance-{name}" for name in _OF_AN_EC2_TYPE)},
    _AUTO_MODE: {f"{_AUTO_MODE}/instance-{name}" for name in _OF_AN_EC2_TYPE},
    _AZURE: {
        *(f"{_AZURE}/sku-{name}" for name in _OF_AN_AZURE_SIZE),
        *("kubernetes.azure.com/sku-cpu", "kubernetes.azure.com/sku-memory"),
    },
}
_OF_THE_LAUNCH = {
    _AWS: {ZONE_ID, *(f"{_AWS}/{name}" for name in _OF_AN_EC2_LAUNCH)},
    _AUTO_MODE: {ZONE_ID, f"{_AUTO_MODE}/compute-type", *(f"{_AUTO_MODE}/{name}" for name in _OF_AN_EC2_LAUNCH)},
    _AZURE: {f"{_AZURE}/placement-scope", *(f"kubernetes.azure.com/{name}" for name in _OF_AN_AKS_NODE)},
}
# They follow from the instance type, and so cannot be chosen apart from it.
MACHINE_LABELS = frozenset({ARCH, INSTANCE_TYPE}.union(*_OF_THE_MACHINE.values()))


@cache
def well_known_labels(provider: str) -> frozenset[str]:
    """`provider` is the API group of a node class. Where that is not known, any provider's count."""
    labels = {*ON_EVERY_NODE, INSTANCE_TYPE, "node.kubernetes.io/windows-build"}
    for group in _OF_THE_MACHINE:
        if provider in ("", group):
            labels |= _OF_THE_MACHINE[group] | _OF_THE_LAUNCH[group]
    return frozenset(labels)


def may_exist(key: str, value: str, in_use: list[str]) -> bool:
    """Whether a cloud could give a label a value that only a pod names. A cluster keeps to one region."""
    if key in _EVERY_VALUE:
        return value in _EVERY_VALUE[key]
    if key == REGION and in_use:
        return value in in_use
    if key == ZONE and in_use:
        return any(value.startswith(zone[:-1]) for zone in in_use)
    return True


def with_aliases(labels: dict[str, str]) -> dict[str, str]:
    return labels | {alias: labels[key] for alias, key in ALIASES.items() if key in labels}
