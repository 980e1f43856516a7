"""The ways out of a hang. Each is made where the drain hangs, and shown only if the budget's pods then all leave."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.drains import budget_changes, pod_changes
from scheduling.engine.diagnosis.drains.change import Change
from scheduling.engine.diagnosis.drains.impasse import Impasse
from scheduling.engine.simulation.drain import drain
from scheduling.engine.simulation.simulator import Simulator
from scheduling.engine.wording import count

# The gentlest first. Each yields its smallest change first.
_KINDS = (
    budget_changes.keep_one_budget,
    budget_changes.count_pods_instead,
    pod_changes.place_the_pending,
    pod_changes.add_nodes,
    budget_changes.always_allow,
    pod_changes.scale_up,
    pod_changes.repair,
    budget_changes.relax,
    pod_changes.ask_for_less,
)


class _WayOut(NamedTuple):
    fix: Fix
    is_whole: bool  # every evicted pod then runs again


def ways_out(impasse: Impasse) -> Iterator[Fix]:
    """One of each kind that works. Those that leave pods without a node come last."""
    found = []
    for changes in _KINDS:
        if way := _best(impasse, changes(impasse)):
            found.append(way)
            if way.is_whole:
                yield way.fix
    yield from (way.fix for way in found if not way.is_whole)
    if not found and (way := _best(impasse, budget_changes.set_aside(impasse))):
        yield way.fix


def _best(impasse: Impasse, changes: Iterator[Change]) -> _WayOut | None:
    first = None
    for change in changes:
        way = _tried(impasse, change)
        if way and way.is_whole:
            return way
        first = first or way
    return first


def _tried(impasse: Impasse, change: Change) -> _WayOut | None:
    simulator = Simulator(impasse.end)
    change.make(simulator)
    earlier = impasse.drain
    nodes = [*impasse.nodes, *earlier.not_reached]
    selector = (*earlier.pod_selector, *(impasse.budget.selector or ()))
    rest = drain(simulator, nodes, pod_selector=selector, namespace=impasse.reference.namespace)
    # Pods that are held for another overlap have a hang of their own.
    own_pods, own_budgets = {pod.key for pod in impasse.held}, {impasse.key, *impasse.overlapping}
    if any(entry.pod in own_pods or (entry.budget in own_budgets and entry.reason != "overlap") for entry in rest.held):
        return None

    fork = simulator.fork
    evicted = [fate.pod.key for fate in (*impasse.fates.values(), *rest.fates) if fate.end != "gone"]
    down = [key for key in evicted if not (key in fork.objects.pods and fork.objects.pods[key].node)]
    notes = change.fix.notes
    if down:
        notes = [f"The drain then ends, but {count(len(down), 'evicted pod')} would not run again.", *notes]
    return _WayOut(replace(change.fix, checked=True, notes=notes), is_whole=not down)
