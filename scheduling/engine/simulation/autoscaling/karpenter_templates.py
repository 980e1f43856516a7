"""A NodePool allows many nodes. These are the few that are worth trying for a pod."""

import re
from collections.abc import Iterator
from itertools import islice, product

from scheduling.engine.indexes.accelerators import offered_accelerators
from scheduling.engine.indexes.growable import GROWTH_TABLES, GrowablePool, growable_pools
from scheduling.engine.indexes.node_index import nodes_by_label_value
from scheduling.engine.indexes.pools import KARPENTER_LABEL
from scheduling.engine.model import karpenter_labels as known
from scheduling.engine.model.autoscaling import ZONE, TemplateNode
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.objects import Node, NodePool
from scheduling.engine.model.selectors import Selector, as_int64, from_labels, matches, values_allowed
from scheduling.engine.simulation.autoscaling.sizes import size_allowed_by
from scheduling.engine.simulation.autoscaling.wishes import Wishes, normalized

Labels = dict[str, str]

_MOST_COMBINATIONS = 12
_MOST_MACHINES = 12
_MOST_VALUES_SHOWN = 3
_DEFAULTS = {known.OS: "linux", known.ARCH: "amd64"}
_ANY_VALUE = "any"
_GPU_WORD = re.compile(r"(?<!no)(?<!no-)(?<!non-)gpu|nvidia|cuda|accelerator", re.IGNORECASE)


def templates_of_node_pool(cluster: Cluster, pool: GrowablePool, wishes: Wishes) -> Iterator[TemplateNode]:
    """Each machine that is known, and one that stands for all the others."""
    chooser = _Chooser(cluster, pool, wishes)
    machines = _known_machines(cluster, pool.name)
    for wanted in wishes.alternatives:
        for machine in machines:
            fixed = {key: value for key, value in machine.labels.items() if key in known.MACHINE_LABELS}
            for labels in chooser.label_sets(wanted, fixed):
                yield TemplateNode(
                    "",
                    pool=pool.name,
                    labels=labels,
                    allocatable=machine.allocatable,
                    capacity=machine.capacity,
                    caveat=chooser.caveat(labels),
                )
        requirements = chooser.offered + chooser.possible_among(wanted)
        types = values_allowed(requirements, known.INSTANCE_TYPE)
        if types and types <= {machine.labels.get(known.INSTANCE_TYPE) for machine in machines}:
            continue
        size = size_allowed_by(requirements, wishes.resources, is_meant_for_gpus=_is_meant_for_gpus(cluster, pool))
        for labels in chooser.label_sets(wanted, None):
            yield TemplateNode(
                "",
                pool=pool.name,
                labels=labels,
                allocatable=size.most,
                capacity=size.least,
                likely=size.likely,
                caveat=chooser.caveat(labels),
            )


def _is_meant_for_gpus(cluster: Cluster, pool: GrowablePool) -> bool:
    """By what its owners wrote of it, or by a machine that it has had."""
    labels = cluster.objects.node_pools[pool.name].labels
    limited = [resource for resource, limit in pool.limits.items() if limit]
    words = [pool.name, *map(str, pool.taints), *labels.keys(), *labels.values(), *limited]
    return any(map(_GPU_WORD.search, words)) or any(map(offered_accelerators, _known_machines(cluster, pool.name)))


def _requirements(pool: NodePool) -> Selector:
    return normalized(pool.requirements + from_labels(pool.labels))


