"""Findings about nodes and pools."""

from collections.abc import Iterator

from scheduling.engine.audit.finding import Clock, Finding
from scheduling.engine.diagnosis.document import pod_names
from scheduling.engine.indexes.accelerators import asks_for_accelerator, nodes_with_accelerators
from scheduling.engine.indexes.node_index import (
    is_lasting,
    nodes_by_taint,
    nodes_with_any_taint,
)
from scheduling.engine.indexes.pools import NO_POOL, describe_nodes, is_most_of_pool, pool_by_node, pools, pools_in
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NO_NODES, NodeSet, is_subset, union
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.taints import Taint
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.wording import count, listing
from scheduling.engine.workloads.incoming import incoming_for_pod


def unguarded_pool(cluster: Cluster, clock: Clock) -> Iterator[Finding]:
    reserved = union(pools(cluster).get(name, NO_NODES) for name in cluster.policy.reserved_pools)
    special = nodes_with_accelerators(cluster) | reserved
    guards = [taint for taint in nodes_by_taint(cluster) if taint.blocks and is_lasting(cluster, taint)]
    guarded = nodes_with_any_taint(cluster, guards)
    # Where every usable node is special, ordinary pods have nowhere else to go.
    if special | guarded == cluster.everywhere and not reserved:
        return
    for name in pools_in(cluster, special & ~guarded):
        special_members = pools(cluster)[name] & special
        unguarded = special_members & ~guarded
        strays = list(_stray_pods(cluster, unguarded, special))
        which = "A node" if name == NO_POOL else "The pool"
        what = "is reserved" if unguarded & reserved else "has accelerators"
        if strays:
            effect = f"{count(len(strays), 'pod')} that did not ask for it landed there"
        else:
            effect = "any pod can land there"
        pods, pod_count = pod_names(strays)
        yield Finding(
            id="unguarded-pool",
            severity="medium" if strays else "low",
            kind="Pool",
            subject=name,
            text=f"{which} {what} but no taint guards {describe_nodes(cluster, unguarded)}: {effect}.",
            remedy="Taint the pool, after giving its own workloads the toleration. The what-if page shows the effect.",
            pods=pods,
            pod_count=pod_count,
            # The nodes of a pool that has no guard at all come and go, and it stays the same finding.
            particulars=[] if unguarded == special_members else _identities(cluster, unguarded),
        )


def _stray_pods(cluster: Cluster, nodes: NodeSet, special: NodeSet) -> Iterator[Pod]:
    """The pods on these nodes that neither ask for an accelerator nor select only special nodes."""
    for node in cluster.names_in(nodes):
        for pod in cluster.pods_on(node):
            shape = cluster.shape_of(pod)
            is_daemon = shape.owner is not None and shape.owner.kind == "DaemonSet"
            if pod.static or pod.finished or is_daemon or asks_for_accelerator(shape):
                continue
            if not is_subset(nodes_selected_by(cluster, incoming_for_pod(cluster, pod)), special):
                yield pod


def pool_drift(cluster: Cluster, clock: Clock) -> Iterator[Finding]:
    uniform = {pool.name for pool in pool_by_node(cluster).values() if pool.is_uniform}
    for taint, carriers in nodes_by_taint(cluster).items():
        if not is_lasting(cluster, taint):
            continue
        for name in pools_in(cluster, carriers):
            if name in uniform and not is_subset(pools(cluster)[name], carriers):
                yield _drift_finding(cluster, name, taint)


def _drift_finding(cluster: Cluster, pool: str, taint: Taint) -> Finding:
    members = pools(cluster)[pool]
    carriers = members & nodes_by_taint(cluster)[taint]
    is_usual = is_most_of_pool(carriers.bit_count(), members.bit_count())
    odd = members & ~carriers if is_usual else carriers
    share = f"{carriers.bit_count():,} of its {count(members.bit_count(), 'node')}"
    return Finding(
        id="pool-drift",
        severity="medium" if taint.blocks else "low",
        kind="Pool",
        subject=pool,
        taint=str(taint),
        text=f"{taint} is on {share}: {'not' if is_usual else 'only'} on {listing(cluster.names_in(odd))}.",
        remedy="Declare the taint on the pool, so that new nodes get it, or take it off the odd nodes.",
        particulars=_identities(cluster, odd),
    )


def _identities(cluster: Cluster, nodes: NodeSet) -> list[str]:
    """A node that is replaced under the same name is another node."""
    return [f"{node.name} {node.uid}".strip() for node in cluster.nodes_in(nodes)]
