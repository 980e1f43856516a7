"""Whether ties and races can change how a release ends. It is run again in other orders, and by chance."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from scheduling.engine.indexes.node_index import HOSTNAME
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.release.applied import Applied
from scheduling.engine.release.pod_set import PodSet
from scheduling.engine.release.running import End, Result, run
from scheduling.engine.simulation.outlook import is_tight, shapes_what_follows

_FEWEST_RACES, _ENOUGH_RACES, _MOST_RACES = 2, 16, 48
# Attempts to place a pod, in all races together.
_USUAL_ATTEMPTS, _ATTEMPTS_WHERE_TIGHT = 2000, 20_000
_PODS_FORKED_PER_ATTEMPT = 500  # in the same time


class Ends(NamedTuple):
    """How the number of a workload's placed pods varies."""

    fewest: int
    most: int
    is_only_end: bool  # no order could give another
    is_tight: bool
    is_contested: bool  # the number of some workload of the manifest did change
    is_undertried: bool  # the release is too large to be run in enough orders


def other_ends(cluster: Cluster, end: End) -> list[Ends]:
    """One for each workload."""
    spare_nodes = [_nodes_for_one_more(end, result) for result in end.results]
    tight = [_is_tight(end, result) for result in end.results]
    counts = [[result.placed] for result in end.results]
    is_only_end = _has_one_end(end)
    is_undertried = False
    if end.shares_a_quota or not (is_only_end or _is_roomy(end, spare_nodes)):
        races = _affordable_races(cluster, end, is_close=any(tight))
        is_undertried = races < _ENOUGH_RACES
        for placed in _reruns(cluster, end, spare_nodes, races):
            for position, number in placed.items():
                counts[position].append(number)
    is_contested = any(len(set(placed)) > 1 for placed in counts)
    return [
        Ends(min(placed), max(placed), is_only_end, is_close, is_contested, is_undertried)
        for placed, is_close in zip(counts, tight, strict=True)
    ]


def _reruns(cluster: Cluster, end: End, spare_nodes: list[int], races: int) -> Iterator[dict[int, int]]:
    """Each gives the placed pods by the workload's position."""
    if not races:
        return
    as_written = tuple(range(len(end.results)))
    # Those that could go anywhere take the room of those that cannot: in a large race, chance seldom finds that order.
    pickiest_last = tuple(sorted(as_written, key=lambda position: -spare_nodes[position]))
    trials: list[tuple[tuple[int, ...], Random | None]]
    trials = [(order, None) for order in sorted({pickiest_last, as_written[::-1]} - {as_written})]
    trials += [(as_written, Random(seed)) for seed in range(races)]
    for order, dice in trials:
        results = run(cluster, [end.results[position].workload for position in order], dice).results
        yield {position: result.placed for position, result in zip(order, results, strict=True)}


def _nodes_for_one_more(end: End, result: Result) -> int:
    if result.workload.nodes:
        return 0  # each of a DaemonSet's pods has one node
    [model] = end.stage.simulator.queue([result.workload.incoming])
    incoming = PodSet(end.stage, model, result.workload).next_pod()
    return evaluate(end.stage.fork, incoming).fits.bit_count()


def _is_tight(end: End, result: Result) -> bool:
    # A node that is added is as large as its pods need.
    if result.left_over or end.stage.growth.added or not (new_pods := result.new_pods):
        return False
    last = new_pods[-1]
    return is_tight(end.stage.fork, last, end.stage.set_of[last.key].next_pod())


def _has_one_end(end: End) -> bool:
    if not any(result.new_pods or result.left_over for result in end.results):
        return not any(result.workload.outdated for result in end.results)
    if not _is_alone(end):
        return False
    result = end.results[0]
    workload = result.workload
    if workload.outdated:
        return bool(workload.nodes) and not (result.left_over or _reaches_beyond_its_node(workload))
    return workload.wanted == 1 or not shapes_what_follows(
        workload.incoming.shape, has_claims=bool(workload.controller.claims)
    )


def _is_alone(end: End) -> bool:
    return len(end.results) == 1 and not end.rivals


def _is_roomy(end: End, spare_nodes: list[int]) -> bool:
    """Each has more nodes to spare than all the pods together could close to it."""
    if not _is_alone(end) and any(_reaches_beyond_its_node(result.workload) for result in end.results):
        return False
    pods = end.rivals + sum(len(result.new_pods) + len(result.workload.outdated) for result in end.results)
    return all(not result.left_over and spare > pods for result, spare in zip(end.results, spare_nodes, strict=True))


def _reaches_beyond_its_node(workload: Applied) -> bool:
    """One pod can then close a whole zone to it, or to another."""
    shape = workload.incoming.shape
    avoids_zones = any(term.topology_key != HOSTNAME for term in shape.anti_affinity)
    return avoids_zones or shapes_what_follows(shape, has_claims=bool(workload.controller.claims))


def _affordable_races(cluster: Cluster, end: End, *, is_close: bool) -> int:
    """A release that fails already needs none but to say so more exactly."""
    cost = 1 + end.stage.attempts + len(cluster.objects.pods) // _PODS_FORKED_PER_ATTEMPT
    if any(result.left_over or result.untried for result in end.results):
        return min(_MOST_RACES, _USUAL_ATTEMPTS // cost)
    attempts = _ATTEMPTS_WHERE_TIGHT if is_close else _USUAL_ATTEMPTS
    return min(_MOST_RACES, max(_FEWEST_RACES, attempts // cost))