@derived(*GROWTH_TABLES)
def _known_machines(cluster: Cluster, name: str) -> list[Node]:
    """A node of each type that the pool may launch today, smallest first."""
    pool = cluster.objects.node_pools[name]
    about_machines = tuple(each for each in _requirements(pool) if each.key in known.MACHINE_LABELS)
    by_type = {}
    for node in _machines_of_all_pools(cluster):
        is_same_class = pool.node_class is not None and pool.node_class in node.labels.items()
        if is_same_class and matches(about_machines, node.labels):
            by_type[_type_of(node)] = node
    for node in _one_of_each_type(growable_pools(cluster)[name].samples):
        if matches(tuple(each for each in about_machines if each.key in node.labels), node.labels):
            by_type[_type_of(node)] = node
    machines = sorted(by_type.values(), key=lambda node: (node.allocatable["cpu"], node.allocatable.get("memory", 0)))
    if len(machines) <= _MOST_MACHINES:
        return machines
    last = len(machines) - 1
    return [machines[step * last // (_MOST_MACHINES - 1)] for step in range(_MOST_MACHINES)]


@derived(*GROWTH_TABLES)
def _machines_of_all_pools(cluster: Cluster) -> list[Node]:
    return [node for pool in growable_pools(cluster).values() for node in _one_of_each_type(pool.samples)]


def _one_of_each_type(nodes: list[Node]) -> list[Node]:
    """One that has started, since a device appears only with its plugin."""
    sound = [node for node in nodes if node.allocatable.get("cpu") and not node.flaw]
    sound.sort(key=lambda node: sum(map(bool, node.allocatable.values())))
    return list({_type_of(node): node for node in sound}.values())


def _type_of(node: Node) -> object:
    return node.labels.get(known.INSTANCE_TYPE) or (node.allocatable["cpu"], node.allocatable.get("memory"))


class _Chooser:
    """Chooses labels as Karpenter does: values that suit both the pool and the pod."""

    def __init__(self, cluster: Cluster, pool: GrowablePool, wishes: Wishes) -> None:
        definition = cluster.objects.node_pools[pool.name]
        self._cluster = cluster
        self._wishes = wishes
        self._own_systems = [node.labels[known.OS] for node in pool.samples[:1] if known.OS in node.labels]
        self._identity = {KARPENTER_LABEL: pool.name, **known.ONCE_STARTED}
        provider = ""
        if definition.node_class:
            label, class_name = definition.node_class
            self._identity[label] = class_name
            provider, _, _ = label.partition("/")
        self.offered = _requirements(definition)
        self._keys = known.well_known_labels(provider) | {requirement.key for requirement in self.offered}

    def possible_among(self, wanted: Selector) -> Selector:
        """What it cannot have must not shrink the machine too, or it would be blamed twice."""
        return tuple(each for each in wanted if each.key in self._keys and self._suiting(each.key, wanted))

    def label_sets(self, wanted: Selector, machine: Labels | None) -> Iterator[Labels]:
        keys = {*known.ON_EVERY_NODE, *(requirement.key for requirement in self.offered)}
        asked = {*self._wishes.topology_keys, *(requirement.key for requirement in wanted)} & self._keys
        if machine is None:
            keys |= asked
        else:
            keys = (keys | asked - known.MACHINE_LABELS) - machine.keys()
        choices = {key: self._choices(key, wanted) for key in sorted(keys - {known.ZONE_ID})}
        for values in islice(product(*choices.values()), _MOST_COMBINATIONS):
            labels = {key: value for key, value in zip(choices, values, strict=True) if value is not None}
            labels |= self._zone_id(labels.get(ZONE, ""))
            if matches(
                tuple(each for each in self.offered if each.key == known.ZONE_ID and each.key in labels), labels
            ):
                yield known.with_aliases(labels | (machine or {}) | self._identity)

    def caveat(self, labels: Labels) -> str:
        zone = labels.get(ZONE)
        is_vouched_for = values_allowed(self.offered, ZONE) or zone in self._wishes.volume_zones
        if zone is None or is_vouched_for or zone in nodes_by_label_value(self._cluster, ZONE):
            return ""
        return f"whether it can reach zone {zone} is not known, as no node is there"

    def _zone_id(self, zone: str) -> Labels:
        """Each account pairs names and ids in its own way, which only its nodes show."""
        in_zone = nodes_by_label_value(self._cluster, ZONE).get(zone, 0)
        zone_ids = nodes_by_label_value(self._cluster, known.ZONE_ID).items()
        return next(({known.ZONE_ID: zone_id} for zone_id, nodes in zone_ids if nodes & in_zone), {})

    def _choices(self, key: str, wanted: Selector) -> list[str | None]:
        suiting = self._suiting(key, wanted)
        if not suiting:
            # The plugins will refuse these, and say what the pool has instead.
            return self._suiting(key, ())[:_MOST_VALUES_SHOWN] or [None]
        limits_zones = key == ZONE and any(requirement.key == known.ZONE_ID for requirement in self.offered)
        return suiting if limits_zones or key in self._wishes.topology_keys else suiting[:1]

    def _suiting(self, key: str, wanted: Selector) -> list[str | None]:
        """Values that are known to exist, or failing those any that would do. None is no label."""
        both = [requirement for requirement in (*self.offered, *wanted) if requirement.key == key]
        listed = sorted(values_allowed(self.offered, key) or ())
        seen = sorted(nodes_by_label_value(self._cluster, key))
        named = [value for each in both for value in each.values if known.may_exist(key, value, seen)]
        tiers: list[list[str | None]]
        if key == known.OS and not listed:
            # It comes from the node class's image, whatever a pod asks for.
            tiers = [[*self._own_systems] or [_DEFAULTS[key]]]
        else:
            usual = [_DEFAULTS[key]] if key in _DEFAULTS and (_DEFAULTS[key] in seen or not seen) else []
            zones = self._wishes.volume_zones if key == ZONE else ()
            invented = [_ANY_VALUE] if both and key != ZONE else []
            tiers = [[*usual, *seen, *listed, *zones], [*named, *_neighbours(named)], [*invented]]
            if key not in known.ON_EVERY_NODE or not both:
                tiers.insert(2, [None])
        for values in tiers:
            if suiting := [value for value in dict.fromkeys(values) if all(each.accepts(value) for each in both)]:
                return suiting
        return []


def _neighbours(values: list[str]) -> list[str]:
    """The nearest numbers that Gt and Lt accept."""
    numbers = [number for number in map(as_int64, values) if number is not None]
    return [str(number + step) for number in numbers for step in (1, -1) if number + step >= 0]
