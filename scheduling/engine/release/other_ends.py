"""Whether ties and races can change how a release ends. It is run again with each left to chance."""

from random import Random
from typing import NamedTuple

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.release.pod_set import PodSet
from scheduling.engine.release.running import End, Result, run

_MOST_RUNS = 32
_MOST_ATTEMPTS = 2000  # to place a pod, in all runs together
_PODS_FORKED_PER_ATTEMPT = 50  # in the same time


class Ends(NamedTuple):
    """How the number of a workload's placed pods varies."""

    fewest: int
    most: int
    is_only_end: bool  # no order could give another
    has_spare_room: bool
    is_contested: bool  # the number of some workload of the manifest did change


def other_ends(cluster: Cluster, end: End) -> list[Ends]:
    """One for each workload."""
    spare_nodes = [_nodes_for_one_more(end, result) for result in end.results]
    counts = [[result.placed] for result in end.results]
    is_only_end = _has_one_end(end)
    if end.shares_a_quota or not (is_only_end or _is_roomy(end, spare_nodes)):
        workloads = [result.workload for result in end.results]
        for seed in range(_affordable_runs(cluster, end)):
            for placed, result in zip(counts, run(cluster, workloads, Random(seed)).results, strict=True):
                placed.append(result.placed)
    is_contested = any(len(set(placed)) > 1 for placed in counts)
    return [
        Ends(min(placed), max(placed), is_only_end, has_spare_room=spare > 0, is_contested=is_contested)
        for placed, spare in zip(counts, spare_nodes, strict=True)
    ]


def _nodes_for_one_more(end: End, result: Result) -> int:
    [model] = end.stage.simulator.queue([result.workload.incoming])
    incoming = PodSet(end.stage, model, result.workload).next_pod()
    return evaluate(end.stage.fork, incoming).fits.bit_count()


def _has_one_end(end: End) -> bool:
    if not end.stage.attempts:
        return True
    workload = end.results[0].workload
    is_alone = len(end.results) == 1 and not workload.outdated
    return is_alone and (workload.only_takes_resources or workload.wanted == 1)


def _is_roomy(end: End, spare_nodes: list[int]) -> bool:
    """Each has more nodes to spare than all the pods together could fill."""
    pods = sum(result.placed + len(result.workload.outdated) for result in end.results)
    return all(
        not (result.left_over or result.workload.nodes) and spare > pods
        for result, spare in zip(end.results, spare_nodes, strict=True)
    )


def _affordable_runs(cluster: Cluster, end: End) -> int:
    cost = 1 + end.stage.attempts + len(cluster.objects.pods) // _PODS_FORKED_PER_ATTEMPT
    return min(_MOST_RUNS, _MOST_ATTEMPTS // cost)
