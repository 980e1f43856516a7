"""Whom a taint no longer keeps out, and what the audit would newly report."""

from collections.abc import Iterable, Iterator
from functools import cache

from scheduling.engine.audit import nodes as node_checks
from scheduling.engine.audit import tolerations as toleration_checks
from scheduling.engine.audit.finding import Clock, Finding
from scheduling.engine.indexes.near_miss import near_miss
from scheduling.engine.indexes.node_index import is_lasting, nodes_by_taint
from scheduling.engine.indexes.pools import describe_nodes
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES, union
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.engine.plans.results import Affected
from scheduling.engine.plans.scene import Scene
from scheduling.engine.plugins.evaluation import permanently_rejected
from scheduling.engine.plugins.in_tree.taint_toleration import repelling_nodes
from scheduling.engine.workloads.grouping import Workload, workloads
from scheduling.engine.workloads.incoming import shapes_of
from scheduling.engine.workloads.judging import judge

# The audit's other checks are about the passing of time, or say what the answer's own lists do.
_NODE_CHECKS = (node_checks.unguarded_pool, node_checks.pool_drift)
_WORKLOAD_CHECKS = (toleration_checks.eviction_loop, toleration_checks.near_misses, toleration_checks.not_steered)


def note_let_in(scene: Scene, after: Cluster) -> None:
    """`after` differs only in taints."""
    before = scene.before
    unguarded = union(
        nodes & ~nodes_by_taint(after).get(taint, NO_NODES)
        for taint, nodes in nodes_by_taint(before).items()
        if taint.blocks and is_lasting(before, taint)
    )
    if not unguarded or scene.setting.is_trial:
        return
    unblocked = {(entry.kind, entry.subject) for entry in scene.preview.unblocked}
    for workload in workloads(before).values():
        scene.tick()
        if workload.kind == "DaemonSet" or (workload.kind, workload.subject) in unblocked:
            continue
        gained = NO_NODES
        for part in judge(after, workload):
            if not part.evaluation.incoming.node_name:
                kept_out = unguarded & repelling_nodes(before, part.evaluation.incoming.shape.tolerations)
                gained |= kept_out and kept_out & ~permanently_rejected(part.evaluation)
        if gained:
            text = f"could then land on {describe_nodes(after, gained)}"
            scene.preview.let_in.append(Affected(workload.kind, workload.subject, text))


def note_findings(scene: Scene, after: Cluster, keys: Iterable[str] = ()) -> None:
    """About pools, and about the workloads with these keys."""
    if scene.setting.is_trial:
        return
    keys = list(keys)
    if found := list(findings_about(after, keys, scene.setting.now)):
        known = {finding.key for finding in findings_about(scene.before, keys, scene.setting.now)}
        scene.preview.findings += {finding.key: finding for finding in found if finding.key not in known}.values()


def findings_about(cluster: Cluster, keys: Iterable[str], now: float) -> Iterator[Finding]:
    for node_check in _NODE_CHECKS:
        yield from node_check(cluster, Clock(now))
    for key in keys:
        if workload := workloads(cluster).get(key):
            judged = judge(cluster, workload)
            for check in _WORKLOAD_CHECKS:
                yield from check(cluster, workload, judged)


def naming(cluster: Cluster, taints: Iterable[Taint]) -> Iterator[str]:
    """The keys of the workloads that have a toleration for one of these taints, or one that was meant to be."""
    taints = list(taints)
    keys = {taint.key for taint in taints}

    @cache
    def names_one(tolerations: tuple[Toleration, ...]) -> bool:
        misses = (near_miss(cluster, tolerations, taint) for taint in taints if taint.effect)
        return any(each.key in keys for each in tolerations) or any(miss and miss.is_slip for miss in misses)

    def is_concerned(workload: Workload) -> bool:
        return any(names_one(shape.tolerations) for shape in shapes_of(cluster, workload))

    return (key for key, workload in workloads(cluster).items() if is_concerned(workload))
