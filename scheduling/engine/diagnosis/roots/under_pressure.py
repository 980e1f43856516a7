"""A toleration that keeps sending a workload's pods back to a node whose kubelet evicts them."""

from collections import Counter, defaultdict
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.diagnosis.fixes.patches import patch_owner
from scheduling.engine.diagnosis.roots.agents import is_up
from scheduling.engine.diagnosis.roots.root import Root
from scheduling.engine.indexes.node_index import catalogue_entry, nodes_by_taint
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.node_sets import NO_NODES, NodeSet
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.taints import Taint, Toleration, first_match
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.workloads.grouping import workload_key

_PRESSURES = ("DiskPressure", "MemoryPressure", "PIDPressure")
_FEWEST_EVICTIONS = 2


class Loop(Struct, frozen=True):
    node: str
    taint: Taint
    evictions: int

    def describe(self, toleration: Toleration) -> str:
        which = "toleration" if toleration.key else "blanket toleration"
        return (
            f"Its {which} covers {self.taint.key}, so it is sent back to {self.node} again and again: "
            f"the kubelet there has evicted {self.evictions:,} of its pods."
        )

    def toleration_in(self, shape: PodShape) -> Toleration | None:
        return first_match(sorted(shape.tolerations, key=lambda toleration: toleration.key), self.taint)


@derived("nodes", "node_pools")
def _pressure_taints(cluster: Cluster) -> dict[Taint, NodeSet]:
    by_taint = nodes_by_taint(cluster).items()
    return {taint: nodes for taint, nodes in by_taint if catalogue_entry(cluster, taint).condition in _PRESSURES}


@derived("nodes", "node_pools", "pods", "controllers")
def loops(cluster: Cluster) -> dict[str, Loop]:
    """The worst of each workload, by its key. A DaemonSet belongs on the node whatever the pressure."""
    found = defaultdict(list)
    for taint, nodes in _pressure_taints(cluster).items():
        for node in cluster.names_in(nodes):
            for workload, evictions in _evictions_on(cluster, node).items():
                if evictions >= _FEWEST_EVICTIONS:
                    found[workload].append(Loop(node, taint, evictions))
    return {workload: max(each, key=lambda loop: loop.evictions) for workload, each in found.items()}


def _evictions_on(cluster: Cluster, node: str) -> Counter[str]:
    evictions: Counter[str] = Counter()
    for pod in cluster.pods_on(node):
        shape = cluster.shape_of(pod)
        if pod.failure == "Evicted" and shape.owner and shape.owner.kind != "DaemonSet":
            evictions[workload_key(cluster, pod, shape)] += 1
    return evictions


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    pod = incoming.pod
    if not _pressure_taints(cluster) or is_up(pod) or incoming.node_name:
        return None
    loop = loops(cluster).get(workload_key(cluster, pod, incoming.shape))
    toleration = loop.toleration_in(incoming.shape) if loop else None
    if not (loop and toleration and evaluation.fits & cluster.bit[loop.node]) or pod.node not in ("", loop.node):
        return None
    headline = f"Placed on {loop.node}, whose kubelet keeps evicting its pods." if pod.node else ""
    cause = Cause(rule=TaintToleration.name, text=loop.describe(toleration), taint=str(loop.taint))
    return Root(cause, partial(_narrow, evaluation, loop), headline=headline)


def _narrow(evaluation: Evaluation, loop: Loop) -> list[Fix]:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    kept = [each for each in incoming.shape.tolerations if each.key and not each.tolerates(loop.taint)]
    after = replace(incoming.shape, tolerations=tuple(kept))
    fits = evaluate(cluster, replace(incoming, shape=after)).fits
    patch = patch_owner(cluster, incoming, after)
    notes = ["Add back by key the taints that it does need, such as not-ready for a part of the network."]
    if not fits:
        notes.append(f"No other node fits as it is: it stays Pending until {loop.node} has recovered.")
    fix = Fix(
        text=f"Narrow its tolerations, so that {loop.taint.key} keeps it off {loop.node}.",
        commands=patch.commands,
        opens=cluster.names_in(fits),
        checked=fits != NO_NODES,
        snippet=patch.snippet,
        notes=notes + patch.notes,
    )
    return [fix, Fix(f"On {loop.node}: {catalogue_entry(cluster, loop.taint).remedy}")]
