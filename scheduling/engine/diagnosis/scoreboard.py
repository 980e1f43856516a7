"""The scores of the nodes that a pod fits, node by node."""

from scheduling.engine.diagnosis.document import RankedNode
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins import scoring
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.registry import BY_NAME
from scheduling.engine.plugins.scores import Scores, among, summed
from scheduling.engine.wording import count, listing

_MOST_MERITS_NAMED = 2


class Scoreboard:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self._cluster = evaluation.cluster
        self._by_plugin = scoring.score(evaluation.cluster, evaluation.incoming, evaluation.fits)
        self._totals = summed(evaluation.fits, self._by_plugin.values())

    def best_among(self, nodes: NodeSet) -> NodeSet:
        totals = among(self._totals, nodes)
        return totals[max(totals)]

    def ranking(self, most: int) -> list[RankedNode]:
        """Best first, and then by name."""
        names: list[str] = []
        for total in sorted(self._totals, reverse=True):
            names += self._cluster.names_in(self._totals[total])[: most - len(names)]
            if len(names) == most:
                break
        return self._rows(names)

    def lead(self, winner: str, loser: str) -> str:
        """Such as "leads n2 by 12 points, with more free room (NodeResourcesFit +12)"."""
        ahead, behind = self._rows([winner, loser])
        gains = {plugin: points - behind.by[plugin] for plugin, points in ahead.by.items()}
        largest = sorted(gains, key=lambda plugin: -gains[plugin])[:_MOST_MERITS_NAMED]
        merits = [
            f"{BY_NAME[plugin].merit(self._cluster)} ({plugin} +{gains[plugin]})"
            for plugin in largest
            if gains[plugin] > 0
        ]
        return f"leads {loser} by {count(ahead.score - behind.score, 'point')}, with {listing(merits)}"

    def _rows(self, names: list[str]) -> list[RankedNode]:
        nodes = self._cluster.node_set(names)
        columns = {plugin: self._by_name(among(scores, nodes)) for plugin, scores in self._by_plugin.items()}
        rows = []
        for name in names:
            by = {plugin: column[name] for plugin, column in columns.items()}
            rows.append(RankedNode(name, sum(by.values()), by))
        return rows

    def _by_name(self, scores: Scores) -> dict[str, int]:
        return {name: points for points, nodes in scores.items() for name in self._cluster.names_in(nodes)}
