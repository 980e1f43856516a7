"""Runs the plugins' scores over the nodes that fit, and finds the best."""

from typing import NamedTuple

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.plugins.registry import SCORING_PLUGINS
from scheduling.engine.plugins.scores import Scores


class Best(NamedTuple):
    total: int
    nodes: NodeSet  # the scheduler takes one of them at random


_NONE_FOUND = Best(total=-1, nodes=NO_NODES)


def score(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> dict[str, Scores]:
    """Weighted, by plugin. One that skips this pod is left out."""
    by_plugin = {}
    for plugin in SCORING_PLUGINS:
        if scores := plugin.score(cluster, incoming, fitting):
            by_plugin[plugin.name] = {points * plugin.weight: nodes for points, nodes in scores.items()}
    return by_plugin


def best(by_plugin: dict[str, Scores], among: NodeSet) -> Best:
    """The nodes with the highest total. It adds up only as far as a better total is still possible."""
    descending = [sorted(scores.items(), reverse=True) for scores in sorted(by_plugin.values(), key=len)]
    most_to_come = [sum(levels[0][0] for levels in descending[depth + 1 :]) for depth in range(len(descending))]
    found = _NONE_FOUND

    def search(depth: int, total: int, nodes: NodeSet) -> None:
        nonlocal found
        if depth == len(descending):
            found = Best(total, nodes | found.nodes if total == found.total else nodes)
            return
        for points, scoring in descending[depth]:
            if total + points + most_to_come[depth] < found.total:
                return
            if inside := nodes & scoring:
                search(depth + 1, total + points, inside)

    search(0, 0, among)
    return found
