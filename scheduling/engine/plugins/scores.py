"""Nodes by score. Few scores differ, so as with reasons, each has a set of nodes."""

from collections.abc import Iterable, Mapping

from scheduling.engine.model.node_sets import NodeSet

MAX_SCORE = 100
Scores = dict[int, NodeSet]  # no node is in two sets, and no set is empty


def merged[Number: (int, float)](pairs: Iterable[tuple[Number, NodeSet]]) -> dict[Number, NodeSet]:
    by_score: dict[Number, NodeSet] = {}
    for score, nodes in pairs:
        if nodes:
            by_score[score] = by_score[score] | nodes if score in by_score else nodes
    return by_score


def among(scores: Scores, nodes: NodeSet) -> Scores:
    return {score: inside for score, members in scores.items() if (inside := members & nodes)}


def summed[Number: (int, float)](nodes: NodeSet, parts: Iterable[Mapping[Number, NodeSet]]) -> dict[Number, NodeSet]:
    """These nodes by the sum of what each part gives them. A part may leave nodes out, but has none twice."""
    sums: dict[Number, NodeSet] = {0: nodes}
    for part in parts:
        if part:
            sums = _raised(sums, part)
    return sums


def _raised[Number: (int, float)](sums: dict[Number, NodeSet], part: Mapping[Number, NodeSet]) -> dict[Number, NodeSet]:
    raised: list[tuple[Number, NodeSet]] = []
    for total, members in sums.items():
        for amount, gaining in part.items():
            if inside := members & gaining:
                raised.append((total + amount, inside))
                members ^= inside
                if not members:
                    break
        raised.append((total, members))
    return merged(raised)


def normalized(raw: Scores, *, reverse: bool = False) -> Scores:
    """As upstream's DefaultNormalizeScore: in proportion to the highest."""
    highest = max(raw, default=0) or 1
    scaled = [(MAX_SCORE * score // highest, nodes) for score, nodes in raw.items()]
    if reverse:
        return merged([(MAX_SCORE - score, nodes) for score, nodes in scaled])
    return merged(scaled)
