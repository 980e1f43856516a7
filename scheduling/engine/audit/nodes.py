"""Findings about nodes and pools."""

import re
from collections import defaultdict
from collections.abc import Iterator

from scheduling.engine.audit.finding import Clock, Finding
from scheduling.engine.diagnosis.document import pod_names
from scheduling.engine.indexes.accelerators import asks_for_accelerator, nodes_with_accelerators
from scheduling.engine.indexes.node_index import (
    catalogue_entry,
    cordoned_nodes,
    is_lasting,
    nodes_by_taint,
    nodes_with_any_taint,
)
from scheduling.engine.indexes.pools import NO_POOL, describe_nodes, is_most_of_pool, pool_by_node, pools, pools_in
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Node, Pod
from scheduling.engine.model.taints import CORDON, Taint
from scheduling.engine.plugins.in_tree.node_affinity import nodes_selected_by
from scheduling.engine.wording import count, duration, listing, moment
from scheduling.engine.workloads.incoming import incoming_for_pod


def tainted_since(cluster: Cluster, clock: Clock, node: Node, taint: Taint) -> tuple[float, str] | None:
    """The best evidence of when a taint came, and where that is from."""
    entry = catalogue_entry(cluster, taint)
    problem = node.problems.get(entry.condition)
    stamp = int(taint.value) if entry.timestamp_value and re.fullmatch("[0-9]{9,10}", taint.value) else 0
    never_ready = entry.condition == "Ready" and not node.ready and not (problem and problem.since)
    seen, was_already_there = clock.first_seen.get((node.name, str(taint)), (0, False))
    evidence = (
        (node.tainted_at.get(str(taint), 0), "its timeAdded"),
        (stamp, "its value"),
        (problem.since if problem else 0, f"the {entry.condition} condition"),
        (0 if was_already_there else seen, "the history"),
        (node.created if entry.from_start or never_ready else 0, "the node's age"),
        (seen, "when podfit first looked"),
    )
    return next(((time, source) for time, source in evidence if time), None)


def stuck_taint(cluster: Cluster, clock: Clock) -> Iterator[Finding]:
    passing: dict[Taint, NodeSet] = {
        t: nodes for t, nodes in nodes_by_taint(cluster).items() if catalogue_entry(cluster, t).transient
    }
    passing[CORDON] = nodes_by_taint(cluster).get(CORDON, 0) | cordoned_nodes(cluster)
    for taint, nodes in passing.items():
        entry = catalogue_entry(cluster, taint)
        for node in cluster.nodes_in(nodes):
            since, source = tainted_since(cluster, clock, node, taint) or (clock.now, "")
            if clock.now - since > cluster.policy.stuck_after_seconds:
                what = "It has been cordoned" if taint == CORDON else f"{taint.key} should pass, but has stayed"
                yield Finding(
                    id="stuck-taint",
                    severity="medium" if taint.blocks else "low",
                    kind="Node",
                    subject=node.name,
                    taint=taint.key,
                    text=f"{what} for {duration(clock.now - since)}, going by {source}.",
                    remedy=entry.remedy,
                    particulars=[f"since {moment(since)}"],
                )


def _is_stray(cluster: Cluster, pod: Pod, special: NodeSet) -> bool:
    shape = cluster.shape_of(pod)
    if pod.static or pod.finished or (shape.owner and shape.owner.kind == "DaemonSet"):
        return False
    return not asks_for_accelerator(shape) and bool(
        nodes_selected_by(cluster, incoming_for_pod(cluster, pod)) & ~special
    )


def unguarded_pool(cluster: Cluster, clock: Clock) -> Iterator[Finding]:
    accelerated = nodes_with_accelerators(cluster)
    reserved = sum(pools(cluster).get(name, 0) for name in set(cluster.policy.reserved_pools))
    guarded = nodes_with_any_taint(
        cluster, (taint for taint in nodes_by_taint(cluster) if taint.blocks and is_lasting(cluster, taint))
    )
    special = accelerated | reserved
    # Where every usable node is special, ordinary pods have nowhere else to go.
    if not cluster.everywhere & ~special & ~guarded and not reserved:
        return
    for name in pools_in(cluster, special & ~guarded):
        nodes = pools(cluster)[name] & special & ~guarded
        strays = [
            p for node in cluster.names_in(nodes) for p in cluster.pods_on(node) if _is_stray(cluster, p, special)
        ]
        what = "is reserved" if nodes & reserved else "has accelerators"
        which = "A node" if name == NO_POOL else "The pool"
        whom = (
            f"{count(len(strays), 'pod')} that did not ask for it landed there" if strays else "any pod can land there"
        )
        pods, pod_count = pod_names(strays)
        yield Finding(
            id="unguarded-pool",
            severity="medium" if strays else "low",
            kind="Pool",
            subject=name,
            text=f"{which} {what} but no taint guards {describe_nodes(cluster, nodes)}: {whom}.",
            remedy="Taint the pool, after giving its own workloads the toleration. The what-if page shows the effect.",
            pods=pods,
            pod_count=pod_count,
            # The nodes of a pool that has no guard at all come and go, and it stays the same finding.
            particulars=[] if nodes == pools(cluster)[name] & special else _identities(cluster, nodes),
        )


def pool_drift(cluster: Cluster, clock: Clock) -> Iterator[Finding]:
    uniform = {pool.name for pool in pool_by_node(cluster).values() if pool.is_uniform}
    drifted: dict[str, list[Taint]] = defaultdict(list)
    for taint, nodes in nodes_by_taint(cluster).items():
        for name in pools_in(cluster, nodes) if is_lasting(cluster, taint) else ():
            if name in uniform and pools(cluster)[name] & ~nodes:
                drifted[name].append(taint)
    for name, taints in drifted.items():
        members = pools(cluster)[name]
        for taint in taints:
            carriers = members & nodes_by_taint(cluster)[taint]
            is_usual = is_most_of_pool(carriers.bit_count(), members.bit_count())
            odd = members & ~carriers if is_usual else carriers
            yield Finding(
                id="pool-drift",
                severity="medium" if taint.blocks else "low",
                kind="Pool",
                subject=name,
                taint=str(taint),
                text=f"{taint} is on {carriers.bit_count():,} of its {count(members.bit_count(), 'node')}: "
                f"{'not' if is_usual else 'only'} on {listing(cluster.names_in(odd))}.",
                remedy="Declare the taint on the pool, so that new nodes get it, or take it off the odd nodes.",
                particulars=_identities(cluster, odd),
            )


def _identities(cluster: Cluster, nodes: NodeSet) -> list[str]:
    """A node that is replaced under the same name is another node."""
    return [f"{node.name} {node.uid}".strip() for node in cluster.nodes_in(nodes)]
