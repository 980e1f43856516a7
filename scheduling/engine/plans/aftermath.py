"""What became of the pods, over one step or a whole plan."""

from collections.abc import Iterable
from functools import cache
from operator import attrgetter

from msgspec import Struct

from scheduling.engine.indexes.pools import pool_by_node, pools
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.fork import Fork
from scheduling.engine.model.node_sets import NO_NODES
from scheduling.engine.model.objects import Pod
from scheduling.engine.model.taints import Taint, eviction_seconds
from scheduling.engine.plans.headcounts import Headcounts
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.results import PodMove, PodNote, PoolUse, Use
from scheduling.engine.simulation.allowance import is_healthy
from scheduling.engine.simulation.remaking import is_unmade
from scheduling.engine.simulation.resettler import REFUSED, Fate


class Span(Struct):
    """From before a step to after it, or after a later one."""

    before: Cluster
    after: Fork
    fates: dict[str, Fate]
    stuck: dict[str, str]  # as it was at the time: a later step may have freed a pod
    counts: Headcounts
    changed_nodes: list[str]


def note_pods(preview: Preview, span: Span) -> None:
    # Two stable sorts are quicker than one by a pair.
    preview.evicted.sort(key=attrgetter("pod"))
    preview.evicted.sort(key=attrgetter("after_seconds"))
    preview.unblocked.sort(key=attrgetter("subject"))
    stuck = dict(span.stuck)
    returns = _Returns(span)
    for key, fate in sorted(span.fates.items()):
        now = span.after.objects.pods.get(key)
        node = now.node if now and not now.terminating else ""
        if fate.end == "lost":
            preview.lost.append(PodNote(key, fate.why or "it has no controller to replace it"))
        if fate.is_preempted:
            preview.preempted.append(PodMove(key, fate.pod.node, node))
        if fate.is_preempted or fate.end in ("lost", "gone"):
            continue
        preview.displaced.append(key)
        if fate.preempts:
            preview.preempting.append(key)
        if key in span.counts.superseded and not now:
            continue
        if why := fate.why or _why_unready(fate, now):
            stuck.setdefault(key, why)
        if not (now and node) or (key in span.stuck and not is_healthy(now)):
            preview.unplaced.append(key)
            continue
        if returns.is_evicted_again(now) or returns.is_back_on_drained_node(now):
            preview.returning.append(key)
        if node != fate.pod.node:
            preview.moves.append(PodMove(key, fate.pod.node, node))
        preview.unchecked += [PodNote(key, entry.text) for entry in fate.unchecked]
    # Pods that leave together can free places for one another that none had alone.
    moved = {move.pod for move in preview.moves} if preview.stranded else set()
    preview.stranded = [entry for entry in preview.stranded if not (entry.pods and moved.issuperset(entry.pods))]
    for key, why in sorted(stuck.items()):
        if why == REFUSED or _is_still_stuck(span.after, key):
            preview.stuck.append(PodNote(key, why))


def _why_unready(fate: Fate, now: Pod | None) -> str:
    if now and now.node and is_healthy(fate.pod) and now.ready is False:
        return f"its replacement on {now.node} is not expected to become ready"
    return ""


def _is_still_stuck(cluster: Cluster, key: str) -> bool:
    """One that has since come before the scheduler is merely Pending."""
    pod = cluster.objects.pods.get(key)
    return pod is not None and not is_healthy(pod) and bool(pod.node or is_unmade(pod))


class _Returns:
    """Tells the replacements that land where they cannot stay."""

    def __init__(self, span: Span) -> None:
        self._cluster = span.after
        self._sources = {fate.pod.node for fate in span.fates.values()}
        self._seconds = cache(self._seconds_under)

    def is_evicted_again(self, pod: Pod) -> bool:
        taints = self._cluster.objects.nodes[pod.node].taints
        return bool(taints) and self._seconds(pod.shape, taints) is not None

    def is_back_on_drained_node(self, pod: Pod) -> bool:
        return pod.node in self._sources and self._cluster.objects.nodes[pod.node].unschedulable

    def _seconds_under(self, digest: str, taints: tuple[Taint, ...]) -> int | None:
        return eviction_seconds(self._cluster.objects.shapes[digest].tolerations, taints)


def pool_uses(span: Span) -> list[PoolUse]:
    nodes = [*span.counts.nodes, *span.changed_nodes]
    names = {*_pools_of(span.before, nodes), *_pools_of(span.after, nodes)}
    uses = [PoolUse(name, _use(span.before, name), _use(span.after, name)) for name in sorted(names)]
    return [use for use in uses if use.before != use.after]


def _pools_of(cluster: Cluster, nodes: Iterable[str]) -> set[str]:
    by_node = pool_by_node(cluster)
    return {by_node[name].name for name in nodes if name in by_node}


@derived("pods", "nodes")
def _use(cluster: Cluster, pool: str) -> Use:
    """A node that is down counts for nothing."""
    use = Use()
    for node in cluster.nodes_in(pools(cluster).get(pool, NO_NODES)):
        if "Ready" not in node.problems:
            used = cluster.used.get(node.name, {})
            use.nodes += 1
            use.cpu += used.get("cpu", 0)
            use.memory += used.get("memory", 0)
            use.cpu_allocatable += node.allocatable.get("cpu", 0)
            use.memory_allocatable += node.allocatable.get("memory", 0)
    return use
