"""What holds of a row in a column."""

from typing import Literal, NamedTuple

from msgspec import Struct

from scheduling.engine.diagnosis.blockers import Blocker, blocker_of_growth, blocker_of_plugin
from scheduling.engine.indexes.pools import NodeGroup
from scheduling.engine.matrix.columns import Column
from scheduling.engine.matrix.rows import Row
from scheduling.engine.model.node_sets import is_one_node
from scheduling.engine.model.taints import eviction_seconds, first_match
from scheduling.engine.plugins.in_tree.node_affinity import NodeAffinity, nodes_selected_by
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.simulation.autoscaling.prospects import (
    Prospect,
    heeding_refusal,
    may_get_a_node,
    prospect_in,
)
from scheduling.engine.simulation.autoscaling.templates import only_templates
from scheduling.engine.simulation.autoscaling.wishes import Wishes

CellState = Literal[
    "fit", "runs", "stranded", "avoided", "timed", "repelled", "refused", "unknown", "some", "grows", "held"
]


class Cell(Struct, frozen=True):
    state: CellState
    fits: int = 0
    total: int = 0
    seconds: int = 0
    runs_here: bool = False


class OnNewNode(NamedTuple):
    cell: Cell
    blocker: Blocker | None = None
    prospect: Prospect | None = None  # where the taints alone do not decide


def on_new_node(row: Row, group: NodeGroup) -> OnNewNode:
    cluster, incoming = row.evaluation.cluster, row.evaluation.incoming
    is_repelled = any(taint.blocks and not first_match(incoming.shape.tolerations, taint) for taint in group.taints)
    if is_repelled:
        return OnNewNode(Cell("repelled"), blocker_of_plugin(TaintToleration))
    if row.taints_only:
        return OnNewNode(Cell("grows"))
    if not may_get_a_node(cluster, incoming):
        # No node is added for a DaemonSet, but it has a pod on one that is.
        follows = not incoming.node_name and nodes_selected_by(only_templates(cluster, group.pool, Wishes()), incoming)
        return OnNewNode(Cell("grows")) if follows else OnNewNode(Cell("refused"), blocker_of_plugin(NodeAffinity))
    prospect = heeding_refusal(cluster, prospect_in(cluster, incoming, group.pool), incoming)
    if prospect.is_unsure:
        return OnNewNode(Cell("unknown"), None, prospect)
    return OnNewNode(Cell("grows" if prospect.grows else "refused"), blocker_of_growth(prospect), prospect)


def cell(row: Row, column: Column) -> Cell:
    nodes = column.nodes
    if not nodes:
        return on_new_node(row, column.group).cell
    fits = row.evaluation.fits & nodes
    runs_here = bool(row.running_on & nodes)
    if runs_here and not (row.evaluation.fits or row.gets_a_new_node):
        return Cell("stranded", runs_here=True)
    if runs_here and is_one_node(nodes) and not row.repelled & nodes:
        return Cell("runs", fits=fits.bit_count(), total=1, runs_here=True)
    if not fits and row.evaluation.unjudged & nodes:
        return Cell("unknown", total=nodes.bit_count(), runs_here=runs_here)
    if not fits:
        return Cell("repelled" if row.repelled & nodes else "refused", runs_here=runs_here)
    fitting, total = fits.bit_count(), nodes.bit_count()
    if row.held and not runs_here:
        return Cell("held", fitting, total)
    if row.is_unchecked:
        return Cell("unknown", fitting, total, runs_here=runs_here)
    if fitting < total:
        return Cell("some", fitting, total, runs_here=runs_here)
    if taints := column.group.taints:
        tolerations = row.evaluation.incoming.shape.tolerations
        seconds = eviction_seconds(tolerations, taints)
        if seconds is not None:
            return Cell("timed", fitting, total, seconds, runs_here=runs_here)
        if any(not taint.blocks and not first_match(tolerations, taint) for taint in taints):
            return Cell("avoided", fitting, total, runs_here=runs_here)
    return Cell("fit", fitting, total, runs_here=runs_here)
