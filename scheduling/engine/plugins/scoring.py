"""Runs the plugins' scores over the nodes that fit, and finds the best."""

from typing import NamedTuple

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.plugins.preferences.load import ScoresByLoad
from scheduling.engine.plugins.preferences.loads import scores_by_load, totals_in_bulk
from scheduling.engine.plugins.registry import SCORING_PLUGINS
from scheduling.engine.plugins.scores import Scores, among, summed
lazy from scheduling.engine.plugins.preferences.totals import Totals

_BY_LOAD = [plugin for plugin in SCORING_PLUGINS if issubclass(plugin, ScoresByLoad)]
_OTHERS = [plugin for plugin in SCORING_PLUGINS if plugin not in _BY_LOAD]


class Best(NamedTuple):
    total: int
    nodes: NodeSet  # the scheduler takes one of them at random


def score(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> dict[str, Scores]:
    """Weighted, by plugin. One that skips this pod is left out."""
    by_plugin = {}
    for plugin in SCORING_PLUGINS:
        if issubclass(plugin, ScoresByLoad) and (by_load := plugin.load_score(cluster, incoming)):
            scores = scores_by_load(cluster, incoming, fitting, by_load)
        else:
            scores = among(plugin.score(cluster, incoming, fitting), fitting)
        if scores:
            by_plugin[plugin.name] = _weighted(scores, plugin.weight)
    return by_plugin


def best(by_plugin: dict[str, Scores], candidates: NodeSet) -> Best:
    """The nodes with the highest total."""
    return Best(*max(summed(candidates, by_plugin.values()).items()))


def best_nodes(cluster: Cluster, incoming: IncomingPod, fitting: NodeSet) -> NodeSet:
    """The nodes of `best(score(…))`, without sorting all nodes by their loads."""
    by_load = [(plugin.weight, each) for plugin in _BY_LOAD if (each := plugin.load_score(cluster, incoming))]
    totals = None if incoming.leaving else totals_in_bulk(cluster, by_load, fitting)
    if not totals:
        return best(score(cluster, incoming, fitting), fitting).nodes
    totals.admit(fitting)
    tables = []
    for plugin in _OTHERS:
        scores = plugin.score(cluster, incoming, fitting)
        if len(scores) > 1:  # one score for all changes no order
            tables.append(_weighted(scores, plugin.weight))
    return _best_of(summed(fitting, tables), totals)


def _weighted(scores: Scores, weight: int) -> Scores:
    return scores if weight == 1 else {points * weight: nodes for points, nodes in scores.items()}


def _best_of(by_others: Scores, by_load: Totals) -> NodeSet:
    """It goes down the other plugins' totals only as far as a good load could make up for them."""
    highest, found = 0, NO_NODES
    for points in sorted(by_others, reverse=True):
        needed = highest - points
        if needed > by_load.ceiling:
            break
        if rivals := by_load.best_among(by_others[points], at_least=needed):
            for_load, nodes = rivals
            found = found | nodes if for_load == needed else nodes
            highest = points + for_load
    return found
