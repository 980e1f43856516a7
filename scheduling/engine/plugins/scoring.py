"""Runs the plugins' scores over the nodes that fit, and finds the best."""

from typing import NamedTuple

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.plugins.registry import SCORING_PLUGINS
from scheduling.engine.plugins.scores import Scores, among


class Best(NamedTuple):
    total: int
    nodes: NodeSet  # the scheduler takes one of them at random


_Levels = tuple[Scores, list[int]]  # one plugin's scores, and those still of interest, highest first


def score(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> dict[str, Scores]:
    """Weighted, by plugin. One that skips this pod is left out."""
    by_plugin = {}
    for plugin in SCORING_PLUGINS:
        if scores := plugin.score(cluster, incoming, fitting):
            by_plugin[plugin.name] = _weighted(among(scores, fitting), plugin.weight)
    return by_plugin


def best_nodes(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> NodeSet:
    """The nodes of `best(score(…))`, without cutting every score down to those that fit."""
    tables = []
    for plugin in SCORING_PLUGINS:
        scores = plugin.score(cluster, incoming, fitting)
        if len(scores) > 1:  # one score for all changes no order
            tables.append(_weighted(scores, plugin.weight))
    return _best_of(tables, fitting).nodes


def best(by_plugin: dict[str, Scores], candidates: NodeSet) -> Best:
    """The nodes with the highest total."""
    return _best_of(list(by_plugin.values()), candidates)


def _weighted(scores: Scores, weight: int) -> Scores:
    return scores if weight == 1 else {points * weight: nodes for points, nodes in scores.items()}


def _best_of(tables: list[Scores], candidates: NodeSet) -> Best:
    """It adds up only as far as a better total is still possible."""
    if not tables:
        return Best(0, candidates)
    tables.sort(key=len)
    found = Best(-1, NO_NODES)

    def search(total: int, nodes: NodeSet, remaining: list[_Levels]) -> None:
        nonlocal found
        (scores, descending), *later = remaining
        if not later:
            for points in descending:
                if total + points < found.total:
                    return
                if inside := nodes & scores[points]:
                    found = Best(total + points, inside | found.nodes if total + points == found.total else inside)
                    return
            return
        later = [_from_highest_among(levels, nodes) for levels in later]
        most_besides = total + sum([levels[0] for _, levels in later])
        for points in descending:
            if most_besides + points < found.total:
                return
            if inside := nodes & scores[points]:
                search(total + points, inside, later)

    search(0, candidates, [(scores, sorted(scores, reverse=True)) for scores in tables])
    return found


def _from_highest_among(levels: _Levels, nodes: NodeSet) -> _Levels:
    scores, descending = levels
    for position, points in enumerate(descending):
        if scores[points] & nodes:
            return scores, descending[position:]
    return levels
