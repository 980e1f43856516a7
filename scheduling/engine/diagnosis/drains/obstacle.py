"""Why a displaced pod has no place on the nodes that are left."""

from typing import NamedTuple

from scheduling.engine.diagnosis.cause import blame, state_cause
from scheduling.engine.diagnosis.intent import intended_nodes
from scheduling.engine.diagnosis.roots.tied_volume import ties_of
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.plugins.base import Reason
from scheduling.engine.plugins.evaluation import Evaluation


class Obstacle(NamedTuple):
    volume_place: str  # such as "zone b", where a volume ties it down
    homes: NodeSet  # the nodes that are left of those that it was meant for
    reason: Reason | None  # why they refuse it
    cause: str  # that as a sentence, which names no pod


def find_obstacle(evaluation: Evaluation, closed: NodeSet) -> Obstacle:
    tie = next(iter(ties_of(evaluation)), None)
    homes = intended_nodes(evaluation) & ~closed
    if tie:
        homes &= tie.nodes
    blamed = blame(evaluation, among=homes) if homes else None
    cause = state_cause(evaluation, blamed).text if blamed else ""
    return Obstacle(tie.place if tie else "", homes, blamed.reason if blamed else None, cause)
