"""Whom a manifest's changed NodePools would no longer add a node for."""

from collections import deque
from collections.abc import Iterator

from scheduling.engine.diagnosis.pool_outlook import describe_prospect
from scheduling.engine.indexes.growable import growable_pools
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import union
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.plugins.in_tree.taint_toleration import repelling_nodes
from scheduling.engine.release.manifest import PoolLoss
from scheduling.engine.simulation.autoscaling.prospects import Prospect, may_get_a_node, prospect_in
from scheduling.engine.simulation.autoscaling.templates import only_templates
from scheduling.engine.simulation.autoscaling.wishes import Wishes, wishes_of
from scheduling.engine.simulation.daemons import daemons
from scheduling.engine.wording import sentence
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.judging import judge


def pool_losses(before: Cluster, after: Cluster, brought: set[str]) -> list[PoolLoss]:
    """`brought` are the keys of the manifest's own workloads, which are judged as it writes them. Worst first."""
    changed = [name for name, pool in before.objects.node_pools.items() if after.objects.node_pools[name] != pool]
    if not changed:
        return []
    losses = [loss for name in changed for loss in _daemon_sets_shut_out(before, after, name)]
    order = deque(dict.fromkeys([*changed, *growable_pools(after)]))
    for workload in workloads(before).values():
        if workload.kind != "DaemonSet":
            of_parts = (_loss(workload, part.evaluation, after, changed, order) for part in judge(before, workload))
            losses += sorted(filter(None, of_parts), key=lambda loss: not loss.is_harmful)[:1]
    losses = [loss for loss in losses if WorkloadRef.of(loss.kind, loss.subject).key not in brought]
    return sorted(losses, key=lambda loss: (not loss.is_harmful, loss.subject, loss.kind))


def _loss(
    workload: Workload, today: Evaluation, after: Cluster, changed: list[str], order: deque[str]
) -> PoolLoss | None:
    before, incoming = today.cluster, today.incoming
    if not may_get_a_node(before, incoming):
        return None
    # Most workloads are settled by the cheapest questions.
    suited = [name for name in changed if _suits(before, incoming, name)]
    if not suited or _any_grows(after, incoming, order):
        return None
    served = [prospect for name in suited if (prospect := prospect_in(before, incoming, name)).offers]
    lost = [each.pool.name for each in served if _is_lost(each, prospect_in(after, incoming, each.pool.name))]
    if not lost:
        return None
    # Karpenter replaces the nodes of a changed NodePool, as drifted, so they are no refuge.
    elsewhere = today.fits & ~union(growable_pools(before)[name].nodes for name in lost)
    text = sentence(describe_prospect(prospect_in(after, incoming, lost[0])))
    outlook = "It still fits nodes outside the pool." if elsewhere else "It fits no node outside the pool."
    return PoolLoss(workload.kind, workload.subject, lost[0], f"{text} {outlook}", is_harmful=not elsewhere)


def _suits(cluster: Cluster, incoming: IncomingPod, pool: str) -> bool:
    """By taints and labels alone."""
    bare = only_templates(cluster, pool, wishes_of(cluster, incoming))
    return bool(nodes_selected_by(bare, incoming) & ~repelling_nodes(bare, incoming.shape.tolerations))


def _any_grows(cluster: Cluster, incoming: IncomingPod, order: deque[str]) -> bool:
    """The pool that does is left first in `order`, since it most likely serves the next workload too."""
    for _ in range(len(order)):
        if prospect_in(cluster, incoming, order[0]).grows:
            return True
        order.rotate()
    return False


def _is_lost(before: Prospect, after: Prospect) -> bool:
    """A pool that is at its limit both times is lost only if its nodes no longer suit the pod."""
    if before.grows:
        return not after.grows
    return before.is_at_limit and not (after.offers and not after.pool.obstacle)


def _daemon_sets_shut_out(before: Cluster, after: Cluster, pool: str) -> Iterator[PoolLoss]:
    old, new = (only_templates(each, pool, Wishes()) for each in (before, after))
    for daemon in daemons(before):
        if daemon.wanted_nodes(old) and not daemon.wanted_nodes(new):
            text = f"It would have no pod on the new nodes of pool {pool}."
            yield PoolLoss("DaemonSet", daemon.workload.subject, pool, text, is_harmful=True)
