"""Nodes by score. Few scores differ, so as with reasons, each has a set of nodes."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from scheduling.engine.model.node_sets import NO_NODES, NodeSet

MAX_SCORE = 100
Number = TypeVar("Number", int, float)
Scores = dict[int, NodeSet]  # no node is in two sets, and no set is empty


def merged(pairs: Iterable[tuple[Number, NodeSet]]) -> dict[Number, NodeSet]:
    by_score: dict[Number, NodeSet] = {}
    for score, nodes in pairs:
        if nodes:
            by_score[score] = by_score.get(score, NO_NODES) | nodes
    return by_score


def summed(nodes: NodeSet, additions: Iterable[tuple[Number, NodeSet]]) -> dict[Number, NodeSet]:
    """These nodes by the sum of the amounts that are given to each."""
    sums: dict[Number, NodeSet] = {0: nodes}
    for amount, gaining in additions:
        if gaining & nodes:
            sums = merged(_raised(sums, amount, gaining))
    return sums


def _raised(sums: dict[Number, NodeSet], amount: Number, gaining: NodeSet) -> Iterator[tuple[Number, NodeSet]]:
    for total, members in sums.items():
        yield total + amount, members & gaining
        yield total, members & ~gaining


def normalized(raw: Scores, *, reverse: bool = False) -> Scores:
    """As upstream's DefaultNormalizeScore: in proportion to the highest."""
    highest = max(raw, default=0) or 1
    scaled = [(MAX_SCORE * score // highest, nodes) for score, nodes in raw.items()]
    if reverse:
        return merged((MAX_SCORE - score, nodes) for score, nodes in scaled)
    return merged(scaled)
