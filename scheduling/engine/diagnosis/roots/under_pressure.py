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
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.in_tree.taint_toleration import TaintToleration
from scheduling.engine.workloads.grouping import workload_key

_PRESSURES = ("DiskPressure", "MemoryPressure", "PIDPressure")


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
                found[workload].append(Loop(node, taint, evictions))
    return {workload: max(each, key=lambda loop: loop.evictions) for workload, each in found.items()}


def _evictions_on(cluster: Cluster, node: str) -> dict[str, int]:
    """Of the workloads that have had a pod evicted there, and another sent there too."""
    evicted: Counter[str] = Counter()
    sent: Counter[str] = Counter()
    for pod in cluster.pods_on(node):
        shape = cluster.shape_of(pod)
        if shape.owner and not is_daemon(shape) and (pod.failure == "Evicted" or pod.phase == "Pending"):
            workload = workload_key(cluster, pod, shape)
            sent[workload] += 1
            if pod.finished:
                evicted[workload] += 1
    return {workload: evictions for workload, evictions in evicted.items() if sent[workload] > 1}


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    pod = evaluation.incoming.pod
    loop = None if is_up(pod) else _loop(evaluation)
    if not loop or pod.node not in ("", loop.node):
        return None
    root = _root(evaluation, loop)
    if root and pod.node:
        return replace(root, headline=f"Placed on {loop.node}, whose kubelet keeps evicting its pods.")
    return root


def find_in_workload(evaluation: Evaluation, now: float) -> Root | None:
    """The pod that speaks for a workload may be well while its others are evicted."""
    loop = _loop(evaluation)
    return _root(evaluation, loop) if loop else None


def _loop(evaluation: Evaluation) -> Loop | None:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    if not loops(cluster) or incoming.node_name:
        return None
    return loops(cluster).get(workload_key(cluster, incoming.pod, incoming.shape))


def _root(evaluation: Evaluation, loop: Loop) -> Root | None:
    toleration = loop.toleration_in(evaluation.incoming.shape)
    if not (toleration and evaluation.fits & evaluation.cluster.bit[loop.node]):
        return None
    cause = Cause(rule=TaintToleration.name, text=loop.describe(toleration), taint=str(loop.taint))
    return Root(cause, partial(_narrow, evaluation, loop))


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
