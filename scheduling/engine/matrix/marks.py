"""Which rule a cell names, and how much that matters to its row."""

from typing import Literal

from msgspec import Struct

from scheduling.engine.diagnosis.blockers import Blocker, Focus, blocker_of_plugin, focus_of, widest_blocker
from scheduling.engine.matrix.cells import on_new_node
from scheduling.engine.matrix.columns import Column
from scheduling.engine.matrix.rows import Row
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.plugins.registry import BY_NAME

# "caution" is a cause that is not urgent, and "aside" is on nodes that the pod never wanted.
Weight = Literal["cause", "caution", "blocked", "aside"]


class Mark(Struct, frozen=True):
    blocker: Blocker
    weight: Weight


class Marker:
    """Marks the cells of one row."""

    def __init__(self, row: Row, shown: NodeSet | None = None) -> None:
        """Hundreds of taints can reject a row, and few are on the nodes that are `shown`."""
        self._row = row
        rejections = list(row.evaluation.rejections)
        self._rejections = [(reason, nodes) for reason, nodes in rejections if shown is None or nodes & shown]
        self._focus = focus_of(row.by_every_rule, gets_a_new_node=row.gets_a_new_node)
        cause = self._focus.cause
        if row.taints_only and cause and not any(reason.rule == cause.rule for reason, _ in rejections):
            self._focus = Focus(self._focus.meant_for)

    @property
    def of_row(self) -> Mark | None:
        """What to act on first."""
        row = self._row
        if row.held and (row.held.blocks or not self._focus.cause):
            return Mark(Blocker(row.held.cause.rule, row.held.word), "cause" if row.held.blocks else "caution")
        if self._cause:
            return self._cause
        pod = row.evaluation.incoming.pod
        if pod.shape and pod.unscheduled:
            for entry in row.evaluation.unchecked:
                if entry.rule in BY_NAME:
                    return Mark(blocker_of_plugin(BY_NAME[entry.rule]), "caution")
        return None

    @property
    def _cause(self) -> Mark | None:
        focus = self._focus
        return Mark(focus.cause, "cause" if focus.is_urgent else "caution") if focus.cause else None

    def is_blamed(self, column: Column) -> bool:
        if column.nodes:
            return bool(column.nodes & self._focus.blamed)
        return column.group.pool == self._focus.empty_pool and self._focus.cause is not None

    def of_cell(self, column: Column) -> Mark | None:
        """None where no rule rejects any of its nodes."""
        if self.is_blamed(column):
            return self._cause
        if column.nodes:
            blocker = widest_blocker(self._rejections, column.nodes)
            is_wanted = bool(column.nodes & (self._focus.meant_for | self._row.running_on))
        else:
            _, blocker, prospect = on_new_node(self._row, column.group)
            reasons, _ = (prospect and prospect.nearest) or ((), NO_NODES)
            is_wanted = prospect is not None and not any(reason.seeks for reason in reasons)
        return Mark(blocker, "blocked" if is_wanted else "aside") if blocker else None
