"""What a NodePool's requirements say of the size of a machine that podfit has never seen.

The cloud's catalogue is in no cluster. So there is a bound that the machine cannot pass, which can refuse a pod, and a
size that can be expected, which is always given as not known.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scheduling.engine.indexes.growable import NODES
from scheduling.engine.model.karpenter_labels import INSTANCE_TYPE
from scheduling.engine.model.objects import Resources
from scheduling.engine.model.selectors import Selector, as_int64, values_allowed

UNBOUNDED = 2**60
DEFAULT_MAX_PODS = 110
_MIB, _GIB = 2**20, 2**30
_GPU = "nvidia.com/gpu"
# The endings of the providers' labels, and the amount that 1 stands for.
_SIZE_LABELS = {
    "cpu": (("/instance-cpu", "/sku-cpu"), 1000),
    "memory": (("/instance-memory", "/sku-memory"), _MIB),
    _GPU: (("-gpu-count",), 1),
}
_NAMING_FAMILIES = (INSTANCE_TYPE, "/instance-family", "/sku-name", "/sku-series")
_USUAL_CPUS = (1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192)
# Every provider has such machines, and every family but the smallest such sizes.
_CPUS_OF_ANY_PROVIDER, _CPUS_OF_ANY_FAMILY = 64, 8
_SMALL_CATEGORIES = {"t", "a", "A", "B"}  # EC2's, then Azure's
_LEAST_MEMORY_PER_CPU = 2 * _GIB
_LEAST_ROOT_DISK = 10 * _GIB
_LEAST_RESERVED_MILLIS = 60
_USABLE_CPU, _USABLE_MEMORY = 0.98, 0.85

# An EC2 size names its CPUs, but for a few old families and those for HPC.
_EC2_SIZE = re.compile(
    r"(?:(?!(?:c1|c4|d2|m2)\.|hpc)[a-z][a-z0-9-]*\.)?(?:(\d{0,3})xlarge|(nano|micro|small|medium|large))"
)
_SMALL_EC2_MEMORY = {"nano": 512 * _MIB, "micro": _GIB, "small": 2 * _GIB, "medium": 2 * _GIB, "large": 4 * _GIB}
_GPU_FAMILY = re.compile(r"[gp](?:$|r?[0-9])|(?:Standard_)?N")
_EC2_FAMILY = re.compile(r"[a-z]+(?:[0-9][a-z0-9-]*(?:\.\S+)?)?")


class Size(NamedTuple):
    least: Resources  # capacity
    likely: Resources  # allocatable
    most: Resources  # allocatable


def size_allowed_by(requirements: Selector, other_resources: tuple[str, ...], *, is_meant_for_gpus: bool) -> Size:
    least_cpu, most_cpu = _bounds(requirements, "cpu")
    least_memory, most_memory = _bounds(requirements, "memory")
    least_gpus, most_gpus = _bounds(requirements, _GPU)
    names_families = any(each.operator == "In" and each.key.endswith(_NAMING_FAMILIES) for each in requirements)
    categories = _allowed(requirements, "/instance-category", "/sku-family")
    is_narrow = names_families or (categories and categories <= _SMALL_CATEGORIES)
    cpu = max(least_cpu, 1000 * (_CPUS_OF_ANY_FAMILY if is_narrow else _CPUS_OF_ANY_PROVIDER))
    if _allowed(requirements, "/sku-name") or _allowed(requirements, INSTANCE_TYPE):
        cpu = max(least_cpu, 1000)
    if _allowed(requirements, *_SIZE_LABELS["cpu"][0]):
        cpu = most_cpu
    memory = min(cpu, most_cpu) // 1000 * _LEAST_MEMORY_PER_CPU
    if named := _named_sizes(requirements):
        least_cpu = max(least_cpu, named[0].cpu if named[0].is_exact else 0)
        cpu = most_cpu = min(most_cpu, named[-1].cpu)
        memory = max(size.memory for size in named)
    if _allowed(requirements, *_SIZE_LABELS["memory"][0]):
        memory = most_memory
    if _rules_out_gpus(requirements):
        most_gpus = 0
    likely_gpus = most_gpus if most_gpus < UNBOUNDED else max(1, least_gpus)
    likely = {
        "cpu": _usable_cpu(min(cpu, most_cpu)),
        "memory": int(min(max(memory, least_memory), most_memory) * _USABLE_MEMORY),
        "pods": DEFAULT_MAX_PODS,
        "ephemeral-storage": _LEAST_ROOT_DISK,
        _GPU: likely_gpus if is_meant_for_gpus or _asks_for_gpus(requirements) else 0,
    }
    most = dict.fromkeys(("pods", *other_resources), UNBOUNDED)
    most |= {"cpu": max(0, most_cpu - _LEAST_RESERVED_MILLIS), "memory": most_memory, _GPU: most_gpus}
    return Size({"cpu": least_cpu, "memory": least_memory, _GPU: least_gpus}, likely, most)


def machine_for(load: Resources, least: Resources) -> tuple[Resources, Resources]:
    """The capacity and the allocatable resources of the smallest usual machine that holds so much."""
    needed = load.get("cpu", 0)
    usual = (1000 * cpus for cpus in _USUAL_CPUS if _usable_cpu(1000 * cpus) >= needed)
    cpu = next((cpu for cpu in usual if cpu >= least.get("cpu", 0)), max(needed + 1000, least.get("cpu", 0)))
    memory = max(int(load.get("memory", 0) / _USABLE_MEMORY) + 1, cpu // 1000 * _LEAST_MEMORY_PER_CPU)
    capacity = {resource: max(load.get(resource, 0), least.get(resource, 0)) for resource in {*load, *least}}
    capacity |= {"cpu": cpu, "memory": max(memory, least.get("memory", 0)), "pods": DEFAULT_MAX_PODS}
    usable = {"cpu": _usable_cpu(cpu), "memory": int(capacity["memory"] * _USABLE_MEMORY)}
    allocatable = capacity | {resource: max(amount, load.get(resource, 0)) for resource, amount in usable.items()}
    return capacity | {NODES: 1}, allocatable


def _usable_cpu(capacity: int) -> int:
    return max(0, int(capacity * _USABLE_CPU) - _LEAST_RESERVED_MILLIS)


def _allowed(requirements: Selector, *endings: str) -> set[str]:
    """The values listed for the first label with such an ending."""
    keys = (requirement.key for requirement in requirements if requirement.key.endswith(endings))
    return next(filter(None, (values_allowed(requirements, key) for key in keys)), set())


def _bounds(requirements: Selector, resource: str) -> tuple[int, int]:
    endings, unit = _SIZE_LABELS[resource]
    least, most = 0, UNBOUNDED
    for requirement in requirements:
        numbers = [number for number in map(as_int64, requirement.values) if number is not None]
        if not (numbers and requirement.key.endswith(endings)):
            continue
        match requirement.operator:
            case "In":
                least, most = max(least, min(numbers) * unit), min(most, max(numbers) * unit)
            case "Gt":
                least = max(least, (numbers[0] + 1) * unit)
            case "Lt":
                most = min(most, (numbers[0] - 1) * unit)
    return min(least, UNBOUNDED), max(most, 0)


class _NamedSize(NamedTuple):
    cpu: int
    is_exact: bool  # the smallest sizes have one CPU or two
    memory: int  # at least


def _named_sizes(requirements: Selector) -> list[_NamedSize]:
    """Smallest first. Nothing where a name does not tell."""
    names = _allowed(requirements, INSTANCE_TYPE) or _allowed(requirements, "/instance-size")
    sizes = sorted(_sizes_in(names))
    return sizes if len(sizes) == len(names) else []


def _sizes_in(names: set[str]) -> Iterator[_NamedSize]:
    for match in filter(None, map(_EC2_SIZE.fullmatch, names)):
        times, small = match.groups()
        if small:
            yield _NamedSize(2000, small == "large", _SMALL_EC2_MEMORY[small])
        else:
            cpus = 4 * int(times or 1)
            yield _NamedSize(1000 * cpus, True, cpus * _LEAST_MEMORY_PER_CPU)


def _asks_for_gpus(requirements: Selector) -> bool:
    """That they merely allow one shows nothing: it also takes quota, an image with drivers and a device plugin."""
    if any("gpu" in each.key and not each.accepts(None) for each in requirements):
        return True
    endings = ("/instance-category", "/sku-family", *_NAMING_FAMILIES)
    return any(_GPU_FAMILY.match(name) for ending in endings for name in _allowed(requirements, ending))


def _rules_out_gpus(requirements: Selector) -> bool:
    """NVIDIA's are in EC2's G and P families, and in Azure's N."""
    if any("-gpu-" in each.key and each.operator == "DoesNotExist" for each in requirements):
        return True
    azure_families = _allowed(requirements, "/sku-family")
    if azure_families and "N" not in azure_families:
        return True
    for ending in ("/instance-category", "/instance-family", INSTANCE_TYPE):
        names = _allowed(requirements, ending)
        is_ec2 = all(_EC2_FAMILY.fullmatch(name) and (ending != INSTANCE_TYPE or "." in name) for name in names)
        if names and is_ec2 and not any(name.startswith(("g", "p")) for name in names):
            return True
    return False
