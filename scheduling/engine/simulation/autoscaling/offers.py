"""Choosing among the nodes that would take a pod, within a pool's limits."""

from collections import Counter
from typing import NamedTuple

from scheduling.engine.indexes.growable import capacity_of
from scheduling.engine.indexes.node_index import HOSTNAME
from scheduling.engine.model.autoscaling import TemplateNode
from scheduling.engine.model.objects import PodShape, Resources
from scheduling.engine.model.selectors import matches
from scheduling.engine.simulation.autoscaling.sizes import machine_for


class Offer(NamedTuple):
    """A template that passes every plugin."""

    template: TemplateNode
    overhead: Resources  # of its DaemonSets

    def load(self, shape: PodShape, pods: int = 1) -> Resources:
        load = Counter(self.overhead)
        load.update({resource: amount * pods for resource, amount in (shape.requests | {"pods": 1}).items()})
        return dict(load)

    def places(self, shape: PodShape) -> int:
        """How many such pods it can be expected to hold."""
        room = self.template.likely or self.template.allocatable
        needs = (shape.requests | {"pods": 1}).items()
        places = min((room.get(resource, 0) - self.overhead.get(resource, 0)) // amount for resource, amount in needs)
        return min(places, 1) if _needs_a_node_each(shape) else places


class Machine(NamedTuple):
    template: TemplateNode
    capacity: Resources
    allocatable: Resources
    places: int


def smallest_machine(offer: Offer, shape: PodShape, pods: int = 1) -> Machine:
    template = offer.template
    if template.likely is None or not template.capacity:
        return Machine(template, capacity_of(template), template.likely or template.allocatable, offer.places(shape))
    return Machine(template, *machine_for(offer.load(shape, pods), least=template.capacity), pods)


def exceeded_limits(machine: Machine, headroom: Resources) -> list[str]:
    return [resource for resource, left in headroom.items() if machine.capacity.get(resource, 0) > left]


def choose_machine(offers: list[Offer], shape: PodShape, pods: int, headroom: Resources) -> Machine | None:
    """The smallest that holds so many pods, or else the one that holds most. A known size comes before any other."""
    machines = []
    for offer in offers:
        wanted = min(pods, offer.places(shape))
        while wanted > 0:
            machine = smallest_machine(offer, shape, wanted)
            if not exceeded_limits(machine, headroom):
                machines.append(machine)
                break
            wanted = wanted - max(1, wanted // 16) if offer.template.likely else 0

    def preference(machine: Machine) -> tuple[bool, bool, int, int]:
        template = machine.template
        return bool(template.likely), bool(template.caveat), -min(machine.places, pods), machine.capacity.get("cpu", 0)

    return min(machines, key=preference, default=None)


def places_within(offers: list[Offer], shape: PodShape, pods: int, headroom: Resources) -> int:
    """For how many of so many pods a pool can add nodes."""
    if not headroom:
        return pods
    placed = 0
    while placed < pods and (machine := choose_machine(offers, shape, pods - placed, headroom)):
        placed += machine.places
        headroom = {resource: left - machine.capacity.get(resource, 0) for resource, left in headroom.items()}
    return min(placed, pods)


def _needs_a_node_each(shape: PodShape) -> bool:
    own_terms = [term for term in shape.anti_affinity if term.selector and matches(term.selector, shape.labels)]
    return bool(shape.ports) or any(term.topology_key == HOSTNAME for term in own_terms)
