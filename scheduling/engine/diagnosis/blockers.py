"""A diagnosis at a glance: the word for what blocks a pod, and the nodes on which that matters."""

from collections.abc import Iterable

from msgspec import Struct

from scheduling.engine.diagnosis.cause import blame
from scheduling.engine.diagnosis.intent import intended_nodes, is_selection
from scheduling.engine.diagnosis.pool_outlook import sought_pool
from scheduling.engine.diagnosis.siblings import stalled_rollout
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.plugins.base import Reason, Rejection, is_daemon
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.plugin import Plugin
from scheduling.engine.plugins.registry import BY_NAME
from scheduling.engine.simulation.autoscaling import prospects
from scheduling.engine.simulation.autoscaling.prospects import Prospect
from scheduling.engine.workloads.daemon_sets import coverage_gaps


class Blocker(Struct, frozen=True):
    rule: str
    word: str


class Focus(Struct, frozen=True):
    meant_for: NodeSet
    cause: Blocker | None = None
    blamed: NodeSet = NO_NODES  # where the cause holds
    empty_pool: str = ""  # the pool with no nodes that it was meant for
    is_urgent: bool = False  # no node fits, and none is on its way


def blocker_of_plugin(plugin: type[Plugin]) -> Blocker:
    return Blocker(plugin.name, plugin.word)


def _blocker_of(reason: Reason) -> Blocker | None:
    """None where the reason is only a doubt."""
    plugin = BY_NAME.get(reason.rule)
    return Blocker(plugin.name, reason.word or plugin.word) if plugin else None


def widest_blocker(rejections: Iterable[Rejection], nodes: NodeSet) -> Blocker | None:
    """What rejects the most of these nodes. Among equals, what the pod seeks elsewhere, then the first tested."""
    widest, best = None, (0, True)
    for reason, rejected in rejections:
        among = rejected & nodes
        if among and (rank := (among.bit_count(), bool(reason.seeks))) > best:
            widest, best = reason, rank
    return _blocker_of(widest) if widest else None


def blocker_of_growth(prospect: Prospect) -> Blocker | None:
    if prospect.nearest:
        reasons, _ = prospect.nearest
        return _blocker_of(max(reasons, key=is_selection)) if reasons else None
    if prospect.obstacle:
        return Blocker(prospects.RULE, "pool limit" if prospect.is_at_limit else "autoscaler")
    return None


def focus_of(evaluation: Evaluation, *, gets_a_new_node: bool) -> Focus:
    if evaluation.fits:
        return _focus_where_it_fits(evaluation)
    sought = sought_pool(evaluation)
    if sought and not sought.pool.nodes:
        cause = blocker_of_growth(sought)
        return Focus(NO_NODES, cause, empty_pool=sought.pool.name, is_urgent=not gets_a_new_node)
    meant_for = intended_nodes(evaluation)
    _, among = stalled_rollout(evaluation) or (None, meant_for)
    blamed = blame(evaluation, among)
    if not blamed or (gets_a_new_node and evaluation.incoming.pod.node):
        return Focus(meant_for)
    return Focus(meant_for, _blocker_of(blamed.reason), blamed.nodes, is_urgent=not gets_a_new_node)


def _focus_where_it_fits(evaluation: Evaluation) -> Focus:
    """Only a DaemonSet is in trouble then, where it leaves nodes out."""
    incoming = evaluation.incoming
    is_daemon_set = is_daemon(incoming.shape) and not incoming.pod.shape
    gaps = coverage_gaps(evaluation) if is_daemon_set else NO_NODES
    if not gaps:
        return Focus(intended_nodes(evaluation))
    return Focus(intended_nodes(evaluation), widest_blocker(evaluation.rejections, gaps), gaps)
