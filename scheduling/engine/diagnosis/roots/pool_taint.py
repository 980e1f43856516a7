"""A NodePool that lists a start-up taint under `taints`, so that its autoscaler takes it for a lasting one."""

import json
from functools import partial

import msgspec
from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.diagnosis.roots.root import Root
from scheduling.engine.indexes.node_index import catalogue_entry
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.simulation.autoscaling.prospects import first_to_grow, may_get_a_node, prospect_in
from scheduling.engine.wording import listing


@derived("node_pools")
def misplaced_taints(cluster: Cluster) -> dict[str, list[Taint]]:
    """By NodePool."""
    by_pool = {}
    for name, pool in sorted(cluster.objects.node_pools.items()):
        if taints := [taint for taint in pool.taints if taint.blocks and catalogue_entry(cluster, taint).from_start]:
            by_pool[name] = taints
    return by_pool


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    if evaluation.fits or not cause or not misplaced_taints(cluster) or not may_get_a_node(cluster, incoming):
        return None
    if any(reason.before_filters for reason, _ in evaluation.rejections) or first_to_grow(cluster, incoming):
        return None
    for pool, taints in misplaced_taints(cluster).items():
        tolerations = (*incoming.shape.tolerations, *map(Toleration.of, taints))
        unhindered = replace(incoming, shape=replace(incoming.shape, tolerations=tolerations))
        if prospect_in(cluster, unhindered, pool).grows:
            text = f"{describe_mistake(pool, taints)}, so no node is added for this pod. {cause.text}"
            return Root(replace(cause, text=text), partial(_move, cluster, pool, taints))
    return None


def describe_mistake(pool: str, taints: list[Taint]) -> str:
    keys = listing(taint.key for taint in taints)
    return f"NodePool {pool} lists {keys}, which is for start-up, under taints, where it counts as lasting"


def _move(cluster: Cluster, name: str, taints: list[Taint]) -> list[Fix]:
    pool = cluster.objects.node_pools[name]
    spec = {
        "taints": [taint for taint in pool.taints if taint not in taints],
        "startupTaints": list(dict.fromkeys([*pool.startup_taints, *taints])),
    }
    body = json.dumps({"spec": {"template": {"spec": msgspec.to_builtins(spec)}}}, separators=(",", ":"))
    fix = Fix(
        f"Move {listing(taint.key for taint in taints)} from taints to startupTaints in NodePool {name}.",
        [kubectl(cluster, "patch", "nodepool", name, "--type=merge", "-p", body)],
        notes=["Its taints and requirements then admit the pod. Nodes that it already has may be replaced as drifted."],
    )
    return [fix]
